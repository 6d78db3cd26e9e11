"""Each fast kernel beside its naive twin."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from napari_meanshift.objects import filters
from napari_meanshift.objects.basins import basins
from napari_meanshift.objects.resampling import enlarge, reduce
from napari_meanshift.objects.scale import Scale


@pytest.fixture(params=[(1, 40, 70), (5, 60, 50), (2, 3, 1)])
def field(request):
    return np.random.default_rng(0).random(request.param, np.float32)


def test_filters_match_scipy(field):
    sigmas, radii, sizes = (0, 1.2, 3), (1, 0, 4), (3, 1, 9)
    blurred = ndimage.gaussian_filter(field, sigmas, truncate=3)
    np.testing.assert_allclose(filters.smooth(field, sigmas), blurred, atol=1e-6)
    mean = ndimage.uniform_filter(field, sizes)
    np.testing.assert_allclose(filters.box_mean(field, radii), mean, atol=1e-6)
    np.testing.assert_array_equal(filters.erode(field, radii), ndimage.minimum_filter(field, sizes))
    np.testing.assert_array_equal(
        filters.dilate(field, radii), ndimage.maximum_filter(field, sizes)
    )


def test_depth_is_the_capped_distance_transform(field):
    inside, reaches = field > np.quantile(field, 0.01), np.array([2.4, 6, 7.5])
    expected = ndimage.distance_transform_edt(inside, 1 / reaches).clip(max=1)
    np.testing.assert_allclose(filters.depth(inside, reaches), expected, atol=1e-6)


def naive_mode(density, pixel, steps):
    while True:
        rises = {pixel: 0}
        for move in product((-1, 0, 1), repeat=3):
            there = tuple(np.add(pixel, move).tolist())
            if any(move) and all(0 <= i < n for i, n in zip(there, density.shape, strict=True)):
                rises[there] = (density[there] - density[pixel]) / np.linalg.norm(move * steps)
        best = max(rises, key=rises.get)
        if best == pixel:
            return pixel
        pixel = best


def test_each_pixel_belongs_to_the_mode_it_climbs_to():
    noise = np.random.default_rng(1).normal(size=(4, 12, 14))
    density = ndimage.gaussian_filter(noise, 1).clip(0).astype(np.float32)
    scale = Scale.of(8, density.shape, (2, 1, 1))
    labels = basins(density, scale, split=2)  # No saddle is twice as high as a peak.
    pixels = [tuple(pixel) for pixel in np.argwhere(density > 0).tolist()]
    pairs = {(labels[p], naive_mode(density, p, np.array(scale.steps))) for p in pixels}
    assert len(pairs) == len(dict(pairs)) == len({mode for _, mode in pairs}) > 3
    np.testing.assert_array_equal(labels > 0, density > 0)


@pytest.mark.parametrize(("saddle", "count"), [(1, 1), (0.99, 1), (0.5, 2)])
def test_plateaus_and_shallow_saddles_part_nothing(saddle, count):
    density = np.ones((1, 10, 21), np.float32)
    density[..., 9:12] = saddle
    labels = basins(density, Scale.of(10, density.shape, (1, 1, 1)), split=0.9)
    assert len(np.unique(labels[..., [0, 1, -2, -1]])) == count


def test_bins_average_their_usable_pixels():
    field = np.arange(15.0).reshape(1, 3, 5)
    usable = ~np.isin(field, [0, 14])
    expected = [[[4, 5, 6.5], [10.5, 12.5, np.nan]]]
    np.testing.assert_array_equal(reduce(field, usable, (1, 2, 2)), expected)


def test_enlarged_outlines_fall_between_the_bins():
    labels, margin = np.array([[[7, 0]]], np.int32), np.array([[[3, -1]]], np.float32)
    enlarged = enlarge(labels, margin, (1, 1, 4), (slice(0, 1), slice(0, 1), slice(0, 8)))
    assert enlarged.ravel().tolist() == [7, 7, 7, 7, 7, 0, 0, 0]
