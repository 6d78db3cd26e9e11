"""The feature space: an image's values, recast so that one range radius holds everywhere."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import Doubles, DType, Pixels, Reals, Singles
from napari_meanshift.core.colour import luv_to_srgb, srgb_to_luv
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.kernels import kernel
from napari_meanshift.filtering.filter_parameters import NoiseModel

_SLACK = 1.0001
"""Integer images often put a value exactly on the radius; rounding must not decide its side."""
_COARSE_RADIUS = 2**14
_HALF = 0.5005
"""Likewise, a mean is often exactly between two integers. It goes to the upper one."""


def per_channel(numbers: ArrayLike) -> Doubles:
    """Shaped to broadcast over (channels, Z, Y, X)."""
    return np.asarray(numbers, np.float64).reshape(-1, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """*Coordinates* are the values themselves, their L*u*v*, or their stabilised form."""

    unit: Doubles
    """The range radius in coordinates, shaped by `per_channel`."""
    white: float | None
    """None unless the values are sRGB."""
    noise: NoiseModel | None

    @classmethod
    def of(
        cls,
        range_radius: float | tuple[float, ...] | NoiseModel | None,
        channels: int,
        white: float | None,
    ) -> Self:
        noise = range_radius if isinstance(range_radius, NoiseModel) else None
        lists = [noise.level, noise.radius, noise.growth] if noise else [range_radius]
        if any(isinstance(given, tuple) and len(given) != channels for given in lists):
            raise InputError(
                f"range_radius must be one number, or one for each of the {channels} channels."
            )
        radius = np.full(channels, 1.0 if noise else range_radius)
        return cls(per_channel(radius) * _SLACK, white, noise)

    @property
    def is_plain(self) -> bool:
        return self.white is None and self.noise is None

    def is_coarse_grey(self, dtype: DType) -> bool:
        """Whether it is one channel whose levels are far more than float32's step at one radius."""
        largest = self.unit.max() if self.noise is None else max(self.noise.radius)
        return len(self.unit) == 1 and _is_short(dtype) and largest <= _COARSE_RADIUS

    def coordinates(self, values: Pixels, origin: Doubles | None = None) -> Pixels:
        """Counted from `origin`. This may be `values` itself."""
        if self.white:
            values = srgb_to_luv(values, self.white)
        if self.noise and _has_table(values.dtype):
            tables = _stabilised_tables(self.noise, values.dtype.itemsize)
            values = np.stack(
                [table.take(plane) for table, plane in zip(tables, values, strict=True)]
            )
        elif self.noise:
            values = _stabilise(values, self.noise)
        return values if origin is None or not origin.any() else subtract_exactly(values, origin)

    def write_in_radii(self, values: Pixels, origin: Doubles | None, out: Singles) -> None:
        coordinates = self.coordinates(values, origin)
        scale = _fit_for(coordinates.dtype, 1 / self.unit)
        np.multiply(coordinates, scale, out=out, casting="same_kind")

    def in_radii(self, values: Pixels, origin: Doubles | None) -> Singles:
        """The coordinates in range radii, clipped so that their squares still fit in float32."""
        with np.errstate(all="ignore"):
            radii = self.coordinates(values, origin) / self.unit
        return radii.clip(-1e15, 1e15, out=radii).astype(np.float32)

    def shifted(self, values: Pixels, shifts: Singles) -> Pixels:
        """`values` moved by `shifts`, which are in range radii, in their own dtype."""
        if self.is_plain:
            return _add_in_dtype(values, shifts * _fit_for(values.dtype, self.unit))
        if self.noise and not self.white and _has_table(values.dtype):
            result, noise = values.astype(f"u{values.itemsize}", order="C"), self.noise
            tables = _stabilised_tables(noise, values.itemsize)
            models = np.broadcast_arrays(self.unit.ravel(), noise.level, noise.radius, noise.growth)
            for counts, way, table, *model in zip(result, shifts, tables, *models, strict=True):
                _shift_counts(counts.reshape(-1), way.ravel(), table, *model)
            return result
        moved = self.unstabilised(self.coordinates(values) + shifts * self.unit)
        if self.white:
            moved = luv_to_srgb(moved) * self.white
            if values.dtype.kind != "f":  # A mean of vivid colours can lie just outside sRGB.
                np.clip(moved, 0, self.white, out=moved, where=values <= self.white)
        return _add_in_dtype(values, moved - values)

    def unstabilised(self, coordinates: Doubles) -> Doubles:
        """In the image's units again, or L*u*v*."""
        if self.noise is None:
            return coordinates
        curve = per_channel(self.noise.growth) / 4 * np.square(np.maximum(coordinates, 0))
        return per_channel(self.noise.level) + per_channel(self.noise.radius) * coordinates + curve


def _is_short(dtype: DType) -> bool:
    return dtype.kind != "f" and dtype.itemsize <= 2


def _has_table(dtype: DType) -> bool:
    return _is_short(dtype) and dtype.kind == "u"


@kernel(_nrt=False)
def _shift_counts(
    counts: Pixels,
    shifts: Singles,
    table: Doubles,
    unit: float,
    level: float,
    radius: float,
    growth: float,
) -> None:
    """`FeatureSpace.shifted` for a camera's counts, in place and in one pass."""
    for i in range(len(counts)):
        coordinate = table[counts[i]] + shifts[i] * unit
        moved = level + radius * coordinate + growth / 4 * max(coordinate, 0.0) ** 2
        counts[i] = min(max(np.floor(moved - counts[i] + _HALF) + counts[i], 0.0), len(table) - 1.0)


def _fit_for(dtype: DType, factors: Doubles) -> Reals:
    """`factors` in float32 for short integers, which that holds exactly and multiplies faster."""
    return factors.clip(1e-30, 1e30).astype(np.float32) if _is_short(dtype) else factors


@lru_cache(maxsize=4)
def _stabilised_tables(noise: NoiseModel, itemsize: int) -> Doubles:
    every_value = np.arange(256**itemsize, dtype=np.float64)
    return _stabilise(every_value.reshape(1, 1, 1, -1), noise)[:, 0, 0]


def subtract_exactly(values: Pixels, origin: Doubles) -> Doubles:
    """`values − origin` in float64, without first rounding 64-bit integers."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        low = values & 0xFFFFFFFF
        return np.add((values - low) - origin, low, order="C")
    return np.subtract(values, origin, order="C").astype(np.float64, copy=False)


def _stabilise(values: Pixels, noise: NoiseModel) -> Doubles:
    """The integral of 1 / radius(value), from the model's level."""
    radius = per_channel(noise.radius)
    above = subtract_exactly(values, per_channel(noise.level)) / radius
    return 2 * above / (1 + np.sqrt(1 + per_channel(noise.growth) / radius * np.maximum(above, 0)))


def _add_in_dtype(values: Pixels, change: Reals) -> Pixels:
    """`values + change`, rounded to nearest and kept inside the dtype. Overwrites `change`."""
    dtype = values.dtype
    if dtype.kind == "f":
        limit = np.finfo(dtype).max
        return np.clip(values + change, -limit, limit).astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    change += _HALF
    np.floor(change, out=change)
    if dtype.itemsize < 8:
        change += values
        return change.clip(low, high, out=change).astype(dtype)
    # No float holds a 64-bit integer, so count from the dtype's minimum in unsigned ones.
    bias = np.uint64(-low)
    height = values.astype(np.uint64) + bias
    size = np.minimum(np.abs(change), np.nextafter(2.0**64, 0)).astype(np.uint64)
    moved = np.where(
        change > 0, height + np.minimum(size, ~height), height - np.minimum(size, height)
    )
    return (moved - bias).astype(dtype)
