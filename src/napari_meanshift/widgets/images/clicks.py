"""Clicks in the canvas, as pixels of a source."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from napari.viewer import Viewer

from napari_meanshift.core.errors import InputError
from napari_meanshift.widgets.parts.layer_image import LayerImage
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.parts.placing import index_at

_LONGEST_CLICK = 4
"""In screen pixels. A press that moves further is panning."""


class Clicks:
    """Calls `action(world position)` for each left click, while it listens."""

    def __init__(self, panel: Panel, action: Callable[[Sequence[float]], object]) -> None:
        self._panel, self._action = panel, action
        panel.closed.connect(lambda: self.listen(False))

    def listen(self, is_listening: bool) -> None:
        callbacks = self._panel.viewer.mouse_drag_callbacks
        if is_listening and self._pressed not in callbacks:
            callbacks.append(self._pressed)
        elif not is_listening and self._pressed in callbacks:
            callbacks.remove(self._pressed)

    def _pressed(self, viewer: Viewer, event: Any) -> Iterator[None]:
        position, start, button = event.position, np.array(event.pos), event.button
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - start).max() > _LONGEST_CLICK:
                return
            yield
        if button == 1 and viewer.dims.ndisplay == 3:
            self._panel.status.say("Switch to the 2D view to pick a pixel.")
        elif button == 1:
            self._panel.attempt(lambda: self._action(position))


def pixel_at(viewer: Viewer, source: LayerImage, position: Sequence[float]) -> dict[str, int]:
    """The pixel at a position in the viewer, by the source's own axes and from its corner."""
    layer, image = source.layers[0], source.shown
    indices = dict(zip(source.layer_axes, index_at(viewer, layer, position).tolist(), strict=False))
    pixel = {letter: round(indices[letter]) - image.corner[letter] for letter in image.label_axes}
    if not all(0 <= index < image.length(letter) for letter, index in pixel.items()):
        raise InputError(f"That point is outside what is to be processed of {layer.name!r}.")
    return pixel
