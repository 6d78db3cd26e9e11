"""The pixels of an image that no estimate should see: defects, paint and dust."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_meanshift.blemishes.defects import without_defects
from napari_meanshift.blemishes.paint import PAINT_REACH, Census, Paint, take_census
from napari_meanshift.core.arrays import Mask, Reals
from napari_meanshift.core.boxes import Box, within
from napari_meanshift.core.image import Patch

CENSUS_HALO = (0, PAINT_REACH, PAINT_REACH)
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
        for channel, planes in enumerate(_float_planes(patch)):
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


def channel_censuses(patch: Patch, box: Box) -> list[Census]:
    """Of `box`, in a patch that was read with `CENSUS_HALO`."""
    return [take_census(planes, within(box, patch.box)[1:]) for planes in _float_planes(patch)]


def _float_planes(patch: Patch) -> Reals:
    """The patch's values, with NaN where unusable."""
    values, usable = patch.values, patch.usable()
    planes = values.astype(np.float32 if np.can_cast(values.dtype, "f4") else float, order="C")
    if not usable.all():
        planes[:, ~usable] = np.nan
    return planes
