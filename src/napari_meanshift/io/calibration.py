"""What a file says about its pixels, in the same terms for every format."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.core.units import convert, unit_name

SPACE = "ZYX"
LAYOUT_KEY = f"{RECORD_KEY}_layout"
"""Beside the record, what formats cannot say: axes of length 1, colour, labels, first frame."""
LAYOUT_FORMAT = 1
_SECONDS = {"ms": 1e-3, "millisecond": 1e-3, "s": 1, "sec": 1, "second": 1}
_SECONDS |= {"min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}


@dataclass(frozen=True)
class Metadata:
    """An image's axes and calibration; `spacing` and `origin` follow its spatial axes."""

    axes: str
    spacing: tuple[float, ...] | None = None
    units: str | None = None
    """Of `spacing` and `origin`, as in "micrometer"."""
    origin: tuple[float, ...] | None = None
    """Where the centre of the first pixel lies; in pixels if there is no spacing."""
    time_step: float | None = None
    """Seconds from one frame to the next."""
    channel_names: tuple[str, ...] | None = None
    is_labels: bool = False
    record: dict[str, Any] | None = None
    """How the image was made, if it is one of our results."""
    first_frame: int = 0
    """The frame of the source movie that index 0 along T is, or the image itself if it has no T."""
    is_z_guessed: bool = False
    """Whether Z stands for an axis that the file does not name."""

    @property
    def spatial_axes(self) -> str:
        return "".join(letter for letter in self.axes if letter in SPACE)

    def pixel_size(self, letter: str) -> float:
        """Along one spatial axis; an axis that the image lacks has its finest size."""
        sizes = dict(zip(self.spatial_axes, self.spacing or (), strict=False))
        return float(sizes.get(letter, min(sizes.values(), default=1.0)))

    def position(self, letter: str) -> float:
        return float(dict(zip(self.spatial_axes, self.origin or (), strict=False)).get(letter, 0))

    def first_index(self, letter: str) -> float:
        """Where the image starts along T or a spatial axis, in frames or in its own pixels."""
        if letter == "T":
            return self.first_frame
        return self.position(letter) / self.pixel_size(letter)

    def renamed(self, axes: str) -> Self:
        """For the same array, whose axes each keep their pixel size under a new letter."""
        former = [old for old, new in zip(self.axes, axes, strict=True) if new in SPACE]
        return replace(
            self,
            axes=axes,
            spacing=self.spacing and tuple(map(self.pixel_size, former)),
            origin=self.origin and tuple(map(self.position, former)),
            channel_names=self.channel_names if axes.find("C") == self.axes.find("C") else None,
            is_z_guessed=False,
        )

    def with_axes(self, axes: str) -> Self:
        """The same calibration, for an array whose axes were reordered, dropped or added."""
        letters = [letter for letter in axes if letter in SPACE]
        return replace(
            self,
            axes=axes,
            spacing=None if self.spacing is None else tuple(map(self.pixel_size, letters)),
            origin=None if self.origin is None else tuple(map(self.position, letters)),
            channel_names=self.channel_names if "C" in axes else None,
        )

    def reduced(self, factors: Mapping[str, float]) -> Self:
        """For a pyramid level. Its pixels are the means of blocks, or their first labels."""
        if all(factor == 1 for factor in factors.values()):
            return self
        spacing, origin = [], []
        for letter in self.spatial_axes:
            size, factor = self.pixel_size(letter), factors.get(letter, 1)
            spacing.append(size * factor)
            origin.append(
                self.position(letter) + (0 if self.is_labels else size * (factor - 1) / 2)
            )
        return replace(self, spacing=tuple(spacing), origin=tuple(origin))

    def annotation(self) -> dict[str, Any]:
        """What we add to a file's standard metadata."""
        layout = {"format": LAYOUT_FORMAT, "axes": self.axes, "labels": self.is_labels}
        layout["first_frame"] = self.first_frame
        return {LAYOUT_KEY: layout} | ({RECORD_KEY: self.record} if self.record else {})

    def annotated(self, annotation: Mapping[str, Any]) -> Self:
        """With the record, the label mark and the first frame that `annotation` holds."""
        record = annotation.get(RECORD_KEY)
        record = record if isinstance(record, dict) else None
        layout = layout_of(annotation)
        is_labels = self.is_labels or bool(layout.get("labels"))
        first_frame = int(layout.get("first_frame", 0))
        return replace(self, record=record, is_labels=is_labels, first_frame=first_frame)


class Level(NamedTuple):
    """One resolution of a scene; `array` has `shape`, `dtype`, `chunks` and `array[box]`."""

    array: Any
    metadata: Metadata
    files: Sequence[Path] = ()
    """Where its pixels are, if that is not just the path opened."""


def layout_of(annotation: Mapping[str, Any]) -> Mapping[str, Any]:
    layout = annotation.get(LAYOUT_KEY, {"format": LAYOUT_FORMAT})
    if layout["format"] != LAYOUT_FORMAT:
        raise InputError("This file was written by a later napari-meanshift: upgrade to read it.")
    return layout


def calibrated(
    axes: str,
    sizes: Mapping[str, tuple[Any, Any]],
    positions: Mapping[str, tuple[Any, Any]] | None = None,
) -> Metadata:
    """Metadata from a file's (length, unit) along each axis, brought to the unit of X.

    A size that is missing or not positive is taken to be the finest of the others.
    """
    letters = [letter for letter in axes if letter in SPACE]
    known = {a: sizes[a] for a in letters if a in sizes and 0 < _number(sizes[a][0]) < math.inf}
    units = next(filter(None, (unit_name(unit) for _, unit in reversed(known.values()))), None)

    def length(value: Any, unit: Any) -> float:
        name = unit_name(unit)
        return convert(_number(value), name, units) if name and units else _number(value)

    lengths = {letter: length(*size) for letter, size in known.items()}
    finest = min(lengths.values(), default=1.0)
    spacing = tuple(lengths.get(letter, finest) for letter in letters)
    origin = tuple(length(*(positions or {}).get(letter, (0, None))) for letter in letters)
    is_calibrated = units is not None or any(size != 1 for size in spacing)
    return Metadata(
        axes, spacing if is_calibrated else None, units, origin if any(origin) else None
    )


def in_seconds(value: Any, unit: Any) -> float | None:
    return _number(value) * _SECONDS.get(unit, 0) or None


def names_or_none(names: Sequence[Any]) -> tuple[str, ...] | None:
    """Channel names, with its index for a channel that alone has none."""
    return tuple(str(name or i) for i, name in enumerate(names)) if any(names) else None


def guessed_axes(shape: Sequence[int]) -> str:
    """For an array that names no axes; Q stands for one that the user has to name."""
    if len(shape) == 3:
        return "YXS" if shape[-1] in (3, 4) else "ZYX"
    return ("Q" * len(shape) + "YX")[-len(shape) :]


def _number(value: Any) -> float:
    try:
        return float(value) if math.isfinite(float(value)) else 0.0
    except (TypeError, ValueError):
        return 0.0
