"""Reading the sample from which parameters are estimated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from napari_meanshift.core.boxes import Box
from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.progress import Progress
from napari_meanshift.filtering.bandwidth import (
    Neighbourhoods,
    PixelStatistics,
    draw_neighbourhoods,
)
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.sampling import SAMPLE_PIXELS, sample_size, spread_boxes
from napari_meanshift.tiling.white import white_of

_NEIGHBOURHOODS = 2**15
_MOST_ROUNDS = 32
"""Boxes that are blank or masked out are replaced by others, up to this many times over."""


@dataclass(frozen=True)
class PixelSample:
    """The sample of one image, or of the images of a batch, read when it is first needed."""

    images: Sequence[Image]
    progress: Progress
    given_white: float | None

    def __post_init__(self) -> None:
        kinds = {(len(image.channels), image.is_colour, image.is_volume) for image in self.images}
        if len(kinds) != 1:
            raise InputError(
                "Parameters are estimated from at least one image, and images that share them "
                "must have the same channels and be all 2D or all 3D."
            )

    @property
    def boxes(self) -> list[tuple[Image, Box]]:
        return [(image, box) for image, box, _ in self._drawn[0]]

    @property
    def saw_enough(self) -> bool:
        """False if the sample is blank although the rest of an image may not be."""
        return self._drawn[1]

    @cached_property
    def white(self) -> float | None:
        """None unless the images are colour."""
        return white_of(self.images, self.given_white, self.progress)

    @cached_property
    def statistics(self) -> PixelStatistics | None:
        """None if no usable pixel was found."""
        parts = [part for _, _, part in self._drawn[0]]
        return PixelStatistics(parts, self.white) if parts else None

    @cached_property
    def _drawn(self) -> tuple[list[tuple[Image, Box, Neighbourhoods]], bool]:
        drawn, is_complete = [], True
        for image in self.images:
            found, seen_all = self._draw_from(image)
            drawn += [(image, box, part) for box, part in found]
            is_complete &= seen_all
        return drawn, is_complete or any(_varies(part) for _, _, part in drawn)

    def _draw_from(self, image: Image) -> tuple[list[tuple[Box, Neighbourhoods]], bool]:
        pixels = SAMPLE_PIXELS // len(self.images)
        wanted, candidates = sample_size(image.grid_shape, pixels), spread_boxes(image.grid_shape)
        share = _NEIGHBOURHOODS / len(self.images) / min(image.n_pixels, pixels)
        varied: list[tuple[Box, Neighbourhoods]] = []
        blank: list[tuple[Box, Neighbourhoods]] = []
        for _ in range(_MOST_ROUNDS):
            boxes = list(islice(candidates, wanted))
            if not boxes:
                break
            calls = (Call(_draw, image.read(box), share) for box in boxes)
            for box, part in zip(boxes, run("sampling", calls, self.progress), strict=True):
                if len(part.usable):
                    (varied if _varies(part) else blank).append((box, part))
            if 2 * len(varied) >= wanted:
                break
        return (varied + blank)[:wanted], next(candidates, None) is None


def _draw(patch: Patch, share: float) -> Neighbourhoods:
    return draw_neighbourhoods(patch.values, patch.usable(), share)


def _varies(part: Neighbourhoods) -> bool:
    return bool(np.any(part.extremes[:, 0] != part.extremes[:, 1]))
