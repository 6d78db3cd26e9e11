"""Telling an image that shows nothing but noise, from which no estimate is worth sharing."""

from collections.abc import Iterable

import numpy as np

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.boxes import Box, Grid
from napari_meanshift.core.calls import evaluate
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import silent
from napari_meanshift.filtering.bandwidth import PixelStatistics
from napari_meanshift.filtering.pixel_sample import ImageSample, PixelSample

_BINS = (2, 8)
_MOST_SIGMAS = 7


def is_only_noise(image: Image) -> bool:
    """Paint and hot pixels do not count. In doubt, an image shows something."""
    boxes = Grid.regular(image.grid_shape, (1, 8, 512, 512)).boxes()
    return not shows_something(PixelSample([image], silent, None).parts[0], boxes)


def shows_something(sample: ImageSample, boxes: Iterable[Box]) -> bool:
    """Reads no further than the first box that does."""
    if not sample.drawn:
        return not sample.is_complete
    statistics = PixelStatistics(sample.stencils, None)
    for box in boxes:
        patch = evaluate(sample.image.read(box))
        channels = np.where(sample.flaws.sound(patch), patch.values.astype(float), np.nan)
        with np.errstate(all="ignore"):
            if not all(map(_is_noise, channels, statistics.grains, statistics.lags)):
                return True
    return False


def _is_noise(planes: Doubles, sigma: float, lag: int) -> bool:
    """Binning shrinks noise, and nothing else. Second differences ignore uneven light."""
    for side in _BINS:
        depth, rows, columns = len(planes), planes.shape[1] // side, planes.shape[2] // side
        bins = planes[:, : rows * side, : columns * side].reshape(depth, rows, side, columns, side)
        binned, limit = bins.mean(axis=(2, 4)), _MOST_SIGMAS * sigma * min(lag / side, 1)
        if any(np.any(abs(np.diff(binned, 2, axis)) > np.sqrt(6) * limit) for axis in (1, 2)):
            return False
    return True
