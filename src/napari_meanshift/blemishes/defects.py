"""Hot and dead pixels."""

import numpy as np

from napari_meanshift.core.arrays import Reals
from napari_meanshift.core.kernels import kernel

DEFECT_REACH = 2
"""How far from a pixel, within its plane, others decide whether it is a defect."""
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
    mended = planes.copy()
    _mend(np.pad(mended, margin, constant_values=np.nan), mended)
    return mended


@kernel
def _mend(padded: Reals, mended: Reals) -> None:
    is_suspect, around = np.empty(mended.shape[2], np.bool_), np.empty(24, mended.dtype)
    for z in range(mended.shape[0]):
        for y in range(mended.shape[1]):
            _suspect(padded[z, y + 1, 2:], padded[z, y + 2, 1:], padded[z, y + 3, 2:], is_suspect)
            for x in range(len(is_suspect)):
                if is_suspect[x]:
                    mended[z, y, x] = _judged(padded[z, y : y + 5, x : x + 5], around)


@kernel(inline="always")
def _suspect(above: Reals, row: Reals, below: Reals, is_suspect: np.ndarray) -> None:
    """The same test on four neighbours, which clears most pixels in a few vector operations."""
    for x in range(len(is_suspect)):
        a, b, c, d, value = above[x], below[x], row[x], row[x + 2], row[x + 1]
        one, other = min(max(a, b), max(c, d)), max(min(a, b), min(c, d))
        high, low = max(one, other), min(one, other)
        is_hot = value - high > _EXCESS * (high - min(min(a, b), min(c, d)))
        is_dead = low - value > _EXCESS * (max(max(a, b), max(c, d)) - low)
        is_suspect[x] = (is_hot | is_dead | np.isnan(a + b + c + d)) & (value == value)


@kernel(inline="always")
def _judged(window: Reals, around: Reals) -> float:
    """The value for the middle of a 5 × 5 window."""
    value, count = window[2, 2], 0
    for y in range(5):
        for x in range(5):
            if not np.isnan(window[y, x]) and (y != 2 or x != 2):
                at = count  # An insertion sort.
                while at and around[at - 1] > window[y, x]:
                    around[at] = around[at - 1]
                    at -= 1
                around[at], count = window[y, x], count + 1
    if count < 8:
        return value
    least, low, high, most = around[0], around[1], around[count - 2], around[count - 1]
    if value - high > _EXCESS * (high - least) or low - value > _EXCESS * (most - low):
        return around[count // 2]
    return value
