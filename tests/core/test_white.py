"""RGB is the same picture at any bit depth, in any dtype."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

import napari_meanshift as ms
from napari_meanshift.core.record import recorded_values
from napari_meanshift.filtering.filter_parameters import FilterParameters

PICTURE = data.immunohistochemistry()[:96, 300:396]
DEPTHS = [
    *[(255, dtype) for dtype in ("uint16", "int16", "int64", "float32")],
    *[(white, "uint16") for white in (1023, 4095, 16383, 65535)],
    *[(white, "float32") for white in (1, 4095, 65535)],
]


def held(white, dtype, picture=PICTURE):
    scaled = picture * (white / 255)
    return (scaled if "float" in dtype else scaled.round()).astype(dtype)


def white_in(image, **keywords):
    return ms.estimate_parameters(image, 2, 5, task="filter", **keywords).get("white")


@pytest.mark.parametrize(("white", "dtype"), DEPTHS)
def test_the_depth_is_found_and_changes_no_result(white, dtype):
    image = held(white, dtype)
    assert white_in(image) == white
    apart = np.abs(ms.filter_image(image, 4) * (255 / white) - ms.filter_image(PICTURE, 4))
    assert apart.mean() < 0.5  # Rounding to bytes alone makes 0.25.
    assert 0.85 < ms.segment(image).max() / ms.segment(PICTURE).max() < 1.15
    found, expected = (ms.segment_objects(x, 12, dark=True) > 0 for x in (image, PICTURE))
    assert expected.any()
    assert (found == expected).mean() > 0.99


@pytest.mark.parametrize("dtype", ["uint16", "int64"])
def test_bytes_in_a_wider_dtype_give_the_very_same_result(dtype):
    vivid = np.random.default_rng(0).choice(np.uint8([0, 128, 255]), (40, 40, 3))
    assert_array_equal(ms.filter_image(vivid.astype(dtype), 3, 60), ms.filter_image(vivid, 3, 60))
    assert_array_equal(ms.segment(PICTURE.astype(dtype)), ms.segment(PICTURE))


@pytest.mark.parametrize("white", [1, 255, 4095])
@pytest.mark.parametrize(
    "where", [np.s_[5, 5], np.s_[::9, ::7], np.s_[:, 40], np.s_[80:86, 10:60], np.s_[:60]]
)
@pytest.mark.parametrize("value", [0, 65535, np.nan, np.inf])
def test_hot_pixels_bars_and_padding_do_not_move_white(white, where, value):
    image = held(white, "float32")
    image[where] = value
    assert white_in(image) == white


@pytest.mark.parametrize("white", [1, 255])
def test_the_overshoot_of_interpolating_does_not_move_white(white):
    sharp = held(white, "float64", data.astronaut()[300:400, 300:400])
    enlarged = ndimage.zoom(sharp, (2, 2, 1), order=3)
    assert enlarged.max() > 1.02 * white
    assert white_in(enlarged) == white


def test_dark_flat_and_empty_pictures():
    assert white_in(PICTURE // 200) == white_in(PICTURE.astype("uint16") // 200) == 255
    drawing = np.zeros((40, 40, 3), "uint16")
    assert white_in(drawing) == 65535
    drawing[10:20, 10:20, 0] = 4000
    assert white_in(drawing) == 4095
    assert white_in(np.full((9, 9, 3), np.nan)) == 1


def test_alpha_and_masked_pixels_do_not_count():
    image = held(255, "uint16")
    assert white_in(np.dstack([image, np.full(image.shape[:2], 65535, "uint16")])) == 255
    image[:48] *= 200
    assert white_in(image) == 65535
    assert white_in(image, mask=np.arange(96)[:, None] >= 48) == 255


def test_a_dark_tile_or_file_shares_the_white_of_the_rest():
    image = held(4095, "uint16")
    image[:48] //= 20
    assert (white_in(image[:48]), white_in([image[:48], image[48:]])) == (255, 4095)
    tiled = ms.filter_image(da.from_array(image, (24, 24, 3)), 3, chunks=16)
    assert_array_equal(tiled, ms.filter_image(image, 3, white=4095))


def test_white_is_recorded_used_as_given_and_only_for_colour(tmp_path):
    image = held(4095, "uint16")
    ms.filter_image(image, 3, 8, out=tmp_path / "filtered.zarr")
    assert ms.open_image(tmp_path / "filtered.zarr").record["parameters"]["white"] == 4095
    assert (ms.filter_image(image, 3, 8, white=65535) != ms.filter_image(image, 3, 8)).mean() > 0.5
    assert white_in(image, axes="YXC", white=255) is None
    with pytest.raises(ms.InputError, match="white must be a positive number"):
        ms.filter_image(image, white=0)


def test_following_sees_the_same_colours():
    movie = np.stack([np.roll(PICTURE, 2 * t, axis=1) for t in range(4)])
    deep, usual = (
        ms.follow_points(x, [[0, 40, 40]], 9) for x in (held(4095, "float32", movie), movie)
    )
    assert deep.attrs["napari_meanshift"]["parameters"]["white"] == 4095
    assert_allclose(deep, usual, atol=0.01)


def test_params_carry_a_white_only_to_files_of_its_depth(tmp_path):
    images = {"deep": held(4095, "uint16"), "bytes": PICTURE, "unit": held(1, "float32")}
    images["dark"] = images["deep"] // 20
    for name, image in images.items():
        ms.write_image(tmp_path / f"{name}.tif", image, axes="YXS")

    def whites(source, *names):
        tuned = tmp_path / f"{source}_tuned.tif"
        ms.run_batch("filter", tmp_path / f"{source}.tif", tuned)
        for name in names:
            output = tmp_path / f"{name}_like_{source}.tif"
            ms.run_batch("filter", tmp_path / f"{name}.tif", output, params=tuned)
            yield ms.open_image(output).record["parameters"]["white"]

    assert list(whites("deep", "dark", "bytes", "unit")) == [4095, 255, 1]
    assert list(whites("bytes", "deep")) == [4095]


def test_a_segmentation_recorded_without_white_still_sets_a_filter():
    search = {"spatial_radius": 3, "range_radius": 9, "kernel": "uniform", "window": "ball"}
    search |= {"max_iter": 20, "tolerance": 0.05, "fast": False}
    record = {"format": 1, "operation": "segment", "parameters": search | {"merge": 2}}
    assert recorded_values(record, FilterParameters) == search
