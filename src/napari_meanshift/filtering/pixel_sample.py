"""Reading the sample from which parameters are estimated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from napari_meanshift.blemishes.paint import Census, Paint, find_paint
from napari_meanshift.core.boxes import Box, within
from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.progress import Progress
from napari_meanshift.filtering.bandwidth import PixelStatistics
from napari_meanshift.filtering.flaws import CENSUS_HALO, Flaws, channel_censuses
from napari_meanshift.filtering.stencils import Stencils, draw_stencils
from napari_meanshift.tiling.halos import read_with_halo
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.sampling import SAMPLE_PIXELS, sample_size, spread_boxes
from napari_meanshift.tiling.white import white_of

_STENCILS = 2**15
_MOST_ROUNDS = 32
"""Boxes that are blank or masked out are replaced by others, up to this many times over."""


class _Drawn(NamedTuple):
    box: Box
    stencils: Stencils
    censuses: list[Census]
    """One for each channel, unless the paint was already known."""


class ImageSample(NamedTuple):
    image: Image
    flaws: Flaws
    """The paint and dust that the sample showed, and was drawn without."""
    drawn: list[_Drawn]
    is_complete: bool
    """Whether every box of the image was seen."""

    @property
    def boxes(self) -> list[Box]:
        return [part.box for part in self.drawn]

    @property
    def stencils(self) -> list[Stencils]:
        return [part.stencils for part in self.drawn]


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
    def saw_enough(self) -> bool:
        """False if the sample is blank although the rest of an image may not be."""
        varies = any(stencils.varies for part in self.parts for stencils in part.stencils)
        return varies or all(part.is_complete for part in self.parts)

    @cached_property
    def white(self) -> float | None:
        """None unless the images are colour."""
        return white_of(self.images, self.given_white, self.progress)

    @cached_property
    def statistics(self) -> PixelStatistics | None:
        """None if no usable pixel was found."""
        stencils = [stencils for part in self.parts for stencils in part.stencils]
        return PixelStatistics(stencils, self.white) if stencils else None

    @cached_property
    def parts(self) -> list[ImageSample]:
        return [self._without_flaws(image) for image in self.images]

    def _without_flaws(self, image: Image) -> ImageSample:
        """The sample is drawn again for each kind of flaw that it turns out to have."""
        sample = self._draw_from(image, Flaws())
        if not sample.drawn:
            return sample
        by_channel = zip(*(part.censuses for part in sample.drawn), strict=True)
        paints = tuple(map(find_paint, by_channel))
        if set(paints) != {Paint()}:
            sample = self._redrawn(sample, Flaws(paints))
        limits = PixelStatistics(sample.stencils, None).dust_limits()
        flaws, (low, high) = Flaws(paints, limits), np.transpose(limits)
        extremes = np.concatenate([part.extremes for part in sample.stencils], axis=1).T
        if np.any((extremes < low) | (extremes > high)):
            return self._redrawn(sample, flaws)
        return sample

    def _redrawn(self, sample: ImageSample, flaws: Flaws) -> ImageSample:
        again = self._draw_from(sample.image, flaws)
        return again if any(stencils.varies for stencils in again.stencils) else sample

    def _draw_from(self, image: Image, flaws: Flaws) -> ImageSample:
        pixels = SAMPLE_PIXELS // len(self.images)
        wanted, candidates = sample_size(image.grid_shape, pixels), spread_boxes(image.grid_shape)
        share = _STENCILS / min(len(self.images), 8) / min(image.n_pixels, pixels)
        varied: list[_Drawn] = []
        blank: list[_Drawn] = []
        for _ in range(_MOST_ROUNDS):
            boxes = list(islice(candidates, wanted))
            if not boxes:
                break
            calls = (
                Call(_draw, read_with_halo(image, b, CENSUS_HALO), b, share, flaws) for b in boxes
            )
            for part in filter(None, run("sampling", calls, self.progress)):
                (varied if part.stencils.varies else blank).append(part)
            if 2 * len(varied) >= wanted:
                break
        return ImageSample(image, flaws, (varied + blank)[:wanted], next(candidates, None) is None)


def _draw(patch: Patch, box: Box, share: float, flaws: Flaws) -> _Drawn | None:
    own = within(box, patch.box)[1:]
    stencils = draw_stencils(
        patch.values[:, *own], patch.usable()[own], flaws.sound(patch)[own], share
    )
    if stencils is None:
        return None
    return _Drawn(box, stencils, [] if flaws.paints else channel_censuses(patch, box))
