"""A panel gives the labels, the table and the geometry that the command and the function give."""

import gc
import shlex
import sys
import tempfile

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from following.scenes import MOVIE, PATHS, SEEDS, disc, errors
from geometries import FUNCTIONS, PARAMETERS, assert_same_geometry, images
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from napari.components import ViewerModel
from napari.layers._layer_actions import _duplicate_layer, _split_stack
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtWidgets import QApplication
from typer.testing import CliRunner
from widgets.conftest import PATIENCE_MS
from widgets.scene import RADII, blobs, box_under, click, settle

import napari_meanshift as ms
from napari_meanshift.cli.app import app
from napari_meanshift.samples.images import nuclei_2d, nuclei_3d
from napari_meanshift.widgets.images import inputs
from napari_meanshift.widgets.images.filter_panel import FilterWidget
from napari_meanshift.widgets.images.objects_panel import ObjectsWidget
from napari_meanshift.widgets.images.segment_panel import SegmentWidget
from napari_meanshift.widgets.tracks.follow_panel import FollowWidget

PANELS = {"filter": FilterWidget, "segment": SegmentWidget, "objects": ObjectsWidget}
FIELD = nuclei_2d().image[128:320, 128:320]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def stack():
    """As ImageJ saves it, with slices four times as thick as the pixels are wide."""
    fields = {"axes": "ZYX", "unit": "um", "spacing": 1.6}
    pixels = nuclei_3d().image[::2, :96, :96]
    tifffile.imwrite("stack.tif", pixels, imagej=True, resolution=(2.5, 2.5), metadata=fields)
    return ms.open_image("stack.tif")


def run_copied_command(panel, press, *more):
    press(panel, panel.exporting.command_button)
    _, *words = shlex.split(QApplication.clipboard().text())
    outcome = CliRunner().invoke(app, [*words, *more], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return words


def saved(panel, qtbot, layer, path):
    panel.viewer.layers.selection.active = layer
    panel.exporting.save_layer(path)
    qtbot.waitUntil(lambda: panel.is_idle, timeout=PATIENCE_MS)
    return ms.open_image(path)


@pytest.mark.usefixtures("viewer")  # It registers napari's own reader.
@pytest.mark.parametrize("command", PANELS)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    image=images(),
    plugin=st.sampled_from(["napari", "napari-meanshift"]),
    suffix=st.sampled_from([".tif", ".zarr"]),
)
def test_any_geometry_through_a_panel_to_a_file_and_back(
    press, qtbot, tmp_path_factory, command, image, plugin, suffix
):
    folder, viewer = tmp_path_factory.mktemp(command), ViewerModel()
    ms.write_image(folder / "in.ome.tif", image)
    layer = viewer.open(folder / "in.ome.tif", plugin=plugin)[0]
    is_whole = "C" in image.axes and plugin == "napari"
    panel = PANELS[command](viewer)
    panel.inputs.image.value = layer
    panel.inputs.channel.value = 0 if is_whole else None
    panel.form.set(PARAMETERS[command])
    press(panel, panel.run_button)
    result = saved(panel, qtbot, viewer.layers[-1], folder / f"out{suffix}")

    expected = getattr(ms, FUNCTIONS[command])(image, channels=0, **PARAMETERS[command])
    if command == "filter" and not is_whole:
        expected = expected[tuple(0 if letter == "C" else slice(None) for letter in image.axes)]
    assert_array_equal(np.squeeze(result.data), expected)
    assert_same_geometry(result.geometry.of_labels(), image.geometry.of_labels())
    panel.shut_down()


def test_file_open_gives_the_labels_and_table_of_the_command(viewer, dock, press, qtbot, stack):
    (layer,) = viewer.open("stack.tif", plugin="napari")
    panel = dock(ObjectsWidget)
    assert panel.inputs.voxel_size.value == "1.6, 0.4, 0.4 µm"
    press(panel, panel.run_button)
    labels = viewer.layers[-1]
    assert_array_equal(labels.data, ms.segment_objects(stack))
    assert tuple(layer.scale) == tuple(labels.scale) == (1, 1, 1)
    assert set(labels.features["unit"]) == {"micrometer"}

    assert "--spacing" not in run_copied_command(panel, press, "--table", "command.csv")
    panel.measuring.save_table("panel.csv")
    settle(qtbot, panel)
    pd.testing.assert_frame_equal(pd.read_csv("panel.csv"), pd.read_csv("command.csv"))

    # Those labels, opened at their true scale, still lie on the pixels of the plain layer.
    (reopened,) = viewer.open("stack-objects.ome.tif", plugin="napari-meanshift")
    panel.measuring.labels.value = reopened
    press(panel, panel.measuring.measure_button)
    pd.testing.assert_frame_equal(reopened.features, labels.features)


def test_a_typed_voxel_size_reaches_every_result(viewer, dock, press, qtbot, stack):
    viewer.open("stack.tif", plugin="napari")
    panel = dock(ObjectsWidget)
    panel.inputs.voxel_size.value = "800, 400"
    press(panel, panel.run_button)
    assert "spacing must be 3" in panel.status.text
    panel.inputs.voxel_size.value = "800, 400, 400 nm"
    panel.form.set({"diameter": "9um"})
    press(panel, panel.run_button)
    labels = viewer.layers[-1]
    assert_array_equal(labels.data, ms.segment_objects(stack.data, 22.5, spacing=(2, 1, 1)))
    assert_allclose(labels.features["area"], labels.features["num_pixels"] * 800 * 400**2)
    assert dock(FilterWidget).inputs.voxel_size.value == "800, 400, 400 nm"

    run_copied_command(panel, press)
    for result in (ms.open_image("stack-objects.ome.tif"), saved(panel, qtbot, labels, "a.tif")):
        assert (result.spacing, result.units) == ((800, 400, 400), "nanometer")
    CliRunner().invoke(app, "measure a.tif stack.tif -o a.csv", catch_exceptions=False)
    assert_allclose(pd.read_csv("a.csv")["area"], labels.features["area"])
    panel.inputs.voxel_size.value = ""
    assert panel.inputs.source().image.spacing == (1.6, 0.4, 0.4)


@pytest.mark.parametrize("has_time", [True, False])
def test_seeds_in_nanometres_on_a_movie_in_microns(viewer, dock, press, has_time):
    viewer.add_image(MOVIE, scale=(1, 0.5, 0.5), units=("pixel", "µm", "µm"))
    if has_time:
        viewer.add_points(np.multiply(SEEDS, (1, 500, 500)), units=("pixel", "nm", "nm"))
    else:
        labels = sum(n * (disc((96, 96), c, 8) > 0.5) for n, c in enumerate(PATHS[:, 0], 1))
        viewer.add_labels(labels, scale=(500, 500), units="nm")
    viewer.dims.set_point(0, 0)
    panel = dock(FollowWidget)
    panel.form.set({"radius": "4um" if has_time else None})
    press(panel, panel.run_button)
    assert errors(panel.tracks, PATHS).max() < 0.5
    assert panel.form.controls["radius"].estimate == (None if has_time else pytest.approx(8, 0.02))


def test_sliders_clicks_and_regions_beside_a_layer_in_nanometres(viewer, dock, press, qtbot):
    volume = blobs((6, 40, 50))
    image = viewer.add_image(volume, scale=(2, 0.5, 0.5), units="µm")
    placing = {"scale": (2000, 500, 500), "translate": (0, 2500, 0), "units": "nm"}
    region = viewer.add_labels(np.ones((6, 30, 50), int), **placing)
    viewer.dims.set_current_step(0, 4)
    panel = dock(FilterWidget)
    panel.form.set(RADII)
    panel.inputs.scope.value, panel.inputs.region.value = inputs.THIS_SLICE, region
    press(panel, panel.run_button)
    assert box_under(viewer.layers[-1], image) == np.s_[4:5, 5:35, 0:50]

    settle(qtbot, panel)
    viewer.reset_view()
    panel.preview.switch.value = True
    settle(qtbot, panel)
    assert_array_equal(viewer.layers[-1].data, ms.filter_image(volume[4:5, 5:35], **RADII))
    panel.inspector.switch.value = True
    click(qtbot, viewer, region, (4, 10, 20))
    settle(qtbot, panel)
    assert panel.inspector.inspection.positions[0].tolist() == [0, 10, 20]


@pytest.mark.parametrize(
    "placing",
    [
        {"scale": (1, 0.25), "rotate": 90},
        {"scale": (1, 0.25), "affine": [[0, 1, 5], [-1, 0, 9], [0, 0, 1]]},
        {"scale": (-1, 0.25), "translate": (40, 3)},
        {"scale": (0.5, 0.25), "rotate": 90, "affine": np.diag([1, 2, 1])},
    ],
)
def test_a_flip_or_turn_keeps_its_sizes_and_is_saved(viewer, dock, press, qtbot, placing):
    image = viewer.add_image(blobs((40, 50)), units="µm", **placing)
    panel = dock(SegmentWidget)
    assert panel.inputs.source().image.spacing == (1, 0.25)
    panel.form.set(RADII)
    press(panel, panel.run_button)
    saved(panel, qtbot, viewer.layers[-1], "turned.ome.tif")
    assert "flip or rotation" in panel.status.text
    (reopened,) = viewer.open("turned.ome.tif", plugin="napari-meanshift")
    assert box_under(reopened, image) == np.s_[0:40, 0:50]


def test_channels_are_measured_and_other_fields_are_not(viewer, dock, press, qtbot):
    pixels, names = np.stack([FIELD // 2, FIELD]), {"Channel": {"Name": ["GFP", "DAPI"]}}
    for name in ("other", "own"):
        tifffile.imwrite(f"{name}.ome.tif", pixels, metadata={"axes": "CYX", **names})
        _, dapi = viewer.open(f"{name}.ome.tif", plugin="napari-meanshift")
    split = viewer.add_image(pixels, channel_axis=0, name=["green", "blue"])
    fields = [viewer.add_image(field) for field in pixels.copy()]
    panel = dock(ObjectsWidget)
    for layer, endings in [
        (fields[1], [""]),
        (split[1], ["-blue", "-green"]),
        (dapi, ["-GFP", "-DAPI"]),
    ]:
        panel.inputs.image.value = layer
        press(panel, panel.run_button)
        means = viewer.layers[-1].features.filter(like="intensity_mean")
        assert list(means) == [f"intensity_mean{ending}" for ending in endings]

    run_copied_command(panel, press, "--table", "command.csv", "--n-classes", "2")
    panel.measuring.form.set({"n_classes": 2})
    press(panel, panel.measuring.classes_button)
    panel.measuring.save_table("panel.csv")
    settle(qtbot, panel)
    pd.testing.assert_frame_equal(pd.read_csv("panel.csv"), pd.read_csv("command.csv"))


def test_measuring_again_keeps_classes_and_the_users_own_columns(viewer, dock, press, qtbot):
    viewer.add_image(FIELD)
    panel = dock(ObjectsWidget)
    press(panel, panel.run_button)
    labels = viewer.layers[-1]
    panel.measuring.form.set({"n_classes": 2})
    press(panel, panel.measuring.classes_button)
    labels.features = before = labels.features.assign(note=lambda table: table["label"] * 10)
    labels.data[labels.data == 1] = 99
    panel.measuring.save_table("table.csv")
    settle(qtbot, panel)
    for table in (pd.read_csv("table.csv"), labels.features):
        assert table["class"].tolist() == [*before["class"][1:], 0]
        assert table["note"].tolist()[:-1] == before["note"].tolist()[1:]


def test_hovering_shows_the_frame_on_show(viewer, dock, press):
    viewer.add_image(np.arange(1, 4).reshape(3, 1, 1) * np.ones((20, 20)), axis_labels=tuple("tyx"))
    labels = viewer.add_labels(np.ones((3, 20, 20), int))
    panel = dock(ObjectsWidget)
    press(panel, panel.measuring.measure_button)
    viewer.window.remove_dock_widget(panel.native)
    for frame in (1, 0, 2):
        viewer.dims.set_current_step(0, frame)
        assert f"frame: {frame}," in labels.get_status((frame, 5, 5), world=True)["coordinates"]
    assert labels.features["intensity_mean"].tolist() == [1, 2, 3]


@pytest.fixture
def thawed_heap():
    """Undo `frozen_heap` for one test, since the count falls whenever a frozen object is freed."""
    gc.unfreeze()
    yield
    gc.collect()
    gc.freeze()


@pytest.mark.usefixtures("thawed_heap")
def test_a_run_leaves_the_interpreter_as_it_was(viewer, dock, press):
    seen, usual = set(), (sys.getswitchinterval(), gc.get_freeze_count())
    viewer.add_image(blobs((40, 50)))
    panel = dock(SegmentWidget)
    panel.run(lambda _: seen.add((sys.getswitchinterval(), gc.get_freeze_count())), print)
    press(panel, panel.auto_button)
    assert seen == {usual}


@pytest.fixture
def hyperstack():
    """Three frames of two channels, as ImageJ saves them, and the command's labels of a part."""
    frames = np.stack([MOVIE[:3]] * 2, axis=1).astype(np.float32)
    fields = {"axes": "TCYX", "unit": "um", "finterval": 5}
    tifffile.imwrite("movie.tif", frames, imagej=True, resolution=(2, 2), metadata=fields)
    options = {"channels": 0, "diameter": 16, "crop": "t=1:2,y=4:,x=6:", "table": "part.csv"}
    ms.run_batch("objects", "movie.tif", "part.ome.tif", **options)
    return pd.read_csv("part.csv")


@pytest.mark.parametrize("plugin", ["napari", "napari-meanshift"])
def test_labels_from_a_file_lie_where_the_file_says(viewer, dock, press, hyperstack, plugin):
    viewer.open("movie.tif", plugin="napari")
    (labels,) = viewer.open("part.ome.tif", plugin=plugin, layer_type="labels")
    panel = dock(ObjectsWidget)
    press(panel, panel.measuring.measure_button)
    columns = ["frame", "area", "centroid-0", "centroid-1", "intensity_mean-0"]
    assert_allclose(labels.features[columns], hyperstack[columns])
    follow = dock(FollowWidget)
    press(follow, follow.run_button)
    assert follow.tracks["t"].tolist() == [1, 2] * 2
    assert errors(follow.tracks, PATHS).max() < 0.7


@pytest.mark.parametrize(
    "placing",
    [{"scale": (-0.5, 0.5), "translate": (19.5, 0)}, {"rotate": 30}, {"translate": (0, 500)}],
)
def test_labels_that_lie_elsewhere_are_refused(viewer, dock, press, placing):
    viewer.add_image(blobs((40, 50)), scale=(0.5, 0.5), units="µm")
    viewer.add_labels(np.ones((40, 50), int), **{"scale": (0.5, 0.5), "units": "µm"} | placing)
    panel = dock(ObjectsWidget)
    press(panel, panel.measuring.measure_button)
    assert "do not lie on" in panel.status.text


def test_duplicates_splits_and_drawn_labels_keep_the_files_geometry(
    viewer, dock, press, qtbot, hyperstack
):
    (layer,) = viewer.open("movie.tif", plugin="napari")
    _duplicate_layer(viewer.layers)
    panel = dock(ObjectsWidget)
    assert panel.inputs.image.value is not layer
    drawn = saved(panel, qtbot, viewer.add_labels(np.ones((3, 1, 96, 96), int)), "drawn.tif")
    assert (drawn.axes, drawn.spacing, drawn.time_step) == ("TYX", (0.5, 0.5), 5)
    viewer.layers.selection.active = panel.inputs.image.value
    _split_stack(viewer.layers, axis=1)
    panel.inputs.image.value = viewer.layers[-1]
    assert_same_geometry(panel.inputs.source().image.geometry.of_labels(), drawn.geometry)
    with pytest.raises(ms.InputError, match="is the input"):
        saved(panel, qtbot, layer, "movie.tif")


def test_a_typed_size_outlasts_other_axes_and_reaches_earlier_labels(viewer, dock, press, qtbot):
    viewer.add_image(blobs((4, 40, 50)))
    panel = dock(SegmentWidget)
    panel.form.set(RADII)
    press(panel, panel.run_button)
    panel.inputs.voxel_size.value = "1, 0.5, 0.5 um"
    panel.inputs.axes.value = "TYX"
    assert panel.inputs.voxel_size.value == "0.5, 0.5 µm"
    panel.inputs.voxel_size.value = "0.25"
    panel.inputs.axes.value = ""
    assert saved(panel, qtbot, viewer.layers[-1], "a.tif").spacing == (1, 0.25, 0.25)


def test_saved_slices_of_a_moved_layer_are_measured_as_in_the_panel(
    viewer, dock, press, qtbot, stack
):
    (image,) = viewer.open("stack.tif", plugin="napari")
    image.translate = (0, 1, 3)
    panel = dock(ObjectsWidget)
    panel.inputs.scope.value = inputs.SLICE_BY_SLICE
    panel.inputs.region.value = viewer.add_labels(np.ones((60, 70), int), translate=(11, 23))
    press(panel, panel.run_button)
    expected = viewer.layers[-1].features.drop(columns="index")
    assert expected["frame"].nunique() > 1
    saved(panel, qtbot, viewer.layers[-1], "slices.ome.tif")
    CliRunner().invoke(app, "measure slices.ome.tif stack.tif -o t.csv", catch_exceptions=False)
    pd.testing.assert_frame_equal(pd.read_csv("t.csv")[expected.columns], expected)
    (reopened,) = viewer.open("slices.ome.tif", plugin="napari-meanshift")
    panel.measuring.labels.value = reopened
    press(panel, panel.measuring.measure_button)
    pd.testing.assert_frame_equal(reopened.features[expected.columns], expected)


def test_each_channel_counts_once(viewer, dock, press):
    pixels = np.stack([FIELD // 2, FIELD])
    tifffile.imwrite("a.ome.tif", pixels, metadata={"axes": "CYX", "Channel": {"Name": ["A", "B"]}})
    opened = [viewer.open("a.ome.tif", plugin="napari-meanshift") for _ in range(2)]
    split = viewer.add_image(da.from_array(pixels), channel_axis=0, name=["A ", "B "])
    panel = dock(ObjectsWidget)
    for layer in (opened[0][1], split[0]):
        panel.inputs.image.value = layer
        press(panel, panel.run_button)
        means = viewer.layers[-1].features.filter(like="intensity_mean")
        assert [name.strip() for name in means] == ["intensity_mean-A", "intensity_mean-B"]
