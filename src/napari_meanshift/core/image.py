"""Any image that a user hands over, whether an array, a file or a layer, and reading its tiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import (
    Array,
    DType,
    Mask,
    Pixels,
    Sliceable,
    arrange,
    checked_array,
)
from napari_meanshift.core.axes import (
    GRID_AXES,
    SPACE,
    Channels,
    checked_axes,
    checked_channels,
    guess_axes,
    names_a_channel,
    without_channels,
)
from napari_meanshift.core.boxes import Box, corner_of, moved, shape_of, whole
from napari_meanshift.core.calls import Call, Read
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Geometry, Spacing
from napari_meanshift.core.record import Record

if TYPE_CHECKING:
    import dask.array as da


class Patch(NamedTuple):
    """A box of one frame: `values` is (channels, Z, Y, X) in the image's dtype; read-only."""

    values: Pixels
    mask: Mask | None
    box: Box

    def usable(self) -> Mask:
        """Where the mask allows work and every channel is finite."""
        usable = np.ones(self.values.shape[1:], bool) if self.mask is None else self.mask
        if self.values.dtype.kind == "f":
            return usable & np.isfinite(self.values).all(axis=0)
        return usable


@dataclass(frozen=True, eq=False)
class Image:
    """A box of an array, with its geometry and where it came from. No pixel is read to make one.

    `open_image` returns one, and every public function takes it in place of an array.

    Attributes
    ----------
    data : dask array
        The pixels, read lazily.
    axes, spacing, units, origin, first_frame, time_step, channel_names
        Those of its geometry, as `open_image` describes them.
    record : dict or None
        How the image was made, if it is a result of napari-meanshift.
    path, scene, level, n_levels
        Its file, its name among several scenes, its level in a pyramid, and their number.

    Examples
    --------
    >>> import numpy as np, napari_meanshift as ms
    >>> ms.write_image("field.tif", np.zeros((60, 80), "uint16"), spacing="0.5,0.5um")
    >>> part = ms.open_image("field.tif").crop(np.s_[10:30, 40:])
    >>> part.shape, part.origin, part.units
    ((20, 40), (5.0, 20.0), 'micrometer')
    """

    pixels: Sliceable = field(repr=False)
    """The whole array, of which `box` counts."""
    box: Box
    geometry: Geometry
    picked: tuple[int, ...] | None = None
    """The channels that the user chose, if any."""
    beside: Mapping[str, Image] = field(default_factory=dict, repr=False)
    """The mask and any further inputs, by name. Their axes of length 1 are broadcast."""
    channel_inputs: Mapping[str, int] = field(default_factory=dict, repr=False)
    """The further inputs that are to be found in one of its own channels, by name."""
    is_labels: bool = False
    record: Record | None = field(default=None, repr=False)
    path: Path | None = None
    files: tuple[Path, ...] = field(default=(), repr=False)
    """The files or folders that hold the pixels."""
    scene: str | None = None
    level: int = 0
    n_levels: int = 1
    channel_colours: tuple[str | None, ...] = field(default=(), repr=False)
    """In which the file asks for each of its channels to be shown, as in "#00ff00"."""

    axes = property(lambda self: self.geometry.axes)
    spacing = property(lambda self: self.geometry.spacing)
    units = property(lambda self: self.geometry.units)
    origin = property(lambda self: self.geometry.origin)
    first_frame = property(lambda self: self.geometry.first_frame)
    time_step = property(lambda self: self.geometry.time_step)
    channel_names = property(lambda self: self.geometry.channel_names)

    @classmethod
    def of(
        cls,
        given: ImageLike,
        axes: str | None = None,
        spacing: Spacing | None = None,
        channels: Channels | None = None,
        **beside: ImageLike | None,
    ) -> Image:
        """Check what a user gave. Whatever is set here overrides what an `Image` knows."""
        image = cls.unchecked(given, "image")
        named = checked_axes(image.axes if axes is None else axes, image.shape)
        if axes is not None or (image.geometry.doubt and channels is not None and "C" in named):
            image = image.renamed(named)
        if image.geometry.doubt:
            raise InputError(f"{image.geometry.doubt} in axes.")
        if spacing is not None:
            image = replace(image, geometry=image.geometry.respaced(spacing))
        if channels is not None:
            image = replace(image, picked=image.indices_of(channels))
        others = {name: _fitted(image, x, name) for name, x in beside.items() if x is not None}
        return replace(image, beside={**image.beside, **others}) if others else image

    def with_inputs(self, **given: ImageLike | int | str | None) -> Image:
        """With further inputs, each of them labels, or the index or name of one of its channels."""
        own = {
            name: self.indices_of(int(x) if isinstance(x, np.integer) else x)[0]
            for name, x in given.items()
            if names_a_channel(x)
        }
        labels = {k: _fitted(self, x, k) for k, x in given.items() if not (k in own or x is None)}
        beside, own = {**self.beside, **labels}, {**self.channel_inputs, **own}
        return replace(self, beside=beside, channel_inputs=own)

    def with_channel_names(self, names: Sequence[str] | None) -> Self:
        if names is None:
            return self
        if isinstance(names, str) or len(names) != self.length("C"):
            raise InputError(f"channel_names must list {self.length('C')} names, not {names!r}.")
        return replace(self, geometry=replace(self.geometry, channel_names=tuple(map(str, names))))

    def indices_of(self, channels: Channels) -> tuple[int, ...]:
        try:
            return checked_channels(channels, self.length("C"), self.channel_names or ())
        except InputError as error:
            raise InputError(f"{error}{self.advice_on_channels}") from None

    def check_covers(self, name: str) -> None:
        """Unlike a mask, labels are not spread over the frames or slices that they lack."""
        other = self.beside.get(name)
        if other is not None and other.grid_shape != self.grid_shape:
            raise InputError(
                f"The shape {other.shape} of the {name} does not fit the image's {self.shape} with "
                f"the axes {self.axes}: they must be the same but for the channels."
            )

    @classmethod
    def unchecked(cls, given: ImageLike, name: str) -> Image:
        """With guessed axes, which may be unnamed. `name` is what an error calls it."""
        if isinstance(given, Image):
            checked_array(given.pixels, name)
            return given
        pixels = checked_array(given, name)
        axes = guess_axes(pixels.shape)
        return cls.whole(pixels, Geometry.guessed(axes, pixels.shape, is_file=False))

    @classmethod
    def whole(cls, pixels: Sliceable, geometry: Geometry) -> Self:
        return cls(pixels, whole(pixels.shape), geometry)

    @cached_property
    def data(self) -> da.Array:
        return as_dask(self.pixels, self.axes)[self.box]

    @property
    def array(self) -> Array:
        """A view of an image in memory, and `data` of any other."""
        return self.data if self.is_lazy else self.pixels[self.box]

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Pixels:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    @property
    def tile(self) -> tuple[int, ...]:
        """The largest chunk of `data`."""
        return tuple(map(int, self.data.chunksize))

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.box)

    @property
    def dtype(self) -> DType:
        return np.dtype(self.pixels.dtype)

    @cached_property
    def grid_shape(self) -> tuple[int, ...]:
        """The lengths of T, Z, Y and X."""
        return tuple(map(self.length, GRID_AXES))

    @property
    def n_pixels(self) -> int:
        return prod(self.grid_shape)

    @property
    def label_axes(self) -> str:
        return without_channels(self.axes)

    @property
    def sides(self) -> dict[str, slice]:
        """`box`, by axis."""
        return dict(zip(self.axes, self.box, strict=True))

    @property
    def corner(self) -> dict[str, int]:
        """The index that the first pixel has in the whole array, by axis."""
        return dict(zip(self.axes, corner_of(self.box), strict=True))

    @property
    def is_cropped(self) -> bool:
        return self.shape != tuple(self.pixels.shape)

    @property
    def is_colour(self) -> bool:
        """Whether the channels to work on are sRGB."""
        return "S" in self.axes and self.picked is None

    @property
    def channels(self) -> tuple[int, ...]:
        """Those to work on."""
        return self.picked or tuple(range(3 if self.is_colour else self.length("C")))

    @property
    def listed_channels(self) -> str:
        """For a message."""
        names = [f" ({name})" for name in self.channel_names or ()] or [""] * self.length("C")
        return ", ".join(f"{index}{name}" for index, name in enumerate(names))

    @property
    def advice_on_channels(self) -> str:
        """For the end of a message, since a stack of channels passes for a volume or a movie."""
        if self.axes != self.label_axes or len(self.axes) < 3:
            return ""
        return f" Its axes are taken as {self.axes}: if one holds channels, call that C in axes."

    @property
    def is_volume(self) -> bool:
        return min(self.grid_shape[1:]) > 1

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.pixels, np.ndarray)

    @property
    def finest_size(self) -> float:
        """Of a pixel along the finest axis that has any length. Lengths count such pixels."""
        long = [letter for letter in SPACE if self.length(letter) > 1]
        return min(map(self.geometry.pixel_size, long or self.geometry.spatial_axes))

    @cached_property
    def steps(self) -> tuple[float, ...]:
        """The pixel size along Z, Y and X, in pixels of the finest axis."""
        size, finest = self.geometry.pixel_size, self.finest_size
        return tuple(size(a) / finest if self.length(a) > 1 else 1.0 for a in SPACE)

    def length(self, letter: str) -> int:
        """1 for an axis that the image lacks. C also stands for S."""
        return dict(zip(self.axes.replace("S", "C"), self.shape, strict=True)).get(letter, 1)

    def crop(self, box: Sequence[slice]) -> Self:
        """Take a part that keeps its position and its frame numbers. No pixel is read.

        Parameters
        ----------
        box : sequence of slice
            One for each axis, channels included, as ``numpy.s_`` writes them.

        Returns
        -------
        part : Image
            Its `origin`, `first_frame` and `channel_names` are those of the part.

        Raises
        ------
        InputError
            If a slice is empty or has a step, or if there is not one for each axis.

        Examples
        --------
        >>> import numpy as np, napari_meanshift as ms
        >>> ms.write_image("movie.tif", np.zeros((9, 60, 80), "uint16"), axes="TYX")
        >>> part = ms.open_image("movie.tif").crop(np.s_[5:, :20, :])
        >>> part.shape, part.first_frame
        ((4, 20, 80), 5)
        """
        spans = [range(n)[side] for n, side in zip(self.shape, box, strict=False)]
        if len(box) != len(self.shape) or not all(span and span.step == 1 for span in spans):
            raise InputError(
                f"The crop is empty, has a step, or lacks an axis: the shape is {self.shape}."
            )
        inner = tuple(slice(span.start, span.stop) for span in spans)
        sides = dict(zip(self.axes, inner, strict=True))
        geometry = self.geometry.moved({letter: side.start for letter, side in sides.items()})
        if self.channel_names and "C" in sides:
            geometry = replace(geometry, channel_names=self.channel_names[sides["C"]])
        beside = {
            name: other.part({a: side for a, side in sides.items() if other.length(a) > 1})
            for name, other in self.beside.items()
        }
        box = moved(inner, corner_of(self.box))
        return replace(self, box=box, geometry=geometry, beside=beside)

    def part(self, sides: Mapping[str, slice]) -> Self:
        """`crop`, with the slices by axis."""
        return self.crop([sides.get(letter, slice(None)) for letter in self.axes])

    def within(self, box: Box) -> Self:
        """`crop`, to a (T, Z, Y, X) box."""
        return self.part(dict(zip(GRID_AXES, box, strict=True)))

    def arranged(self, axes: str) -> Self:
        """With its axes in another order; those that are added or dropped have length 1."""
        pixels = arrange(self.array, self.axes, axes)
        geometry = self.geometry.with_axes(axes)
        return replace(self, pixels=pixels, box=whole(pixels.shape), geometry=geometry)

    def renamed(self, axes: str) -> Self:
        """With other letters for the same axes. One that becomes time counts its frames."""
        letters = str.maketrans(self.axes, axes)
        geometry = self.geometry.renamed(axes)
        if "T" in axes and axes.index("T") != self.axes.find("T"):
            geometry = replace(geometry, first_frame=self.box[axes.index("T")].start)
        beside = {name: x.renamed(x.axes.translate(letters)) for name, x in self.beside.items()}
        return replace(self, geometry=geometry, beside=beside)

    def loaded(self) -> Self:
        """The same image, read into memory."""
        beside = {name: other.loaded() for name, other in self.beside.items()}
        pixels = np.asarray(self.pixels[self.box])
        return replace(self, pixels=pixels, box=whole(pixels.shape), beside=beside)

    def corner_on(self, other: Image) -> dict[str, int] | None:
        """The index of `other` at which this image starts; None if it is no part of that."""
        knows_place = self.is_labels or self.origin is not None
        own, theirs = self.geometry.first_indices(), other.geometry.first_indices()
        corner = {"T": self.first_frame - other.first_frame if knows_place else 0}
        for letter in other.geometry.spatial_axes:
            room = other.length(letter) - self.length(letter)
            start = own.get(letter, 0) - theirs[letter] if room else 0
            corner[letter] = round(start)
            sizes = self.geometry.pixel_size(letter), other.geometry.pixel_size(letter)
            is_aligned = abs(start - round(start)) < 0.01
            is_aligned &= self.units != other.units or bool(np.isclose(*sizes))
            if room and not (knows_place and is_aligned and 0 <= corner[letter] <= room):
                return None
        return corner

    def read(self, box: Box, channels: Sequence[int] | None = None) -> Call:
        """A call that gives the `Patch` in a (T, Z, Y, X) box, of the `channels` to work on."""
        channels = self.channels if channels is None else channels
        first, axes = min(channels), self.axes.replace("S", "C")
        sides = dict(zip(GRID_AXES, box, strict=True), C=slice(first, max(channels) + 1))
        values = Read(self.pixels, moved(tuple(sides[a] for a in axes), corner_of(self.box)))
        mask = self.read_beside("mask", box) if "mask" in self.beside else None
        return Call(_patch, values, mask, axes, [channel - first for channel in channels], box)

    def read_beside(self, name: str, box: Box) -> Call:
        """A call that gives the (Z, Y, X) values of a further input in `box`."""
        other = self.beside[name]
        sides = zip(box, other.grid_shape, strict=True)
        return Call(_spread, other.read(tuple(s if n > 1 else slice(0, 1) for s, n in sides)), box)


ImageLike = Image | Sliceable | ArrayLike


def images_of(given: Any) -> list[ImageLike]:
    """The images in a list of them, or else the one image."""
    is_list = isinstance(given, list | tuple) and len(given) > 0
    is_batch = is_list and all(len(getattr(each, "shape", ())) > 1 for each in given)
    return list(given) if is_batch else [given]


def as_dask(array: Sliceable, axes: str) -> da.Array:
    """Any array, in whole storage chunks, without reading or hashing it."""
    import dask.array as da  # Late, as declaring an operation is to stay quick.

    if isinstance(array, da.Array):
        return array
    chunks = list(getattr(array, "chunks", None) or ["auto"] * len(axes))
    if all(isinstance(side, int) for side in chunks) and prod(chunks) < 2**20:
        # Strips and small tiles would make too many tasks.
        pairs = zip(chunks, axes, strict=True)
        chunks = [n * max(1024 // n, 1) if letter in "YXS" else n for n, letter in pairs]
    opaque = _Opaque(array)
    meta = np.empty((0,) * len(axes), opaque.dtype)
    return da.from_array(opaque, tuple(chunks), name=False, fancy=False, meta=meta)


class _Opaque:
    """Hides an array from dask, which would copy a NumPy one, memory maps included."""

    def __init__(self, array: Sliceable) -> None:
        self._array, self.shape, self.ndim = array, tuple(array.shape), len(array.shape)
        self.dtype = np.dtype(getattr(array.dtype, "numpy_dtype", array.dtype))

    def __getitem__(self, box: Box) -> Pixels:
        return np.asarray(self._array[box])


def _patch(values: Pixels, mask: Pixels | None, axes: str, channels: list[int], box: Box) -> Patch:
    values = arrange(values, axes, "CZYX")
    if channels != list(range(len(values))):
        values = values[channels]
    return Patch(values, None if mask is None else mask.astype(bool, copy=False), box)


def _spread(patch: Patch, box: Box) -> Pixels:
    values, shape = patch.values[0], shape_of(box)[1:]
    return values if values.shape == shape else np.broadcast_to(values, shape)


def _fitted(image: Image, given: ImageLike, name: str) -> Image:
    """A further input, with the last of the labels' axes, as NumPy would broadcast it."""
    other = Image.unchecked(np.ravel(given) if np.isscalar(given) else given, name)
    shape = tuple(map(image.length, image.label_axes))
    pairs = zip(other.shape[::-1], shape[::-1], strict=False)
    if not 0 < len(other.shape) <= len(shape) or any(n not in (1, own) for n, own in pairs):
        raise InputError(
            f"The shape {other.shape} of the {name} does not broadcast to the image's {shape}."
        )
    return replace(other, geometry=Geometry(image.label_axes[-len(other.shape) :]), picked=None)
