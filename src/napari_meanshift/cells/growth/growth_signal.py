"""What tells cells from their background: a stain's brightness, or texture in transmitted light.

Lengths are in nucleus diameters.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_meanshift.core.arrays import Mask, Reals, Singles
from napari_meanshift.objects.filters import box_mean, slope, smooth
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import ROUNDING, bridged

_BLUR, _GRAIN, _TEXTURE_BLUR = 0.04, 0.05, 0.12
_EVEN_WITHIN = 2.0
"""A slope that holds this far around is uneven light."""
SIGNAL_REACH = 2.5


@dataclass(frozen=True, eq=False)
class Signal:
    """Of a reduced (Z, Y, X) block. Build one with `Signal.of`."""

    brightness: Singles
    """With its gaps filled."""
    values: Singles
    """Higher in cells than between them."""
    zero: float
    """What was taken off the values, so that single precision is enough for them."""
    known: Mask
    usable: Mask
    """The known pixels and the narrow gaps between them, as under a scale bar."""

    @classmethod
    def of(cls, image: Reals, scale: Scale, is_phase: bool) -> Self:
        """`image` is NaN where it is unknown."""
        known = ~np.isnan(image)
        image, usable = (
            bridged(image, known, scale) if known.any() else (np.zeros(image.shape), known)
        )
        zero = float(image.min())
        brightness = (image - zero).astype(np.float32, order="C")
        if is_phase:
            texture = smooth(steepness(brightness, scale), scale.pixels(_TEXTURE_BLUR))
            return cls(brightness, texture, 0, known, usable)
        return cls(brightness, smooth(brightness, scale.pixels(_BLUR)), zero, known, usable)

    @property
    def rounding(self) -> float:
        """A contrast that single precision alone can make. It is never 0."""
        return ROUNDING * float(self.values.max()) or 1.0


def steepness(brightness: Singles, scale: Scale) -> Singles:
    """The change of brightness over a tenth of a nucleus, in the direction where it is largest."""
    fine, total = smooth(brightness, scale.pixels(_GRAIN)), np.zeros_like(brightness)
    for axis in scale.axes:
        change = slope(fine, axis) * (0.1 / scale.steps[axis])
        total = np.hypot(total, change - box_mean(change, scale.pixels(_EVEN_WITHIN)))
    return total
