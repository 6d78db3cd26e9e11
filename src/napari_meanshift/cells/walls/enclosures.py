"""Telling the cells among the regions between walls from the background."""

import numpy as np

from napari_meanshift.cells.walls.wall_graph import FLOOR, HEIGHT, NUCLEI, OPEN, SIZE, SQUARED_FLOOR
from napari_meanshift.core.arrays import Doubles, Mask, Singles
from napari_meanshift.regions.graph import Graph, contract
from napari_meanshift.tiling.components import group_pairs

ENCLOSED, _ABOVE_WALLS = 1.0, 0.3
"""A cell's whole outline is at least this high, and that much higher than a wall has to be."""
_LARGEST_OPEN, _LARGEST = 8, 40
"""In typical cells: larger regions are background, and the sooner if they are open."""
_OPEN_SHARE = 0.3
"""An open region's outline runs along the image's border for this share of its walls' length."""
_BARE, _UNEVEN = 0.2, 0.35
"""As shares of the cells' level above the background: how near to that a gap lies, and by how much
the background may vary."""


def is_cell(graph: Graph, merge: float) -> Mask:
    """For the regions at the level `merge`."""
    # Regions that only their nuclei keep apart may be enclosed together.
    is_weak = wall_strengths(graph) <= merge
    shared, count = group_pairs(len(graph.totals), *graph.ends[is_weak].T)
    enclosure = np.maximum(enclosures(graph), enclosures(contract(graph, shared, count))[shared])
    is_kept = enclosure > max(ENCLOSED, merge + _ABOVE_WALLS)
    return is_kept & ~_is_gap(graph, is_kept)


def enclosures(graph: Graph) -> Doubles:
    """How far each region's outline lies above its inside; 0 for one that is too large."""
    faces, heights = (_around(graph, column) for column in graph.borders.T)
    return (heights / faces.clip(1) - _mean_heights(graph)) * (~_is_large(graph) & (faces > 0))


def wall_strengths(graph: Graph) -> Doubles:
    """How far each border lies above the higher of its regions."""
    return graph.borders[:, 1] / graph.borders[:, 0] - _mean_heights(graph)[graph.ends].max(axis=1)


def _is_gap(graph: Graph, is_kept: Mask) -> Mask:
    """Cells also enclose the gaps between them. Those show, if cells are stained inside too, by
    being as bare as an even background."""
    sizes, floors, squares = graph.totals.T[[SIZE, FLOOR, SQUARED_FLOOR]]
    is_large = _is_large(graph) & ~is_kept
    if not (is_large.any() and is_kept.any()):
        return np.zeros_like(is_kept)
    background, power = (x[is_large].sum() / sizes[is_large].sum() for x in (floors, squares))
    levels = floors / sizes - background
    dim, usual = np.quantile(levels[is_kept], [0.25, 0.5])
    is_plain = dim > usual / 2 > 0 and power - background**2 < (_UNEVEN * usual) ** 2
    return is_plain & (np.abs(levels) < _BARE * usual) & (graph.totals[:, NUCLEI] == 0)


def _is_large(graph: Graph) -> Mask:
    is_open = graph.totals[:, OPEN] > _OPEN_SHARE * _around(graph, graph.borders[:, 0])
    return graph.totals[:, SIZE] > np.where(is_open, _LARGEST_OPEN, _LARGEST)


def _around(graph: Graph, values: Singles) -> Doubles:
    """For each region, the sum of a value over its borders."""
    return np.bincount(graph.ends.ravel(), values.repeat(2), len(graph.totals)).astype(float)


def _mean_heights(graph: Graph) -> Doubles:
    return graph.totals[:, HEIGHT] / graph.totals[:, SIZE]
