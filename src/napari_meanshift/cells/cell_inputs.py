"""Telling the stain from the nuclei in what a user gave, and refusing what does not fit."""

from dataclasses import replace

from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image


def has_nuclei(image: Image) -> bool:
    return "nuclei" in image.beside or "nuclei" in image.channel_inputs


def check_stain(stain: str, with_nuclei: bool) -> None:
    if stain != "membrane" and not with_nuclei:
        raise InputError(
            f"With stain={stain!r}, cells are grown from their nuclei: give nuclei, "
            "as labels or as the channel that shows them."
        )


def check_inputs(image: Image, parameters: CellParameters) -> None:
    check_stain(parameters.stain, has_nuclei(image))
    if parameters.stain != "none":
        stain_of(image)


def stain_of(image: Image) -> Image:
    """With the stain's channels picked. Unless the user did that, they are those left over."""
    if image.picked or (image.is_colour and not image.channel_inputs):
        return image
    left = tuple(c for c in image.channels if c not in image.channel_inputs.values())
    if not left:
        raise InputError(
            "No channel is left for the stain: pick one in channels, or use stain='none' to grow "
            "the nuclei by a distance."
        )
    if len(left) > 1 and not image.is_colour:
        raise InputError(
            f"The image has the channels {image.listed_channels}: pick the one that shows the "
            "stain in channels."
        )
    return replace(image, picked=left)
