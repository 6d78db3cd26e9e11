"""Colour deconvolution: from a pixel's colour to the optical density of each stain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_meanshift.core.arrays import Doubles, Pixels, Reals
from napari_meanshift.core.image import Patch
from napari_meanshift.stains.stain_parameters import StainParameters

HAEMATOXYLIN, EOSIN, DAB = "haematoxylin", "eosin", "DAB"
_LEAST_LIGHT = 1 / 255
"""Darker pixels count as this, so that black has a finite density, the same at any bit depth."""


def optical_densities(values: Pixels, glass: Sequence[float] | Doubles) -> Reals:
    """Of the three colours along the first axis. `glass` is in the units of `values`."""
    light = [own.astype(np.float32) / float(full) for own, full in zip(values, glass, strict=True)]
    return -np.log10(np.maximum(light, np.float32(_LEAST_LIGHT)))


def unit(vectors: Doubles) -> Doubles:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def second_stain(vector: Sequence[float] | Doubles) -> str:
    """Eosin absorbs mostly green, and DAB mostly blue."""
    return DAB if vector[2] > 0.9 * vector[1] else EOSIN


@dataclass(frozen=True)
class Unmixing:
    """Haematoxylin and a second stain, on glass whose colour is in the image's units."""

    vectors: tuple[float, ...]
    glass: tuple[float, ...]

    @classmethod
    def of(cls, parameters: StainParameters) -> Self | None:
        """From estimated parameters. None for an image that is no stained slide."""
        stains, glass, white = parameters.stains, parameters.glass, parameters.white
        if not (isinstance(stains, tuple) and glass and white):
            return None
        return cls(stains, tuple(share * white for share in glass))

    @property
    def names(self) -> tuple[str, str]:
        return HAEMATOXYLIN, second_stain(self.vectors[3:])

    def densities(self, values: Pixels) -> Reals:
        """The two stains in place of the three colours of the first axis, by least squares."""
        red, green, blue = optical_densities(values, self.glass)
        inverse = np.linalg.pinv(unit(np.reshape(self.vectors, (2, 3))).T).tolist()
        # A matrix product may round differently for each shape of tile.
        with np.errstate(invalid="ignore"):
            return np.stack([r * red + g * green + b * blue for r, g, b in inverse])

    def tile(self, patch: Patch) -> Reals:
        """NaN where a pixel is masked or not finite."""
        return np.where(patch.usable(), self.densities(patch.values), np.float32(np.nan))
