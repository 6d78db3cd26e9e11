"""The part of a source that is in view, and its pixels, held so that they are read only once."""

import math
from dataclasses import dataclass, replace

import numpy as np
from napari.viewer import Viewer

from napari_meanshift.core.arrays import Pixels, Sliceable
from napari_meanshift.core.axes import GRID_AXES
from napari_meanshift.core.boxes import Box, grow, overlap, within
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import P
from napari_meanshift.widgets.parts.layer_image import LayerImage
from napari_meanshift.widgets.parts.placing import bounds_in_view, current_slice, displayed_axes

LARGEST_SIDE = 1024
_SPARE = 1.25
"""Read this many margins, so that a slightly larger radius reads nothing again."""


@dataclass(frozen=True)
class View:
    """One slice of `source`, which may be a coarser level of the one that was picked."""

    source: LayerImage
    box: Box
    """(T, Z, Y, X) in the source's image."""
    corner: dict[str, float]
    step: dict[str, float]
    """With `corner`, where the box lies in the pixels of the layer."""
    level: int
    is_clipped: bool

    @property
    def coarseness(self) -> float:
        """The size of the source's pixel, in the layer's."""
        return min(self.step.values())

    def scaled(self, parameters: P) -> P:
        """The parameters with their lengths in this level's pixels, and their sizes unset."""
        if not self.level:
            return parameters
        kinds = {name: setting.quantity for name, setting in parameters.settings().items()}
        scaled = [name for name in kinds if kinds[name] == "length"]
        lengths = {k: max(v / self.coarseness, 1) for k, v in parameters if v and k in scaled}
        return parameters.replace(**lengths, **{k: None for k in kinds if kinds[k] == "pixels"})

    def with_margin(self, length: float) -> Box:
        """The box, grown through space by `length` pixels of the finest axis."""
        image = self.source.image
        margin = [math.ceil(length / step) for step in image.steps]
        return grow(self.box, [0, *margin], image.grid_shape)


def view_of(viewer: Viewer, source: LayerImage, coarser: dict[int, LayerImage]) -> View | None:
    """None if nothing of the source is in view. `coarser` keeps the sources of other levels."""
    layer, axes = source.layers[0], source.layer_axes
    is_pyramid = all(
        other.multiscale and other.level_shapes.tolist() == layer.level_shapes.tolist()
        for other in source.layers
    )
    level = int(layer.data_level) if is_pyramid else 0
    factors = dict(zip(axes, layer.downsample_factors[level].tolist(), strict=False))
    if level:
        if level not in coarser:
            coarser[level] = _at_level(source, level, factors)
        source = coarser[level]
    shown, point = displayed_axes(viewer, layer), current_slice(viewer, layer)
    seen = bounds_in_view(layer)
    image, sides, corner, is_clipped = source.shown, {}, {}, False
    for letter in image.label_axes:
        axis, factor, first = axes.index(letter), factors[letter], image.corner[letter]
        if axis in shown:
            start, stop = math.floor(seen[0, axis] / factor), math.ceil(seen[1, axis] / factor)
        else:
            last = image.pixels.shape[image.axes.index(letter)] - 1
            start = min(int(point[axis].start / factor), last)
            stop = start + 1
        start, stop = max(start, first), min(stop, first + image.length(letter))
        if start >= stop:
            return None
        is_clipped |= stop - start > LARGEST_SIDE
        length = min(stop - start, LARGEST_SIDE)
        start += (stop - start - length) // 2
        sides[source.swapped(letter)] = slice(start - first, start - first + length)
        corner[letter] = (start + 0.5) * factor - 0.5 if axis in shown else point[axis].start
    step = {axes[axis]: factors[axes[axis]] for axis in shown}
    box = tuple(sides.get(letter, slice(0, 1)) for letter in GRID_AXES)
    return View(source, box, corner, step, level, is_clipped)


def _at_level(source: LayerImage, level: int, factors: dict[str, float]) -> LayerImage:
    """The region's box is kept, but not its mask, which would have to be drawn in full."""
    image = source.shown
    if image.beside.keys() - {"mask"}:
        raise InputError("Zoom in to preview: the further inputs have no coarser level.")
    geometry = image.geometry.with_axes(source.layer_axes).moved({}, factors)
    coarse = LayerImage.of(source.layers, geometry, level)
    sides = {}
    for letter in image.label_axes:
        side, factor = image.sides[letter], factors[letter]
        start = min(int(side.start / factor), coarse.shown.length(letter) - 1)
        sides[letter] = slice(start, math.ceil(side.stop / factor))
    shown = replace(
        coarse.shown.part(sides), picked=image.picked, channel_inputs=image.channel_inputs
    )
    return replace(coarse, shown=shown, sliced=source.sliced)


class _Held:
    """An array of which one box is in memory."""

    def __init__(self, array: Sliceable, box: Box) -> None:
        self.shape, self.dtype = array.shape, array.dtype
        self._array, self._box, self._pixels = array, box, np.asarray(array[box])

    def holds(self, box: Box) -> bool:
        return overlap(box, self._box) == box

    def __getitem__(self, box: Box) -> Pixels:
        if self.holds(box):
            return self._pixels[within(box, self._box)]
        return np.asarray(self._array[box])


class Excerpt:
    """Keeps the pixels last seen of one source, so that moving a control reads nothing."""

    def __init__(self, source: LayerImage) -> None:
        self.source = source
        self._held: _Held | None = None

    def hold(self, view: View, margin: float) -> Image:
        """The source's image, with the view and `margin` pixels around it at hand."""
        image = self.source.image
        needed, wanted = (image.within(view.with_margin(n * margin)).box for n in (1, _SPARE))
        if self._held is None or not self._held.holds(needed):
            self._held = _Held(image.pixels, wanted)
        return replace(image, pixels=self._held)

    def around(self, view: View, margin: float) -> tuple[Image, Box]:
        """The view and its margin as an image of their own, and the view's box in that."""
        box = view.with_margin(margin)
        return self.hold(view, margin).within(box).loaded(), within(view.box, box)
