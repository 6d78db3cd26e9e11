"""The basins of attraction of a density's modes, and the pruning of false ones."""

from itertools import product

import numpy as np

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.objects.scale import Scale
from napari_meanshift.tiling.components import faces_between, find

_PAIR_SIZE = 1.5
"""In typical objects. `split` holds as given for two basins that are this large together."""
_LEAST_EXPONENT = 0.3
"""Larger pairs use a lower power of `split`, down to this, so that some dip is always needed."""


def basins(density: Singles, scale: Scale, split: float) -> Ids:
    """Label the pixels of positive density by the mode that they climb to. Ids have gaps."""
    labels, peaks = climbed(density, scale)
    sizes = np.bincount(labels.ravel()) * scale.pixel_share
    ends, sides = faces_between(labels - 1, density)
    saddles = (sides[:, 0] + sides[:, 1]) / 2
    order = np.argsort(-saddles, kind="stable")
    first, second = np.ascontiguousarray(ends[order].T + 1)
    return _prune(first, second, saddles[order], peaks, sizes, float(split))[labels]


def climbed(density: Singles, scale: Scale, diagonally: bool = True) -> tuple[Ids, Singles]:
    """The mode, from 1, that each pixel of positive density climbs to; and each mode's density."""
    padded = np.pad(density, 1)
    moves = np.array(list(product(*((-1, 0, 1) if step else (0,) for step in scale.steps))))
    moves = moves[moves.any(axis=1) if diagonally else np.abs(moves).sum(axis=1) == 1]
    labels, peaks = _climb(
        padded.ravel(),
        moves @ (np.array(padded.strides) // padded.itemsize),
        1 / np.linalg.norm(moves * scale.steps, axis=1),
    )
    return labels.reshape(padded.shape)[1:-1, 1:-1, 1:-1], peaks


@kernel
def _climb(density: Singles, offsets: Indices, closeness: Doubles) -> tuple[Ids, Singles]:
    """Follow the mean shift, which points up the density's slope, a pixel at a time."""
    labels = np.zeros(len(density), np.int32)
    peaks = np.zeros(len(density), np.float32)
    path = np.empty(len(density), np.int32)
    count = 0
    for start in range(len(density)):
        if density[start] <= 0:
            continue
        here, length = start, 0
        while labels[here] == 0:
            path[length] = here
            length += 1
            best, steepest = here, 0.0
            for k in range(len(offsets)):
                rise = (density[here + offsets[k]] - density[here]) * closeness[k]
                if rise > steepest:
                    best, steepest = here + offsets[k], rise
            if best == here:
                count += 1
                labels[here], peaks[count] = count, density[here]
            here = best
        for i in range(length):
            labels[path[i]] = labels[here]
    return labels, peaks[: count + 1]


@kernel
def _prune(
    first: Ids, second: Ids, heights: Singles, peaks: Singles, sizes: Doubles, split: float
) -> Ids:
    """Each basin's object. A basin joins one with a higher peak if the dip between is shallow.

    The smaller two basins are together, the deeper the saddle that it takes to part them.
    """
    parents = np.empty(len(peaks), np.int32)
    for basin in range(len(peaks)):
        parents[basin] = basin
    for face in range(len(heights)):
        high, low = find(parents, first[face]), find(parents, second[face])
        if high == low:
            continue
        if peaks[high] < peaks[low]:
            high, low = low, high
        size = sizes[high] + sizes[low]
        if heights[face] >= peaks[low] * split ** max((_PAIR_SIZE / size) ** 1.5, _LEAST_EXPONENT):
            parents[low], sizes[high] = high, size
    for basin in range(len(peaks)):
        parents[basin] = find(parents, parents[basin])
    return parents
