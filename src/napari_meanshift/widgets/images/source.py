"""What a run works on: arrays taken from layers, which a worker may read in its own thread."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import zarr
from napari.layers import Image

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import Box, shape_of, whole
from napari_meanshift.core.image import Stack

CHANNEL_AXES = "CS"


@dataclass(frozen=True, eq=False)
class Source:
    """A box of one layer, or of several that serve as channels."""

    layers: tuple[Image, ...]
    """Only for the interface thread."""
    arrays: tuple[Any, ...]
    """One for each layer."""
    layer_axes: str
    """The axes of each array, as the core is to treat them."""
    spacing: tuple[float, ...]
    box: Box
    """What to take of each array."""
    is_rgb: bool = False
    """Whether the last axis is colour to napari, and so no axis of the layer."""
    channel: int | None = None
    """One channel to pick from an array's own."""
    mask: Any = None
    """Over `box` without its channel axis; an axis of length 1 is broadcast."""
    sliced: str = "T"
    """The layer's axis that the core is to treat as T. Another means slice by slice."""

    @property
    def axes(self) -> str:
        """Those of `image`."""
        return "C" * (len(self.arrays) > 1) + self.layer_axes

    @property
    def label_axes(self) -> str:
        return "".join(letter for letter in self.layer_axes if letter not in CHANNEL_AXES)

    @property
    def shown_label_axes(self) -> str:
        """napari lines layers up by their last axes, so labels keep an inner slider of channels."""
        axes = self.layer_axes[:-1] if self.is_rgb else self.layer_axes
        return axes.replace("S", "C").removeprefix("C")

    @property
    def shape(self) -> tuple[int, ...]:
        """Along `layer_axes`."""
        return shape_of(self.box)

    @property
    def size(self) -> int:
        """The number of pixels or voxels."""
        return math.prod(self.without_channels(self.shape))

    @property
    def in_memory(self) -> bool:
        return all(type(array) is np.ndarray for array in self.arrays)

    @property
    def is_cropped(self) -> bool:
        return self.box != whole(self.arrays[0].shape)

    @cached_property
    def image(self) -> Any:
        """The array for the core. It may take a while to build."""
        if len(self.arrays) == 1 and isinstance(self.arrays[0], zarr.Array) and not self.is_cropped:
            return self.arrays[0]  # The core reads its halos directly, and so holds less.
        parts = [crop(array, self.box) for array in self.arrays]
        return np.stack(parts) if len(parts) > 1 else parts[0]

    @property
    def keywords(self) -> dict[str, Any]:
        """What the core's functions take beside the image."""
        return {
            "axes": self.axes,
            "spacing": self.spacing,
            "channels": self.channel,
            "mask": self.mask,
        }

    @cached_property
    def stack(self) -> Stack:
        return Stack.of(self.image, **self.keywords)

    def without_channels(self, per_axis: tuple[Any, ...]) -> tuple[Any, ...]:
        pairs = zip(per_axis, self.layer_axes, strict=True)
        return tuple(entry for entry, letter in pairs if letter not in CHANNEL_AXES)

    def grid_box(self, box: Box) -> Box:
        """A box along `layer_axes`, as the core's (T, Z, Y, X)."""
        sides = dict(zip(self.layer_axes, box, strict=True))
        return tuple(sides.get(letter, slice(0, 1)) for letter in "T" + SPACE)

    def image_box(self, box: Box) -> Box:
        """A box along `layer_axes`, as one of `image`."""
        return (slice(0, len(self.arrays)),) * (len(self.arrays) > 1) + box

    def afresh(self) -> Source:
        """The same source, without the copy that joins its layers, which may have gone stale."""
        return replace(self)

    def part(self, box: Box) -> Source:
        """A smaller source; `box` is counted from this one's corner."""
        mask = self.mask
        if mask is not None:
            sides = zip(self.without_channels(box), mask.shape, strict=True)
            mask = crop(mask, tuple(side if length > 1 else slice(0, 1) for side, length in sides))
        inner = tuple(
            slice(outer.start + side.start, outer.start + side.stop)
            for side, outer in zip(box, self.box, strict=True)
        )
        return replace(self, box=inner, mask=mask)

    def as_shown(self, labels: Any) -> Any:
        """Labels from the core, with the `shown_label_axes`."""
        return labels[tuple(None if a == "C" else slice(None) for a in self.shown_label_axes)]

    def split(self, image: Any) -> list[Any]:
        """An array like `image`, as one for each layer."""
        return [image] if len(self.arrays) == 1 else [image[i] for i in range(len(self.arrays))]


def swapped_with_time(axes: str, letter: str) -> str:
    return axes.translate(str.maketrans(letter + "T", "T" + letter))


class Run(NamedTuple):
    source: Source
    parameters: Any


class _Opaque:
    """Hides an array from dask, which would copy a NumPy one, memory maps included."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.ndim = array, tuple(array.shape), len(array.shape)
        self.dtype = np.dtype(getattr(array.dtype, "numpy_dtype", array.dtype))

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self._array[key])


def as_dask(array: Any) -> da.Array:
    """Any array that a layer may hold, without reading or hashing it."""
    if isinstance(array, da.Array):
        return array
    chunks = getattr(array, "chunks", None)
    return da.from_array(_Opaque(array), chunks or "auto", name=False, fancy=False)


def crop(array: Any, box: Box | None = None) -> Any:
    """A view of an array in memory, and a dask array of any other."""
    return (array if type(array) is np.ndarray else as_dask(array))[box or ...]
