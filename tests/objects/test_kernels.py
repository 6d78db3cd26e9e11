"""Each fast kernel beside its naive twin."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import block_reduce

from napari_meanshift.core.runs import Runs, places_of
from napari_meanshift.objects import filters, sheets
from napari_meanshift.objects.basins import basins
from napari_meanshift.objects.blob_shapes import measure_blobs
from napari_meanshift.objects.blobs import Blobs
from napari_meanshift.objects.candidates import weighted_median
from napari_meanshift.objects.holes import gaps_in
from napari_meanshift.objects.outlines import outlined
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.slopes import steepness_of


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
    labels = basins(density, scale, split=2).painted()  # No saddle is twice as high as a peak.
    pixels = [tuple(pixel) for pixel in np.argwhere(density > 0).tolist()]
    pairs = {(labels[p], naive_mode(density, p, np.array(scale.steps))) for p in pixels}
    assert len(pairs) == len(dict(pairs)) == len({mode for _, mode in pairs}) > 3
    np.testing.assert_array_equal(labels > 0, density > 0)


@pytest.mark.parametrize(("saddle", "count"), [(1, 1), (0.99, 1), (0.5, 2)])
def test_plateaus_and_shallow_saddles_part_nothing(saddle, count):
    density = np.ones((1, 10, 21), np.float32)
    density[..., 9:12] = saddle
    labels = basins(density, Scale.of(10, density.shape, (1, 1, 1)), split=0.9).painted()
    assert len(np.unique(labels[..., [0, 1, -2, -1]])) == count


def test_bins_average_their_usable_pixels():
    field = np.arange(15.0).reshape(1, 3, 5)
    usable = ~np.isin(field, [0, 14])
    expected = [[[4, 5, 6.5], [10.5, 12.5, np.nan]]]
    np.testing.assert_array_equal(reduce(np.where(usable, field, np.nan), (1, 2, 2)), expected)


def naive_outlines(labels, scale):
    numbers, masks = np.unique(labels)[1:], []
    for number in numbers:
        width = min((labels == number).sum() * scale.pixel_share, 1) ** (1 / scale.dimensions)
        mask = 1.0 * (labels == number)
        mask = ndimage.gaussian_filter(mask, scale.pixels(0.1) * width, mode="nearest", truncate=3)
        masks.append(ndimage.zoom(mask, scale.factors, order=1, mode="nearest", grid_mode=True))
    return numbers[np.argmax(masks, axis=0)] * (np.max(masks, axis=0) > 0.38)


@pytest.mark.parametrize(
    ("shape", "spacing"), [((1, 90, 120), (1, 1, 1)), ((20, 60, 72), (3, 1, 1))]
)
def test_outlines_are_those_of_blurred_masks(shape, spacing):
    scale = Scale.of(40, shape, spacing)
    noise = np.random.default_rng(0).normal(size=np.floor_divide(shape, scale.factors))
    density = ndimage.gaussian_filter(noise, 2).clip(0).astype(np.float32)
    labels = basins(density, scale, 1).painted()
    box = (slice(0, shape[0]), slice(7, 55), slice(0, 61))
    drawn = outlined(labels, scale, box, spots=False, tightness=0.38)
    assert np.mean(drawn != naive_outlines(labels, scale)[box]) < 1e-3
    assert len(np.unique(drawn)) > 4


def test_a_probe_marks_what_the_naive_rule_does():
    rng = np.random.default_rng(0)
    contrast, thin = rng.random((2, 1, 40, 50), np.float32) ** 2
    contrast[0, 20], thin[0, 20] = 1, 0.5 + thin[0, 20] / 2
    probes, seeds = sheets._probes((0, 0.1, 0.1))[:1], np.argwhere(thin > 0.5)
    crests = thin * (np.indices(thin.shape).sum(axis=0) % 9 > 0)
    expected = np.zeros(thin.shape, bool)
    for seed in seeds:
        points = seed + probes[0]
        at = tuple(points[np.all((points >= 0) & (points < thin.shape), axis=1)].T)
        half = thin[*seed] / 2
        is_thin = thin[at] > half
        if np.sum(contrast[at] < half) <= 1 and np.mean(crests[at] > half) > 0.6:
            expected[at] |= is_thin
    np.testing.assert_array_equal(sheets._probe(contrast, thin, crests, seeds, probes), expected)
    assert expected[0, 20].mean() > 0.8


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 70, 150), (9, 3, 67), (70, 2, 1)])
def test_filters_agree_with_scipy_at_any_width_and_pass_over_nan(shape):
    field, sizes = np.random.default_rng(0).random(shape, np.float32), (3, 15, 41)
    radii = np.array(sizes) // 2
    mean = ndimage.uniform_filter(field.astype(float), sizes)
    np.testing.assert_allclose(filters.box_mean(field, radii), mean, atol=1e-6)
    field[field > 0.9] = np.nan
    least = ndimage.minimum_filter(np.nan_to_num(field, nan=np.inf), sizes)
    np.testing.assert_array_equal(filters.erode(field, radii), least)


@pytest.mark.parametrize("shape", [(1, 1, 9), (1, 30, 41), (6, 9, 11), (7, 8, 1)])
def test_gaps_are_the_connected_parts_of_the_background(shape):
    inside = np.random.default_rng(0).random(shape) < 0.55
    np.testing.assert_array_equal(gaps_in(inside).painted(), ndimage.label(~inside)[0])


@pytest.mark.parametrize("shape", [(1, 20, 31), (6, 9, 2)])
def test_slopes_are_central_differences(shape):
    field = np.random.default_rng(0).random(shape, np.float32)
    scale = Scale.of(3, shape, (2, 1, 1))
    slopes = [
        ndimage.correlate1d(field, [-0.5, 0, 0.5], axis) / (4 * scale.steps[axis])
        for axis in scale.axes
    ]
    lengths = np.linalg.norm(slopes, axis=0)
    np.testing.assert_allclose(steepness_of(field, scale), lengths, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 40, 51), (12, 19, 16)])
def test_a_blobs_measures_are_means_over_its_rim_and_its_core(shape):
    contrast, background, depth = np.random.default_rng(0).random((3, *shape), np.float32)
    scale = Scale.of(8, shape, (2, 1, 1))
    labels = ndimage.label(ndimage.gaussian_filter(depth, 1) > 0.54)[0]
    is_rim, steepness = (labels > 0) & (contrast > 0.3), steepness_of(contrast, scale)
    blobs = Blobs(Runs.of(labels), background, contrast, steepness, depth)
    found = measure_blobs(blobs, scale, np.flatnonzero(is_rim), labels[is_rim])

    steps = np.take(scale.steps, scale.axes)
    slopes = np.stack([ndimage.correlate1d(contrast, [-1, 0, 1], a) for a in scale.axes], -1)
    large = np.flatnonzero(np.bincount(labels[is_rim]) > 3)
    for label in large:
        own, rim = labels == label, is_rim & (labels == label)
        inward = (np.argwhere(own).mean(axis=0) - np.argwhere(rim))[:, scale.axes] * steps
        lengths = np.linalg.norm(inward, axis=1).clip(1e-30)
        facing = (slopes[rim] / (8 * steps) * inward).sum(axis=1) / lengths
        edge, deepest = steepness[rim].mean(), depth[own].max()
        parts = facing, steepness[own & (depth > deepest / 2)], steepness_of(background, scale)[rim]
        expected = own.sum() * scale.pixel_share, edge, 2 * deepest
        expected += tuple(part.mean() / edge for part in parts)
        np.testing.assert_allclose([x[label] for x in found], expected, atol=1e-5)
    assert len(large) > 3


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 13, 7), (5, 4, 33), (9, 2, 1)])
def test_runs_hold_what_their_array_does(shape):
    rng = np.random.default_rng(0)
    labels, field = rng.integers(0, 4, shape, np.int32), rng.random(shape, np.float32)
    runs, table = Runs.of(labels), np.array([0, 2.5, 0, 1], np.float32)
    np.testing.assert_array_equal(places_of((labels > 1).T), np.flatnonzero((labels > 1).T))
    np.testing.assert_array_equal(runs.painted(), labels)
    np.testing.assert_array_equal(runs.looked_up(table).painted(), table[labels])
    assert runs.areas(4).tolist() == [0, *(np.sum(labels == n) for n in (1, 2, 3))]
    maxima = [field[labels == n].max(initial=0) for n in (1, 2, 3)]
    assert runs.maxima(field, 4).tolist() == [0, *maxima]


@pytest.mark.parametrize("factors", [(1, 2, 2), (3, 1, 5), (9, 70, 1)])
def test_bins_are_means_of_any_size(field, factors):
    ends = [(0, -length % n) for length, n in zip(field.shape, factors, strict=True)]
    padded = np.pad(field.astype(float), ends, constant_values=np.nan)
    expected = block_reduce(padded, factors, np.nanmean)
    np.testing.assert_allclose(reduce(field, factors), expected, rtol=1e-6)


def test_the_weighted_median_is_numpys():
    rng = np.random.default_rng(0)
    for count in range(2, 40):
        values, weights = rng.random(count), np.append(1, rng.integers(0, 3, count - 1))
        expected = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
        assert weighted_median(values, weights) == expected
