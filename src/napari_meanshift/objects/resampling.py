"""From an image to one reduced brightness, and from reduced labels back to the image's pixels."""

from collections.abc import Sequence
from math import prod

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Ids, Mask, Pixels, Reals, Singles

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


def reduce(field: Reals, usable: Mask, factors: Sequence[int]) -> Reals:
    """The mean of the usable pixels in each bin, or NaN if it has none."""
    if prod(factors) == 1:
        return np.where(usable, field, np.nan)
    totals, counts = _bin_sums(np.where(usable, field, 0), factors), _bin_sums(usable, factors)
    return (totals / np.where(counts, counts, np.nan)).astype(field.dtype)


def enlarge(labels: Ids, margin: Singles, factors: Sequence[int], box: Sequence[slice]) -> Ids:
    """Reduced labels in `box` of the image's pixels, outlined where `margin` crosses 0."""
    if prod(factors) == 1:
        return labels[tuple(box)]
    inside = labels > 0
    tiny = np.float32(1e-6)
    margin = np.where(inside, np.maximum(margin, tiny), np.minimum(margin, -tiny))
    labels = np.where(inside, labels, ndimage.maximum_filter(labels, 3))
    for axis, (factor, side) in enumerate(zip(factors, box, strict=True)):
        pixels, last = np.arange(side.start, side.stop), labels.shape[axis] - 1
        below, share = np.divmod(((pixels + 0.5) / factor - 0.5).clip(0, last), 1)
        share = share.astype(np.float32).reshape(-1, *[1] * (labels.ndim - axis - 1))
        lower, upper = (margin.take(below.astype(int) + i, axis, mode="clip") for i in (0, 1))
        margin = lower + share * (upper - lower)
        labels = labels.take(pixels // factor, axis)
    return labels * (margin > 0)


def _bin_sums(field: Reals | Mask, factors: Sequence[int]) -> Reals | Mask:
    """Added in the same order wherever a bin lies in the array, which `sum` does not promise."""
    for axis, factor in enumerate(factors):
        if factor > 1:
            field = np.moveaxis(field, axis, 0)
            totals = field[::factor].astype(np.float64)
            for offset in range(1, min(factor, len(field))):
                rows = field[offset::factor]
                totals[: len(rows)] += rows
            field = np.moveaxis(totals, 0, axis)
    return field
