"""Choosing the level at which a tree is cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_meanshift.regions.graph import Graph, energy
from napari_meanshift.regions.merging import Merges, merge_regions

KEPT_VARIANCE = 0.92
"""The default level is the highest whose regions keep this much of the fragments' variance."""


class Hierarchy(NamedTuple):
    merges: Merges
    early_loss: float
    """The variance between fragments that was given up below the finest level."""


def build_hierarchy(graph: Graph, fragment_energy: float, finest: float) -> Hierarchy:
    """Merge until no borders are left. This overwrites `graph`."""
    early_loss = max(fragment_energy - energy(graph.totals), 0)
    merges = merge_regions(graph)
    return Hierarchy(merges._replace(heights=np.maximum(merges.heights, finest)), early_loss)


def default_level(hierarchies: Sequence[Hierarchy], finest: float) -> float:
    """One level that keeps `KEPT_VARIANCE` over all the hierarchies together."""
    if not hierarchies:
        return finest
    heights = np.concatenate([hierarchy.merges.heights for hierarchy in hierarchies])
    losses = np.concatenate([hierarchy.merges.losses for hierarchy in hierarchies])
    order = np.argsort(heights, kind="stable")
    lost = sum(hierarchy.early_loss for hierarchy in hierarchies) + np.cumsum(losses[order])
    if not len(lost) or lost[-1] <= 0:
        return finest
    heights = heights[order]
    too_high = heights[np.searchsorted(lost, (1 - KEPT_VARIANCE) * lost[-1], side="right")]
    allowed = heights[heights < too_high].max(initial=finest)
    # Between two heights, where rounding cannot change the cut, and in as few digits as will do.
    levels = (float(f"{(allowed + too_high) / 2:.{digits}g}") for digits in range(3, 18))
    return next((level for level in levels if allowed < level < too_high), float(allowed))
