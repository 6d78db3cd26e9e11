"""Results as layers that line up with their source."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from napari.viewer import Viewer
from qtpy.QtCore import QTimer

from napari_meanshift.core.boxes import corner_of
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.widgets.images.colours import LabelColours, label_colours
from napari_meanshift.widgets.images.source import Source, as_dask, swapped_with_time
from napari_meanshift.widgets.parts.placing import geometry_of, last_axes

AXES_KEY = "napari_meanshift_axes"
"""In a result's metadata: the axes of its array."""
SLICED_KEY = "napari_meanshift_sliced"
"""In the metadata of labels: the axis along which none spans two slices."""

_OVERLAY_DELAY_MS = 120


def image_layers(source: Source, levels: Sequence[Any], name: str, **placing: Any) -> list[Image]:
    """A layer for each of the source's, which looks like it and hides it."""
    if len(source.layers) > 1 and not isinstance(levels[0], np.ndarray):
        levels = [as_dask(level) for level in levels]
    layers: list[Image] = []
    for original, own in zip(
        source.layers, zip(*map(source.split, levels), strict=True), strict=True
    ):
        layer = Image(
            list(own) if len(own) > 1 else own[0],
            name=f"{original.name} {name}",
            rgb=original.rgb,
            multiscale=len(own) > 1,
            colormap=original.colormap,
            contrast_limits=original.contrast_limits,
            gamma=original.gamma,
            blending="additive" if layers else "translucent",
            cache=False,
            metadata={AXES_KEY: swapped_with_time(source.layer_axes, source.sliced)},
            **image_geometry(source, **placing),
        )
        layer.contrast_limits_range = original.contrast_limits_range
        layers.append(layer)
    return layers


def labels_layer(source: Source, levels: Sequence[Any], name: str, **placing: Any) -> Labels:
    """`levels` have the source's `shown_label_axes`."""
    return Labels(
        list(levels) if len(levels) > 1 else levels[0],
        name=f"{source.layers[0].name} {name}",
        multiscale=len(levels) > 1,
        colormap=label_colours(),
        opacity=0.5,
        cache=False,
        metadata={
            AXES_KEY: swapped_with_time(source.shown_label_axes, source.sliced),
            SLICED_KEY: source.sliced,
        },
        **labels_geometry(source, **placing),
    )


def image_geometry(
    source: Source, corner: Sequence[float] | None = None, step: Sequence[float] | None = None
) -> dict[str, Any]:
    """For an array at the source's corner, or at another."""
    layer = source.layers[0]
    corner = corner_of(source.box) if corner is None else corner
    return geometry_of(layer, corner[: layer.ndim], None if step is None else step[: layer.ndim])


def labels_geometry(
    source: Source, corner: Sequence[float] | None = None, step: Sequence[float] | None = None
) -> dict[str, Any]:
    """Along a slider of channels, labels are one pixel that is stretched over all of them."""
    corner = list(corner_of(source.box) if corner is None else corner)
    step = [1.0] * len(corner) if step is None else list(step)
    if "C" in source.layer_axes:
        axis = source.layer_axes.index("C")
        step[axis] = source.shape[axis]
        corner[axis] = (step[axis] - 1) / 2
    return last_axes(image_geometry(source, corner, step), len(source.shown_label_axes))


def add(viewer: Viewer, layer: Layer) -> None:
    """Add a layer. The brush's overlays take napari longer than all the rest, so they follow."""
    overlays = [overlay for overlay in getattr(layer, "_overlays", {}).values() if overlay.visible]
    later = overlays if isinstance(layer, Labels) else []
    for overlay in later:
        overlay.visible = False
    viewer.add_layer(layer)

    def show_next() -> None:
        if later and layer in viewer.layers:
            later.pop().visible = True
            QTimer.singleShot(_OVERLAY_DELAY_MS, show_next)

    QTimer.singleShot(_OVERLAY_DELAY_MS, show_next)


def add_quietly(viewer: Viewer, layer: Layer) -> None:
    """Add a layer, and leave the selection as it was."""
    selected = list(viewer.layers.selection)
    add(viewer, layer)
    viewer.layers.selection.clear()
    viewer.layers.selection.update(selected)


def remove(viewer: Viewer, layers: Sequence[Layer]) -> None:
    """Remove passing layers. It waits for the event loop, as napari may be removing another."""

    def remove_now() -> None:
        for layer in layers:
            if layer in viewer.layers:
                viewer.layers.remove(layer)

    if layers:
        QTimer.singleShot(0, remove_now)


def recolour(layer: Labels, data: Any, colours: LabelColours) -> None:
    layer.data = data
    layer.colormap = colours


def mark_corrected(layer: Labels) -> None:
    """The record alone no longer repeats this layer, and says so."""
    layer.metadata[RECORD_KEY]["source"]["corrected"] = True


@cache
def rehearse() -> None:
    """Have a worker do the importing and compiling that napari does for its first Labels layer."""
    Labels(np.zeros((2, 2), np.uint32), colormap=label_colours())
