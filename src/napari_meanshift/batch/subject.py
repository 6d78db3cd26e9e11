"""One opened image of a run, with its channels and its mask."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from napari_meanshift.batch.resuming import file_fingerprint, fingerprint
from napari_meanshift.batch.selection import Selection
from napari_meanshift.cli.options import shown
from napari_meanshift.core.image import Stack
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.record import make_record
from napari_meanshift.core.units import convert
from napari_meanshift.io.calibration import Metadata
from napari_meanshift.io.opening import OpenedImage

_ALIKE_SIZES = 1.1
"""Pixel sizes are compared in steps of this ratio, as calibrations of one lens differ a little."""


@dataclass(frozen=True, eq=False)
class Subject:
    image: OpenedImage
    selection: Selection
    mask: OpenedImage | None
    stack: Stack

    @classmethod
    def open(cls, path: Path, selection: Selection, mask_path: Path | None = None) -> Subject:
        image = selection.open(path)
        image = replace(image, reader=replace(image.reader, is_settled=True))
        mask = selection.open_beside(mask_path, path) if mask_path else None
        stack = Stack.of(image, channels=selection.picked_channels(image), mask=mask)
        return cls(image, selection, mask, stack)

    def __str__(self) -> str:
        image = self.image
        text = f"{image.axes} {' x '.join(map(str, image.shape))}, {image.reader.dtype}"
        if image.spacing is None:
            return text
        return f"{text}, spacing {shown(image.spacing)} {image.units or ''}".rstrip()

    @property
    def keywords(self) -> dict[str, Any]:
        """For a public function, beside the image."""
        return {"channels": self.selection.picked_channels(self.image), "mask": self.mask}

    @property
    def kind(self) -> tuple[Any, ...]:
        """Images of one kind can share their parameters, some of which count pixels."""
        stack = self.stack
        micrometres = convert(1, stack.units, "micrometer") if stack.units else 1
        sizes = [size for axis, size in sorted(stack.pixel_size.items()) if stack.length(axis) > 1]
        scale = tuple(round(math.log(size * micrometres, _ALIKE_SIZES)) for size in sizes)
        return stack.is_volume, stack.is_colour, len(stack.channels), stack.dtype, scale

    @cached_property
    def identity(self) -> str:
        """Changes with the files' contents, and with the way in which they are read."""
        files = [*self.image.files, *(self.mask.files if self.mask else ())]
        source = {**self.source, "file": None, "mask": None}  # However the paths were spelt.
        return fingerprint(file_fingerprint(files), source, self.image.origin)

    @property
    def source(self) -> dict[str, Any]:
        """For a record."""
        image = self.image
        return {
            "file": str(image.path),
            "scene": image.scene,
            "level": self.selection.level,
            "crop": self.selection.crop,
            "channels": self.keywords["channels"],
            "mask": self.mask and str(self.mask.path),
            "axes": image.axes,
            "spacing": image.spacing,
            "units": image.units,
        }

    def result(
        self,
        operation: str,
        parameters: Parameters,
        is_labels: bool = False,
        chosen: tuple[str, ...] = (),
    ) -> Metadata:
        """The metadata of a result on this image; `chosen` names the parameters set by hand."""
        record = make_record(operation, parameters, **self.source) | {"chosen": list(chosen)}
        metadata = replace(self.image.metadata, record=record, is_labels=is_labels)
        return metadata.with_axes(self.stack.label_axes) if is_labels else metadata
