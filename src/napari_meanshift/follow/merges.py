"""Ending a track that has been carried off by another target.

Where two targets pass over each other, both windows can leave with the brighter one. No single
frame shows this, but afterwards two tracks that were once apart move as one.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from napari_meanshift.core.arrays import Doubles, Indices

_TOGETHER = 0.6
_APART = 1.5
"""Both in radii."""
_FRAMES_TOGETHER = 3
"""Fewer may be a crossing."""


def own_rows(
    lengths: Indices, first_frames: Indices, places: Callable[[Indices], Doubles]
) -> Indices:
    """How many rows of each track to keep, in a table sorted by track and frame.

    `places` gives the positions in some rows, in radii. Of two tracks that end up together, the
    one whose velocity changed more ends where they met.
    """
    kept, firsts = lengths.copy(), lengths.cumsum() - lengths
    last_frames = first_frames + lengths - 1
    for frame in np.unique(last_frames[lengths > _FRAMES_TOGETHER]):
        alive = np.flatnonzero((first_frames + _FRAMES_TOGETHER <= frame) & (frame <= last_frames))
        rows = (firsts - first_frames)[alive] + frame
        tree = KDTree(places(rows), balanced_tree=False, compact_nodes=False)
        gaps, pairs = tree.query(tree.data[last_frames[alive] == frame], 2, distance_upper_bound=1)
        for pair in pairs[gaps[:, 1] < _TOGETHER]:
            tracks = alive[pair]
            shared = rows[pair, None] + np.arange(first_frames[tracks].max() - frame, 1)
            if parting := _parting(places(shared)):
                loser, met = parting
                length = shared[loser, met] - firsts[tracks[loser]] + 1
                kept[tracks[loser]] = min(kept[tracks[loser]], length)
    return kept


def _parting(paths: Doubles) -> tuple[int, int] | None:
    """Which of two paths was carried off, and the last step at which they were apart."""
    distances = np.linalg.norm(paths[0] - paths[1], axis=1)
    if distances[0] < 2 * _TOGETHER or distances[-_FRAMES_TOGETHER:].max() > _TOGETHER:
        return None
    met = np.flatnonzero(distances > min(_APART, 0.8 * distances[0]))[-1]
    steps = np.diff(paths, axis=1)
    before = steps[:, max(met - 4, 0) : met + 1].mean(axis=1)
    after = steps[:, 1 - _FRAMES_TOGETHER :].mean(axis=1)
    return int(np.linalg.norm(after - before, axis=1).argmax()), int(met)
