"""Mean-shift filtering."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import Box, within
from napari_meanshift.core.calls import Call, evaluate
from napari_meanshift.core.image import Patch, Stack
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.core.result import Array, TiledResult
from napari_meanshift.filtering.filter_parameters import FilterParameters
from napari_meanshift.filtering.filter_passes import (
    grid_of,
    record_of,
    search_of,
    with_halo,
    with_radii,
)
from napari_meanshift.filtering.pixel_sample import Survey
from napari_meanshift.filtering.search import Search
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.tiling.chunks import check_chunks


def filter_image(
    image: Any,
    spatial_radius: float | None = None,
    range_radius: Any = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Any = None,
    mask: Any = None,
    kernel: str = "uniform",
    window: str = "ball",
    max_iter: int = 20,
    tolerance: float = 0.05,
    fast: bool = False,
    chunks: Any = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Array:
    """Replace each pixel by its mode, which flattens regions and keeps their edges.

    From its own position and value, a pixel moves to the mean of the pixels within both radii,
    again and again, until it comes to rest.

    Parameters
    ----------
    image : NumPy, dask or zarr array, or the result of `open_image`
        Of any integer or float dtype. It is never modified.
    spatial_radius : float, optional
        In pixels of the finest spatial axis. Larger flattens wider areas, and is slower.
    range_radius : float, one float for each channel, or an estimate's noise model, optional
        In the image's units, or L*u*v* units for RGB. Larger removes more noise, and weaker edges
        with it. By default it follows the noise, which is estimated from a bounded sample.
    axes : str, optional
        A letter for each axis: Z, Y and X for space; C for channels, searched jointly; S for
        sRGB; T for frames, which no window spans. By default 2D is YX, and 3D is YXS if the last
        axis has length 3 or 4, else ZYX.
    spacing : sequence of float, optional
        The pixel size along each spatial axis, which makes the window round in physical space.
    channels : index, name, or a sequence of them, optional
        The channels to filter. The others pass through, as alpha does.
    mask : array of bool, optional
        True where to work; it broadcasts to the image's shape without C or S. Excluded pixels, and
        those with NaN or infinity in any filtered channel, influence nothing and pass through.
    kernel : {"uniform", "gaussian"}
        Weigh the pixels within the radii equally, or by a Gaussian whose σ is half of each radius.
    window : {"ball", "box"}
        The shape of the spatial window.
    max_iter : int
        The most steps that a pixel takes.
    tolerance : float
        A pixel stops once its step, in units of the radii, is shorter than this.
    fast : bool
        Climb from a lattice of scouts, and let alike pixels beside them adopt their modes.
    chunks : int or tuple, optional
        The tiles in which the work is done. They never change the result.
    out : path, optional
        Compute the result now, into a new zarr array there.
    progress : callable, optional
        Called as ``progress(stage, done, total)``. An exception raised in it cancels.

    Returns
    -------
    NumPy array for a NumPy image, else a lazy dask array
        Of the image's shape and dtype; integers are rounded to nearest.
    """
    stack = Stack.of(image, axes, spacing, channels, mask)
    parameters = FilterParameters.checked(
        spatial_radius=spatial_radius,
        range_radius=range_radius,
        kernel=kernel,
        window=window,
        max_iter=max_iter,
        tolerance=tolerance,
        fast=fast,
    )
    check_out(out)
    check_chunks(stack, chunks)
    progress = progress or silent
    search = search_of(stack, with_radii(parameters, Survey([stack], progress)))
    result = TiledResult(
        grid_of(stack, search, chunks),
        lambda box: _filter_call(stack, search, box),
        stack.axes,
        stack.dtype,
        stack.length("C"),
    )
    record = record_of("filter", search.parameters, stack)
    return result.deliver("filtering", stack.lazy, progress, out, record)


class Modes(NamedTuple):
    values: Array
    """The filtered image."""
    positions: Array
    """The labels' shape, then one float32 array index for each spatial axis; NaN where excluded."""


def find_modes(
    image: Any,
    spatial_radius: float | None = None,
    range_radius: Any = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Any = None,
    mask: Any = None,
    chunks: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Modes:
    """The value and the position of each pixel's mode. The arguments are `filter_image`'s."""
    stack = Stack.of(image, axes, spacing, channels, mask)
    parameters = FilterParameters.checked(
        spatial_radius=spatial_radius, range_radius=range_radius, **options
    )
    progress = progress or silent
    search = search_of(stack, with_radii(parameters, Survey([stack], progress)))
    grid = grid_of(stack, search, chunks)
    order = [SPACE.index(letter) for letter in stack.axes if letter in SPACE]

    def positions_call(box: Box) -> Call:
        return Call(_positions, stack.read(with_halo(stack, search, box)), search, box, order)

    values = TiledResult(
        grid,
        lambda box: _filter_call(stack, search, box),
        stack.axes,
        stack.dtype,
        stack.length("C"),
    )
    positions = TiledResult(grid, positions_call, stack.label_axes + "C", np.float32, len(order))
    return Modes(
        values.deliver("filtering", stack.lazy, progress),
        positions.deliver("locating modes", stack.lazy, progress),
    )


def filter_box(stack: Stack, parameters: FilterParameters, box: Box) -> NDArray[Any]:
    """(C, Z, Y, X) of the filtered image in `box`, from its halo alone. Both radii must be set."""
    return evaluate(_filter_call(stack, search_of(stack, parameters), box))


def _filter_call(stack: Stack, search: Search, box: Box) -> Call:
    patch = stack.read(with_halo(stack, search, box))
    every_channel = range(stack.length("C"))
    if stack.channels == tuple(every_channel):
        return Call(_filter, patch, search, box)
    return Call(
        _among, Call(_filter, patch, search, box), stack.channels, stack.read(box, every_channel)
    )


def _filter(patch: Patch, search: Search, box: Box) -> NDArray[Any]:
    usable, own = patch.usable(), within(box, patch.box)[1:]
    shifts = search.shifts(patch.values, usable, patch.box[1:], box[1:])
    with np.errstate(all="ignore"):
        filtered = search.space.shifted(patch.values[:, *own], shifts)
    if not usable[own].all():
        np.copyto(filtered, patch.values[:, *own], where=~usable[own])
    return filtered


def _among(filtered: NDArray[Any], channels: tuple[int, ...], untouched: Patch) -> NDArray[Any]:
    result = untouched.values.copy()
    result[list(channels)] = filtered
    return result


def _positions(patch: Patch, search: Search, box: Box, order: list[int]) -> NDArray[np.float32]:
    usable = patch.usable()
    shifts = search.shifts(patch.values, usable, patch.box[1:], box[1:], positions=True)
    positions = (shifts[-3:] + np.mgrid[box[1:]])[order].astype(np.float32)
    return np.where(usable[within(box, patch.box)[1:]], positions, np.nan)
