"""The kernels that find walls, against naive twins."""

from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage

from napari_meanshift.cells.walls.wall_graph import merge_walls, wall_basins, wall_graph
from napari_meanshift.cells.walls.wall_heights import _ridges
from napari_meanshift.objects.resampling import enlarged
from napari_meanshift.objects.scale import Scale


def landscape(shape, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    return (noise / noise.std()).astype(np.float32)


@pytest.mark.parametrize("widths", [(0, 1.5, 1.5), (0.8, 1.5, 2)])
def test_ridges_come_from_the_eigenvalues_of_the_hessian(widths):
    padded, ridges = landscape((7, 10, 11)), np.empty((5, 8, 9), np.float32)
    _ridges(padded, np.array(widths), 0.6, ridges)

    def derivative(i, j):
        if i == j:
            return ndimage.correlate1d(padded, [1, -2, 1], i)
        return np.gradient(np.gradient(padded, axis=i), axis=j)

    hessian = np.array([[derivative(i, j) for j in range(3)] for i in range(3)])
    scaled = np.moveaxis(hessian, (0, 1), (-2, -1))[1:-1, 1:-1, 1:-1] * np.outer(widths, widths)
    curvatures = np.linalg.eigvalsh(-scaled).clip(0)
    np.testing.assert_allclose(ridges, curvatures[..., 2] - 0.6 * curvatures[..., 1], atol=1e-4)


@pytest.mark.parametrize("factors", [(1, 3, 3), (2, 2, 5)])
def test_an_enlarged_pixel_takes_the_label_with_the_most_weight(factors):
    labels = np.random.default_rng(0).integers(0, 4, (3, 5, 6), np.int32)
    shape = np.multiply(labels.shape, factors) - (0, 1, 2)
    zoom = {"order": 1, "mode": "nearest", "grid_mode": True}
    weights = np.array([ndimage.zoom((labels == i) * 1.0, factors, **zoom) for i in range(4)])
    weights = weights[:, *map(slice, shape)]
    chosen = np.take_along_axis(weights, enlarged(labels, factors, shape)[None], 0)[0]
    np.testing.assert_allclose(chosen, weights.max(axis=0))


def test_each_basin_holds_one_hollow_and_lies_above_it():
    heights = landscape((1, 30, 30))
    basins = wall_basins(heights, heights < 99, Scale.of(10, heights.shape, (1, 1, 1)))
    cross = ndimage.generate_binary_structure(3, 1)
    is_hollow = heights == ndimage.minimum_filter(heights, footprint=cross)
    assert sorted(basins[is_hollow]) == list(range(basins.max() + 1))
    np.testing.assert_array_equal(
        ndimage.minimum(heights, basins, basins[is_hollow]), heights[is_hollow]
    )


def wall_height(heights, first, second):
    """The mean over the faces between two masks, each as high as its higher pixel."""
    faces = []
    for axis in 1, 2:
        a, b, h = (np.moveaxis(x, axis, 0) for x in (first, second, heights))
        faces += list(np.maximum(h[1:], h[:-1])[(a[1:] & b[:-1]) | (b[1:] & a[:-1])])
    return np.mean(faces) if faces else np.inf


@pytest.mark.parametrize("seed", range(3))
def test_merging_leaves_no_weak_wall_but_between_nuclei(seed):
    heights = landscape((1, 24, 24), seed)
    scale = Scale.of(5, heights.shape, (1, 1, 1))
    basins = wall_basins(heights, heights < 99, scale)
    count, is_nucleus = basins.max() + 1, basins % 5 == 0
    graph = wall_graph(basins, count, heights, scale, is_nucleus)
    groups, left = merge_walls(graph, 0.7).groups(count, 0.7)
    masks = [groups[basins] == group for group in range(left)]
    assert 3 < left < count - 3
    assert max(len(np.unique(basins[mask & is_nucleus])) for mask in masks) == 1
    for first, second in combinations(masks, 2):
        if not (is_nucleus[first].any() and is_nucleus[second].any()):
            inside = max(heights[first].mean(), heights[second].mean())
            # A wall is costed again only when it moves, so its regions may have risen a little.
            assert wall_height(heights, first, second) - inside > 0.55
