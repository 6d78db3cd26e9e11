"""Hot and dead pixels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_meanshift.core.arrays import Mask, Reals
from napari_meanshift.core.kernels import inlined, kernel
from napari_meanshift.core.runs import places_of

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
    is_suspect = np.empty(planes.shape, bool)
    _find_suspects(padded, planes.dtype.type(np.inf), is_suspect)
    at = np.unravel_index(places_of(is_suspect), planes.shape)
    windows = sliding_window_view(padded, (_SIDE, _SIDE), axis=(1, 2))[at]
    around = np.sort(np.delete(windows.reshape(-1, _SIDE**2), _SIDE**2 // 2, axis=1))
    counts, values = np.isfinite(around).sum(axis=1), planes[at]
    ranks = np.stack([0 * counts, 0 * counts + 1, counts // 2, counts - 2, counts - 1], axis=1)
    least, low, median, high, most = np.take_along_axis(around, ranks, axis=1).T
    with np.errstate(over="ignore"):
        is_hot = values - high > _EXCESS * (high - least).astype(float)
        is_dead = low - values > _EXCESS * (most - low).astype(float)
    if not (is_defect := (is_hot | is_dead) & (counts >= 8)).any():
        return planes
    mended = planes.copy()
    mended[at] = np.where(is_defect, median, values)
    return mended


@kernel(_nrt=False)
def _find_suspects(padded: Reals, infinity: float, is_suspect: Mask) -> None:
    """The same test on some of the pixels nearby, which every defect passes, and few others do.

    The second brightest is at least the lower of the brightest above and the brightest below.
    """
    for z in range(is_suspect.shape[0]):
        for y in range(is_suspect.shape[1]):
            plane, row, verdicts = padded[z], padded[z, y + 2], is_suspect[z, y]
            top, above, below, bottom = plane[y], plane[y + 1], plane[y + 3], plane[y + 4]
            for x in range(len(verdicts)):
                a, b = _extremes(top, above, row[x + 1], x, infinity)
                c, d = _extremes(bottom, below, row[x + 3], x, infinity)
                least, low = (a if a < c else c), (c if a < c else a)
                high, most = (b if b < d else d), (d if b < d else b)
                is_hot = row[x + 2] - high > _EXCESS * (high - least)
                verdicts[x] = is_hot | (low - row[x + 2] > _EXCESS * (most - low))


@inlined
def _extremes(
    far: Reals, near: Reals, beside: float, x: int, infinity: float
) -> tuple[float, float]:
    """NaN fails every comparison, and so changes nothing."""
    least, most = infinity, -infinity
    others = beside, near[x + 1], near[x + 2], near[x + 3], far[x], far[x + 2], far[x + 4]
    for other in others:
        least, most = (other if other < least else least), (other if other > most else most)
    return least, most
