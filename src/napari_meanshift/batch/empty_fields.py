"""Telling an image that shows nothing but noise, from which no estimate is worth sharing."""

import numpy as np

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.calls import evaluate
from napari_meanshift.core.image import Image

_BINS = (2, 8)
_MOST_SIGMAS = 7


def is_only_noise(image: Image) -> bool:
    """Reads no further than the first block that shows something. In doubt, a block does."""
    grid = Grid.regular(image.grid_shape, (1, 8, 512, 512))
    blocks = (evaluate(image.read(box)).values for box in grid.boxes())
    return all(_is_noise(channel) for block in blocks for channel in block)


def _is_noise(planes: Pixels) -> bool:
    """Binning shrinks noise, and nothing else. Second differences ignore uneven light."""
    planes = planes.astype(float)
    if not np.isfinite(planes).all():
        return False
    fine = np.concatenate([np.diff(planes, 2, axis).ravel() for axis in (1, 2)])
    for side in _BINS if fine.size else ():
        depth, rows, columns = len(planes), planes.shape[1] // side, planes.shape[2] // side
        bins = planes[:, : rows * side, : columns * side].reshape(depth, rows, side, columns, side)
        binned = bins.mean(axis=(2, 4))
        steepest = max(abs(np.diff(binned, 2, axis)).max(initial=0) for axis in (1, 2))
        if steepest > _MOST_SIGMAS * fine.std() / side:
            return False
    return True
