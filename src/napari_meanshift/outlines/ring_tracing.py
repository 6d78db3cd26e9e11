"""From runs to polygons that follow the pixels' edges, and so hold exactly those pixels.

Pixels that share an edge make one piece, which has an outer ring and one for each hole. No ring
touches itself, so the polygons are valid by the rules of GeoJSON, QuPath and shapely.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Indices, Mask, Pixels
from napari_meanshift.core.kernels import kernel
from napari_meanshift.outlines.label_runs import LabelRuns
from napari_meanshift.tiling.components import group_runs


class Outline(NamedTuple):
    """One label in one plane."""

    label: int
    t: int
    z: int
    pieces: list[list[Pixels]]
    """Each has its outer ring first. A ring is rows of x and y, and ends where it starts."""


def outlines_of(runs: LabelRuns) -> Iterator[Outline]:
    is_first = runs.firsts()
    pieces = _pieces(runs, is_first)
    order = np.argsort(pieces, kind="stable")
    runs, starts_piece = runs.at(order), np.diff(pieces[order], prepend=-1) != 0
    following = _following_sides(runs, starts_piece)
    corners, ends, ring_runs = _walk(following, runs.y, runs.start, runs.stop)
    rings = [corners[start:stop] for start, stop in pairwise([0, *ends.tolist()])]
    # The walk starts a piece at its first run's left side, which lies on its outer ring.
    is_outer = starts_piece[ring_runs] & (np.diff(ring_runs, prepend=-1) != 0)
    outer = np.flatnonzero(is_outer).tolist()
    polygons = [rings[start:stop] for start, stop in pairwise([*outer, len(rings)])]
    firsts = np.flatnonzero(is_first[starts_piece]).tolist()
    names = zip(
        *(values[is_first].tolist() for values in (runs.label, runs.t, runs.z)), strict=True
    )
    for (label, t, z), (start, stop) in zip(names, pairwise([*firsts, len(outer)]), strict=True):
        yield Outline(label, t, z, polygons[start:stop])


def _positions(runs: LabelRuns, is_first: Mask) -> tuple[Indices, Indices, int]:
    """The runs' ends along one line on which the rows follow each other, and a row's length.

    An empty row lies before each run that `is_first`.
    """
    width = int(runs.stop.max()) + 1
    rows = np.cumsum(
        np.where(is_first, 2, np.clip(np.diff(runs.y, prepend=0), 0, 2)), dtype=np.int64
    )
    return rows * width + runs.start, rows * width + runs.stop, width


def _pieces(runs: LabelRuns, is_first: Mask) -> Indices:
    """For each run, the first run of its piece."""
    starts, stops, width = _positions(runs, is_first)
    numbers = group_runs(starts, stops, [(width, int(stops[-1]) + 1)])
    return np.unique(numbers, return_index=True)[1][numbers]


def _following_sides(runs: LabelRuns, starts_piece: Mask) -> Indices:
    """Side 2i is the left of run i, walked upwards; side 2i + 1 is its right, walked downwards.

    Along the line between two rows, the ends of the sides are joined in pairs from left to right.
    Where two pixels of a piece meet at a corner, the left side counts as first, which joins them.
    """
    starts, stops, width = _positions(runs, starts_piece)
    tops = np.column_stack([2 * starts, 2 * stops + 1]).ravel()
    pairs = np.argsort(np.concatenate([tops, tops + 2 * width]), kind="stable").reshape(-1, 2)
    is_bottom, sides = np.divmod(pairs, len(tops))
    arrives = is_bottom == sides % 2
    following = np.empty(len(tops), np.int64)
    following[sides[arrives]] = sides[~arrives]
    return following


@kernel
def _walk(following: Indices, y: Pixels, start: Pixels, stop: Pixels) -> tuple[Pixels, ...]:
    """The corners of all rings, where each ring ends among those, and the run that it starts at."""
    corners = np.empty((2 * len(following) + len(y), 2), np.int32)
    ends, ring_runs = np.empty(len(y), np.int64), np.empty(len(y), np.int64)
    is_walked = np.zeros(len(following), np.bool_)
    n_corners = n_rings = 0
    for first in range(len(following)):
        if is_walked[first]:
            continue
        side, begin = first, n_corners
        while not is_walked[side]:
            is_walked[side], onward = True, following[side]
            x = stop[side // 2] if side % 2 else start[side // 2]
            onward_x = stop[onward // 2] if onward % 2 else start[onward // 2]
            if x != onward_x:
                corners[n_corners, 0], corners[n_corners + 1, 0] = x, onward_x
                corners[n_corners : n_corners + 2, 1] = y[side // 2] + side % 2
                n_corners += 2
            side = onward
        corners[n_corners, 0], corners[n_corners, 1] = corners[begin, 0], corners[begin, 1]
        n_corners += 1
        ends[n_rings], ring_runs[n_rings] = n_corners, first // 2
        n_rings += 1
    return corners[:n_corners], ends[:n_rings], ring_runs[:n_rings]
