"""What filtering and segmenting share: resolving the radii, and the search over a stack."""

from __future__ import annotations

from math import ceil
from typing import Any, TypeVar

from napari_meanshift.core.boxes import Box, Grid, grow
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Stack
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.record import make_record
from napari_meanshift.filtering.filter_parameters import FilterParameters, SegmentParameters
from napari_meanshift.filtering.pixel_sample import Survey
from napari_meanshift.filtering.search import Search
from napari_meanshift.tiling.chunks import search_grid

P = TypeVar("P", bound=FilterParameters)


def with_radii(parameters: P, survey: Survey) -> P:
    """`parameters` with both radii set. A filter is to remove noise; segmenting, texture too."""
    stack, is_segmenting = survey.stacks[0], isinstance(parameters, SegmentParameters)
    if parameters.spatial_radius is None:
        radius = 2.0 if not is_segmenting else 3.0 if stack.is_volume else 7.0
        parameters = parameters.replace(spatial_radius=radius)
    # Whatever is wrong with the radii is refused before the sample is read.
    search_of(stack, parameters.replace(range_radius=parameters.range_radius or 1))
    if parameters.range_radius is not None:
        return parameters
    if not survey.saw_enough:
        raise InputError(
            "range_radius cannot be estimated, as every sampled part of the image is blank or "
            "masked out: give it, or estimate it on a crop."
        )
    sample = survey.sample
    if sample is None:
        return parameters.replace(range_radius=1.0)  # With no pixel to work on, any will do.
    # L*u*v* has evened out brightness already. In a stack, a radius that shrinks in the dark
    # would cut the haze around objects into layers, on which neighbouring blocks disagree.
    if stack.is_colour or (is_segmenting and stack.is_volume):
        return parameters.replace(range_radius=sample.step_radius())
    if is_segmenting:
        return parameters.replace(range_radius=sample.adaptive_step_radius())
    return parameters.replace(range_radius=sample.noise_radius() or sample.step_radius())


def search_of(stack: Stack, parameters: FilterParameters) -> Search:
    return Search.of(
        parameters, stack.shape[1:], stack.spacing, len(stack.channels), stack.is_colour
    )


def grid_of(stack: Stack, search: Search, chunks: Any) -> Grid:
    tests = len(search.window.offsets) / (4 if search.parameters.fast else 1)
    return search_grid(stack, chunks, search.halo, ceil(tests))


def with_halo(stack: Stack, search: Search, box: Box) -> Box:
    return grow(box, (0, *search.halo), stack.shape)


def record_of(operation: str, parameters: Parameters, stack: Stack) -> dict[str, Any]:
    return make_record(
        operation,
        parameters,
        axes=stack.axes.replace("C", "S") if stack.is_colour else stack.axes,
        spacing=list(stack.pixel_size.values()),
        units=stack.units,
        channels=None if stack.is_colour or "C" not in stack.axes else list(stack.channels),
        masked=stack.mask is not None,
    )
