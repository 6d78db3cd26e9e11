import dask.array as da
import numpy as np
import pytest
import zarr
from core.scenes import assert_well_formed, blobs

import napari_meanshift as ms

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

IMAGE = np.rint(blobs((24, 30)) / 2)
INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", ">u2", ">i8"]


@pytest.mark.parametrize("dtype", [*INTEGERS, "f2", "f4", ">f4", "f8", "longdouble"])
def test_every_dtype_gives_the_same_result(dtype):
    filtered = ms.filter_image(IMAGE.astype(dtype), 3, 8)
    assert filtered.dtype == np.dtype(dtype)
    np.testing.assert_allclose(filtered.astype(float), ms.filter_image(IMAGE, 3, 8), atol=0.501)
    np.testing.assert_array_equal(ms.segment(IMAGE.astype(dtype), 3, 8), ms.segment(IMAGE, 3, 8))


@pytest.mark.parametrize("dtype", INTEGERS[:8])
def test_little_contrast_at_the_limits_of_an_integer_dtype(dtype):
    small, limits = (IMAGE - IMAGE.min()).astype(dtype), np.iinfo(dtype)
    for offset in np.array([limits.min, limits.max - int(small.max())], dtype):
        filtered = ms.filter_image(small + offset, 3, 8) - offset
        assert np.mean(filtered == ms.filter_image(small, 3, 8)) > 0.99
        np.testing.assert_array_equal(ms.segment(small + offset, 3, 8), ms.segment(small, 3, 8))
        estimated = ms.filter_image(small + offset) - offset
        assert np.abs(estimated.astype(float) - ms.filter_image(small)).mean() < 1


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_both_limits_of_a_dtype_side_by_side(dtype):
    limits = np.iinfo(dtype) if np.dtype(dtype).kind != "f" else np.finfo(dtype)
    image = np.full((20, 20), limits.min, dtype)
    image[:, 10:] = limits.max
    for radius in (None, 5):
        np.testing.assert_array_equal(ms.filter_image(image, 3, radius), image)
        np.testing.assert_array_equal(ms.segment(image, 3, radius), 1 + (image > 0))
    blurred = ms.filter_image(image, 3, 1.7e308 if dtype != "f8" else 1e308)
    assert np.all(blurred[:, 1:] >= blurred[:, :-1])


def test_offsets_that_differ_within_the_image_lose_no_detail():
    image = np.hstack([IMAGE, IMAGE + 1e9])
    expected = ms.filter_image(IMAGE, 3, 8)
    np.testing.assert_allclose(
        ms.filter_image(image, 3, 8), np.hstack([expected, expected + 1e9]), rtol=0, atol=0.01
    )


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 9), (9, 1), (2, 2), (1, 1, 1), (5, 1, 6), (2, 2, 2), (1, 1, 3)]
)
@pytest.mark.parametrize("fast", [False, True])
def test_tiny_images(shape, fast):
    image = blobs(shape).astype(np.uint8)
    assert ms.filter_image(image, 9, fast=fast).shape == shape
    np.testing.assert_array_equal(ms.segment(image, fast=fast), 1)


@pytest.mark.parametrize("value", [0, -3.5, True])
@pytest.mark.parametrize("shape", [(20, 530), (8, 8, 3)])
def test_a_constant_image(value, shape):
    image = np.full(shape, value)
    np.testing.assert_allclose(ms.filter_image(image), image, atol=1e-9)
    np.testing.assert_array_equal(ms.segment(image), 1)


def test_views_and_stores_are_read_and_left_alone():
    strided = np.repeat(IMAGE, 2, axis=1)[::-1, ::2]
    strided.flags.writeable = False
    expected = ms.filter_image(IMAGE[::-1].copy())
    np.testing.assert_array_equal(ms.filter_image(strided), expected)
    stored = ms.filter_image(zarr.array(strided, chunks=(7, 9)))
    assert isinstance(stored, da.Array)
    np.testing.assert_array_equal(stored, expected)


@pytest.mark.parametrize("fast", [False, True])
def test_excluded_pixels_influence_nothing_and_pass_through(fast):
    mask = blobs(IMAGE.shape, 3) < 135
    holes = np.where(mask, IMAGE, np.resize([np.nan, np.inf, -np.inf], IMAGE.shape))
    junk = np.where(mask, IMAGE, 1e30)
    filtered = ms.filter_image(holes, fast=fast)
    np.testing.assert_array_equal(filtered[~mask], holes[~mask])
    np.testing.assert_array_equal(
        ms.filter_image(junk, mask=mask, fast=fast), np.where(mask, filtered, junk)
    )
    labels = ms.segment(holes, fast=fast)
    assert_well_formed(labels)
    np.testing.assert_array_equal(labels > 0, mask)
    np.testing.assert_array_equal(ms.segment(junk, mask=da.from_array(mask, 9), fast=fast), labels)


@pytest.mark.parametrize("grouping", ["tree", "flood", "modes"])
def test_an_all_false_mask(grouping):
    image = blobs((20, 530))
    np.testing.assert_array_equal(ms.filter_image(image, mask=False), image)
    np.testing.assert_array_equal(ms.segment(image, mask=np.zeros(530, bool), grouping=grouping), 0)


def test_a_small_mask_in_a_large_image_is_found_by_the_sample():
    image, mask = np.zeros((4000, 4000), np.uint8), np.zeros((4000, 4000), bool)
    image[:24, :30], mask[:24, :30] = IMAGE, True
    model = ms.estimate_parameters(image, mask=mask, task="filter")["range_radius"]
    assert model["radius"][0] == pytest.approx(4 * 3, rel=0.4)  # Four σ of the noise.


def test_more_regions_than_uint16_holds():
    board = np.indices((600, 600)).sum(axis=0) % 2
    labels = ms.segment(board, 1, 0.1, min_size=1, merge=0.1)
    np.testing.assert_array_equal(labels.ravel(), np.arange(1, board.size + 1))


def test_axes_in_any_order_frames_apart_and_channels_picked():
    image = blobs((2, 3, 5, 12, 14))
    filtered = ms.filter_image(image, 2, 20, axes="TCZYX", channels=[2], spacing=(2, 1, 1))
    np.testing.assert_array_equal(filtered[:, :2], image[:, :2])
    np.testing.assert_array_equal(
        filtered[1, 2], ms.filter_image(image[1, 2], 2, 20, spacing=(1, 0.5, 0.5))
    )
    turned = ms.filter_image(image.T, 2, 20, axes="xyzct", channels=-1, spacing=(1, 1, 2))
    np.testing.assert_array_equal(turned.T, filtered)
    assert ms.segment(image.T, axes="xyzct", channels=0).shape == (14, 12, 5, 2)


@pytest.mark.parametrize("function", [ms.filter_image, ms.segment])
@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        *(
            (IMAGE, {"spatial_radius": bad}, "spatial_radius must")
            for bad in (0, -1, np.nan, "a", True)
        ),
        *(
            (IMAGE, {"range_radius": bad}, "range_radius must")
            for bad in (0, np.inf, [1, 2], [], {})
        ),
        *((IMAGE, {"chunks": bad}, "chunks must") for bad in (0, -5, (4, 4, 4), 2.5, ((3, 3), 5))),
        *((IMAGE, {"axes": bad}, "axes") for bad in ("ZYX", "YY", "YQ", "TC", 3)),
        *((IMAGE, {"spacing": bad}, "spacing must") for bad in ((1,), (1, 0), "ab", (1, np.nan))),
        (IMAGE, {"spatial_radius": 512}, "511 in 2D"),
        (np.zeros((2, 2, 2)), {"spatial_radius": 51}, "50 in 3D"),
        (IMAGE, {"axes": "YS"}, "length 3 or 4"),
        (IMAGE, {"kernel": "flat"}, "'uniform' or 'gaussian'"),
        (IMAGE, {"max_iter": 0}, "max_iter"),
        (IMAGE, {"mask": np.ones((3, 3))}, "does not broadcast"),
        (IMAGE, {"channels": 1}, "no channel 1"),
        (IMAGE, {"out": np.zeros(3)}, "path"),
        (IMAGE, {"out": "result.tif"}, "not a TIFF"),
        ("stack.tif", {}, "open_image"),
        (np.zeros((2, 2, 2, 2)), {}, "needs axes"),
        (np.zeros((0, 4)), {}, "empty"),
        (IMAGE.astype(complex), {}, "real numbers"),
    ],
)
def test_bad_input_is_refused_before_any_work(function, image, options, cause):
    with pytest.raises(ms.InputError, match=cause):
        function(image, **options, progress=lambda *_: pytest.fail("work began"))


def test_a_graph_that_cannot_fit_is_refused_before_the_search(monkeypatch):
    monkeypatch.setattr("napari_meanshift.regions.growing.usable_memory", lambda: 1000)
    stages = set()
    with pytest.raises(ms.InputError, match="raise min_size"):
        ms.segment(IMAGE, min_size=1, merge=0, progress=lambda stage, *_: stages.add(stage))
    assert "searching" not in stages
