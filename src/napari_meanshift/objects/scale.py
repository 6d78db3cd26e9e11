"""The reduced grid on which objects of one diameter are found."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import Self

import numpy as np

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.balls import ball_size
from napari_meanshift.core.boxes import Box

_WORKING_WIDTH = {1: 18, 2: 18, 3: 12}
"""About how many reduced pixels an object is wide. More gained nothing on real nuclei."""


@dataclass(frozen=True)
class Scale:
    """Objects of `diameter` in a (Z, Y, X) image. Build one with `Scale.of`."""

    diameter: float
    factors: tuple[int, ...]
    """How many pixels make one reduced pixel, along each axis."""
    steps: tuple[float, ...]
    """A reduced pixel's length in diameters; 0 along an axis too thin to count."""
    typical_pixels: float
    """How many of the image's own pixels an object of that diameter covers."""

    @classmethod
    def of(
        cls, diameter: float, shape: Sequence[int], spacing: Sequence[float], width: int = 0
    ) -> Self:
        """`width` is that of an object in reduced pixels, if not the usual."""
        lengths = np.multiply(shape, spacing)
        # A stack thinner than half an object shows cross-sections, and is searched as one plane.
        counts = (np.array(shape) > 1) & (lengths >= min(diameter / 2, lengths.max()))
        dimensions = max(int(counts.sum()), 1)
        pixel = diameter / (width or _WORKING_WIDTH[dimensions])
        factors = np.where(counts, np.round(pixel / np.array(spacing)).clip(1, shape), shape)
        steps = np.where(counts, factors * spacing / diameter, 0)
        per_length = np.where(counts, np.divide(1, spacing), shape)
        return cls(
            diameter,
            tuple(factors.astype(int).tolist()),
            tuple(steps.tolist()),
            float(ball_size(diameter, dimensions) * per_length.prod()),
        )

    @property
    def axes(self) -> list[int]:
        return [axis for axis, step in enumerate(self.steps) if step]

    @property
    def dimensions(self) -> int:
        return max(len(self.axes), 1)

    @property
    def pixel_share(self) -> float:
        """A reduced pixel's size, in typical objects."""
        return prod(self.factors) / self.typical_pixels

    def pixels(self, diameters: float) -> Doubles:
        """A length in reduced pixels, along each axis."""
        return np.array([diameters / step if step else 0 for step in self.steps])

    def reach(self, diameters: float) -> list[int]:
        """The whole reduced pixels that cover a length, and one more."""
        return [ceil(diameters / step) + 1 if step else 0 for step in self.steps]

    def in_bins(self, box: Box) -> Box:
        """The reduced pixels that cover a (T, Z, Y, X) box of the image."""
        pairs = zip(box, (1, *self.factors), strict=True)
        return tuple(slice(side.start // n, -(-side.stop // n)) for side, n in pairs)

    def in_pixels(self, bins: Box) -> Box:
        pairs = zip(bins, (1, *self.factors), strict=True)
        return tuple(slice(side.start * n, side.stop * n) for side, n in pairs)
