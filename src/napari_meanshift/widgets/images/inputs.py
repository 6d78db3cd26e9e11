"""The controls that say what to work on: layers, channel, region and slices."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox, FileEdit, LineEdit, Select
from napari.layers import Image, Labels, Shapes
from psygnal import Signal

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import Box, overlap, shape_of, whole, within
from napari_meanshift.core.errors import InputError
from napari_meanshift.widgets.images.region import labels_on, shapes_on
from napari_meanshift.widgets.images.source import CHANNEL_AXES, Source, swapped_with_time
from napari_meanshift.widgets.parts import placing as geometry
from napari_meanshift.widgets.parts.layout import Fold, column, labelled
from napari_meanshift.widgets.parts.panel import Panel

WHOLE, THIS_FRAME = "Whole stack", "This frame"
SLICE_BY_SLICE, THIS_SLICE = "Slice by slice", "This slice"

_MOVES = ("data", "scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


class Inputs:
    """Put `basic` and the fold `more` into the panel."""

    changed = Signal()
    """A control changed, or a layer that is picked."""

    def __init__(self, panel: Panel, joins_layers: bool) -> None:
        self._panel = panel
        self._watched: list[Any] = []
        self._latest: Source | None = None
        self.image = panel.layer_chooser(Image, "Image", "The layer to work on.")
        self.channel = ComboBox(
            choices=self._channel_choices, label="Channel", tooltip="Use all channels, or one."
        )
        self.scope = ComboBox(
            choices=self._scope_choices,
            label="Work on",
            tooltip="The whole stack in 3D, each slice on its own (of this frame, in a time "
            "series), or only what the sliders point at.",
        )
        self.others = Select(
            choices=self._other_choices,
            label="More channels",
            tooltip="Layers of the same shape, searched jointly with the image.",
        )
        self.others.max_height = 64
        self.region = panel.layer_chooser(
            (Shapes, Labels),
            "Region",
            "Work only inside shapes, which reach through all slices, or where labels are not 0.",
            nothing="everywhere",
        )
        self.axes = LineEdit(
            label="Axes",
            tooltip="A letter for each axis: Z, Y, X space; T time; C channels; S colour.",
        )
        self.scratch: Any = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            nullable=True,
            label="Scratch folder",
            tooltip="Where the results of lazy layers are kept. Empty for the temporary folder.",
        )
        self.scratch.choose_btn.text = "…"
        controls = (self.image, self.channel, self.scope, self.others, self.region, self.axes)
        self._rows = {control.label: labelled(control) for control in (*controls, self.scratch)}
        rows = list(self._rows.values())
        self.basic = column(rows[:3])
        self.more = Fold("Input", rows[3:], "More channels, a region, and the axes.")
        self._joins_layers = joins_layers
        self.image.changed.connect(lambda: setattr(self.axes, "value", ""))
        for control in controls:
            control.changed.connect(self._update)
        for event in ("inserted", "removed", "renamed"):
            panel.listen(getattr(panel.viewer.layers.events, event), lambda _: self._offer())
        panel.closed.connect(lambda: self._watch([]))
        self._update()

    def source(self) -> Source:
        """What is picked now, as the same object until that changes; or an `InputError`."""
        layers = self.layers()
        layer = layers[0]
        axes = geometry.axes_of(layer, self.axes.value)
        arrays = tuple(map(geometry.full_data, layers))
        wanted, sliced = self._scope(layer, axes)
        axes_in_core = swapped_with_time(axes, sliced)
        box, mask = self._region(layer, axes)
        shared = overlap(box, wanted)
        if min(shape_of(shared)) <= 0 and 0 not in arrays[0].shape:
            raise InputError(f"The region {self.region.value.name!r} misses this slice.")
        spacing = geometry.spacing_of(layer, axes_in_core)
        channel = self.channel.value
        source = Source(
            layers, arrays, axes_in_core, spacing, box, layer.rgb, channel, mask, sliced
        )
        latest = self._latest
        if latest is None or (latest.box, latest.layer_axes) != (shared, axes_in_core):
            latest = self._latest = source.part(within(shared, box))
        return latest

    def layers(self) -> tuple[Image, ...]:
        """The image, and those that are further channels of it."""
        layer = self.image.value
        if layer is None:
            raise InputError("There is no image layer: open an image first.")
        has_channels = set(geometry.axes_of(layer, self.axes.value)) & set(CHANNEL_AXES)
        for other in self.others.value:
            if has_channels:
                raise InputError(f"{layer.name!r} has channels of its own, so it takes no more.")
            if not lies_on(other, layer):
                raise InputError(f"{layer.name!r} and {other.name!r} differ in scale or position.")
        return (layer, *self.others.value)

    def used_layers(self) -> list[Any]:
        picked = (self.image.value, *self.others.value, self.region.value)
        return [layer for layer in picked if layer is not None]

    def layer_axes(self) -> str:
        """The picked layer's own axes; empty if they are not known."""
        with suppress(InputError):
            if self.image.value is not None:
                return geometry.axes_of(self.image.value, self.axes.value)
        return ""

    def searched_axes(self) -> str:
        """`layer_axes` with T also for the axis across slices, where they are worked on apart."""
        axes = self.layer_axes()
        if self.scope.value in (SLICE_BY_SLICE, THIS_SLICE) and set(SPACE) <= set(axes):
            return axes.replace(self._axis_across(self.image.value, axes), "T")
        return axes

    def _axis_across(self, layer: Image, axes: str) -> str:
        """The spatial axis that does not lie in the canvas."""
        shown = geometry.displayed_axes(self._panel.viewer, layer)[-2:]
        return next(a for i, a in enumerate(axes) if a in SPACE and i not in shown)

    def _scope(self, layer: Image, axes: str) -> tuple[Box, str]:
        """The box to work in, and the axis along which the core is to keep slices apart."""
        box = whole(geometry.full_data(layer).shape)
        if self.scope.value == WHOLE:
            return box, "T"
        current = geometry.current_slice(self._panel.viewer, layer) + box[layer.ndim :]
        held = "T" + SPACE if self.scope.value == THIS_SLICE else "T"
        box = tuple(c if a in held else b for a, b, c in zip(axes, box, current, strict=True))
        return box, self._axis_across(layer, axes) if self.scope.value == SLICE_BY_SLICE else "T"

    def _region(self, layer: Image, axes: str) -> tuple[Box, Any]:
        region = self.region.value
        if region is None:
            return whole(geometry.full_data(layer).shape), None
        if isinstance(region, Labels):
            return labels_on(layer, axes, region)
        plane = geometry.displayed_axes(self._panel.viewer, layer)[-2:]
        return shapes_on(layer, axes, region, plane)

    def _scope_choices(self, _: Any) -> list[str]:
        axes = set(self.layer_axes()) if hasattr(self, "axes") else set()
        is_volume, is_movie = set(SPACE) <= axes, "T" in axes
        offered = [True, is_volume and is_movie, is_volume, is_volume or is_movie]
        scopes = [WHOLE, THIS_FRAME, SLICE_BY_SLICE, THIS_SLICE]
        return [scope for scope, is_offered in zip(scopes, offered, strict=True) if is_offered]

    def _channel_choices(self, _: Any) -> list[tuple[str, int | None]]:
        axes = self.layer_axes() if hasattr(self, "axes") else ""
        count = geometry.full_data(self.image.value).shape[axes.index("C")] if "C" in axes else 0
        return [("all", None), *((str(index), index) for index in range(count))]

    def _other_choices(self, _: Any) -> list[tuple[str, Image]]:
        image = self.image.value
        return [
            (layer.name, layer)
            for layer in self._panel.layers_of(Image)
            if image is not None and layer is not image and layer.data.shape == image.data.shape
        ]

    def _offer(self) -> None:
        """Offer only the controls and choices that suit the picked layer."""
        for control in (self.channel, self.scope, self.others):
            control.reset_choices()
        needed = {
            self.channel.label: len(self.channel.choices) > 2,
            self.scope.label: len(self.scope.choices) > 1,
            self.others.label: self._joins_layers and len(self.others.choices) > 0,
        }
        for label, is_needed in needed.items():
            self._rows[label].native.setVisible(is_needed)
        self.axes.native.setPlaceholderText(self.layer_axes())

    def _update(self, _: Any = None) -> None:
        if not self._panel.is_closed:
            self._latest = None
            self._offer()
            self._watch(self.used_layers())
            self.changed.emit()

    def _watch(self, layers: list[Any]) -> None:
        for event in self._watched:
            event.disconnect(self._update)
        self._watched = [getattr(layer.events, name) for layer in layers for name in _MOVES]
        self._watched += [layer.events.paint for layer in layers if isinstance(layer, Labels)]
        for event in self._watched:
            event.connect(self._update)


def lies_on(layer: Image, other: Image) -> bool:
    """Whether two layers have the same pixels in the same places."""
    if (layer.data.shape, layer.rgb) != (other.data.shape, other.rgb):
        return False
    corners = np.vstack([np.zeros(layer.ndim), np.eye(layer.ndim)])
    return all(np.allclose(layer.data_to_world(at), other.data_to_world(at)) for at in corners)
