"""The levels of a pyramid, and how each comes from the one before."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.boxes import Box
from napari_meanshift.io.calibration import Metadata

COARSEST_SIDE = 256


class Step(NamedTuple):
    """A level, and the factor (1 or 2) by which each of its axes is shorter than the last one's."""

    shape: tuple[int, ...]
    factors: tuple[int, ...]
    metadata: Metadata


def reductions(shape: Sequence[int], metadata: Metadata, may_halve_z: bool) -> Iterator[Step]:
    """Halve Y and X until they are short, and a long Z once it is as fine as they are."""
    while True:
        long = {a for a, n in zip(metadata.axes, shape, strict=True) if n > COARSEST_SIDE}
        if not long & set("YX"):
            return
        halved = dict.fromkeys("YX", 2)
        if may_halve_z and "Z" in long and metadata.pixel_size("Z") < 2 * metadata.pixel_size("X"):
            halved["Z"] = 2
        factors = tuple(halved.get(letter, 1) for letter in metadata.axes)
        shape = tuple(-(-length // factor) for length, factor in zip(shape, factors, strict=True))
        metadata = metadata.reduced(halved)
        yield Step(shape, factors, metadata)


def source_box(box: Box, factors: Sequence[int], shape: Sequence[int]) -> Box:
    """The part of a level of `shape` that becomes `box` of the next."""
    return tuple(
        slice(side.start * factor, min(side.stop * factor, length))
        for side, factor, length in zip(box, factors, shape, strict=True)
    )


def reduce(block: NDArray[Any], factors: Sequence[int], is_labels: bool) -> NDArray[Any]:
    """The first label of each group of pixels, or their mean."""
    if is_labels:
        return block[tuple(slice(None, None, factor) for factor in factors)]
    for axis in np.flatnonzero(np.equal(factors, 2)):
        along = block.swapaxes(0, axis)
        means, second = along[::2].copy("K"), along[1::2]
        means[: len(second)] = _mean(means[: len(second)], second, round_up=axis % 2 == 1)
        block = means.swapaxes(0, axis)
    return block


def _mean(a: NDArray[Any], b: NDArray[Any], round_up: bool) -> NDArray[Any]:
    """Without overflow. Integers round up on one axis and down on the next, which cancels."""
    if a.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            return a / 2 + b / 2
    half_difference = (a ^ b) >> 1
    return (a | b) - half_difference if round_up else (a & b) + half_difference
