"""Mean-shift segmentation."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Stack
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.core.result import Array
from napari_meanshift.filtering.filter_parameters import SegmentParameters
from napari_meanshift.filtering.filter_passes import grid_of, search_of
from napari_meanshift.filtering.pixel_sample import Survey
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.regions.hierarchy import build_hierarchy, default_level
from napari_meanshift.regions.level_estimates import (
    graph_memory,
    grouping_of,
    origin_of,
    with_levels,
)
from napari_meanshift.regions.merging import Merges
from napari_meanshift.regions.segment_passes import find_leaves
from napari_meanshift.regions.tree import RegionTree
from napari_meanshift.tiling.chunks import check_chunks
from napari_meanshift.tiling.resources import usable_memory
from napari_meanshift.tiling.workspace import Workspace

_WORST_BYTES_PER_PIXEL = 250
"""Of the graph, with a region for every pixel. Where even that fits, no trial is needed."""


def segment(
    image: Any,
    spatial_radius: float | None = None,
    range_radius: Any = None,
    *,
    merge: float | None = None,
    min_size: int | None = None,
    grouping: str = "tree",
    finest: float | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Any = None,
    mask: Any = None,
    chunks: Any = None,
    out: str | Path | None = None,
    scratch: str | Path | Workspace | None = None,
    progress: Progress | None = None,
    **search: Any,
) -> Array:
    """Partition an image into connected regions of alike modes.

    Whatever is left unset is estimated; `estimate_parameters` shows the values.

    Parameters
    ----------
    image, spatial_radius, range_radius, axes, spacing, channels, mask, chunks, out, progress
        As in `filter_image`. The default radii are wider, to flatten texture as well as noise.
    merge : float, optional
        The level at which the tree of regions is cut. Larger gives fewer regions. For the classical
        groupings it is how close two modes must be, in range radii (0.5 by default).
    min_size : int, optional
        A region of fewer pixels joins a neighbour, if it has one. By default 16 in 2D, 64 in 3D.
    grouping : {"tree", "flood", "modes"}
        "tree" merges the cheapest pair of regions again and again. The classical "flood" joins
        neighbours whose modes are close in value, as OpenCV's sample does, and "modes" also needs
        them within a spatial radius, as Comaniciu and Meer do. Both leak along smooth ramps.
    finest : float, optional
        The tree's lowest level. Regions are merged up to it block by block, which keeps the graph
        small. A smaller `merge` lowers it.
    scratch : path, optional
        The folder in which to make the temporary store. On a cluster, every worker must see it.
    **search
        `kernel`, `window`, `max_iter`, `tolerance` and `fast`, as in `filter_image`.

    Returns
    -------
    NumPy array for a NumPy image, else a dask array that is cheap to read
        uint32 labels of the image's shape without C or S. They run from 1 in raster order, and each
        is connected through faces within one frame. Excluded and non-finite pixels get 0.
    """
    stack = Stack.of(image, axes, spacing, channels, mask)
    parameters = SegmentParameters.checked(
        spatial_radius=spatial_radius,
        range_radius=range_radius,
        merge=merge,
        min_size=min_size,
        grouping=grouping,
        finest=finest,
        **search,
    )
    check_out(out)
    tree = grow_tree(parameters, Survey([stack], progress or silent), chunks, scratch)
    return tree.cut(out=out, progress=progress)


def segment_tree(
    image: Any,
    spatial_radius: float | None = None,
    range_radius: Any = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Any = None,
    mask: Any = None,
    chunks: Any = None,
    scratch: str | Path | Workspace | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> RegionTree:
    """Segment an image at every level at once.

    The arguments are `segment`'s, but `out` belongs to the tree's `cut`, and `merge` only sets the
    level at which it cuts by default. ``segment_tree(image).cut(m)`` equals
    ``segment(image, merge=m)`` for any `m` down to the tree's `finest`.
    """
    stack = Stack.of(image, axes, spacing, channels, mask)
    parameters = SegmentParameters.checked(
        spatial_radius=spatial_radius, range_radius=range_radius, **settings
    )
    if parameters.grouping != "tree":
        raise InputError(f"The grouping {parameters.grouping!r} makes no tree: use segment.")
    return grow_tree(parameters, Survey([stack], progress or silent), chunks, scratch)


def grow_tree(
    parameters: SegmentParameters,
    survey: Survey,
    chunks: Any = None,
    scratch: str | Path | Workspace | None = None,
) -> RegionTree:
    """The tree of the survey's image. A classical grouping gives one with no merges."""
    stack, progress = survey.stacks[0], survey.progress
    check_chunks(stack, chunks)
    workspace = Workspace.choose(stack, scratch)
    parameters = with_levels(parameters, survey)
    _check_memory(parameters, survey)
    search, grouping = search_of(stack, parameters), grouping_of(stack, parameters)
    grid, origin = grid_of(stack, search, chunks), origin_of(search, survey)
    leaves, graph, energy = find_leaves(stack, search, origin, grid, grouping, workspace, progress)
    if not grouping.is_tree:
        no_merges = Merges(np.empty((0, 2), np.int32), np.empty(0), np.empty(0))
        return RegionTree(stack, parameters, leaves, no_merges)
    progress("merging", 0, 1)
    hierarchy = build_hierarchy(graph, energy, grouping.level)
    progress("merging", 1, 1)
    if parameters.merge is None:
        parameters = parameters.replace(merge=default_level([hierarchy], grouping.level))
    return RegionTree(stack, parameters, leaves, hierarchy.merges)


def _check_memory(parameters: SegmentParameters, survey: Survey) -> None:
    if prod(survey.stacks[0].shape) * _WORST_BYTES_PER_PIXEL <= usable_memory():
        return
    needed = graph_memory(parameters, survey)
    if needed > usable_memory():
        raise InputError(
            f"The graph of regions would need about {needed / 2**30:,.1f} GiB, and there are "
            f"{usable_memory() / 2**30:,.1f}: raise min_size, or finest and merge."
        )
