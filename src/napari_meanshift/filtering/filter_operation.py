"""Filtering and locating modes, as operations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context, Needs, Operation
from napari_meanshift.core.result import Result, Tiles
from napari_meanshift.filtering.filter_parameters import FilterParameters


class ModePositions(Operation[FilterParameters]):
    """The position of each pixel's mode."""

    name = "find_modes"
    parameters = FilterParameters
    gives_labels = False
    stage = "locating modes"

    def apply(self, image: Image, given: FilterParameters, context: Context) -> Result:
        from napari_meanshift.filtering.filter_passes import mode_positions

        result = Result.on(image, self.name, given, mode_positions(image, given, context))
        geometry = image.geometry.with_axes(image.label_axes + "C")
        names = tuple(geometry.spatial_axes.lower())
        return replace(result, geometry=replace(geometry, channel_names=names))


MODE_POSITIONS: ModePositions = ModePositions()


class Filter(Operation[FilterParameters]):
    """Remove noise and keep edges: each pixel takes the value of its mode."""

    name = command = "filter"
    function = "filter_image"
    parameters = FilterParameters
    gives_labels = False
    is_local = True
    stage = "filtering"
    further_outputs: ClassVar = {"modes": MODE_POSITIONS}

    def estimate(
        self, images: Sequence[Image], given: FilterParameters, context: Context
    ) -> FilterParameters:
        from napari_meanshift.filtering.filter_passes import with_radii
        from napari_meanshift.filtering.odd_images import ordinary_sample

        return with_radii(given, ordinary_sample(images, context.progress, given.white))

    def tiles(self, image: Image, parameters: FilterParameters, context: Context) -> Tiles:
        from napari_meanshift.filtering.filter_passes import mode_values

        return mode_values(image, parameters, context)

    def margin(self, parameters: FilterParameters) -> float:
        from napari_meanshift.filtering.window import LEASH

        return (LEASH + 1) * (parameters.spatial_radius or 0) + 3

    def needs(self, image: Image, parameters: FilterParameters, context: Context) -> Needs:
        from napari_meanshift.filtering.filter_passes import search_needs

        return search_needs(image, parameters, context)


FILTER: Filter = Filter()
