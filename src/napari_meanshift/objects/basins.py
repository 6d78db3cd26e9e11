"""The basins of attraction of a density's modes, and the pruning of false ones."""

from itertools import product
from math import prod

import numpy as np

from napari_meanshift.core import vectors as v
from napari_meanshift.core.arrays import Doubles, Ids, Indices, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.core.runs import Runs, places_of
from napari_meanshift.objects.scale import Scale
from napari_meanshift.tiling.components import faces_between, find

_PAIR_SIZE = 1.5
"""In typical objects. `split` holds as given for two basins that are this large together."""
_LEAST_EXPONENT = 0.3
"""Larger pairs use a lower power of `split`, down to this, so that some dip is always needed."""


def basins(density: Singles, scale: Scale, split: float) -> Runs:
    """Label the pixels of positive density by the mode that they climb to. Ids have gaps."""
    labels, peaks = climbed(density, scale)
    runs = Runs.of(labels)
    sizes = runs.areas(len(peaks)) * scale.pixel_share
    ends, sides = faces_between(labels - 1, density)
    saddles = (sides[:, 0] + sides[:, 1]) / 2
    order = np.argsort(-saddles, kind="stable")
    first, second = np.ascontiguousarray(ends[order].T + 1)
    return runs.looked_up(_prune(first, second, saddles[order], peaks, sizes, float(split)))


def climbed(density: Singles, scale: Scale, diagonally: bool = True) -> tuple[Ids, Singles]:
    """The mode, from 1, that each pixel of positive density climbs to; and each mode's density."""
    rims = [int(step > 0) for step in scale.steps]
    sides = [length + 2 * rim for length, rim in zip(density.shape, rims, strict=True)]
    room = tuple(slice(rim, side - rim) for rim, side in zip(rims, sides, strict=True))
    moves = np.array(list(product(*(range(-rim, rim + 1) for rim in rims))))
    moves = moves[moves.any(axis=1) if diagonally else np.abs(moves).sum(axis=1) == 1]
    offsets = moves @ (sides[1] * sides[2], sides[2], 1)
    closeness = 1 / np.linalg.norm(moves * scale.steps, axis=1)
    size, first = prod(sides), int(offsets.max(initial=0))
    padded = np.zeros(size + 2 * first + v.LANES, np.float32)
    padded[first : first + size].reshape(sides)[room] = density
    steepest = np.empty_like(padded)
    _choose_moves(padded, first, first + size, offsets, closeness.astype(np.float32), steepest)
    pixels, labels = places_of(padded > 0), np.zeros(len(padded), np.int32)
    peaks = np.zeros(len(pixels) + 1, np.float32)
    count = _climb(padded, pixels, steepest, np.append(0, offsets), labels, peaks)
    return labels[first : first + size].reshape(sides)[room].copy(), peaks[: count + 1]


@kernel(_nrt=False)
def _choose_moves(
    density: Singles, start: int, stop: int, offsets: Indices, closeness: Singles, steepest: Singles
) -> None:
    """The mean shift points up the density's slope. Note the steepest move, from 1; 0 at a mode."""
    none = v.zeros(v.ONE_ROW)
    for pixel in range(start, stop, v.LANES):
        here = v.load_along(density, pixel, v.ONE_ROW)
        if v.any_above(here, none):
            best = highest = none
            for k in range(len(offsets)):
                there = v.load_along(density, pixel + offsets[k], v.ONE_ROW)
                rise = (there - here) * v.splat((closeness[k],))
                is_steeper = v.less(highest, rise)
                best = v.where(is_steeper, v.splat((np.float32(k + 1),)), best)
                highest = v.where(is_steeper, rise, highest)
            v.store_along(steepest, pixel, best)


@kernel(_nrt=False)
def _climb(
    density: Singles,
    pixels: Indices,
    steepest: Singles,
    offsets: Indices,
    labels: Ids,
    peaks: Singles,
) -> int:
    """Follow the moves to a pixel whose mode is known, and again to label the way. Counts modes."""
    count = 0
    for start in pixels:
        here = start
        while labels[np.uint64(here)] == 0:
            move = offsets[np.uint64(steepest[np.uint64(here)])]
            if move == 0:
                count += 1
                labels[here], peaks[count] = count, density[here]
            here += move
        label, here = labels[np.uint64(here)], start
        while labels[np.uint64(here)] == 0:
            labels[np.uint64(here)] = label
            here += offsets[np.uint64(steepest[np.uint64(here)])]
    return count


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
