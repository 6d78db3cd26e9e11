"""Sampled pixels, each with 8 neighbours at several distances."""

from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Mask, Pixels

LAGS = (1, 2, 3, 4, 6, 8)
"""A *stencil* is 3 × 3 pixels of one plane that lie a *lag* apart."""
CENTRE = 4
_GOLDEN = (np.sqrt(5) - 1) / 2


class Stencils(NamedTuple):
    values: Pixels
    """(channels, lags, 9, pixels), in the image's dtype. The centre stands in for the unusable."""
    usable: Mask
    """(lags, 9, pixels); true at every centre."""
    extremes: Pixels
    """(channels, 2): the least and greatest of all the pixels from which these were drawn."""

    @property
    def varies(self) -> bool:
        return bool(np.any(self.extremes[:, 0] != self.extremes[:, 1]))


def draw_stencils(values: Pixels, usable: Mask, sound: Mask, share: float) -> Stencils | None:
    """Around a `share` of the usable pixels of (channels, Z, Y, X). None if there are none.

    Those that are not `sound` are dropped afterwards, so that they do not shift the others.
    """
    # Axes of length 1 go first, so that the neighbours lie along axes that have some.
    order = np.argsort(np.array(usable.shape) > 1, kind="stable")
    values, sound = values.transpose(0, *order + 1), sound.transpose(order)
    candidates = np.flatnonzero(usable.transpose(order))
    count = min(max(round(share * len(candidates)), 256), len(candidates))
    # One pixel from each of equal stretches, at places that no regular pattern shares.
    each = np.arange(count)
    picks = (
        each if count == len(candidates) else (each + each * _GOLDEN % 1) * len(candidates) / count
    )
    centres, (_, height, width) = candidates[picks.astype(int)], sound.shape
    sound = sound.ravel()
    if not len(centres := centres[sound[centres]]):
        return None
    dy, dx = (
        np.multiply.outer(LAGS, steps)[..., None] for steps in np.mgrid[-1:2, -1:2].reshape(2, 9)
    )
    y, x = centres // width % height, centres % width
    is_usable = (y >= -dy) & (y < height - dy) & (x >= -dx) & (x < width - dx)
    around = centres + (dy * width + dx)
    values = known = np.ascontiguousarray(values).reshape(len(values), -1)
    if not sound.all():
        is_usable &= sound.take(around, mode="clip")
        known = values.compress(sound, axis=1)
    extremes = np.stack([known.min(axis=1), known.max(axis=1)], axis=1)
    return Stencils(values.take(np.where(is_usable, around, centres), axis=1), is_usable, extremes)
