"""Separating stains, as an operation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context, Operation
from napari_meanshift.core.result import Result, Tiles
from napari_meanshift.stains.stain_estimates import with_stain_estimates
from napari_meanshift.stains.stain_parameters import StainParameters
from napari_meanshift.stains.unmixing import Unmixing
from napari_meanshift.tiling.chunks import tile_grid


class Separation(Operation[StainParameters]):
    """The optical density of each stain."""

    name = function = "separate_stains"
    parameters = StainParameters
    gives_labels = False
    is_local = True
    stage = "separating stains"

    def check(self, image: Image) -> None:
        check_colour(image)

    def estimate(
        self, images: Sequence[Image], given: StainParameters, context: Context
    ) -> StainParameters:
        return with_stain_estimates(given, images, context.progress)

    def apply(self, image: Image, given: StainParameters, context: Context) -> Result:
        parameters = self.estimate([image], given, context)
        if (unmixing := Unmixing.of(parameters)) is None:
            raise InputError(
                "There are no stains to separate: if this is a slide, give stains as 'H&E', "
                "'H-DAB' or two vectors."
            )
        grid, dtype = tile_grid(image, context), np.dtype(np.float32)
        tiles = Tiles(grid, lambda box: Call(unmixing.tile, image.read(box)), dtype, 2)
        geometry = replace(
            image.geometry, axes=image.axes.replace("S", "C"), channel_names=unmixing.names
        )
        return replace(Result.on(image, self.name, parameters, tiles), geometry=geometry)


SEPARATION = Separation()


def check_colour(image: Image) -> None:
    if not image.is_colour:
        raise InputError(
            f"Stains need all the colours of an RGB image, and this one has the axes {image.axes}"
            f"{', with channels picked' if image.picked else ''}: if it is RGB, call its colours "
            "S in axes, and pick no channels."
        )
