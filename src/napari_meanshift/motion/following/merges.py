"""Ending a track that has been carried off by another target.

Where two targets pass over each other, both windows can leave with the brighter one. No single
frame shows this, but afterwards two tracks that were once apart move as one.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

_TOGETHER = 0.6
_APART = 1.5
"""Both in radii."""
_FRAMES_TOGETHER = 3
"""Fewer may be a crossing."""


def is_own(
    ids: NDArray[np.int64], frames: NDArray[np.int64], places: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Which rows to keep, of a table sorted by track and frame; `places` are in radii.

    Of two tracks that end up together, the one whose velocity changed more ends where they met.
    """
    keep = np.ones(len(ids), bool)
    if not len(ids):
        return keep
    lasts = np.flatnonzero(np.append(np.diff(ids), 1))
    firsts = np.append(0, lasts[:-1] + 1)
    # Time is a further axis, on which rows of different frames are never near.
    rows = np.flatnonzero(np.isin(frames, frames[lasts]))
    events = np.column_stack([frames[rows], places[rows]])
    tree = KDTree(events, balanced_tree=False, compact_nodes=False)
    ends = np.searchsorted(rows, lasts)
    gaps, nearest = tree.query(events[ends], k=2, distance_upper_bound=_TOGETHER)
    for track in np.flatnonzero(np.isfinite(gaps[:, 1])):
        pair = rows[nearest[track]]
        tracks = np.searchsorted(lasts, pair)
        shared = pair[:, None] + np.arange(-min(pair - firsts[tracks]), 1)
        paths = places[shared]
        distances = np.linalg.norm(paths[0] - paths[1], axis=1)
        apart = np.flatnonzero(distances > min(_APART, 0.8 * distances[0]))
        if distances[0] < 2 * _TOGETHER or distances[-_FRAMES_TOGETHER:].max() > _TOGETHER:
            continue
        met = apart[-1]
        steps = np.diff(paths, axis=1)
        before = steps[:, max(met - 4, 0) : met + 1].mean(axis=1)
        after = steps[:, 1 - _FRAMES_TOGETHER :].mean(axis=1)
        loser = np.linalg.norm(after - before, axis=1).argmax()
        keep[shared[loser, met] + 1 : lasts[tracks[loser]] + 1] = False
    return keep
