"""What an OME-Zarr store says about itself, and what is no store."""

import numpy as np
import pytest
import zarr

from napari_meanshift import InputError, open_image, write_image
from napari_meanshift.io.opening import list_scenes
from napari_meanshift.widgets.open_panel import read_layers

STACK = np.ones((2, 8, 9), np.uint8)
both_versions = pytest.mark.parametrize("zarr_format", [2, 3])


@pytest.mark.parametrize(
    ("unit", "z", "xy", "depth"),
    [
        ("nanometer", 1, 325, 325),
        ("nanometer", 2, 325, 325),
        ("millimeter", 1, 0.002, 0.002),
        ("micrometer", 2, 0.5, 2),
    ],
)
def test_an_axis_without_a_unit(ngff, unit, z, xy, depth):
    units = {"z": None, "y": unit, "x": unit}
    path = ngff("a.zarr", STACK, units, [z, xy, xy], [2 * z, 4 * xy, 4 * xy])
    assert open_image(path).spacing == (depth, xy, xy)
    assert open_image(path, level=1).spacing == (2 * depth, 4 * xy, 4 * xy)


@both_versions
def test_listed_labels_are_labels_and_open_with_their_image(ngff, zarr_format):
    path = ngff("a.zarr", STACK, dict.fromkeys("cyx"), zarr_format=zarr_format)
    listing = {"labels": ["nuclei", "deleted", "old/cells"]}
    group = zarr.open_group(path / "labels", mode="w", zarr_format=zarr_format)
    group.attrs.put(listing if zarr_format == 2 else {"ome": listing})
    group.create_group("old")
    for name in ("nuclei", "old/cells", "unlisted"):
        ngff(f"a.zarr/labels/{name}", STACK[0], dict.fromkeys("yx"), zarr_format=zarr_format)
    assert list_scenes(path / "labels") == ["nuclei", "old/cells"]
    assert open_image(path / "labels", scene="old/cells").is_labels
    assert open_image(path / "labels/nuclei").is_labels
    assert not open_image(path / "labels/unlisted").is_labels
    assert not open_image(path).is_labels
    layers = [(keywords["name"], kind) for _, keywords, kind in read_layers(path)]
    assert layers == [("a 0", "image"), ("a 1", "image"), ("nuclei", "labels"), ("cells", "labels")]


@both_versions
def test_channels_are_shown_in_their_own_colours(ngff, zarr_format):
    from napari.components import ViewerModel

    omero = {"channels": [{"color": "0000FF"}, {"color": "#FF8000"}, {"color": "FFFFFF"}, {}]}
    pixels = np.ones((4, 8, 9), np.uint8)
    path = ngff("a.zarr", pixels, dict.fromkeys("cyx"), zarr_format=zarr_format, omero=omero)
    viewer = ViewerModel()
    layers = [viewer.add_image(data, **keywords) for data, keywords, _ in read_layers(path)]
    ends = np.array([layer.colormap.map([0.0, 1.0])[:, :3] for layer in layers])
    np.testing.assert_allclose(ends[:, 0], 0)
    expected = [[0, 0, 1], [1, 0.5, 0], [1, 1, 1], [1, 1, 0]]
    np.testing.assert_allclose(ends[:, 1], expected, atol=0.01)


@both_versions
def test_a_stray_group_file_makes_no_store(cli, discs, tmp_path, zarr_format):
    discs("in/a.tif")
    discs("old.zarr/precious.tif")
    for folder in ("in", "out", "old.zarr"):
        zarr.open_group(tmp_path / folder, zarr_format=zarr_format)
    with pytest.raises(InputError, match="a folder, not an image"):
        open_image("in")
    cli("objects in -o out")
    assert open_image("out/a.tif").is_labels
    with pytest.raises(InputError, match="never replaced"):
        write_image("old.zarr", STACK[0], overwrite=True)
    assert (tmp_path / "old.zarr/precious.tif").exists()


def test_a_store_with_unreadable_metadata_is_damaged(ngff):
    path = ngff("a.zarr", STACK, dict.fromkeys("zyx"), zarr_format=3)
    (path / "zarr.json").write_text('{"attrib')
    with pytest.raises(InputError, match="damaged"):
        open_image(path)
