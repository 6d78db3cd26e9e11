"""Tuning by eye: the preview, the merge slider and the inspector."""

import dask.array as da
import numpy as np
import pytest
from widgets.scene import RADII, blobs, box_under, click, drag_slider, settle

import napari_meanshift as ms
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.widgets.images.filter_panel import FilterWidget
from napari_meanshift.widgets.images.segment_panel import SegmentWidget

PLACED = {"scale": (1, 0.5, 0.5), "translate": (3, -20, 7), "rotate": 30}


def zoom_to(viewer, layer, pixel, zoom):
    viewer.scene.camera.center, viewer.scene.camera.zoom = layer.data_to_world(pixel)[-2:], zoom


@pytest.mark.parametrize("fast", [False, True])
def test_the_filter_preview_equals_the_full_result(viewer, dock, qtbot, fast):
    volume = blobs((9, 120, 130))
    image = viewer.add_image(volume, **PLACED)
    panel = dock(FilterWidget)
    panel.form.set(RADII | {"fast": fast})
    panel.preview.switch.value = True
    for pixel in [(4, 61, 70), (7, 30, 41)]:
        zoom_to(viewer, image, pixel, 40)
        viewer.dims.set_current_step(0, pixel[0])
        drag_slider(qtbot, panel.form.controls["range_radius"], 0.1 * pixel[0] + 0.2)
        settle(qtbot, panel)

        (preview,), box = viewer.layers[1:], box_under(viewer.layers[-1], image)
        full = ms.filter_image(volume, **panel.form.values(), spacing=PLACED["scale"])
        assert panel.form.values()["range_radius"] != RADII["range_radius"]
        assert all(side.start <= at < side.stop for side, at in zip(box, pixel, strict=True))
        assert preview.data.size < volume[0].size / 2
        np.testing.assert_array_equal(preview.data, full[box])
    assert panel.preview.note.value == ""
    assert viewer.layers.selection.active is image


def test_a_preview_of_a_dark_part_has_the_white_of_the_whole_picture(viewer, dock, qtbot):
    picture = blobs((3, 200, 200)).transpose(1, 2, 0).clip(0, 255).astype("uint16")
    picture[150:] *= 16
    image = viewer.add_image(picture, rgb=True)
    zoom_to(viewer, image, (40, 60), 40)
    panel = dock(SegmentWidget)
    panel.form.set(RADII)
    panel.preview.switch.value = True
    settle(qtbot, panel)
    assert viewer.layers[-1].data.shape[0] < 100
    assert panel.form.controls["white"].estimate == 4095


def test_a_preview_of_a_huge_stack_reads_its_view_once(viewer, dock, qtbot):
    reads, tile = [], blobs((8, 128, 128))

    def read(block_id=None):
        reads.append(block_id)
        return tile

    chunks = ((8,) * 2000, (128,) * 8, (128,) * 8)
    stack = da.map_blocks(read, chunks=chunks, meta=tile[:0, :0, :0])
    image = viewer.add_image(stack, contrast_limits=(0, 255))
    zoom_to(viewer, image, (0, 576, 576), 30)
    panel = dock(FilterWidget)
    panel.form.set(RADII)
    settle(qtbot, panel)
    reads.clear()
    panel.preview.switch.value = True
    settle(qtbot, panel)
    before, first = len(reads), viewer.layers[-1].data
    panel.form.set({"range_radius": 5})
    settle(qtbot, panel)
    assert 0 < before == len(reads) < 10
    assert not np.array_equal(viewer.layers[-1].data, first)


def test_the_preview_says_when_it_can_differ_and_cleans_up(viewer, dock, qtbot):
    plane = np.tile(blobs((128, 128)), (12, 12))
    image = viewer.add_image([plane, plane[::2, ::2], plane[::8, ::8]], multiscale=True)
    panel = dock(SegmentWidget)
    panel.form.set(RADII)
    viewer.scene.camera.zoom = 0.05
    settle(qtbot, panel)
    panel.preview.switch.value = True
    settle(qtbot, panel)
    assert "pyramid level 2" in panel.preview.note.value
    np.testing.assert_allclose(viewer.layers[-1].extent.world, [[3.5, 3.5], [1531.5, 1531.5]])

    zoom_to(viewer, image, (700, 700), 10)
    settle(qtbot, panel)
    assert "can differ" in panel.preview.note.value
    box_under(viewer.layers[-1], image)

    for ndisplay, layers in [(3, 1), (2, 2)]:
        viewer.dims.ndisplay = ndisplay
        settle(qtbot, panel)
        assert sum(layer.visible for layer in viewer.layers) == layers
    viewer.window.remove_dock_widget(panel.native)
    settle(qtbot, panel)
    assert list(viewer.layers) == [image]


def test_removing_the_source_removes_its_preview(viewer, dock, qtbot):
    image = viewer.add_image(blobs((40, 50)))
    panel = dock(FilterWidget)
    panel.preview.switch.value = True
    settle(qtbot, panel)
    assert len(viewer.layers) == 2
    viewer.layers.remove(image)
    settle(qtbot, panel)
    assert not viewer.layers


def test_the_merge_slider_recuts_and_keeps_colours(viewer, dock, press, qtbot):
    plane = blobs((120, 130))
    viewer.add_image(plane)
    panel = dock(SegmentWidget)
    panel.form.set(RADII)
    press(panel, panel.run_button)
    layer, cuts = viewer.layers[-1], []
    for share in (0.1, 0.8):
        drag_slider(qtbot, panel.form.controls["merge"], share)
        settle(qtbot, panel)
        recorded = layer.metadata[RECORD_KEY]["parameters"]
        assert recorded["merge"] == panel.form.values()["merge"]
        np.testing.assert_array_equal(layer.data, ms.segment(plane, **recorded))
        assert f"{layer.data.max()} regions" in panel.status.text
        cuts.append((layer.data, layer.colormap.map(layer.data)))

    (fine, fine_colours), (coarse, coarse_colours) = cuts
    survives = np.bincount(fine.ravel())[fine] == np.bincount(coarse.ravel())[coarse]
    assert (fine != coarse)[survives].any()
    np.testing.assert_array_equal(fine_colours[survives], coarse_colours[survives])
    assert len(viewer.layers) == 2


@pytest.mark.parametrize("kind", ["volume", "two channels", "colour"])
def test_the_inspector_follows_a_clicked_pixel_to_its_mode(viewer, dock, qtbot, kind):
    planes = np.stack([blobs((40, 50), seed) for seed in range(3)]).astype(np.uint8)
    placed = {"scale": (0.5, 0.5), "translate": (-20, 7), "rotate": 30}
    panel, pixel = dock(FilterWidget), (17, 28)
    if kind == "volume":
        pixel, keywords = (1, *pixel), {"image": planes, "spacing": PLACED["scale"]}
        image = viewer.add_image(planes, **PLACED)
    elif kind == "colour":
        keywords = {"image": np.moveaxis(planes, 0, -1)}
        image = viewer.add_image(keywords["image"], rgb=True, **placed)
    else:
        keywords = {"image": planes[:2], "axes": "CYX"}
        image, other = viewer.add_image(planes[:2], channel_axis=0, **placed)
        panel.inputs.others.value = [other]
    originals = list(viewer.layers)
    panel.form.set(RADII)
    panel.inspector.switch.value = True
    for clicked in ((*pixel[:-2], 5, 9), pixel):
        click(qtbot, viewer, image, clicked)
        settle(qtbot, panel)

    mode = ms.find_modes(**keywords, **RADII).positions[pixel]
    basin, _, ends = panel.inspector.layers
    shown = np.array([image.world_to_data(ends.data_to_world(end)) for end in ends.data])
    np.testing.assert_allclose(shown[:, -2:], [pixel[-2:], mode[-2:]], atol=1e-3)
    in_basin = np.zeros(image.data.shape[: image.ndim], bool)
    in_basin[box_under(basin, image)] = basin.data
    assert in_basin[pixel]
    assert 1 < in_basin.sum() < in_basin.size / 4
    assert (
        panel.inspector.plot.figure.axes[0].get_ylabel()
        == {
            "volume": "density",
            "two channels": originals[-1].name,
            "colour": "L*",
        }[kind]
    )

    panel.inspector.switch.value = False
    settle(qtbot, panel)
    assert list(viewer.layers) == originals
