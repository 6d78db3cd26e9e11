"""Keeping empty and odd images from setting the estimates of a whole batch."""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.filtering.bandwidth import PixelStatistics
from napari_meanshift.filtering.empty_fields import shows_something
from napari_meanshift.filtering.pixel_sample import PixelSample

_ODD = 3.0
"""The ratio to the median image, in contrast or in steps; or the offset from it, in contrasts."""


def ordinary_sample(
    images: Sequence[Image], progress: Progress, white: float | None
) -> PixelSample:
    """The sample of `images`, as if the empty and the odd ones were not among them."""
    sample = PixelSample(images, progress, white)
    if len(images) == 1:
        return sample
    parts = [part for part in sample.parts if part.drawn and shows_something(part, part.boxes)]
    if not parts:
        return sample
    statistics = [PixelStatistics(part.stencils, None) for part in parts]
    scales = np.log([np.append(x.contrasts, x.step_radius()) + 1e-300 for x in statistics])
    levels, usual = np.array([x.origin.ravel() for x in statistics]), np.median(scales, axis=0)
    is_alike = np.abs(scales - usual) < np.log(_ODD)
    is_near = np.abs(levels - np.median(levels, axis=0)) <= _ODD * np.exp(usual[: len(levels[0])])
    kept = np.flatnonzero(is_alike.all(axis=1) & is_near.all(axis=1))
    if not len(kept):  # Values that suit the faintest image lose nothing in the others.
        kept = scales.sum(axis=1).argsort()[:1]
    if len(kept) == len(images):
        return sample
    return PixelSample([parts[i].image for i in kept], progress, sample.white)
