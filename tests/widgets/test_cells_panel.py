"""The Cells panel gives what the functions and the command give, wherever the layers lie."""

import tempfile

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from qtpy.QtWidgets import QApplication
from typer.testing import CliRunner
from widgets.scene import assert_both_copies_repeat, box_under, drag_slider, settle

import napari_meanshift as ms
from napari_meanshift.cells.cell_operation import Cells
from napari_meanshift.cli.app import app
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.samples.cultured import CHANNELS, cultured_cells
from napari_meanshift.widgets.images import inputs
from napari_meanshift.widgets.images.cells_panel import CellsWidget

SIZES = {"nucleus_diameter": 18}
"""Saves estimating it in each test."""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture(scope="module")
def culture():
    return cultured_cells((160, 176), n_cells=9)


def set_up(panel, image, nuclei, spots=None, **parameters):
    panel.inputs.image.value = image
    panel.inputs.further["nuclei"].value = nuclei
    panel.measuring.spots.value = spots
    panel.form.set(SIZES | parameters)
    return panel


def assert_same_table(features, expected):
    assert len(expected) > 0
    pd.testing.assert_frame_equal(features[expected.columns], expected, check_dtype=False)


def assert_the_command_wrote_the_table(layer, stem):
    """That which was copied and run last."""
    table = pd.read_csv(f"{stem}-cells.csv").drop(columns=["file", "scene"])
    assert "n_spots" in table
    assert_same_table(layer.features, table)
    assert set(layer.features) - set(table) == {"index"}


def test_a_file_gives_one_answer_from_every_front(viewer, dock, press, qtbot, culture, tmp_path):
    ms.write_image("well.ome.tif", culture.sample().calibrated())
    nuclei, reporter, _, spots = viewer.open(tmp_path / "well.ome.tif", plugin="napari-meanshift")
    panel = set_up(dock(CellsWidget), reporter, nuclei, spots, stain="cytoplasm")
    image = ms.open_image("well.ome.tif")
    expected = ms.segment_cells(image, stain="cytoplasm", nuclei=0, channels=1, **SIZES)
    viewer.scene.camera.zoom /= 3
    panel.preview.switch.value = True
    settle(qtbot, panel)
    np.testing.assert_array_equal(viewer.layers[-1].data, expected)

    press(panel, panel.run_button)
    settle(qtbot, panel)
    found, cells, points = viewer.layers[4:]
    np.testing.assert_array_equal(cells.data, expected)
    np.testing.assert_array_equal(
        found.data, ms.segment_objects(image, 18, channels=0, split=0.85, tightness=0.5)
    )
    assert (cells.contour, viewer.layers.selection.active) == (1, cells)
    assert f"9 cells with {len(culture.spots)} spots" in panel.status.text
    assert_same_table(cells.features, ms.measure_cells(expected, image, nuclei=0, spots=3, **SIZES))
    listed = ms.measure_spots(3, image, cells=expected, nuclei=0, **SIZES)
    assert_same_table(points.features, listed)
    np.testing.assert_array_equal(points.data, listed[["y", "x"]])
    assert tuple(points.scale) == (0.5, 0.5)

    panel.measuring.spot_form.set({"spot_threshold": 200})
    panel.measuring.save_table(tmp_path / "panel-cells.csv")
    settle(qtbot, panel)
    panel.measuring.save_spots(tmp_path / "panel-cells_spots.csv")
    settle(qtbot, panel)
    panel.exporting.save_settings(tmp_path / "settings.json")
    command = "cells well.ome.tif -o out.tif --params settings.json --channels reporter"
    command += " --nuclei nuclei --spots spots --table cells.csv"
    outcome = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    for name in ("cells.csv", "cells_spots.csv"):
        ours, theirs = (pd.read_csv(x + name).drop(columns="file") for x in ("panel-", ""))
        pd.testing.assert_frame_equal(ours, theirs)
    assert 0 < len(ours) < len(culture.spots)
    panel.measuring.spot_form.set({"spot_threshold": None})
    press(panel, panel.measuring.measure_button)
    assert_both_copies_repeat(panel, press, cells)
    assert_the_command_wrote_the_table(cells, "well")
    assert "well.ome.tif" in QApplication.clipboard().text()
    panel.exporting.load_settings(tmp_path / "settings.json")
    assert panel.measuring.spot_form.values()["spot_threshold"] == 200


def test_merge_cuts_anew_without_a_search(viewer, dock, press, qtbot, monkeypatch):
    sheet = cultured_cells((160, 176), confluent=True)
    pixels = sheet.channel("membrane")
    image = viewer.add_image(pixels)
    spots = viewer.add_image(sheet.channel("spots"))
    panel = set_up(dock(CellsWidget), image, None, spots, diameter=40)
    expected = {merge: ms.segment_cells(pixels, 40, merge=merge) for merge in (0.6, 1.5)}
    assert len(np.unique(expected[1.5])) < len(np.unique(expected[0.6]))
    searches, search = [], Cells.tree
    monkeypatch.setattr(Cells, "tree", lambda *given: searches.append(1) or search(*given))

    viewer.scene.camera.zoom /= 3
    panel.preview.switch.value = True
    settle(qtbot, panel)
    searches.clear()
    for merge in (1.5, 0.6):
        panel.form.set({"merge": merge})
        settle(qtbot, panel)
        np.testing.assert_array_equal(viewer.layers[-1].data, expected[merge])
    assert not searches

    press(panel, panel.run_button)
    settle(qtbot, panel)
    cells, points = viewer.layers[2:]
    drag_slider(qtbot, panel.form.controls["merge"], 1)
    settle(qtbot, panel)
    panel.form.set({"merge": 1.5})
    settle(qtbot, panel)
    np.testing.assert_array_equal(cells.data, expected[1.5])
    assert len(searches) == 1
    assert cells.metadata[RECORD_KEY]["parameters"]["merge"] == 1.5
    assert cells.features.empty
    assert "cell" not in points.features
    press(panel, panel.measuring.measure_button)
    assert viewer.layers[2:] == [cells, points]
    assert set(points.features["cell"]) <= set(np.unique(expected[1.5]))

    cells.paint((5, 5), 999)
    panel.form.set({"merge": 0.6})
    settle(qtbot, panel)
    assert cells.data[5, 5] == 999
    np.testing.assert_array_equal(viewer.layers[-1].data, expected[0.6])


def test_only_the_controls_that_matter_show_or_count(viewer, dock, qtbot, culture):
    nuclei, reporter, *_ = viewer.add_image(culture.image, channel_axis=0)
    panel = set_up(dock(CellsWidget), reporter, nuclei, diameter="nonsense", stain="none")

    def shown():
        return {name for name, row in panel.form.rows.items() if not row.native.isHidden()}

    assert {"distance", "nucleus_diameter"} <= shown()
    assert not {"merge", "diameter", "threshold", "dark"} & shown()
    assert panel.asked().parameters.diameter is None
    set_up(panel, reporter, nuclei, stain="cytoplasm", distance=90)
    drag_slider(qtbot, panel.form.controls["edge_level"], 0.5)
    assert panel.form.values()["edge_level"] == pytest.approx(0.5, abs=0.1)
    set_up(panel, reporter, nuclei, stain="none")
    assert panel.asked().parameters.distance is None
    set_up(panel, reporter, None, stain="membrane")
    assert {"merge", "diameter"} <= shown()
    assert not {"distance", "nucleus_diameter"} & shown()


def test_nuclei_that_are_missing_or_do_not_fit(viewer, dock, press, culture):
    image = viewer.add_image(culture.channel("reporter"), name="GFP")
    panel = dock(CellsWidget)
    for nuclei, sentence in [
        (None, "grown from their nuclei"),
        (image, "the same layer"),
        (viewer.add_image(culture.image[0, :99], name="DAPI"), "(99, 176) of 'DAPI' does not fit"),
        (viewer.add_image(culture.image[0], scale=(2, 2)), "differ in scale or position"),
        (viewer.add_labels(culture.nuclei[:99], name="small"), "'small' do not lie on"),
        (viewer.add_labels(np.stack([culture.nuclei] * 2), name="deep"), "'deep' do not lie on"),
    ]:
        press(set_up(panel, image, nuclei, stain="cytoplasm"), panel.run_button)
        assert panel.status.is_error
        assert sentence in panel.status.text
    assert len(viewer.layers) == 5


def test_corrected_nuclei_are_used_and_stale_columns_go(viewer, dock, press, qtbot, culture):
    place = {"scale": (0.5, 0.5), "translate": (7, -3), "rotate": 20}
    pixels = culture.channel("reporter")
    image = viewer.add_image(pixels, **place)
    nuclei = viewer.add_labels(culture.nuclei.copy(), **place)
    spots = viewer.add_image(culture.channel("spots"), **place)
    panel = set_up(dock(CellsWidget), image, nuclei, spots, stain="none", distance=5)
    image.name, nuclei.name, spots.name = "GFP", "DAPI", "Cy5"
    nuclei.fill(np.argwhere(culture.nuclei == 2)[0], 0)
    press(panel, panel.run_button)
    cells, points = viewer.layers[3:]
    assert box_under(cells, image) == np.s_[0:160, 0:176]
    assert list(cells.features["label"]) == [1, *range(3, 10)]
    np.testing.assert_allclose(points.data_to_world((9, 5)), image.data_to_world((9, 5)))
    assert_both_copies_repeat(panel, press, cells)
    assert_the_command_wrote_the_table(cells, "image")

    cells.features = cells.features.assign(nucleus_type="round")
    nuclei.paint(np.argwhere(culture.nuclei == 3)[0], 0)
    panel.measuring.spots.value = None
    press(panel, panel.measuring.measure_button)
    expected = ms.measure_cells(cells.data, pixels, nuclei=nuclei.data, spacing=(0.5, 0.5))
    assert_same_table(cells.features, expected)
    assert set(cells.features) - set(expected) == {"index", "unit", "nucleus_type"}


def test_a_copied_command_counts_spots_that_are_labels(viewer, dock, press, culture):
    image = viewer.add_image(culture.channel("reporter"))
    nuclei = viewer.add_labels(culture.nuclei)
    spots = viewer.add_labels(ms.segment_objects(culture.channel("spots"), 4, spots=True))
    panel = set_up(dock(CellsWidget), image, nuclei, spots, stain="none")
    press(panel, panel.run_button)
    cells = viewer.layers[3]
    assert_both_copies_repeat(panel, press, cells)
    assert_the_command_wrote_the_table(cells, "image")


def test_a_region_of_one_frame_of_a_lazy_layer_with_channels(viewer, dock, press, qtbot, culture):
    movie = np.stack([culture.image[:, ::-1], culture.image])
    image = viewer.add_image(da.from_array(movie, (1, 1, 90, 90)), axis_labels=tuple("tcyx"))
    outline = np.array([[20, 10], [20, 170], [150, 170], [150, 10]])
    region = viewer.add_shapes([outline], shape_type="ellipse")
    viewer.dims.set_current_step(0, 1)
    panel = set_up(dock(CellsWidget), image, 0, 3, stain="cytoplasm")
    panel.inputs.scope.value, panel.inputs.region.value = inputs.THIS_SLICE, region
    press(panel, panel.run_button)
    assert "pick the one that shows the stain" in panel.status.text

    panel.inputs.channel.value = CHANNELS.index("reporter")
    press(panel, panel.run_button)
    _, cells, points = viewer.layers[2:]
    assert set(cells.features["frame"]) == {1}
    assert cells.features["n_spots"].sum() > 3
    places = np.array([image.world_to_data(points.data_to_world(point)) for point in points.data])
    np.testing.assert_allclose(places[:, [0, 2, 3]], points.features[["frame", "y", "x"]])
    misses = np.linalg.norm(places[:, None, 2:] - culture.spots[["y", "x"]].to_numpy(), axis=2)
    assert np.median(misses.min(axis=1)) < 0.2


@pytest.mark.parametrize("scope", [inputs.WHOLE, inputs.SLICE_BY_SLICE])
def test_a_stack_with_uneven_voxels(viewer, dock, press, scope):
    stack = cultured_cells((14, 72, 80), n_cells=2)
    layers = viewer.add_image(stack.image, channel_axis=0, scale=stack.spacing, name=CHANNELS)
    nuclei = viewer.add_labels(stack.nuclei, scale=stack.spacing)
    panel = set_up(dock(CellsWidget), layers[1], nuclei, layers[3], stain="none", distance=8)
    panel.inputs.scope.value = scope
    panel.measuring.spot_form.set({"spot_diameter": 4})
    press(panel, panel.run_button)
    cells, points = viewer.layers[5:]
    is_whole = scope == inputs.WHOLE
    about = {"axes": "CZYX" if is_whole else "CTYX", "spacing": stack.spacing[not is_whole :]}
    about["nuclei"] = stack.nuclei
    expected = ms.segment_cells(stack.image, stain="none", distance=8, **about, **SIZES)
    np.testing.assert_array_equal(cells.data, expected)
    about |= {"channel_names": CHANNELS, "spots": 3, "spot_diameter": 4}
    assert_same_table(cells.features, ms.measure_cells(expected, stack.image, **about))
    axes = ["z" if is_whole else "frame", "y", "x"]
    np.testing.assert_array_equal(points.data, points.features[axes])


def test_pyramids_an_empty_field_and_a_removed_layer(viewer, dock, press, qtbot, culture):
    nuclei, reporter = (viewer.add_image([x, x[::2, ::2]]) for x in culture.image[:2])
    panel = set_up(dock(CellsWidget), reporter, nuclei, stain="cytoplasm")
    viewer.scene.camera.zoom = 0.2
    panel.preview.switch.value = True
    settle(qtbot, panel)
    assert "pyramid level 1" in panel.preview.note.value
    assert viewer.layers[-1].data.max() == 9

    press(panel, panel.run_button, wait=False)
    viewer.layers.remove(nuclei)
    settle(qtbot, panel)
    assert "was removed" in panel.status.text
    assert list(viewer.layers) == [reporter]

    dark = viewer.add_image(cultured_cells((160, 176), n_cells=0).image[0])
    press(set_up(panel, reporter, dark, dark), panel.run_button)
    assert "0 cells with 0 spots" in panel.status.text
