"""Running Filter and Segment: the results, where they lie, and what is refused."""

import dask.array as da
import numpy as np
import zarr
from napari.layers import Labels
from widgets.scene import RADII, blobs, box_under, click, settle, type_into

import napari_meanshift as ms
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.widgets.images import image_panel, inputs, store
from napari_meanshift.widgets.images.filter_panel import FilterWidget
from napari_meanshift.widgets.images.segment_panel import SegmentWidget

PLACED = {"scale": (2, 0.5, 0.5), "translate": (3, -20, 7), "rotate": 30, "units": "µm"}


def test_defaults_are_estimated_shown_and_recorded(viewer, dock, press):
    volume = blobs((6, 40, 50))
    image = viewer.add_image(volume, **PLACED)
    panel = dock(SegmentWidget)
    press(panel, panel.run_button)

    result, estimates = viewer.layers[-1], ms.estimate_parameters(volume, spacing=PLACED["scale"])
    np.testing.assert_array_equal(result.data, ms.segment(volume, spacing=PLACED["scale"]))
    assert box_under(result, image) == np.s_[0:6, 0:40, 0:50]
    assert result.units == image.units
    recorded = result.metadata[RECORD_KEY]["parameters"]
    for name in ("spatial_radius", "range_radius", "merge"):
        assert panel.form.controls[name].estimate == recorded[name] == estimates[name]
    remark = panel.form.controls["spatial_radius"].remark.value
    assert remark.casefold().endswith("µm".casefold())  # pint has spelt micro with two letters.

    press(panel, panel.auto_button)
    assert panel.form.values()["merge"] == estimates["merge"]


def test_layers_as_channels_and_a_length_in_microns(viewer, dock, press, qtbot):
    channels = np.stack([blobs((40, 50), seed) for seed in (1, 2)])
    layers = viewer.add_image(channels, channel_axis=0, scale=(0.5, 0.5), units="µm")
    panel = dock(FilterWidget)
    panel.inputs.image.value, panel.inputs.others.value = layers[0], [layers[1]]
    type_into(qtbot, panel.form.controls["spatial_radius"], "1.5um")
    type_into(qtbot, panel.form.controls["range_radius"], "25, 30")
    press(panel, panel.run_button)

    expected = ms.filter_image(channels, 3, (25, 30), axes="CYX")
    np.testing.assert_array_equal([layer.data for layer in viewer.layers[2:]], expected)
    assert [x.colormap.name for x in viewer.layers[2:]] == [x.colormap.name for x in layers]


def test_one_slice_or_each_alone(viewer, dock, press):
    volume = blobs((4, 40, 50))
    image = viewer.add_image(volume, **PLACED)
    panel = dock(SegmentWidget)
    panel.form.set(RADII | {"merge": 2})

    panel.inputs.scope.value = inputs.SLICE_BY_SLICE
    press(panel, panel.run_button)
    expected = ms.segment(volume, **RADII, merge=2, axes="TYX")
    np.testing.assert_array_equal(viewer.layers[-1].data, expected)

    panel.inputs.scope.value = inputs.THIS_SLICE
    viewer.dims.set_current_step(0, 2)
    press(panel, panel.run_button)
    assert box_under(viewer.layers[-1], image) == np.s_[2:3, 0:40, 0:50]
    np.testing.assert_array_equal(
        viewer.layers[-1].data[0], ms.segment(volume[2], **RADII, merge=2)
    )


def test_labels_show_on_every_channel_of_an_inner_slider(viewer, dock, press):
    movie = blobs((2, 3, 30, 40))
    viewer.add_image(movie, axis_labels=("time", "channel", "y", "x"))
    panel = dock(SegmentWidget)
    panel.form.set(RADII | {"merge": 2})
    press(panel, panel.run_button)

    expected, result = ms.segment(movie, **RADII, merge=2, axes="TCYX"), viewer.layers[-1]
    assert viewer.dims.nsteps[:2] == (2, 3)
    for channel in range(3):
        viewer.dims.current_step = (1, channel, 0, 0)
        assert result.get_value((1, channel, 9, 9), world=True) == expected[1, 9, 9]


def test_shapes_and_labels_as_the_region(viewer, dock, press):
    volume = blobs((3, 40, 50))
    image = viewer.add_image(volume, scale=(1, 2, 2), translate=(0, 10, 0))
    panel = dock(SegmentWidget)
    panel.form.set(RADII)
    triangle = np.array([[4.5, 9.5], [4.5, 30.2], [25.2, 9.5]])
    panel.inputs.region.value = viewer.add_shapes([triangle * 2 + (10, 0)], shape_type="polygon")
    press(panel, panel.run_button)

    result, (y, x) = viewer.layers[-1], np.mgrid[5:26, 10:31]
    assert box_under(result, image) == np.s_[0:3, 5:26, 10:31]
    np.testing.assert_array_equal(result.data > 0, np.broadcast_to(y + x < 34.7, (3, 21, 21)))

    panel.inputs.region.value = result
    press(panel, panel.run_button)
    assert viewer.layers[-1] is not result
    assert box_under(viewer.layers[-1], image) == box_under(result, image)
    np.testing.assert_array_equal(viewer.layers[-1].data, result.data)


def test_a_multiscale_layer_runs_at_full_size_into_a_store(viewer, dock, press, tmp_path):
    plane = blobs((600, 64))
    viewer.add_image([da.from_array(plane, 200), plane[::2, ::2]], multiscale=True)
    panel = dock(FilterWidget)
    panel.form.set(RADII)
    panel.inputs.scratch.value = tmp_path
    press(panel, panel.run_button)

    finest, coarser, _ = viewer.layers[-1].data
    assert isinstance(finest, zarr.Array)
    assert finest.store.root.parent == tmp_path
    np.testing.assert_array_equal(finest, ms.filter_image(plane, **RADII))
    np.testing.assert_allclose(
        coarser, finest[:].reshape(300, 2, 32, 2).mean(axis=(1, 3)), atol=0.75
    )


def test_the_brush_corrects_a_stored_result_and_nothing_undoes_that(viewer, dock, press, qtbot):
    image = viewer.add_image(da.from_array(blobs((3, 40, 50)), (2, 20, 50)))
    panel = dock(SegmentWidget)
    panel.form.set(RADII)
    press(panel, panel.run_button)
    corrected = viewer.layers[-1]
    corrected.mode, corrected.selected_label, corrected.brush_size = "paint", 999, 3
    click(qtbot, viewer, image, (1, 20, 30))
    painted = np.array(corrected.data)
    assert painted[1, 20, 30] == 999
    assert corrected.metadata[RECORD_KEY]["source"]["corrected"]

    panel.form.set({"merge": 1e6})
    settle(qtbot, panel)
    assert np.asarray(viewer.layers[-1].data).max() == 1
    press(panel, panel.run_button)
    assert corrected in viewer.layers
    np.testing.assert_array_equal(corrected.data, painted)
    corrected.undo()
    assert 999 not in np.asarray(corrected.data)


def test_the_brush_corrects_a_pyramid_through_a_window(viewer, dock, press, qtbot, monkeypatch):
    monkeypatch.setattr(store, "LARGEST_PLANE", 1000)
    image = viewer.add_image(da.from_array(blobs((600, 64)), 300))
    panel = dock(SegmentWidget)
    panel.form.set(RADII)
    press(panel, panel.run_button)
    pyramid = viewer.layers[-1]
    viewer.scene.camera.center, viewer.scene.camera.zoom = (450, 32), 8
    settle(qtbot, panel)
    press(panel, panel.correcting.button)
    window = viewer.layers[-1]
    window.mode, window.selected_label, window.brush_size = "paint", 999, 5
    click(qtbot, viewer, image, (450, 30))
    press(panel, panel.correcting.button)
    settle(qtbot, panel)

    assert list(viewer.layers) == [image, pyramid]
    assert pyramid.data[0][450, 30] == 999
    np.testing.assert_array_equal(pyramid.data[1], pyramid.data[0][::2, ::2])
    np.testing.assert_array_equal(pyramid.data[2], pyramid.data[0][::4, ::4])


def test_a_long_run_says_how_long_and_waits(viewer, dock, press, monkeypatch):
    monkeypatch.setattr(image_panel, "ALWAYS_SHORT", 0)
    monkeypatch.setattr(image_panel, "ASK_BEFORE_SECONDS", 0)
    viewer.add_image(blobs((40, 50)))
    panel = dock(SegmentWidget)
    press(panel, panel.run_button)
    assert "will take about" in panel.status.text
    assert len(viewer.layers) == 1
    press(panel, panel.run_button)
    assert isinstance(viewer.layers[-1], Labels)


def test_bad_input_gets_a_sentence_and_a_live_button(viewer, dock, press, qtbot):
    panel = dock(SegmentWidget)

    def refusal():
        press(panel, panel.run_button)
        assert panel.status.is_error
        assert panel.run_button.enabled
        return panel.status.text

    assert "no image layer" in refusal()
    viewer.add_image(blobs((40, 50)))
    for text, cause in [
        ("-2", "positive number"),
        ("nan", "positive number"),
        ("wide", "not a length"),
        ("3um", "pixel size"),
        ("5000", "511"),
    ]:
        type_into(qtbot, panel.form.controls["spatial_radius"], text)
        assert cause in refusal()
    panel.form.set(RADII | {"range_radius": [1, 2]})
    assert "channels" in refusal()
    panel.form.set(RADII)
    panel.inputs.axes.value = "ZYX"
    assert "3 axes" in refusal()
    panel.inputs.axes.value = ""
    panel.inputs.region.value = viewer.add_labels(np.ones((20, 25), np.uint8), scale=(2, 2))
    assert "do not lie on" in refusal()
    panel.inputs.region.value = None
    press(panel, panel.run_button)
    assert not panel.status.is_error
    assert len(viewer.layers) == 3
