"""Options that name a channel of each image, or else a label file or a folder of them."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from napari_meanshift.batch.selection import open_beside
from napari_meanshift.batch.settings import as_path, take_options
from napari_meanshift.core.axes import checked_channels, parsed_channels
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.parameters import Values

Named = int | str | Path
"""Text may be either, and only an image can tell."""
Inputs = dict[str, Image | int]
"""By option: labels, or the index of a channel."""


def take_named(options: Values, names: Iterable[str]) -> dict[str, Named]:
    """Remove those options, and return the ones that are set."""
    return {name: _checked(name, x) for name, x in take_options(options, *names).items()}


def open_named(
    named: dict[str, Named], image: Image, own_file: Callable[[Path], Path] = Path
) -> Inputs:
    """`own_file` picks this image's file from a folder."""
    found = {name: _channel_or_path(name, value, image) for name, value in named.items()}
    return {
        name: open_beside(own_file(x), image) if isinstance(x, Path) else x
        for name, x in found.items()
    }


def files_of(inputs: Inputs) -> list[Path]:
    return [file for x in inputs.values() if isinstance(x, Image) for file in x.files]


def _checked(name: str, value: object) -> Named:
    if isinstance(value, np.integer):
        return int(value)
    return value if isinstance(value, str | int) else as_path(name, value)


def _channel_or_path(name: str, value: Named, image: Image) -> int | Path:
    """A channel wins over a file of the same name, which ./ then picks."""
    if isinstance(value, Path):
        return value
    names = image.channel_names or ()
    channel, *more = parsed_channels(value, names) if isinstance(value, str) else [value]
    if not more and (isinstance(channel, int) or channel in names):
        return checked_channels(channel, image.length("C"), names)[0]
    if not os.path.lexists(str(value)):
        raise InputError(
            f"--{name} {value} is neither a file, a folder nor one of the channels "
            f"{image.listed_channels}."
        )
    return Path(str(value))
