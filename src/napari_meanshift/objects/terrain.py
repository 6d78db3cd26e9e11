"""A reduced image, made ready for the filters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from napari_meanshift.blemishes.light import evened
from napari_meanshift.core.arrays import Mask, Reals, Singles
from napari_meanshift.objects.filters import dilate, erode
from napari_meanshift.objects.scale import Scale

ROUNDING = 1e-5
"""Of the range of values: contrast below this is an artefact of float32."""
ROOMY = 4
"""In a field of this many diameters, a smooth surface cannot pass for an object."""
SURELY_LIGHT = 0.3
"""In any other, it must fit this well; a blurred disc leaves more."""
_NARROW_GAP = 0.25
"""In diameters: the radius of the widest gap through which an object goes on."""


@dataclass(frozen=True, eq=False)
class Terrain:
    heights: Singles
    """From 0 to 1, with each gap filled from its nearest pixel."""
    known: Mask
    usable: Mask
    """The known pixels and the narrow gaps between them, as under a scale bar."""
    unit: float
    """What a height of 1 is in the image's units."""
    scale: Scale
    on_sheets: Mask | None = None
    """Where fibres or sheets were taken off, if anywhere."""
    lowest: float = 0.0
    """What a height of 0 is in the image's units, once the light is even."""

    @classmethod
    def of(cls, image: Reals, scale: Scale) -> Self:
        """`image` is NaN where it is unknown."""
        known = ~np.isnan(image)
        if not known.any():
            return cls(np.zeros(image.shape, np.float32), known, known, 1.0, scale)
        is_roomy = min(np.multiply(image.shape, scale.steps)[1:]) > ROOMY
        image = evened(image, 0.5 if is_roomy else SURELY_LIGHT)
        image, usable = bridged(image, known, scale)
        low = image.min()
        unit = float(image.max() - low) or 1.0
        heights = ((image - low) / unit).astype(np.float32, order="C")
        return cls(heights, known, usable, unit, scale, lowest=float(low))

    def height_of(self, contrast: float) -> float:
        """A contrast in the image's units, as a height."""
        return float(np.clip(contrast / self.unit, ROUNDING, 1e6))


def bridged(image: Reals, known: Mask, scale: Scale) -> tuple[Reals, Mask]:
    """The image with its gaps filled; and its known pixels with the narrow gaps between them."""
    if known.all():
        return image, known
    gap = scale.pixels(_NARROW_GAP)
    return with_gaps_filled(image, known), erode(dilate(known, gap), gap) > 0


def with_gaps_filled(image: Reals, known: Mask) -> Reals:
    """A gap's own rim may be the fringe of burnt-in text, so the pixels behind it are used."""
    inner = erode(known.astype(np.float32), (0, 1, 1)) > 0
    nearest = ndimage.distance_transform_edt(
        ~(inner if inner.any() else known), return_distances=False, return_indices=True
    )
    return np.where(known, image, image[tuple(nearest)])
