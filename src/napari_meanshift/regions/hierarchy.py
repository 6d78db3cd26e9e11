"""Choosing the level at which a tree is cut."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.regions.graph import Graph, energy
from napari_meanshift.regions.merging import Merges, merge_regions

KEPT_VARIANCE = 0.92
"""The default level is the highest whose regions keep this much of the fragments' variance."""
_GAP = 1.4
"""The ratio of two heights that sets one kind of merge apart from another."""


class Hierarchy(NamedTuple):
    merges: Merges
    early_loss: float
    """The variance between fragments that was given up below the finest level."""


def build_hierarchy(graph: Graph, fragment_energy: float, finest: float) -> Hierarchy:
    """Merge until no borders are left. This overwrites `graph`."""
    early_loss = max(fragment_energy - energy(graph.totals), 0)
    merges = merge_regions(graph)
    return Hierarchy(merges._replace(heights=np.maximum(merges.heights, finest)), early_loss)


def default_level(images: Sequence[Sequence[Hierarchy]], finest: float) -> float:
    """One level that keeps `KEPT_VARIANCE`, on average over images that each have several trees.

    Uneven light can hold most of the variance, so the level is lowered to suit the rest of it.
    """
    plain = _level(images, finest, lambda tree: tree.merges.losses)
    sharp = _level(images, finest, lambda tree: tree.merges.sharp_losses)
    return min(plain, max(sharp, plain / 2))


def _level(
    images: Sequence[Sequence[Hierarchy]], finest: float, losses_of: Callable[[Hierarchy], Doubles]
) -> float:
    weighed = [
        (tree, 1 / total)
        for trees in images
        if (total := sum(tree.early_loss + losses_of(tree).sum() for tree in trees)) > 0
        for tree in trees
    ]
    if not any(len(tree.merges.heights) for tree, _ in weighed):
        return finest
    heights = np.concatenate([tree.merges.heights for tree, _ in weighed])
    losses = np.concatenate([losses_of(tree) * weight for tree, weight in weighed])
    order = np.argsort(heights, kind="stable")
    lost = sum(tree.early_loss * weight for tree, weight in weighed) + np.cumsum(losses[order])
    heights = heights[order]
    too_high = heights[np.searchsorted(lost, (1 - KEPT_VARIANCE) * lost[-1], side="right")]
    # Alike objects merge at about the same level, and a cut among them would lose just some.
    before = np.append(finest, heights[:-1])
    is_first = (heights > _GAP * before) & (heights > too_high / _GAP) & (heights <= too_high)
    too_high = heights[is_first].min(initial=too_high)
    allowed = heights[heights < too_high].max(initial=finest)
    # Between two heights, where rounding cannot change the cut, and in as few digits as will do.
    levels = (float(f"{(allowed + too_high) / 2:.{digits}g}") for digits in range(3, 18))
    return next((level for level in levels if allowed < level < too_high), float(allowed))
