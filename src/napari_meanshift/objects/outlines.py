"""From reduced labels to smooth outlines in the image's own pixels.

Each object's mask is blurred, which rounds off spurs and tails, and then interpolated. A pixel
goes to the object whose blurred mask is highest there, so borders between objects are smooth too.
"""

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Singles
from napari_meanshift.core.boxes import Box, corner_of, shape_of
from napari_meanshift.core.kernels import kernel
from napari_meanshift.objects.scale import Scale

_BLOB_ROUNDING, _SPOT_ROUNDING = 0.1, 0.2
"""The blur's σ, in widths of the object, or of a typical one if that is less."""


def outlined(labels: Ids, scale: Scale, box: Box, spots: bool, tightness: float) -> Ids:
    """The labels in `box`, which counts the image's pixels from the corner of `labels`."""
    numbers, sizes = np.unique(labels[labels > 0], return_counts=True)
    slices = ndimage.find_objects(labels)
    bounds = np.array([[(s.start, s.stop) for s in slices[n - 1]] for n in numbers], np.int64)
    widths = (sizes * scale.pixel_share).clip(max=1) ** (1 / scale.dimensions)
    sigmas = np.outer(widths, scale.pixels(_SPOT_ROUNDING if spots else _BLOB_ROUNDING))
    drawn, best = np.zeros(shape_of(box), np.int32), np.full(shape_of(box), tightness, np.float32)
    where = np.array(scale.factors), np.array(corner_of(box))
    _draw(labels, numbers, bounds.reshape(-1, 3, 2), sigmas, *where, drawn, best)
    return drawn


@kernel
def _draw(
    labels: Ids,
    numbers: Ids,
    bounds: Indices,
    sigmas: Doubles,
    factors: Indices,
    corner: Indices,
    drawn: Ids,
    best: Singles,
) -> None:
    low, high, start, stop = np.empty((4, 3), np.int64)
    for i, number in enumerate(numbers):
        for axis in range(3):
            margin = int(sigmas[i, axis]) + 2
            low[axis] = max(bounds[i, axis, 0] - margin, 0)
            high[axis] = min(bounds[i, axis, 1] + margin, labels.shape[axis])
            start[axis] = max(low[axis] * factors[axis] - corner[axis], 0)
            stop[axis] = min(high[axis] * factors[axis] - corner[axis], drawn.shape[axis])
        if stop[0] <= start[0] or stop[1] <= start[1] or stop[2] <= start[2]:
            continue
        mask = np.empty((high[0] - low[0], high[1] - low[1], high[2] - low[2]), np.float32)
        for z, y, x in np.ndindex(mask.shape):
            mask[z, y, x] = labels[low[0] + z, low[1] + y, low[2] + x] == number
        for axis in range(3):
            first = start[axis] + corner[axis] - low[axis] * factors[axis]
            mask = _enlarge(mask, sigmas[i, axis], factors[axis], first, stop[axis] - start[axis])
        for z, y, x in np.ndindex(mask.shape):
            at = start[0] + z, start[1] + y, start[2] + x
            if mask[z, y, x] > best[at]:
                best[at], drawn[at] = mask[z, y, x], number


@kernel(is_entry=False)
def _enlarge(mask: Singles, sigma: float, factor: int, first: int, count: int) -> Singles:
    """Blur the first axis, enlarge it to `count` pixels from `first`, and make it the last."""
    length, reach = len(mask), round(3 * sigma)
    rows = mask.reshape(length, -1)
    blurred, total = np.zeros_like(rows), np.float32(0)
    for offset in range(-reach, reach + 1):
        weight = np.float32(np.exp(-0.5 * (offset / sigma) ** 2) if offset else 1)
        total += weight
        for row in range(length):
            source = rows[min(max(row + offset, 0), length - 1)]
            for j in range(len(source)):
                blurred[row, j] += weight * source[j]
    result = np.empty((rows.shape[1], count), np.float32)
    for pixel in range(count):
        place = min(max((first + pixel + 0.5) / factor - 0.5, 0), length - 1)
        below, above, share = blurred[int(place)], blurred[int(np.ceil(place))], place % 1
        for j in range(len(below)):
            result[j, pixel] = (below[j] + share * (above[j] - below[j])) / total
    return result.reshape(mask.shape[1], mask.shape[2], count)
