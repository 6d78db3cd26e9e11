"""Clicks in the canvas, as pixels of a source."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from napari_meanshift.core.errors import InputError
from napari_meanshift.widgets.images.source import CHANNEL_AXES, Source
from napari_meanshift.widgets.parts.panel import Panel

_LONGEST_CLICK = 4
"""In screen pixels. A press that moves further is panning."""


class Clicks:
    """Calls `action(world position)` for each left click, while it listens."""

    def __init__(self, panel: Panel, action: Callable[[Any], object]) -> None:
        self._panel, self._action = panel, action
        panel.closed.connect(lambda: self.listen(False))

    def listen(self, is_listening: bool) -> None:
        callbacks = self._panel.viewer.mouse_drag_callbacks
        if is_listening and self._pressed not in callbacks:
            callbacks.append(self._pressed)
        elif not is_listening and self._pressed in callbacks:
            callbacks.remove(self._pressed)

    def _pressed(self, viewer: Any, event: Any) -> Iterator[None]:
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


def pixel_at(source: Source, position: Sequence[float]) -> tuple[int, ...]:
    """The pixel at a world position, along the source's `layer_axes` and from its corner."""
    layer = source.layers[0]
    indices = [*np.round(layer.world_to_data(position)).astype(int).tolist(), 0]
    pixel = tuple(
        0 if letter in CHANNEL_AXES else index - side.start
        for index, side, letter in zip(indices, source.box, source.layer_axes, strict=False)
    )
    if not all(0 <= index < length for index, length in zip(pixel, source.shape, strict=True)):
        raise InputError(f"That point is outside what is to be processed of {layer.name!r}.")
    return pixel
