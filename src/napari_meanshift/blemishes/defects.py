"""Hot and dead pixels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_meanshift.core.arrays import Mask, Reals
from napari_meanshift.core.kernels import kernel

DEFECT_REACH = 2
"""How far from a pixel, within its plane, others decide whether it is a defect."""
_SIDE = 2 * DEFECT_REACH + 1
_EXCESS = 3.0
"""On a flat background this comes to about 12 σ. A spot passes if its σ is 0.6 pixels or more."""


def without_defects(planes: Reals) -> Reals:
    """(N, Y, X) floats, with each hot or dead pixel replaced by the median around it.

    No lens can light one pixel alone. So a pixel is hot if it exceeds the second brightest
    pixel nearby by far more than that one exceeds the darkest. NaN is left out.
    """
    if min(planes.shape[1:]) <= 2 * DEFECT_REACH:
        return planes
    margin = ((0, 0), (DEFECT_REACH,) * 2, (DEFECT_REACH,) * 2)
    padded = np.pad(np.ascontiguousarray(planes), margin, constant_values=np.nan)
    is_defect = np.empty(planes.shape, bool)
    _find_defects(padded, np.empty((4, planes.shape[2]), planes.dtype), is_defect)
    at = np.unravel_index(np.flatnonzero(is_defect), planes.shape)
    if not len(at[0]):
        return planes
    windows = sliding_window_view(padded, (_SIDE, _SIDE), axis=(1, 2))[at]
    around = np.sort(np.delete(windows.reshape(-1, _SIDE**2), _SIDE**2 // 2, axis=1))
    counts, mended = np.isfinite(around).sum(axis=1), planes.copy()
    mended[at] = np.where(counts >= 8, around[np.arange(len(around)), counts // 2], planes[at])
    return mended


@kernel
def _find_defects(padded: Reals, extremes: Reals, is_defect: Mask) -> None:
    """`extremes` is room for the two least and two greatest values around each pixel of a row."""
    least, low, high, most = extremes[0], extremes[1], extremes[2], extremes[3]
    width = len(least)
    for z in range(is_defect.shape[0]):
        for y in range(is_defect.shape[1]):
            for x in range(width):
                least[x] = low[x] = np.inf
                high[x] = most[x] = -np.inf
            for place in range(_SIDE**2):
                if place != _SIDE**2 // 2:
                    others = padded[z, y + place // _SIDE, place % _SIDE :]
                    for x in range(width):  # NaN fails every comparison, and so changes nothing.
                        other, a, b, c, d = others[x], least[x], low[x], high[x], most[x]
                        above, below = (a if other < a else other), (d if other > d else other)
                        least[x], low[x] = (other if other < a else a), (above if above < b else b)
                        most[x], high[x] = (other if other > d else d), (below if below > c else c)
            values, verdicts = padded[z, y + DEFECT_REACH, DEFECT_REACH:], is_defect[z, y]
            for x in range(width):
                is_hot = values[x] - high[x] > _EXCESS * (high[x] - least[x])
                verdicts[x] = is_hot | (low[x] - values[x] > _EXCESS * (most[x] - low[x]))
