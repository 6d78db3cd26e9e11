"""Separable filters on float32 arrays, several times as fast as SciPy's.

Each sweeps along one axis after another. The array is mirrored at its edges.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from math import prod
from typing import Literal

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask, Singles
from napari_meanshift.core.vectors import aligned_zeros
from napari_meanshift.objects.sweeps import BLOCK, GREATEST, LEAST, NEAREST, STRIP, SUM, sweep

_Edge = Literal["symmetric", "constant"]


def smooth(field: Singles, sigmas: Iterable[float], edge: _Edge = "symmetric") -> Singles:
    """A Gaussian blur; `edge` is a mode of `numpy.pad`."""
    return _separable(field, sigmas, _gaussian, SUM, edge)


def box_mean(field: Singles, radii: Iterable[float]) -> Singles:
    return _separable(field, radii, _box, SUM)


def erode(field: Singles, radii: Iterable[float]) -> Singles:
    """The minimum over a box."""
    return _separable(field, radii, _box, LEAST)


def dilate(field: Singles | Mask, radii: Iterable[float]) -> Singles:
    return _separable(field, radii, _box, GREATEST)


def opened(field: Singles, radii: Doubles) -> Singles:
    """What remains when all that is too narrow to hold a box is taken off."""
    return dilate(erode(field, radii), radii)


def depth(inside: Mask, reaches: Iterable[float]) -> Singles:
    """The distance to the outside as a share of the reach, which is given in pixels; at most 1."""
    squares = _separable(inside, reaches, _parabola, NEAREST)
    return np.sqrt(squares, out=squares)


def slope(field: Singles, axis: int) -> Singles:
    """The central difference, for each pixel."""
    return _along(field, axis, np.array([-0.5, 0, 0.5], np.float32), SUM, "symmetric")


def _offsets(radius: float) -> Indices:
    return np.arange(-round(radius), round(radius) + 1)


def _gaussian(sigma: float) -> Doubles:
    weights = np.exp(-0.5 * (_offsets(3 * sigma) / sigma) ** 2)
    return weights / weights.sum()


def _box(radius: float) -> Doubles:
    return np.full(count := 2 * round(radius) + 1, 1 / count)


def _parabola(reach: float) -> Doubles:
    return (_offsets(reach) / reach) ** 2


def _separable(
    field: Singles | Mask,
    sizes: Iterable[float],
    taps_of: Callable[[float], Doubles],
    way: int,
    edge: _Edge = "symmetric",
) -> Singles:
    result: Singles = np.require(field, np.float32)
    for axis, size in enumerate(sizes):
        if size > 0:
            result = _along(result, axis, _taps(taps_of, size), way, edge, result is not field)
    return result


def _along(
    field: Singles, axis: int, taps: Singles, way: int, edge: _Edge, in_place: bool = False
) -> Singles:
    field = np.require(field, np.float32, ["C", "W"])
    result = field if in_place else np.empty_like(field)
    shape = prod(field.shape[:axis]), field.shape[axis], prod(field.shape[axis + 1 :])
    places = _padded_places(shape[1], len(taps) // 2, edge)
    strip = aligned_zeros(1, len(places) * min(shape[2], STRIP) + 2 * BLOCK)[0]
    sweep(field.reshape(shape), places, taps, way, strip, result.reshape(shape))
    return result


@lru_cache(maxsize=256)
def _taps(taps_of: Callable[[float], Doubles], size: float) -> Singles:
    return taps_of(size).astype(np.float32)


@lru_cache(maxsize=256)
def _padded_places(length: int, reach: int, edge: _Edge) -> Indices:
    """Where each pixel of a padded axis comes from; −1 for a zero."""
    return np.pad(np.arange(1, length + 1), reach, edge) - 1
