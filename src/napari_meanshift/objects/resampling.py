"""From an image's channels to one brightness, and from that to coarser bins."""

from collections.abc import Sequence
from math import prod

import numpy as np

from napari_meanshift.core.arrays import Mask, Pixels, Reals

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
    usable = ~np.isnan(field)
    totals, counts = _bin_sums(np.where(usable, field, 0), factors), _bin_sums(usable, factors)
    return (totals / np.where(counts, counts, np.nan)).astype(field.dtype)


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
