"""The options that pick a part of a file, or correct what the file says about itself."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from napari_meanshift.cli.options import option_in
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.units import convert, split_length

if TYPE_CHECKING:
    from napari_meanshift.io.opening import OpenedImage

_RANGE = re.compile(r"\s*(?:([a-zA-Z])\s*=\s*)?(-?\d+)?\s*:\s*(-?\d+)?\s*")
_option = option_in("Input")


@dataclass(frozen=True)
class Selection:
    scene: Annotated[
        str | None, _option("NAME", "One scene or well of a file with several, by name or index.")
    ] = None
    level: Annotated[int, _option("N", "The pyramid level to read; 0 is the finest.")] = 0
    channels: Annotated[
        str | None, _option("LIST", "The channels to use, by index or name, as in 0,2 or DAPI.")
    ] = None
    crop: Annotated[
        str | None, _option("RANGES", "A part, in pixels of the level, as in z=0:20,y=100:600.")
    ] = None
    axes: Annotated[
        str | None, _option("LETTERS", "The file's axes, if it has them wrong, as in TYX.")
    ] = None
    spacing: Annotated[
        str | None,
        _option("SIZES", "The pixel size on each spatial axis, if not the file's: 2,0.5,0.5um."),
    ] = None

    def open(self, path: Path) -> OpenedImage:
        """The part of the file that was asked for, with all its channels."""
        image = self._uncropped(path)
        return image if self.crop is None else image.crop(self._box(image))

    def open_beside(self, path: Path, image_path: Path) -> OpenedImage:
        """A mask or labels for an image; cropped too, if they cover the whole of that image."""
        from napari_meanshift.io.opening import open_image

        other, image = open_image(path), self._uncropped(image_path)
        if self.crop is None:
            return other
        sides = zip(image.axes, image.shape, self._box(image), strict=True)
        last = [(n, side) for letter, n, side in sides if letter not in "CS"][-other.reader.ndim :]
        covers = other.shape == tuple(length for length, _ in last)
        return other.crop([side for _, side in last]) if covers else other

    def picked_channels(self, image: OpenedImage) -> list[int | str] | None:
        """The `channels` keyword. A channel's name may be a number, or hold a comma."""
        if self.channels is None:
            return None
        names = image.channel_names or ()
        words = [self.channels] if self.channels in names else self.channels.split(",")

        def is_index(word: str) -> bool:
            is_number = re.fullmatch(r"-?\d+", word)
            return bool(is_number) and (word not in names or int(word) < len(names))

        return [int(word) if is_index(word) else word for word in map(str.strip, words)]

    def _uncropped(self, path: Path) -> OpenedImage:
        from napari_meanshift.core.axes import checked_axes
        from napari_meanshift.io.opening import open_image

        image = open_image(path, scene=self.scene, level=self.level)
        if self.axes is None and not set(image.axes) <= set("TCZYXS"):
            raise InputError(
                f"{path} does not name all its axes ({image.axes}, of shape {image.shape}): "
                "give --axes, with one of T, C, Z, Y, X or S for each."
            )
        if self.axes is not None:
            image = image.renamed(checked_axes(self.axes, image.shape))
        return image if self.spacing is None else _respaced(image, self.spacing)

    def _box(self, image: OpenedImage) -> list[slice]:
        ranges = [_RANGE.fullmatch(part) for part in str(self.crop).split(",")]
        parts = [match.groups() for match in ranges if match]
        letters: Any = [name.upper() for name, _, _ in parts if name]
        if not letters:
            without_channels = re.sub("[CS]", "", image.axes)
            fitting = (image.spatial_axes, without_channels, image.axes)
            letters = next((axes for axes in fitting if len(axes) == len(parts)), "")
        if len(set(letters) & set(image.axes)) != len(ranges):
            example = ",".join(f"{letter.lower()}=0:10" for letter in image.spatial_axes)
            raise InputError(
                f"--crop {self.crop} does not fit the axes {image.axes}: write it as in {example}."
            )
        box = [slice(None)] * len(image.axes)
        for letter, (_, start, stop) in zip(letters, parts, strict=True):
            box[image.axes.index(letter)] = slice(start and int(start), stop and int(stop))
        return box


def _respaced(image: OpenedImage, text: str) -> OpenedImage:
    """A size without a unit has the last one given, or else the file's."""
    from napari_meanshift.core.axes import checked_spacing

    lengths = [split_length(part) for part in text.split(",")]
    units = next((unit for _, unit in reversed(lengths) if unit), image.units)
    numbers = [
        convert(number, unit, units) if unit and units else number for number, unit in lengths
    ]
    sizes = checked_spacing(numbers, image.axes)
    origin = tuple(image.first_index(a) * size for a, size in sizes.items())
    return replace(
        image, spacing=tuple(sizes.values()), units=units, origin=image.origin and origin
    )
