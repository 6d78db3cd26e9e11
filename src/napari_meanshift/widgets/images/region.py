"""A Shapes or Labels layer, in the pixels of an image layer."""

from __future__ import annotations

from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Image, Labels, Layer, Shapes
from numpy.typing import NDArray
from skimage.measure import grid_points_in_poly

from napari_meanshift.core.boxes import Box, shape_of, whole
from napari_meanshift.core.errors import InputError
from napari_meanshift.widgets.images.source import CHANNEL_AXES, crop
from napari_meanshift.widgets.parts.placing import full_data

_MASK_CHUNK = 1024
_MISALIGNED = 0.01
"""In pixels."""


def labels_on(image: Image, axes: str, labels: Labels) -> tuple[Box, Any]:
    """The box of the image that a Labels layer covers, and the labels without a channel axis.

    Leading axes that the labels lack have length 1.
    """
    refusal = InputError(
        f"The pixels of {labels.name!r} do not lie on those of {image.name!r}: "
        "the layers differ in shape, scale or position. If the image has lost its pixel size, "
        "open it with File ▸ IO Utilities ▸ Open an image lazily."
    )
    missing = image.ndim - labels.ndim
    if missing < 0:
        raise refusal
    data, shape = full_data(labels), full_data(image).shape
    far_ends = np.diag(data.shape)
    corner, *ends = _in_pixels_of(image, labels, np.vstack([np.zeros(labels.ndim), far_ends]))
    box = list(whole(shape))
    for own, axis in enumerate(range(missing, image.ndim)):
        if axes[axis] in CHANNEL_AXES and data.shape[own] == 1:
            continue
        start = round(corner[axis])
        box[axis] = slice(start, start + data.shape[own])
        drift = np.r_[corner[axis] - start, (ends[own] - corner)[missing:] - far_ends[own]]
        is_inside = 0 <= start <= shape[axis] - data.shape[own]
        if np.abs(drift).max() > _MISALIGNED or not is_inside or axes[axis] in CHANNEL_AXES:
            raise refusal
    if missing or "C" in axes[: image.ndim]:
        data = crop(data)[(None,) * missing]
        data = data[tuple(0 if letter == "C" else slice(None) for letter in axes[: image.ndim])]
    return tuple(box), data


def shapes_on(image: Image, axes: str, shapes: Shapes, plane: list[int]) -> tuple[Box, Any]:
    """The box around the shapes, and a lazy mask over it, without a channel axis.

    A shape is taken in the two axes of `plane`, and reaches through all the others.
    """
    plane = sorted(plane)
    outlines = [
        _in_pixels_of(image, shapes, _outline(vertices, kind))[:, plane]
        for vertices, kind in zip(shapes.data, shapes.shape_type, strict=True)
        if kind not in ("line", "path")
    ]
    if not outlines:
        raise InputError(f"The layer {shapes.name!r} has no rectangle, ellipse or polygon.")
    box = list(whole(full_data(image).shape))
    vertices = np.concatenate(outlines)
    for axis, low, high in zip(plane, vertices.min(axis=0), vertices.max(axis=0), strict=True):
        box[axis] = slice(max(int(np.ceil(low)), 0), min(int(np.floor(high)) + 1, box[axis].stop))
    sides = tuple(box[axis] for axis in plane)
    if min(shape_of(sides)) <= 0:
        raise InputError(f"The shapes of {shapes.name!r} cover no pixel of {image.name!r}.")
    mask = da.map_blocks(
        _rasterise,
        outlines=[(outline - [side.start for side in sides]).tolist() for outline in outlines],
        chunks=da.core.normalize_chunks(_MASK_CHUNK, shape_of(sides)),
        meta=np.empty((0, 0), bool),
    )
    kept = [axis for axis, letter in enumerate(axes) if letter not in CHANNEL_AXES]
    return tuple(box), mask[tuple(slice(None) if axis in plane else None for axis in kept)]


def _in_pixels_of(image: Image, layer: Layer, points: NDArray[Any]) -> NDArray[Any]:
    world = np.array([layer.data_to_world(point) for point in points])
    world = np.pad(world, [(0, 0), (max(image.ndim - layer.ndim, 0), 0)])
    return np.array([image.world_to_data(point) for point in world]).round(6)


def _outline(vertices: NDArray[Any], kind: str) -> NDArray[Any]:
    if kind != "ellipse":
        return vertices
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)[:, None]
    first, second = (vertices[1] - vertices[0]) / 2, (vertices[2] - vertices[1]) / 2
    return np.asarray(vertices.mean(axis=0) + np.cos(angles) * first + np.sin(angles) * second)


def _rasterise(outlines: list[Any], block_info: Any = None) -> NDArray[np.bool_]:
    start, stop = np.transpose(block_info[None]["array-location"])
    mask = np.zeros(stop - start, bool)
    for outline in map(np.array, outlines):
        if np.all(outline.max(axis=0) >= start) and np.all(outline.min(axis=0) < stop):
            mask |= grid_points_in_poly(mask.shape, outline - start)
    return mask
