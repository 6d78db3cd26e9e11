"""Separable filters on float32 arrays, several times as fast as SciPy's.

Each sweeps a row of taps along one axis after another. The array is mirrored at its edges.
"""

from collections.abc import Callable, Iterable
from math import prod
from typing import Literal

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask, Singles
from napari_meanshift.core.kernels import kernel

_Edge = Literal["symmetric", "constant"]


def smooth(field: Singles, sigmas: Iterable[float], edge: _Edge = "symmetric") -> Singles:
    """A Gaussian blur; `edge` is a mode of `numpy.pad`."""

    def taps(sigma: float) -> Doubles:
        weights = np.exp(-0.5 * (_offsets(3 * sigma) / sigma) ** 2)
        return weights / weights.sum()

    return _separable(field, sigmas, taps, is_sum=True, edge=edge)


def box_mean(field: Singles, radii: Iterable[float]) -> Singles:
    return _separable(field, radii, lambda r: np.full(n := len(_offsets(r)), 1 / n), is_sum=True)


def erode(field: Singles, radii: Iterable[float]) -> Singles:
    """The minimum over a box."""
    return _separable(field, radii, lambda radius: 0 * _offsets(radius), is_sum=False)


def dilate(field: Singles, radii: Iterable[float]) -> Singles:
    return -erode(-field, radii)


def opened(field: Singles, radii: Doubles) -> Singles:
    """What remains when all that is too narrow to hold a box is taken off."""
    return dilate(erode(field, radii), radii)


def depth(inside: Mask, reaches: Iterable[float]) -> Singles:
    """The distance to the outside as a share of the reach, which is given in pixels; at most 1."""
    squared = _separable(
        inside.astype(np.float32), reaches, lambda r: (_offsets(r) / r) ** 2, is_sum=False
    )
    return np.sqrt(squared)


def slope(field: Singles, axis: int) -> Singles:
    """The central difference, for each pixel."""
    return _along(field, axis, np.array([-0.5, 0, 0.5]), is_sum=True, edge="symmetric")


def _offsets(radius: float) -> Indices:
    return np.arange(-round(radius), round(radius) + 1)


def _separable(
    field: Singles,
    sizes: Iterable[float],
    taps_of: Callable[[float], Doubles | Indices],
    is_sum: bool,
    edge: _Edge = "symmetric",
) -> Singles:
    for axis, size in enumerate(sizes):
        if size > 0:
            field = _along(field, axis, taps_of(size), is_sum, edge)
    return field


def _along(
    field: Singles, axis: int, taps: Doubles | Indices, is_sum: bool, edge: _Edge
) -> Singles:
    widths = [(len(taps) // 2,) * 2 if a == axis else (0, 0) for a in range(field.ndim)]
    padded = np.ascontiguousarray(np.pad(field, widths, edge))
    result = np.empty(field.shape, np.float32)
    lines, stride = prod(field.shape[:axis]), prod(field.shape[axis + 1 :])
    _sweep(
        padded.reshape(lines, -1),
        taps.astype(np.float32),
        stride,
        is_sum,
        result.reshape(lines, -1),
    )
    return result


@kernel
def _sweep(padded: Singles, taps: Singles, stride: int, is_sum: bool, result: Singles) -> None:
    """The sum of value × tap, or else the least of value + tap, over taps `stride` apart."""
    for line in range(len(result)):
        for start in range(0, result.shape[1], 2048):  # A stretch that stays in the cache.
            totals = result[line, start : start + 2048]
            for i in range(len(totals)):
                totals[i] = 0 if is_sum else np.inf
            for k in range(len(taps)):
                tap, values = taps[k], padded[line, start + k * stride :]
                if is_sum:
                    for i in range(len(totals)):
                        totals[i] += values[i] * tap
                else:
                    for i in range(len(totals)):
                        value = values[i] + tap
                        totals[i] = value if value < totals[i] else totals[i]
