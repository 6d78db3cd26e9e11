"""The part of a source that is in view, and its pixels, held so that they are read only once."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from napari.viewer import Viewer
from numpy.typing import NDArray

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import Box, grow, overlap, shape_of, whole, within
from napari_meanshift.core.parameters import Mark, Parameters
from napari_meanshift.widgets.images.source import CHANNEL_AXES, Source
from napari_meanshift.widgets.parts.placing import bounds_in_view, current_slice, displayed_axes

LARGEST_SIDE = 1024
_SPARE = 1.25
"""Read this many margins, so that a slightly larger radius reads nothing again."""


@dataclass(frozen=True)
class View:
    """One slice of `source`, which may be a coarser level of the one that was picked."""

    source: Source
    box: Box
    """Along the source's `layer_axes`, from its corner."""
    corner: tuple[float, ...]
    step: tuple[float, ...]
    """With `corner`, where the box lies in the pixels of the layer."""
    level: int
    coarseness: float
    """The size of the source's pixel, in the layer's."""
    is_clipped: bool

    def scaled(self, parameters: Parameters) -> Any:
        """The parameters with their lengths in this level's pixels."""
        if not self.level:
            return parameters
        fields = type(parameters).model_fields
        lengths = {n: v for n, v in parameters if Mark.LENGTH in fields[n].metadata and v}
        changes: dict[str, Any] = {n: max(v / self.coarseness, 1) for n, v in lengths.items()}
        return parameters.replace(**changes, **({"min_size": None} if "min_size" in fields else {}))

    def with_margin(self, length: float) -> Box:
        """The box, grown through space by `length` pixels of the finest axis."""
        spacing = dict(zip(SPACE, self.source.stack.spacing, strict=True))
        margin = [math.ceil(length / spacing.get(a, math.inf)) for a in self.source.layer_axes]
        return grow(self.box, margin, self.source.shape)


def view_of(viewer: Viewer, source: Source, coarser: dict[int, Source]) -> View | None:
    """None if nothing of the source is in view. `coarser` keeps the sources of other levels."""
    layer = source.layers[0]
    is_pyramid = all(
        other.multiscale and other.level_shapes.tolist() == layer.level_shapes.tolist()
        for other in source.layers
    )
    level = int(layer.data_level) if is_pyramid else 0
    ones = (1.0,) * (len(source.box) - layer.ndim)
    steps = (*layer.downsample_factors[level].tolist()[: layer.ndim], *ones)
    if level:
        source = coarser.setdefault(level, _at_level(source, level, steps))
    shown, point = displayed_axes(viewer, layer), current_slice(viewer, layer)
    seen = bounds_in_view(layer) / steps[: layer.ndim]
    box = list(source.box)
    for axis in (i for i, letter in enumerate(source.layer_axes) if letter not in CHANNEL_AXES):
        if axis in shown:
            box[axis] = slice(math.floor(seen[0, axis]), math.ceil(seen[1, axis]))
        else:
            index = min(int(point[axis].start / steps[axis]), source.arrays[0].shape[axis] - 1)
            box[axis] = slice(index, index + 1)
    visible = overlap(tuple(box), source.box)
    if min(shape_of(visible)) <= 0:
        return None
    middle = tuple(
        slice(
            start := side.start + max(length - LARGEST_SIDE, 0) // 2,
            start + min(length, LARGEST_SIDE),
        )
        for side, length in zip(visible, shape_of(visible), strict=True)
    )
    corner, step = [float(side.start) for side in middle], [1.0] * len(middle)
    for axis, letter in enumerate(source.layer_axes):
        if axis in shown:
            corner[axis], step[axis] = (corner[axis] + 0.5) * steps[axis] - 0.5, steps[axis]
        elif letter not in CHANNEL_AXES:
            corner[axis] = point[axis].start
    return View(
        source,
        within(middle, source.box),
        tuple(corner),
        tuple(step),
        level,
        min(steps[axis] for axis in shown),
        middle != visible,
    )


def _at_level(source: Source, level: int, steps: tuple[float, ...]) -> Source:
    """The region's box is kept, but not its mask, which would have to be drawn in full."""
    arrays = tuple(layer.data[level] for layer in source.layers)
    box = tuple(
        slice(min(int(side.start / step), n - 1), min(math.ceil(side.stop / step), n))
        for side, step, n in zip(source.box, steps, arrays[0].shape, strict=True)
    )
    spatial = [step for step, a in zip(steps, source.layer_axes, strict=True) if a in SPACE]
    spacing = tuple(np.multiply(source.spacing, spatial).tolist())
    return replace(source, arrays=arrays, box=box, spacing=spacing, mask=None)


class Surroundings(NamedTuple):
    """The pixels in and around a view, to be labelled as an image of their own."""

    image: NDArray[Any]
    keywords: dict[str, Any]
    view_box: Box
    """In the labels of `image`."""
    is_everything: bool

    def of_view(self, labels: Any) -> NDArray[Any]:
        return np.ascontiguousarray(labels[self.view_box])


class Held:
    """An image of which one box is in memory."""

    def __init__(self, image: Any, box: Box) -> None:
        self.shape, self.dtype = image.shape, image.dtype
        self._image, self._box, self._pixels = image, box, np.asarray(image[box])

    def holds(self, box: Box) -> bool:
        return overlap(box, self._box) == box

    def __getitem__(self, box: Box) -> NDArray[Any]:
        if self.holds(box):
            return self._pixels[within(box, self._box)]
        return np.asarray(self._image[box])


class Excerpt:
    """Keeps the pixels last seen of one source, so that moving a control reads nothing."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._held: Held | None = None

    def hold(self, view: View, margin: float) -> Held:
        """The source's image, with the view and `margin` pixels around it at hand."""
        source = self.source
        if self._held is None or not self._held.holds(source.image_box(view.with_margin(margin))):
            self._held = Held(source.image, source.image_box(view.with_margin(_SPARE * margin)))
        return self._held

    def around(self, view: View, margin: float) -> Surroundings:
        source, box = self.source, view.with_margin(margin)
        return Surroundings(
            self.hold(view, margin)[source.image_box(box)],
            source.part(box).keywords,
            source.without_channels(within(view.box, box)),
            box == whole(source.shape),
        )
