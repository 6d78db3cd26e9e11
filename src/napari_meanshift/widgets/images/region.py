"""A Shapes or Labels layer, in the pixels of an image layer."""

from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Labels, Layer, Shapes
from napari.viewer import Viewer
from skimage.measure import grid_points_in_poly

from napari_meanshift.core.arrays import Doubles, Mask, arrange
from napari_meanshift.core.boxes import shape_of, within
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.widgets.parts.layer_image import LayerImage, image_of, placed_by_file
from napari_meanshift.widgets.parts.placing import displayed_axes, full_data, mapped, transform_of

Sides = dict[str, slice]
"""A box, by axis."""

_MASK_CHUNK = 1024
_MISALIGNED = 0.01
"""In pixels."""


def pixels_on(viewer: Viewer, source: LayerImage, layer: Labels | Shapes) -> tuple[Sides, Image]:
    return (labels_on if isinstance(layer, Labels) else shapes_on)(viewer, source, layer)


def labels_on(viewer: Viewer, source: LayerImage, layer: Labels) -> tuple[Sides, Image]:
    """The box of a whole source that a Labels layer covers, and the labels, without channels."""
    image = source.shown
    labels, corner = placed_by_file(layer, image) or _placed_on_canvas(viewer, source, layer)
    sides = {a: slice(corner[a], corner[a] + labels.length(a)) for a in labels.label_axes}
    if any(side.start < 0 or side.stop > image.length(a) for a, side in sides.items()):
        raise misfit(layer, source)
    return sides, labels.arranged(image.label_axes)


def further_input_on(viewer: Viewer, source: LayerImage, layer: Labels) -> tuple[Sides, Image]:
    """As `labels_on`, but labels that were never placed fit a source of their shape.

    Other programs save them with no pixel size, and with no axis for the source's channels.
    """
    image, axes = source.shown, source.shown_label_axes.replace("C", "")
    is_placed = not np.allclose(transform_of(layer), np.eye(layer.ndim + 1))
    if is_placed or full_data(layer).shape != tuple(map(image.length, axes)):
        return labels_on(viewer, source, layer)
    sides = {letter: slice(0, image.length(letter)) for letter in axes}
    return sides, image_of(layer, Geometry(axes)).arranged(image.label_axes)


def further_input_in(viewer: Viewer, source: LayerImage, layer: Labels, sides: Sides) -> Image:
    """The part of a further input in a box of a whole source, which it must cover."""
    own, labels = further_input_on(viewer, source, layer)
    for letter, side in sides.items():
        if letter not in own or side.start < own[letter].start or side.stop > own[letter].stop:
            raise misfit(layer, source)
    inner = within(tuple(sides.values()), tuple(map(own.__getitem__, sides)))
    return labels.part(dict(zip(sides, inner, strict=True)))


def is_placed_on_purpose(layer: Labels) -> bool:
    """Labels may cover a part of an image, if they were made from that part or put there."""
    return RECORD_KEY in layer.metadata or bool(np.any(layer.translate))


def _placed_on_canvas(
    viewer: Viewer, source: LayerImage, layer: Labels
) -> tuple[Image, dict[str, int]]:
    under = source.layers[0]
    if layer.ndim > under.ndim:
        raise misfit(layer, source)
    axes = source.layer_axes[under.ndim - layer.ndim : under.ndim].replace("S", "C")
    labels = image_of(layer, Geometry(axes))
    far_ends = np.diag(labels.shape)
    points = mapped(viewer, layer, under, [np.zeros(layer.ndim), *far_ends])
    corner, *ends = points[:, -layer.ndim :]
    drift = np.vstack([corner - corner.round(), ends - corner - far_ends])
    if labels.length("C") > 1 or abs(drift[:, [a != "C" for a in axes]]).max() > _MISALIGNED:
        raise misfit(layer, source)
    return labels, {letter: round(at) for letter, at in zip(axes, corner, strict=True)}


def misfit(layer: Layer, source: LayerImage) -> InputError:
    return InputError(
        f"The pixels of {layer.name!r} do not lie on those of {source.layers[0].name!r}: "
        "the layers differ in shape, scale or position."
    )


def shapes_on(viewer: Viewer, source: LayerImage, shapes: Shapes) -> tuple[Sides, Image]:
    """The box around the shapes, and a lazy mask over it.

    A shape is taken in the two axes on show, and reaches through all the others.
    """
    under = source.layers[0]
    plane = sorted(displayed_axes(viewer, under)[-2:])
    outlines = [
        mapped(viewer, shapes, under, _outline(vertices, kind))[:, plane]
        for vertices, kind in zip(shapes.data, shapes.shape_type, strict=True)
        if kind not in ("line", "path")
    ]
    if not outlines:
        raise InputError(f"The layer {shapes.name!r} has no rectangle, ellipse or polygon.")
    letters, vertices = "".join(source.layer_axes[axis] for axis in plane), np.concatenate(outlines)
    starts = np.ceil(vertices.min(axis=0)).astype(int).clip(0)
    stops = np.minimum(vertices.max(axis=0) // 1 + 1, [*map(source.shown.length, letters)])
    box = tuple(map(slice, starts.tolist(), stops.astype(int).tolist()))
    if min(shape_of(box)) <= 0:
        raise InputError(f"The shapes of {shapes.name!r} cover no pixel of {under.name!r}.")
    mask = da.map_blocks(
        _rasterise,
        outlines=[(outline - [side.start for side in box]).tolist() for outline in outlines],
        chunks=da.core.normalize_chunks(_MASK_CHUNK, shape_of(box)),
        meta=np.empty((0, 0), bool),
    )
    axes = source.shown.label_axes
    sides = dict(zip(letters, box, strict=True))
    return sides, Image.whole(arrange(mask, letters, axes), Geometry(axes))


def _outline(vertices: Doubles, kind: str) -> Doubles:
    if kind != "ellipse":
        return vertices
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)[:, None]
    first, second = (vertices[1] - vertices[0]) / 2, (vertices[2] - vertices[1]) / 2
    return np.asarray(vertices.mean(axis=0) + np.cos(angles) * first + np.sin(angles) * second)


def _rasterise(outlines: list[list[list[float]]], block_info: Any = None) -> Mask:
    start, stop = np.transpose(block_info[None]["array-location"])
    mask = np.zeros(stop - start, bool)
    for outline in map(np.array, outlines):
        if np.all(outline.max(axis=0) >= start) and np.all(outline.min(axis=0) < stop):
            mask |= grid_points_in_poly(mask.shape, outline - start)
    return mask
