"""Resolving the parameters that group modes into regions, from the sample."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.boxes import whole
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Stack
from napari_meanshift.filtering.filter_parameters import SegmentParameters
from napari_meanshift.filtering.filter_passes import search_of, with_halo, with_radii
from napari_meanshift.filtering.pixel_sample import Survey
from napari_meanshift.filtering.search import Search
from napari_meanshift.regions.blocks import Grouping, segment_block
from napari_meanshift.regions.graph import Floats, Graph
from napari_meanshift.regions.hierarchy import Hierarchy, build_hierarchy, default_level
from napari_meanshift.regions.merging import BYTES_PER_BORDER, BYTES_PER_REGION
from napari_meanshift.regions.segment_passes import Origin, modes_of
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.sampling import SAMPLE_PIXELS

_CLASSICAL_THRESHOLD = 0.5
_FINEST_IN_DEVIATIONS = 0.25
_LOWEST_FINEST = 0.1


class Trial(NamedTuple):
    """What segmenting one box of the sample showed."""

    hierarchy: Hierarchy
    graph_bytes: int
    pixels: int


def with_levels(parameters: SegmentParameters, survey: Survey) -> SegmentParameters:
    """`parameters` with all set, but for the `merge` of an image that is its own sample.

    That is read off the image's own tree, so that the image is segmented only once.
    """
    stack = survey.stacks[0]
    parameters = with_radii(parameters, survey)
    if parameters.min_size is None:
        parameters = parameters.replace(min_size=64 if stack.is_volume else 16)
    merge, finest = parameters.merge, parameters.finest
    if parameters.grouping != "tree":
        return parameters.replace(
            merge=_CLASSICAL_THRESHOLD if merge is None else merge, finest=None
        )
    if finest is None:
        finest = _estimate_finest(search_of(stack, parameters), survey)
    parameters = parameters.replace(finest=finest if merge is None else min(finest, merge))
    if merge is None and (len(survey.stacks) > 1 or prod(stack.shape) > SAMPLE_PIXELS):
        hierarchies = [trial.hierarchy for trial in try_sample(parameters, survey)]
        return parameters.replace(merge=default_level(hierarchies, finest))
    return parameters


def grouping_of(stack: Stack, parameters: SegmentParameters) -> Grouping:
    level = parameters.finest if parameters.grouping == "tree" else parameters.merge
    radius, min_size = parameters.spatial_radius, parameters.min_size
    assert level is not None and radius is not None and min_size is not None  # noqa: PT018
    steps = tuple(size / radius for size in stack.spacing)
    return Grouping(parameters.grouping, level, min_size, stack.is_volume, steps)


def origin_of(search: Search, survey: Survey) -> Origin:
    """A typical value, from which modes are counted. Stabilised values have their own."""
    return None if search.space.noise or survey.sample is None else survey.sample.origin


def try_sample(parameters: SegmentParameters, survey: Survey) -> list[Trial]:
    """Segment each box of the sample on its own."""
    calls = []
    for stack, box in survey.boxes:
        search, grouping = search_of(stack, parameters), grouping_of(stack, parameters)
        patch, origin = stack.read(with_halo(stack, search, box)), origin_of(search, survey)
        modes = Call(modes_of, patch, search, box, origin, grouping.method == "modes")
        calls.append(Call(_try_box, modes, grouping))
    return run("estimating", calls, survey.progress)


def graph_memory(parameters: SegmentParameters, survey: Survey) -> float:
    """The bytes that the first image's graph of regions is expected to need at its largest."""
    trials = try_sample(parameters, survey)
    per_pixel = sum(t.graph_bytes for t in trials) / max(sum(t.pixels for t in trials), 1)
    return per_pixel * prod(survey.stacks[0].shape)


def _try_box(modes: Floats, grouping: Grouping) -> Trial:
    pieces, notes = segment_block(modes, whole(modes.shape[:3]), grouping)
    graph = Graph(*(notes[name] for name in Graph._fields))
    size = len(graph.ends) * BYTES_PER_BORDER + len(graph.totals) * BYTES_PER_REGION
    size += 2 * graph.totals[:, 3:].nbytes
    return Trial(build_hierarchy(graph, notes.get("energy", 0), grouping.level), size, pieces.size)


def _estimate_finest(search: Search, survey: Survey) -> float:
    if survey.sample is None:
        return _LOWEST_FINEST
    values = search.space.in_radii(survey.sample.centres, origin_of(search, survey))
    deviation = np.sqrt(values.var(axis=1, dtype=float).sum())
    return max(float(f"{_FINEST_IN_DEVIATIONS * deviation:.3g}"), _LOWEST_FINEST)
