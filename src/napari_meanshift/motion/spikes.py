"""Single positions that are grossly wrong, as when a tracker jumps to a neighbour for a frame."""

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices, Mask

_WINDOW = 5
_STEPS_AWAY = 8


def find_spikes(track: Indices, frame: Indices, positions: Doubles) -> Mask:
    """The observations that lie many typical steps from the median of their neighbours.

    The rows are sorted by track and frame. A lasting jump is no spike: the median follows it.
    """
    counts = np.bincount(track)
    end = np.cumsum(counts)[track]
    begin = end - counts[track]
    first = np.maximum(np.minimum(np.arange(len(track)) - _WINDOW // 2, end - _WINDOW), begin)
    neighbours = np.minimum(first[:, None] + np.arange(_WINDOW), end[:, None] - 1)
    squared = sum((x - np.sort(x[neighbours])[:, _WINDOW // 2]) ** 2 for x in positions.T)
    frames_away = np.abs(frame - frame[neighbours[:, _WINDOW // 2]])

    within = np.diff(track) == 0
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)[within]
    own = pd.Series(steps).groupby(track[1:][within]).median().to_numpy()
    reach = np.maximum(own, np.median(steps))[track] * (_STEPS_AWAY + frames_away)
    spikes = (squared > reach**2) & (reach > 0) & (counts[track] >= _WINDOW)
    # If over a third of a track's positions look like spikes, that is just how it moves.
    return spikes & (3 * np.bincount(track, spikes) <= counts)[track]
