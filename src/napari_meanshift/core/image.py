"""Any image that a user hands over, seen as channels over (T, Z, Y, X)."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.axes import SPACE, checked_axes, checked_channels, checked_spacing
from napari_meanshift.core.boxes import Box
from napari_meanshift.core.calls import Call, Read
from napari_meanshift.core.errors import InputError

GRID_AXES = "TZYX"
"""The axes of every box and grid over a stack. A box is one frame thick."""


class Patch(NamedTuple):
    """A box of one frame: `values` is (channels, Z, Y, X) in the image's dtype; read-only."""

    values: NDArray[Any]
    mask: NDArray[np.bool_] | None
    box: Box

    def usable(self) -> NDArray[np.bool_]:
        """Where the mask allows work and every channel is finite."""
        usable = np.ones(self.values.shape[1:], bool) if self.mask is None else self.mask
        if self.values.dtype.kind == "f":
            return usable & np.isfinite(self.values).all(axis=0)
        return usable


def arrange(array: Any, have: str, want: str) -> Any:
    """Reorder named axes. Those that only one side names have length 1."""
    array = array[tuple(slice(None) if letter in want else 0 for letter in have)]
    kept = [letter for letter in have if letter in want]
    array = array.transpose([kept.index(letter) for letter in want if letter in kept])
    return array[tuple(slice(None) if letter in kept else None for letter in want)]


@dataclass(frozen=True, eq=False)
class Stack:
    """A checked image, with its mask and the channels picked. Build one with `Stack.of`."""

    source: Any
    """The array, in its own axis order."""
    axes: str
    """The source's axes, with C for its channel axis even if that is colour."""
    is_colour: bool
    """Whether the picked channels are sRGB."""
    channels: tuple[int, ...]
    channel_names: tuple[str, ...]
    """Of all the source's channels; empty if they have none."""
    pixel_size: dict[str, float]
    """Along each of the source's spatial axes, in the user's unit."""
    units: str | None
    """Of `pixel_size`, if that came from a file."""
    mask: Any
    lazy: bool
    """Whether results are dask arrays."""

    @classmethod
    def of(
        cls,
        image: Any,
        axes: str | None = None,
        spacing: Any = None,
        channels: Any = None,
        mask: Any = None,
    ) -> Stack:
        """Check a NumPy, dask or zarr array, or an opened image, without reading it."""
        is_opened = hasattr(image, "reader") and hasattr(image, "axes")
        source = _checked_array(image.reader if is_opened else image, "image")
        axes = checked_axes(image.axes if is_opened and axes is None else axes, source.shape)
        units = None
        if is_opened and spacing is None:
            spacing, units = _spacing_from_file(image, axes), image.units
        is_colour = "S" in axes and channels is None
        axes = axes.replace("S", "C")
        count = source.shape[axes.index("C")] if "C" in axes else 1
        names = tuple(image.channel_names or ()) if is_opened else ()
        names = names if len(names) == count else ()
        if channels is None:
            channels = range(3 if is_colour else count)
        label_shape = tuple(n for n, a in zip(source.shape, axes, strict=True) if a != "C")
        return cls(
            source,
            axes,
            is_colour,
            checked_channels(channels, count, names),
            names,
            checked_spacing(spacing, axes),
            units,
            None if mask is None else _checked_mask(mask, label_shape),
            lazy=not isinstance(source, np.ndarray),
        )

    @classmethod
    def of_each(cls, images: Any, *description: Any) -> list[Stack]:
        """`of` for each of a list of images, or for the one image."""
        is_list = isinstance(images, list | tuple) and len(images) > 0
        is_batch = is_list and all(
            hasattr(i, "reader") or len(getattr(i, "shape", ())) > 1 for i in images
        )
        return [cls.of(image, *description) for image in (images if is_batch else [images])]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The lengths of T, Z, Y and X."""
        return tuple(map(self.length, GRID_AXES))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.source.dtype)

    @property
    def label_axes(self) -> str:
        return self.axes.replace("C", "")

    @property
    def is_volume(self) -> bool:
        return min(self.shape[1:]) > 1

    @cached_property
    def spacing(self) -> tuple[float, ...]:
        """The pixel size along Z, Y and X, in pixels of the finest axis that has any length."""
        sizes = {a: size for a, size in self.pixel_size.items() if self.length(a) > 1}
        finest = min(sizes.values(), default=1.0)
        return tuple(sizes.get(letter, finest) / finest for letter in SPACE)

    def length(self, letter: str) -> int:
        return int(self.source.shape[self.axes.index(letter)]) if letter in self.axes else 1

    def read(self, box: Box, channels: Sequence[int] | None = None) -> Call:
        """A call that gives the `Patch` in `box`, of the picked channels or of those given."""
        channels = self.channels if channels is None else channels
        first = min(channels)
        sides = dict(zip(GRID_AXES, box, strict=True), C=slice(first, max(channels) + 1))
        values = Read(self.source, tuple(sides[letter] for letter in self.axes))
        mask = None
        if self.mask is not None:
            mask = Read(self.mask, tuple(sides[letter] for letter in self.label_axes))
        return Call(_patch, values, mask, self.axes, [c - first for c in channels], box)


def _patch(values: Any, mask: Any, axes: str, channels: list[int], box: Box) -> Patch:
    values = arrange(values, axes, "CZYX")
    if channels != list(range(len(values))):
        values = values[channels]
    if mask is not None:
        mask = arrange(mask, axes.replace("C", ""), SPACE).astype(bool, copy=False)
    return Patch(values, mask, box)


def _checked_array(array: Any, name: str) -> Any:
    if isinstance(array, str | os.PathLike):
        raise InputError(f"The {name} must be an array, not a path: open it with open_image.")
    if isinstance(array, np.ma.MaskedArray):
        raise InputError(f"The {name} is a masked array: pass its data, and `mask` separately.")
    if isinstance(array, np.ndarray | np.generic) or not hasattr(array, "dtype"):
        array = np.asarray(array)
    if np.dtype(array.dtype).kind not in "biuf":
        raise InputError(f"The {name} must hold real numbers, not {array.dtype}.")
    if np.isnan(array.shape).any():
        raise InputError(f"The {name}'s shape is unknown: call its compute_chunk_sizes() first.")
    if 0 in array.shape:
        raise InputError(f"The {name} is empty: its shape is {tuple(array.shape)}.")
    return array


def _checked_mask(mask: Any, shape: tuple[int, ...]) -> Any:
    mask = _checked_array(getattr(mask, "reader", mask), "mask")
    if tuple(mask.shape) == shape:
        return mask
    try:
        if isinstance(mask, np.ndarray):
            return np.broadcast_to(mask, shape)
        return da.broadcast_to(da.asarray(mask), shape)
    except ValueError:
        raise InputError(
            f"The mask's shape {tuple(mask.shape)} does not broadcast to the image's {shape}."
        ) from None


def _spacing_from_file(image: Any, axes: str) -> list[float] | None:
    """The file's pixel sizes for the axes that the user calls spatial."""
    if image.spacing is None:
        return None
    positions = [i for i, letter in enumerate(image.axes) if letter in SPACE]
    sizes = dict(zip(positions, image.spacing, strict=True))
    return [sizes.get(i, min(image.spacing)) for i, letter in enumerate(axes) if letter in SPACE]
