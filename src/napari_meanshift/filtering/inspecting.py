"""Why one pixel ends where it does: its path, the values that drew it, and its mode's basin."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.boxes import Box, grow
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Stack
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.filtering.filter_parameters import FilterParameters, NoiseModel
from napari_meanshift.filtering.paths import Doubles, modes_in_box, trace_path
from napari_meanshift.filtering.window import LEASH

_SAME_MODE = 0.5
"""In radii. Paths stop short of a flat summit, so those that end this close share a mode."""


class Inspection(NamedTuple):
    """Positions are (z, y, x) indices. Values are the image's own, or L*u*v* for colour."""

    positions: Doubles
    values: Doubles
    """With `positions`, a row for each point of the path."""
    samples: Doubles
    """The values of the pixels that lie in a spatial window of the path, a row for each."""
    box: Box
    basin: NDArray[np.bool_]
    """Over the (Z, Y, X) `box`: which pixels reach the same mode."""
    radii: Doubles
    """The spatial radius, in pixels along each axis."""
    range_radii: Doubles
    """For each channel, at the pixel's own value."""
    window: str
    is_colour: bool


def inspect_pixel(
    stack: Stack, parameters: FilterParameters, pixel: Sequence[int], progress: Progress = silent
) -> Inspection:
    """Look at the pixel (t, z, y, x). Both radii must be set."""
    assert parameters.spatial_radius is not None
    parameters = parameters.replace(fast=False)
    positions, values = trace_path(stack, parameters, pixel)
    if np.isnan(values).any():
        raise InputError("That pixel is masked out or not finite, so it has no path.")
    radii = parameters.spatial_radius / np.array(stack.spacing)
    range_radii = _range_radii(parameters.range_radius, values[0])
    mode = tuple(slice(round(at), round(at) + 1) for at in positions[-1])
    box = grow(mode, [ceil((LEASH + 1) * radius) for radius in radii], stack.shape[1:])
    progress("inspecting", 0, 1)
    pixels, modes, places = (
        np.moveaxis(part, 0, -1)
        for part in modes_in_box(stack, parameters, (slice(pixel[0], pixel[0] + 1), *box))
    )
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
        stack.is_colour,
    )


def _range_radii(radius: object, value: Doubles) -> Doubles:
    if not isinstance(radius, NoiseModel):
        return np.broadcast_to(np.asarray(radius, float), value.shape)
    return np.sqrt(np.square(radius.radius) + radius.growth * np.maximum(value - radius.level, 0))
