"""From the window to the batch: what is copied repeats the result, and what is saved keeps it."""

import tempfile

import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import QApplication
from widgets.scene import RADII, assert_both_copies_repeat, blobs, settle

import napari_meanshift as ms
from napari_meanshift.widgets.images import inputs
from napari_meanshift.widgets.images.filter_panel import FilterWidget
from napari_meanshift.widgets.images.objects_panel import ObjectsWidget
from napari_meanshift.widgets.images.segment_panel import SegmentWidget


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def file(tmp_path):
    """Two channels of a stack, under a name that a shell would misread."""
    path = tmp_path / "it's $HOME; x.ome.tif"
    metadata = {"axes": "ZCYX", "PhysicalSizeZ": 1.0, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    pixels = np.stack([blobs((4, 40, 50), seed) for seed in (1, 2)], axis=1)
    tifffile.imwrite(path, pixels, ome=True, metadata=metadata)
    return path


def test_a_file_with_channels_a_region_and_a_recut(viewer, dock, press, qtbot, file):
    first, second = viewer.open(file, plugin="napari-meanshift")
    panel = dock(SegmentWidget)
    panel.inputs.image.value, panel.inputs.others.value = second, [first]
    panel.inputs.scope.value = inputs.SLICE_BY_SLICE
    corners = np.array([[2, 3], [2, 22], [17, 22], [17, 3]])
    panel.inputs.region.value = viewer.add_shapes([corners], shape_type="ellipse", units="µm")
    press(panel, panel.run_button)
    panel.form.set({"merge": 1.5 * panel.last_run.parameters.merge})
    settle(qtbot, panel)
    assert_both_copies_repeat(panel, press, viewer.layers[-1])
    assert file.name in QApplication.clipboard().text()


def test_one_channel_of_a_file_as_objects(viewer, dock, press, file):
    viewer.open(file, plugin="napari-meanshift")
    panel = dock(ObjectsWidget)
    panel.inputs.scope.value = inputs.THIS_SLICE
    panel.form.set({"diameter": 12, "spots": False})
    press(panel, panel.run_button)
    assert np.max(viewer.layers[-1].data) > 0
    assert_both_copies_repeat(panel, press, viewer.layers[-1])


def test_a_layer_that_no_longer_matches_its_file(viewer, dock, press, tmp_path):
    tifffile.imwrite(tmp_path / "plain.tif", blobs((40, 50)))
    (image,) = viewer.open(tmp_path / "plain.tif", plugin="napari")
    image.data = np.random.default_rng(0).poisson(blobs((120, 130)) ** 2.0 / 50).astype(np.uint16)
    panel = dock(FilterWidget)
    press(panel, panel.run_button)
    assert_both_copies_repeat(panel, press, viewer.layers[-1])
    assert "plain.tif" not in QApplication.clipboard().text()


def test_settings_and_corrected_labels_survive_a_file(viewer, dock, press, qtbot, file, tmp_path):
    viewer.open(file, plugin="napari-meanshift")
    panel = dock(SegmentWidget)
    panel.form.set(RADII)
    panel.inputs.scope.value = inputs.SLICE_BY_SLICE
    press(panel, panel.run_button)
    labels, made_with = viewer.layers[-1], panel.last_run.parameters
    labels.paint((1, 5, 5), 999)
    panel.exporting.save_settings(tmp_path / "settings.json")
    panel.exporting.save_layer(tmp_path / "labels.ome.zarr")
    settle(qtbot, panel)

    (reopened,) = viewer.open(tmp_path / "labels.ome.zarr", plugin="napari-meanshift")
    assert type(reopened) is type(labels)
    assert reopened.data[1, 5, 5] == 999
    np.testing.assert_array_equal(reopened.data, labels.data)
    assert (tuple(reopened.scale), reopened.units) == ((1, 0.5, 0.5), labels.units)
    assert reopened.axis_labels == ("z", "y", "x")
    for saved in ("settings.json", "labels.ome.zarr"):
        panel.form.set({"spatial_radius": 9, "merge": None})
        panel.exporting.load_settings(tmp_path / saved)
        assert panel.form.parameters() == made_with
    with pytest.raises(ms.InputError, match="input"):
        panel.exporting.save_layer(file)
