"""A close look at the search, for the inspector and the documentation's pictures.

Values are the image's own, or L*u*v* for colour; positions are (z, y, x) array indices.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.boxes import Box, within
from napari_meanshift.core.calls import evaluate
from napari_meanshift.core.colour import srgb_to_luv
from napari_meanshift.core.image import Patch, Stack
from napari_meanshift.filtering.filter_parameters import FilterParameters
from napari_meanshift.filtering.filter_passes import search_of, with_halo
from napari_meanshift.filtering.search import Search

Doubles = NDArray[np.floating[Any]]


def modes_in_box(
    stack: Stack, parameters: FilterParameters, box: Box
) -> tuple[Doubles, Doubles, Doubles]:
    """The pixels' values, their modes' values, and their modes' positions.

    Each has its channels or axes first and then (Z, Y, X), and is NaN where excluded.
    """
    search = search_of(stack, parameters)
    return _modes(evaluate(stack.read(with_halo(stack, search, box))), search, box)


def trace_path(
    stack: Stack, parameters: FilterParameters, pixel: Sequence[int]
) -> tuple[Doubles, Doubles]:
    """The positions and values, a row for each, from the pixel (t, z, y, x) to its own mode."""
    box = tuple(slice(index, index + 1) for index in pixel)
    exact = parameters.replace(fast=False)
    patch = evaluate(stack.read(with_halo(stack, search_of(stack, exact), box)))
    path: list[Doubles] = []
    for steps in range(1, exact.max_iter + 1):
        own, value, position = _modes(patch, search_of(stack, exact.replace(max_iter=steps)), box)
        path = path or [np.append(pixel[1:], own)]
        point = np.append(position, value)
        if np.isnan(point).any() or np.array_equal(point, path[-1]):
            break
        path.append(point)
    return np.array(path)[:, :3], np.array(path)[:, 3:]


def _modes(patch: Patch, search: Search, box: Box) -> tuple[Doubles, Doubles, Doubles]:
    usable, own, space = patch.usable(), within(box, patch.box)[1:], search.space
    shifts = search.shifts(patch.values, usable, patch.box[1:], box[1:], positions=True)
    values = patch.values[:, *own]
    with np.errstate(all="ignore"):
        pixels = srgb_to_luv(values) if space.is_colour else values.astype(float)
        modes = space.unstabilised(space.coordinates(values) + shifts[:-3] * space.unit)
    blank = np.where(usable[own], 0, np.nan)
    return pixels + blank, modes + blank, shifts[-3:] + np.mgrid[box[1:]] + blank
