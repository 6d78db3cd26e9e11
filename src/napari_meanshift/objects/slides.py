"""Finding nuclei on a stained slide: which of its stains show them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_meanshift.core.arrays import Pixels, Reals
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.objects.object_parameters import ObjectParameters
from napari_meanshift.stains.markers import is_marker_nuclear
from napari_meanshift.stains.slide_sample import sample_fields
from napari_meanshift.stains.stain_estimates import with_stain_estimates
from napari_meanshift.stains.stain_parameters import StainParameters
from napari_meanshift.stains.unmixing import DAB, Unmixing

_KNEE = 0.3
"""Densities above this are compressed, so that one threshold suits pale blue and deep brown."""
_GREYING = 0.25
"""Dense DAB looks greyer, and so passes for haematoxylin: up to this times its density squared."""
_LEAK = 0.02
"""What is kept of values below 0, since a level area would pass for fill."""


@dataclass(frozen=True)
class NuclearStain:
    """How nuclei show on an H-DAB slide."""

    unmixing: Unmixing
    has_marker: bool

    @classmethod
    def of(cls, parameters: ObjectParameters) -> Self | None:
        """None for any other image. In H&E, a fixed mix of the colours finds nuclei better."""
        unmixing = Unmixing.of(_of_stains(parameters)) if parameters.dark else None
        if unmixing is None or DAB not in unmixing.names:
            return None
        return cls(unmixing, bool(parameters.nuclear_marker))

    def brightness(self, values: Pixels) -> Reals:
        blue, brown = self.unmixing.densities(values)
        with np.errstate(invalid="ignore"):  # Only where pixels are left out anyway.
            if not self.has_marker:
                blue -= _GREYING * np.square(brown.clip(0))
                return np.maximum(blue, _LEAK * blue)
            return _KNEE * np.arcsinh((blue + brown) / _KNEE)


def with_slide_estimates(
    given: ObjectParameters, images: Sequence[Image], progress: Progress
) -> ObjectParameters:
    """For dark objects in RGB, `given` with its stains and what follows from them. White is set."""
    if not (given.dark and given.white and all(image.is_colour for image in images)):
        return given
    given = given.with_former_stains()
    is_known = isinstance(given.stains, tuple) and given.glass and given.nuclear_marker is not None
    if is_known or given.stains == "none":
        return given
    assert given.white is not None
    fields = sample_fields(images, given.white, progress)
    found = with_stain_estimates(_of_stains(given), images, progress, fields)
    given = given.replace(**dict(found))
    if given.nuclear_marker is not None or (stain := NuclearStain.of(given)) is None:
        return given.filled(nuclear_marker=False)
    in_shares = replace(stain.unmixing, glass=tuple(found.glass or ()))
    return given.replace(nuclear_marker=is_marker_nuclear(fields, in_shares))


def _of_stains(parameters: ObjectParameters) -> StainParameters:
    return StainParameters(stains=parameters.stains, glass=parameters.glass, white=parameters.white)
