"""Telling the stain from the nuclei in what a user gave, and refusing what does not fit."""

import logging
from dataclasses import replace

from napari_meanshift.cells.cell_parameters import USED_BY, CellParameters
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.parameters import Values

log = logging.getLogger(__name__)


def has_nuclei(image: Image) -> bool:
    return "nuclei" in image.beside or "nuclei" in image.channel_inputs


def check_stain(stain: str, with_nuclei: bool) -> None:
    if stain != "membrane" and not with_nuclei:
        raise InputError(
            f"With stain={stain!r}, cells are grown from their nuclei: give nuclei, "
            "as labels or as the channel that shows them."
        )


def warn_of_unused(stain: str, given: Values) -> None:
    """An option of another stain often means that --stain was forgotten."""
    for name, stains in USED_BY.items():
        if given.get(name) and stain not in stains:
            log.warning(
                f"Warning: --{name.replace('_', '-')} has no effect with --stain {stain}, only "
                f"with {' or '.join(stains)}."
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
            f"the nuclei by a distance.{image.advice_on_channels}"
        )
    if len(left) > 1 and not image.is_colour:
        raise InputError(
            f"The image has the channels {image.listed_channels}: pick the one that shows the "
            "stain in channels."
        )
    return replace(image, picked=left)
