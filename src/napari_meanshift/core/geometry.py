"""Where an image's pixels lie in space and time, in the same terms for files, arrays and layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.axes import SPACE, without_channels
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.units import split_lengths

Spacing = Sequence[float] | str
"""A size for each spatial axis, or text such as `2,0.5,0.5um`."""
_MOST_USUAL_CHANNELS = 4


@dataclass(frozen=True)
class Geometry:
    """An image's axes and calibration. What is not known is None.

    `spacing`, `origin` and `direction` follow the spatial axes, in the order that `axes` has them.
    """

    axes: str
    spacing: tuple[float, ...] | None = None
    units: str | None = None
    """Of `spacing` and `origin`, as in "micrometer"."""
    origin: tuple[float, ...] | None = None
    """Where the centre of the first pixel lies; in pixels if there is no spacing."""
    direction: tuple[tuple[float, ...], ...] | None = None
    """Of a flipped or rotated image: a matrix with the unit vector of each axis as a column."""
    first_frame: int = 0
    """The frame of the source movie that index 0 along T is, or the image itself if it has no T."""
    time_step: float | None = None
    """Seconds from one frame to the next."""
    channel_names: tuple[str, ...] | None = None
    is_z_guessed: bool = False
    """Whether Z stands for an axis that the file does not name."""
    doubt: str | None = None
    """Why the axes may well be others, and which to name: a sentence that lacks its last words."""

    @classmethod
    def guessed(cls, axes: str, shape: Sequence[int], is_file: bool) -> Self:
        """For `axes` whose Z, if they have one, is only a guess."""
        if axes == "ZYX" and 1 < shape[2] <= 64 and min(shape[:2]) >= max(8 * shape[2], 64):
            doubt = f"The last axis of {tuple(shape)} may hold channels: put YXC, YXZ or ZYX"
            return cls("YXC", doubt=doubt)
        geometry = cls(axes, is_z_guessed=is_file and "Z" in axes)
        if is_file and axes == "ZYX" and 1 < shape[0] <= _MOST_USUAL_CHANNELS:
            planes = f"its {shape[0]} planes are channels, slices or frames"
            doubt = f"The file does not say whether {planes}: put CYX, ZYX or TYX"
            return replace(geometry, doubt=doubt)
        return geometry

    @property
    def spatial_axes(self) -> str:
        return "".join(letter for letter in self.axes if letter in SPACE)

    @property
    def sizes(self) -> tuple[float, ...]:
        """`spacing`, or ones."""
        return tuple(map(self.pixel_size, self.spatial_axes))

    def pixel_size(self, letter: str) -> float:
        """Along one spatial axis; an axis that the image lacks has its finest size."""
        sizes = dict(zip(self.spatial_axes, self.spacing or (), strict=False))
        return float(sizes.get(letter, min(sizes.values(), default=1.0)))

    def position(self, letter: str) -> float:
        return float(dict(zip(self.spatial_axes, self.origin or (), strict=False)).get(letter, 0))

    def first_indices(self) -> dict[str, float]:
        """Where the image starts along T and each spatial axis, in frames and in its own pixels."""
        positions = np.linalg.pinv(self._turn) @ [*map(self.position, self.spatial_axes)]
        indices = dict(zip(self.spatial_axes, (positions / self.sizes).tolist(), strict=True))
        return indices | {"T": self.first_frame}

    def moved(self, corner: Mapping[str, float], steps: Mapping[str, float] | None = None) -> Self:
        """For an array that starts at the index `corner`, with pixels `steps` of these apart."""
        letters = self.spatial_axes
        shift = self._turn @ [corner.get(a, 0) * self.pixel_size(a) for a in letters]
        stretched = tuple(self.pixel_size(a) * (steps or {}).get(a, 1) for a in letters)
        origin = tuple(np.add(shift, [*map(self.position, letters)]).tolist())
        spacing, frame = stretched if steps else self.spacing, round(corner.get("T", 0))
        return replace(self, spacing=spacing, origin=origin, first_frame=self.first_frame + frame)

    def reduced(self, factors: Mapping[str, float], is_labels: bool) -> Self:
        """For a pyramid level, whose pixels are the means of blocks, or their first labels."""
        if all(factor == 1 for factor in factors.values()):
            return self
        centres = {letter: (factor - 1) / 2 for letter, factor in factors.items()}
        return self.moved({} if is_labels else centres, factors)

    def respaced(self, spacing: Spacing, units: str | None = None) -> Self:
        """With another pixel size. Text names its own unit, or keeps the present one."""
        letters = self.spatial_axes
        try:
            numbers = spacing
            if isinstance(spacing, str):
                numbers, units = split_lengths(spacing, self.units)
                numbers = numbers * 2 if (len(numbers), len(letters)) == (1, 2) else numbers
            sizes = np.asarray(numbers, float)
        except (TypeError, ValueError):
            sizes = np.empty(0)
        if sizes.shape != (len(letters),) or not np.all(np.isfinite(sizes) & (sizes > 0)):
            raise InputError(
                f"spacing must be {len(letters)} positive numbers, for the axes "
                f"{', '.join(letters)}, not {spacing!r}."
            )
        origin = self._turn @ (sizes * [*map(self.first_indices().__getitem__, letters)])
        origin = self.origin and tuple(origin.tolist())
        return replace(self, spacing=tuple(sizes.tolist()), units=units, origin=origin)

    def renamed(self, axes: str) -> Self:
        """For the same array, whose axes each keep their pixel size under a new letter."""
        former = [old for old, new in zip(self.axes, axes, strict=True) if new in SPACE]
        keeps_time = "T" not in self.axes or axes.find("T") == self.axes.find("T")
        names = self.channel_names if axes.find("C") == self.axes.find("C") else None
        time_step = self.time_step if keeps_time else None
        named = self._along(axes, former, names)
        return replace(named, time_step=time_step, is_z_guessed=False, doubt=None)

    def with_axes(self, axes: str) -> Self:
        """The same calibration, for an array whose axes were reordered, dropped or added."""
        loses_channels = "C" in self.axes and "C" not in axes
        letters = [letter for letter in axes if letter in SPACE]
        if loses_channels:
            return replace(self._along(axes, letters, None), doubt=None)
        return self._along(axes, letters, self.channel_names)

    def of_labels(self) -> Self:
        return replace(self.with_axes(without_channels(self.axes)), channel_names=None)

    @property
    def _turn(self) -> Doubles:
        return np.array(self.direction) if self.direction else np.eye(len(self.spatial_axes))

    def _along(self, axes: str, former: Sequence[str], names: tuple[str, ...] | None) -> Self:
        """With `axes`, whose spatial ones are calibrated as the `former` letters were."""
        letters = self.spatial_axes
        pairs = [(a, b) for a in letters for b in letters]
        cosines = dict(zip(pairs, self._turn.ravel().tolist(), strict=True))
        turn = tuple(tuple(cosines.get((a, b), float(a == b)) for b in former) for a in former)
        spacing = self.spacing and tuple(map(self.pixel_size, former))
        origin = self.origin and tuple(map(self.position, former))
        placed = replace(self, spacing=spacing, origin=origin, direction=self.direction and turn)
        return replace(placed, axes=axes, channel_names=names)
