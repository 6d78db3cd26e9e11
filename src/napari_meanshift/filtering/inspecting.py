"""Why one pixel ends where it does: its path, the values that drew it, and its mode's basin."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Mask, Reals
from napari_meanshift.core.boxes import Box, grow, within
from napari_meanshift.core.calls import evaluate
from napari_meanshift.core.colour import srgb_to_luv
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.filtering.filter_parameters import FilterParameters, NoiseModel
from napari_meanshift.filtering.filter_passes import search_of
from napari_meanshift.filtering.search import Search
from napari_meanshift.filtering.window import LEASH
from napari_meanshift.tiling.halos import read_with_halo

_SAME_MODE = 0.5
"""In radii. Paths stop short of a flat summit, so those that end this close share a mode."""


class Inspection(NamedTuple):
    """Positions are (z, y, x) indices. Values are the image's own, or L*u*v* for colour."""

    positions: Reals
    values: Reals
    """With `positions`, a row for each point of the path."""
    samples: Reals
    """The values of the pixels that lie in a spatial window of the path, a row for each."""
    box: Box
    basin: Mask
    """Over the (Z, Y, X) `box`: which pixels reach the same mode."""
    radii: Reals
    """The spatial radius, in pixels along each axis."""
    range_radii: Reals
    """For each channel, at the pixel's own value."""
    window: str
    is_colour: bool


def inspect_pixel(
    image: Image, parameters: FilterParameters, pixel: Sequence[int], progress: Progress = silent
) -> Inspection:
    """Look at the pixel (t, z, y, x). Both radii must be set."""
    assert parameters.spatial_radius is not None
    parameters = parameters.replace(fast=False)
    positions, values = trace_path(image, parameters, pixel)
    if np.isnan(values).any():
        raise InputError("That pixel is masked out or not finite, so it has no path.")
    radii = parameters.spatial_radius / np.array(image.steps)
    range_radii = _range_radii(parameters.range_radius, values[0])
    mode = tuple(slice(round(at), round(at) + 1) for at in positions[-1])
    box = grow(mode, [ceil((LEASH + 1) * radius) for radius in radii], image.grid_shape[1:])
    progress("inspecting", 0, 1)
    search, in_frame = search_of(image, parameters), (slice(pixel[0], pixel[0] + 1), *box)
    patch = evaluate(read_with_halo(image, in_frame, search.halo))
    pixels, modes, places = (np.moveaxis(part, 0, -1) for part in _modes(patch, search, in_frame))
    apart = np.square((places - positions[-1]) / radii).sum(axis=-1)
    apart += np.square((modes - values[-1]) / range_radii).sum(axis=-1)
    grid, seen = np.moveaxis(np.mgrid[box], 0, -1), np.zeros(apart.shape, bool)
    for centre in np.unique(positions.round(), axis=0):
        norm = np.inf if parameters.window == "box" else 2
        seen |= np.linalg.norm((grid - centre) / radii, norm, axis=-1) <= 1
    return Inspection(
        positions,
        values,
        pixels[seen & np.isfinite(apart)],
        box,
        apart <= _SAME_MODE**2,
        radii,
        range_radii,
        parameters.window,
        image.is_colour,
    )


def trace_path(
    image: Image, parameters: FilterParameters, pixel: Sequence[int]
) -> tuple[Reals, Reals]:
    """The positions and values, a row for each, from the pixel (t, z, y, x) to its own mode."""
    box = tuple(slice(index, index + 1) for index in pixel)
    exact = parameters.replace(fast=False)
    patch = evaluate(read_with_halo(image, box, search_of(image, exact).halo))
    path: list[Reals] = []
    for steps in range(1, exact.max_iter + 1):
        own, value, position = _modes(patch, search_of(image, exact.replace(max_iter=steps)), box)
        path = path or [np.append(pixel[1:], own)]
        point = np.append(position, value)
        if np.isnan(point).any() or np.array_equal(point, path[-1]):
            break
        path.append(point)
    return np.array(path)[:, :3], np.array(path)[:, 3:]


def _modes(patch: Patch, search: Search, box: Box) -> tuple[Reals, Reals, Reals]:
    """The pixels' values, their modes' values, and those modes' positions; NaN where excluded."""
    usable, own, space = patch.usable(), within(box, patch.box)[1:], search.space
    shifts = search.shifts(patch.values, usable, patch.box[1:], box[1:], positions=True)
    values = patch.values[:, *own]
    with np.errstate(all="ignore"):
        pixels = srgb_to_luv(values, space.white) if space.white else values.astype(float)
        modes = space.unstabilised(space.coordinates(values) + shifts[:-3] * space.unit)
    blank = np.where(usable[own], 0, np.nan)
    return pixels + blank, modes + blank, shifts[-3:] + np.mgrid[box[1:]] + blank


def _range_radii(radius: object, value: Reals) -> Reals:
    if not isinstance(radius, NoiseModel):
        return np.broadcast_to(np.asarray(radius, float), value.shape)
    return np.sqrt(np.square(radius.radius) + radius.growth * np.maximum(value - radius.level, 0))
