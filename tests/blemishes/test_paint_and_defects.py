"""Which pixels count as fill, marks or defects."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from objects.scenes import nuclei
from scipy import ndimage

from napari_meanshift.blemishes.defects import without_defects
from napari_meanshift.blemishes.paint import PAINT_REACH, Census, Paint, find_paint, take_census
from napari_meanshift.core.boxes import Grid, grow, whole, within

IMAGE, TRUTH = nuclei()
IMAGE = np.rint(IMAGE + 1000)


def paint_of(image):
    planes = image.reshape(-1, *image.shape[-2:]).astype(float)
    return find_paint([take_census(planes, whole(planes.shape))])


def drawn(image, where, value):
    image = image.copy()
    image[where] = value
    return image


@pytest.mark.parametrize("value", [0, 1020, 1100, 65535])
@pytest.mark.parametrize("width", [1, 4, 90])
def test_padding_of_any_value_is_fill(value, width):
    padded = np.pad(IMAGE, width, constant_values=value)
    paint = paint_of(padded)
    assert paint == Paint(fill=(value,))
    assert np.array_equal(
        paint.is_fill(padded[None])[0], np.pad(IMAGE < 0, width, constant_values=1)
    )


def test_the_ramp_of_a_turned_image_goes_with_its_fill():
    turned = np.rint(ndimage.rotate(IMAGE, 12, order=1, mode="grid-constant"))
    left = paint_of(turned).removed_from(turned[None])
    assert np.nanmin(left) > 1000
    assert np.isfinite(left).sum() > 0.9 * IMAGE.size


def test_a_missing_tile_and_blank_slices_are_fill():
    assert paint_of(drawn(IMAGE, np.s_[50:100, 60:120], 0)).fill == (0,)
    assert paint_of(np.stack([0 * IMAGE, IMAGE])).fill == (0,)


@pytest.mark.parametrize("where", [np.s_[140:145, 120:180], np.s_[20:90, 8:20], np.s_[:, 77]])
def test_bars_and_dead_lines_are_marks(where):
    assert paint_of(drawn(IMAGE, where, 4095)) == Paint(marks=(4095,))


@pytest.mark.parametrize(
    "image",
    [
        IMAGE.clip(1052),
        IMAGE.clip(1080),
        IMAGE.clip(max=1100),
        IMAGE * (TRUTH > 0),
        drawn(IMAGE, TRUTH > 0, 4095),
        drawn(IMAGE, np.s_[30:60, 40:70], 4095),
        np.rint(IMAGE / 12),
        ndimage.gaussian_filter(np.pad(np.ones((70, 70)), 40), 1),
    ],
    ids=["clipped", "cut off", "saturated", "masked", "drawn", "square", "rounded", "drawing"],
)
def test_other_flat_areas_are_no_paint(image):
    assert paint_of(image) == Paint()


def test_runs_that_arise_by_chance_on_slopes_are_no_paint():
    rng = np.random.default_rng(0)
    for _ in range(20):
        field = ndimage.gaussian_filter(rng.normal(size=(256, 256)), 8)
        nuclei = 40 * ndimage.gaussian_filter(1.0 * (field > 0.04), 2.5)
        assert paint_of(np.rint(rng.normal(3 + nuclei, 0.4))) == Paint()


@pytest.mark.parametrize(
    ("value", "evidence", "n_frames"),
    [
        (255, [2595, 776, 13, 1136, 1231, 5, 1738, 0, 1693, 1017, 1, 10], 1),
        (212, [26, 0, 1, 44, 17, 0, 34, 0, 34, 17, 0, 0], 300),
    ],
    ids=["small saturated cells", "a few short runs in a long movie"],
)
def test_what_a_movie_in_phase_contrast_shows_is_no_text(value, evidence, n_frames):
    totals = n_frames * np.array([576 * 720, 2592])
    assert find_paint([Census(np.array([value]), np.array([evidence]), totals)]) == Paint()


@settings(max_examples=10, deadline=None)
@given(st.integers(3, 90), st.integers(3, 90))
def test_the_counts_of_tiles_add_up(height, width):
    planes = drawn(np.pad(IMAGE[:60, :70].clip(1050), 9), np.s_[60:64, 20:60], 4095)[None]
    values, counts, totals = take_census(planes, whole(planes.shape))
    for box in Grid.regular(planes.shape, (1, height, width)).boxes():
        seen = grow(box, (0, PAINT_REACH, PAINT_REACH), planes.shape)
        part = take_census(planes[seen], within(box, seen))
        counts[np.searchsorted(values, part.values)] -= part.counts
        totals -= part.totals
    assert len(values) > 2
    assert not counts.any()
    assert not totals.any()


def naive_mended(plane):
    mended, padded = plane.copy(), np.pad(plane, 2, constant_values=np.nan)
    for (y, x), value in np.ndenumerate(plane):
        around = np.delete(padded[y : y + 5, x : x + 5], 12)
        around = np.sort(around[~np.isnan(around)])
        is_hot = value - around[-2] > 3 * (around[-2] - around[0])
        is_dead = around[1] - value > 3 * (around[-1] - around[1])
        if len(around) >= 8 and (is_hot or is_dead):
            mended[y, x] = around[len(around) // 2]
    return mended


def test_defects_are_mended_as_the_naive_rule_says():
    rng = np.random.default_rng(0)
    plane = rng.standard_cauchy((50, 60))
    plane[rng.random(plane.shape) < 0.03] = np.nan
    mended = without_defects(plane[None])[0]
    np.testing.assert_array_equal(mended, naive_mended(plane))
    assert np.sum(np.abs(mended - plane) > 0) > 10


def test_hot_and_dead_pixels_go_and_sharp_spots_stay():
    image = IMAGE.copy()
    image[[0, 40, 40, 99], [0, 50, 51, 3]], image[70, 70] = 65535, 0
    assert np.abs(without_defects(image[None])[0] - IMAGE).max() < 100
    spot = 1e4 * ndimage.gaussian_filter(np.pad([[1.0]], 10), 0.65)
    assert np.array_equal(without_defects(spot[None])[0], spot)
