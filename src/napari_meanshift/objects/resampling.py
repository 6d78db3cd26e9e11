"""From an image's channels to one brightness, from that to coarser bins, and labels back again."""

from collections.abc import Sequence
from math import prod

import numpy as np

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Pixels, Reals
from napari_meanshift.core.kernels import kernel

_UNMIXING = 0.3
"""Haematoxylin absorbs red. This much of the blue optical density less the green cancels pink
eosin, and leaves grey and brown objects dark."""
_BLACK = 0.03
"""Added to the transmitted share of light, so that noise in the darkest pixels stays bounded."""


def brightness(values: Pixels, white: float | None, dark: bool) -> Reals:
    """(channels, Z, Y, X) as one (Z, Y, X) float array in which objects are bright."""
    dtype = np.result_type(values.dtype, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):  # Only where pixels are left out anyway.
        if white and dark:
            light = values.astype(dtype).clip(0) / white + _BLACK
            red, green, blue = -np.log10(light)
            return red + _UNMIXING * (blue - green)
        mean = values[0].astype(dtype) if len(values) == 1 else values.mean(axis=0, dtype=dtype)
    return -mean if dark else mean


def reduce(field: Reals, factors: Sequence[int]) -> Reals:
    """The mean in each bin, leaving out NaN; or NaN if it has nothing else."""
    if prod(factors) == 1:
        return field
    shape = [-(-length // n) for length, n in zip(field.shape, factors, strict=True)]
    means, sums = np.empty(shape, field.dtype), np.empty((2, field.shape[2]))
    _average_bins(np.require(field, requirements=["C", "W"]), *map(int, factors), sums, means)
    return means


@kernel(_nrt=False, error_model="numpy")
def _average_bins(
    field: Reals, depth: int, height: int, width: int, sums: Doubles, means: Reals
) -> None:
    """Added in the same order wherever a bin lies in the array, which `sum` does not promise."""
    totals, counts = sums[0], sums[1]
    for z in range(means.shape[0]):
        for y in range(means.shape[1]):
            for x in range(len(totals)):
                totals[x] = counts[x] = 0
            for plane in range(z * depth, min((z + 1) * depth, field.shape[0])):
                for line in range(y * height, min((y + 1) * height, field.shape[1])):
                    row = field[plane, line]
                    for x in range(len(row)):
                        is_known = row[x] == row[x]
                        totals[x] += row[x] if is_known else 0.0
                        counts[x] += is_known
            for x in range(means.shape[2]):
                total = count = 0.0
                for column in range(x * width, min((x + 1) * width, len(totals))):
                    total += totals[np.uint64(column)]
                    count += counts[np.uint64(column)]
                means[z, y, x] = total / count


def enlarged(labels: Pixels, factors: Sequence[int], shape: Sequence[int]) -> Pixels:
    """(Z, Y, X) 32-bit labels of bins at full size, with slanted borders in place of steps."""
    if prod(factors) == 1:
        return labels
    padded, result = np.pad(labels, 1, "edge").view(np.int32), np.empty(shape, np.int32)
    _vote(padded, np.array(factors), np.empty(8, np.int32), np.empty(8), result)
    return result.view(labels.dtype)


@kernel
def _vote(padded: Ids, factors: Indices, near: Ids, weights: Reals, result: Ids) -> None:
    """Each pixel takes the label to which linear interpolation gives the most weight."""
    for z in range(result.shape[0]):
        for y in range(result.shape[1]):
            up, down = divmod((z + 0.5) / factors[0] + 0.5, 1.0)
            north, south = divmod((y + 0.5) / factors[1] + 0.5, 1.0)
            rows = padded[int(up) : int(up) + 1 + (down > 0), int(north) : int(north) + 2]
            count, loaded, is_alike = 4 * len(rows), -1, False
            for x in range(result.shape[2]):
                place = (x + 0.5) / factors[2] + 0.5
                if int(place) != loaded:
                    loaded, is_alike = int(place), True
                    for i in range(count):
                        near[i] = rows[i >> 2, i >> 1 & 1, loaded + (i & 1)]
                        is_alike &= near[i] == near[0]
                result[z, y, x], most, east = near[0], 0.0, place - loaded
                if is_alike:
                    continue
                for i in range(count):
                    weights[i] = (down if i & 4 else 1 - down) * (south if i & 2 else 1 - south)
                    weights[i] *= east if i & 1 else 1 - east
                for i in range(count):
                    total = 0.0
                    for j in range(i, count):
                        total += weights[j] * (near[j] == near[i])
                    if total > most:
                        result[z, y, x], most = near[i], total
