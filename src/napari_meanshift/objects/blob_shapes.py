"""Measuring each blob's size, its rim and its core."""

from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Singles
from napari_meanshift.core.kernels import inlined, kernel
from napari_meanshift.objects.blobs import Blobs
from napari_meanshift.objects.candidates import ratio
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.slopes import spans_of


class BlobShapes(NamedTuple):
    """An entry for each label."""

    sizes: Doubles
    edges: Doubles
    """The mean steepness along the rim."""
    thickness: Doubles
    """Of the largest ball that fits inside, in diameters."""
    roundness: Doubles
    """The share of the rim's slope that points at the centre."""
    inner: Doubles
    """The steepness of the core, as a share of the rim's."""
    tilt: Doubles
    """The steepness of the background under the rim, likewise."""


def measure_blobs(blobs: Blobs, scale: Scale, rim: Indices, on_rim: Ids) -> BlobShapes:
    """`rim` holds rising flat indices, and `on_rim` their labels."""
    starts, lengths, labels, shape = blobs.labels
    areas = blobs.labels.areas(1)
    deepest = blobs.labels.maxima(blobs.depth, len(areas))
    cores, rims = np.zeros((len(areas), 2)), np.zeros((len(areas), 4))
    depth, steepness = blobs.depth.ravel(), blobs.steepness.ravel()
    _sum_cores(starts, lengths, labels, depth, deepest / 2, steepness, cores)

    z, y, x = np.unravel_index(starts, shape)
    totals = [np.bincount(labels, lengths * at, len(areas)) for at in (z, y, x + (lengths - 1) / 2)]
    centres = np.stack(totals, axis=1) / areas.clip(1)[:, None]
    grid = shape, np.array(scale.steps, float), 1 / spans_of(scale)
    _sum_rims(rim, on_rim, blobs.contrast.ravel(), blobs.background.ravel(), centres, *grid, rims)

    (inner,), (edges, facing, tilt) = (sums.T[1:] / sums.T[0].clip(1) for sums in (cores, rims))
    shares = (ratio(mean, edges) for mean in (facing, inner, tilt))
    return BlobShapes(areas * scale.pixel_share, edges, 2 * deepest.astype(float), *shares)


@kernel(_nrt=False)
def _sum_cores(
    starts: Indices,
    lengths: Indices,
    labels: Ids,
    depth: Singles,
    limits: Singles,
    steepness: Singles,
    sums: Doubles,
) -> None:
    """For each label, count the pixels that are deeper than its limit, and sum their steepness."""
    for run in range(len(starts)):
        limit, count, total = limits[labels[run]], 0, 0.0
        for pixel in range(starts[run], starts[run] + lengths[run]):
            is_core = depth[np.uint64(pixel)] > limit
            count, total = count + is_core, total + steepness[np.uint64(pixel)] * is_core
        sums[labels[run], 0] += count
        sums[labels[run], 1] += total


@kernel(_nrt=False, error_model="numpy")
def _sum_rims(
    rim: Indices,
    labels: Ids,
    contrast: Singles,
    background: Singles,
    centres: Doubles,
    shape: tuple[int, ...],
    steps: Doubles,
    gains: Singles,
    sums: Doubles,
) -> None:
    """For each label: its pixels, their steepness, their slope towards its centre, and the tilt.

    `gains` turn a rise along each axis into a slope.
    """
    depth, height, width = shape
    z = y = row_start = 0
    for i in range(len(rim)):
        pixel, label = rim[i], np.uint64(labels[i])
        if pixel >= row_start + width:
            z, y = divmod(pixel // width, height)
            row_start = (z * height + y) * width
        axes = (z, depth, height * width), (y, height, width), (pixel - row_start, width, 1)
        steepness = facing = tilt = distance = 0.0
        for axis in range(3):
            slope = _rise(contrast, pixel, *axes[axis]) * gains[axis]
            inward = (centres[label, axis] - axes[axis][0]) * steps[axis]
            steepness, facing = steepness + slope**2, facing + slope * inward
            tilt += (_rise(background, pixel, *axes[axis]) * gains[axis]) ** 2
            distance += inward**2
        sums[label, 0] += 1
        sums[label, 1] += np.sqrt(steepness)
        sums[label, 2] += facing / max(np.sqrt(distance), 1e-30)
        sums[label, 3] += np.sqrt(tilt)


@inlined
def _rise(heights: Singles, pixel: int, place: int, length: int, stride: int) -> float:
    """Between the two neighbours of a flat index, which is at `place` along their axis."""
    before, after = pixel - stride * (place > 0), pixel + stride * (place < length - 1)
    return heights[np.uint64(after)] - heights[np.uint64(before)]
