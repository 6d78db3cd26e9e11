"""The pixels of an image that no estimate should see: defects, paint and dust."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_meanshift.blemishes.defects import without_defects
from napari_meanshift.blemishes.paint import Paint
from napari_meanshift.core.arrays import Mask, Reals
from napari_meanshift.core.image import Patch

_MOST_DEFECTS = 0.01
"""More lone pixels than this are the single photons of a dark image."""
_DUST_RIM = 3
"""In pixels."""


class Flaws(NamedTuple):
    """An entry for each channel, or none."""

    paints: tuple[Paint, ...] = ()
    limits: tuple[tuple[float, float], ...] = ()
    """Values outside these are dust."""

    def sound(self, patch: Patch) -> Mask:
        """The usable pixels that show the specimen in every channel."""
        sound = patch.usable().copy()
        for channel, planes in enumerate(float_planes(patch)):
            if self.paints:
                planes = self.paints[channel].removed_from(planes)
                sound &= ~np.isnan(planes)
            is_defect = sound & (without_defects(planes) != planes)
            if np.count_nonzero(is_defect) < _MOST_DEFECTS * np.count_nonzero(sound):
                sound &= ~is_defect
            if self.limits:
                low, high = self.limits[channel]
                if (is_dust := sound & ((planes < low) | (planes > high))).any():
                    sound &= ~ndimage.maximum_filter(is_dust, 2 * _DUST_RIM + 1)
        return sound


def float_planes(patch: Patch) -> Reals:
    """The patch's values, with NaN where unusable."""
    values, usable = patch.values, patch.usable()
    planes = values.astype(np.float32 if np.can_cast(values.dtype, "f4") else float, order="C")
    if not usable.all():
        planes[:, ~usable] = np.nan
    return planes
