"""Trying a diameter on part of a membrane image, to see what cells it finds there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_meanshift.cells.walls.enclosures import ENCLOSED, enclosures, wall_strengths
from napari_meanshift.cells.walls.wall_graph import SIZE, merge_walls, wall_basins, wall_graph
from napari_meanshift.cells.walls.wall_heights import (
    FAINT,
    denoised,
    local_contrast,
    noise_gain,
    wall_heights,
)
from napari_meanshift.core.arrays import Doubles, Reals
from napari_meanshift.objects.candidates import label_means
from napari_meanshift.objects.diameters import busy_windows
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import Terrain
from napari_meanshift.regions.graph import contract
from napari_meanshift.tiling.components import relabel

USUAL_MERGE = 0.5
_ABOVE_NOISE = 1.3


class WallTrial(NamedTuple):
    """The regions that one diameter gives."""

    assumed: float
    diameters: Doubles
    shares: Doubles
    """Of the pixels that were tried."""
    enclosures: Doubles
    contrasts: Doubles
    """Of the walls around each, in the image's units."""
    walls: Doubles
    """A column for each wall between two enclosed regions: its strength, and its faces."""
    least_contrast: float
    """The wall contrast under which noise would be raised to walls."""


def wall_trial(image: Reals, scale: Scale, pixels: int) -> WallTrial:
    """On up to `pixels` reduced pixels of a (Z, Y, X) image, which is NaN where unknown."""
    reduced = reduce(image, scale.factors)
    least = above_noise(_noise(reduced, scale.axes) * noise_gain(scale))
    terrains = [Terrain.of(part, scale) for part in busy_windows(reduced, pixels)[0]]
    found = [_regions(terrain, least) for terrain in terrains if terrain.known.any()]
    sizes, enclosed, contrasts = np.hstack([np.empty((3, 0)), *(rows for rows, _ in found)])
    walls = np.hstack([np.empty((2, 0)), *(rows for _, rows in found)])
    diameters = scale.diameter * sizes ** (1 / scale.dimensions)
    shares = sizes / (sizes.sum() or 1)
    return WallTrial(scale.diameter, diameters, shares, enclosed, contrasts, walls, least)


def above_noise(contrast: float) -> float:
    """The least wall contrast at which noise of this local contrast encloses next to nothing."""
    return _ABOVE_NOISE * contrast / FAINT


def _regions(terrain: Terrain, least_contrast: float) -> tuple[Doubles, Doubles]:
    """Rows of sizes, enclosures and contrasts; and the walls."""
    scale, blurred = terrain.scale, denoised(terrain.heights, terrain.scale)
    contrasts = local_contrast(terrain, blurred)
    usual = float(np.quantile(contrasts[terrain.known], 0.75))
    heights = wall_heights(terrain, blurred, max(usual, least_contrast))
    basins = wall_basins(heights, terrain.usable, scale)
    count = basins.max() + 1
    graph = wall_graph(basins, count, heights, scale)
    groups, count = merge_walls(graph, USUAL_MERGE).groups(count, USUAL_MERGE)
    graph, regions = contract(graph, groups, count), relabel(basins, groups).ravel() + 1
    means = label_means(regions, contrasts.ravel(), count + 1)[1:]
    enclosed, walls = enclosures(graph), np.array([wall_strengths(graph), graph.borders[:, 0]])
    is_between_cells = (enclosed > ENCLOSED)[graph.ends].all(axis=1)
    return np.array([graph.totals[:, SIZE], enclosed, means]), walls[:, is_between_cells]


def _noise(image: Reals, axes: Sequence[int]) -> float:
    """Its σ, if neighbouring pixels are independent. Walls are too smooth to add much."""
    for axis in axes[-2:]:
        image = np.diff(image, 2, axis) / 6**0.5
    sizes = np.abs(image[~np.isnan(image)])
    return 1.4826 * float(np.median(sizes)) if sizes.size else 0.0
