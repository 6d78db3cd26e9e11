"""Merging regions of like values.

Two regions of n₁ and n₂ pixels, whose means are d apart, share a border of L faces with a mean
step c across it. Merging them costs √(h d c / (L t)), with h = n₁n₂ / (n₁ + n₂). The factor c lets
smooth gradients merge early. The divisor t = √(1 + the lesser of their variances) does the same for
two textured regions.
"""

from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Ids, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.regions.cheapest_first import Agenda, agenda_for, merge_cheapest
from napari_meanshift.regions.graph import Graph, contrast, variance

BYTES_PER_BORDER, BYTES_PER_REGION = 48, 104
"""The most that gathering and merging a graph of one channel hold at once."""
_WIDE, _EDGE_WIDTH = 12.0, 4.0
"""In pixels, across a border."""


class Merges(NamedTuple):
    """A row for each merge, in the order in which they were made."""

    pairs: Ids
    """One original region from each side."""
    heights: Doubles
    """The highest cost so far."""
    losses: Doubles
    """h d²: the variance between regions that the merge gave up, in pixels × radii²."""
    sharp_losses: Doubles
    """The same, less any slope between two wide regions, which may be just uneven light."""


def merge_regions(graph: Graph, until: float = np.inf) -> Merges:
    """Merge while the cost is at most `until`. This overwrites `graph`."""
    regions = len(graph.totals)
    merges = Merges(np.empty((regions, 2), np.int32), *np.empty((3, regions)))
    made = _merge(graph, agenda_for(graph), float(until), merges)
    merges = Merges._make(column[:made] for column in merges)
    return merges._replace(heights=np.maximum.accumulate(merges.heights))


@kernel(error_model="numpy", _nrt=False)
def _merge(graph: Graph, agenda: Agenda, until: float, merges: Merges) -> int:
    return merge_cheapest(graph, agenda, until, _cost, _note, merges)


@kernel(is_entry=False, error_model="numpy", _nrt=False)
def _cost(totals: Doubles, ends: Ids, borders: Singles, border: int) -> np.float32:
    first, second = ends[border, 0], ends[border, 1]
    weight, squared = contrast(totals, first, second)
    texture = np.sqrt(1 + min(variance(totals, first), variance(totals, second)))
    faces, steps = borders[border, 0], borders[border, 1]
    return np.float32(np.sqrt(weight * np.sqrt(squared) * steps / texture) / faces)


@kernel(is_entry=False, error_model="numpy", _nrt=False)
def _note(
    totals: Doubles,
    borders: Singles,
    border: int,
    kept: int,
    gone: int,
    cost: float,
    merges: Merges,
    made: int,
) -> None:
    weight, squared = contrast(totals, kept, gone)
    merges.pairs[made, 0], merges.pairs[made, 1] = kept, gone
    merges.heights[made], merges.losses[made] = cost, weight * squared
    if weight > _WIDE * borders[border, 0]:
        squared = min(squared, (_EDGE_WIDTH * borders[border, 1] / borders[border, 0]) ** 2)
    merges.sharp_losses[made] = weight * squared
