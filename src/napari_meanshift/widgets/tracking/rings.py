"""Rings in the canvas around the selected cell and its relatives."""

import numpy as np
from napari.layers import Points
from napari.utils.events import Event

from napari_meanshift.widgets.images.result_layers import add_quietly, remove
from napari_meanshift.widgets.parts.panel import HELPER_KEY, Panel
from napari_meanshift.widgets.parts.placing import displayed_axes, index_at, placement_of
from napari_meanshift.widgets.tracking.focus import Focus

SELECTED_COLOUR = "#ffd500"
_SAME_LINE_COLOUR = "white"
_RING_WIDTHS = 1.6
"""In widths of the cell."""


class Rings:
    """Yellow marks the selected cell, and white its line in the other frames."""

    def __init__(self, panel: Panel, focus: Focus) -> None:
        self._viewer, self._focus = panel.viewer, focus
        self.layer: Points | None = None
        self._lies_on: object = None
        self._line = np.empty(0, np.int64)
        focus.changed.connect(self._select)
        dims = self._viewer.dims.events
        for event in (dims.point, dims.ndisplay, dims.order):
            panel.listen(event, lambda _: self._draw())
        panel.listen(self._viewer.layers.events.removed, self._layer_removed)
        panel.undocked.connect(self._remove)

    def _select(self) -> None:
        movie, cell = self._focus.movie, self._focus.cell
        if movie is not self._lies_on:
            self._remove()
        if movie is not None and cell is not None:
            pedigree, track = movie.pedigree, int(movie.pedigree.track[cell])
            daughters = np.flatnonzero(pedigree.mothers == track)
            self._line = np.concatenate([pedigree.line_of(track), pedigree.cells_of(*daughters)])
            if self.layer is None:
                layer = Points(
                    ndim=movie.labels.ndim,
                    name="selected cell",
                    metadata={HELPER_KEY: True},
                    blending="translucent_no_depth",
                    border_width=0.06,
                    canvas_size_limits=(14, 10_000),
                    **placement_of(movie.labels),
                )
                add_quietly(self._viewer, layer)
                self.layer, self._lies_on = layer, movie
        self._draw()

    def _draw(self) -> None:
        movie, selected, layer = self._focus.movie, self._focus.cell, self.layer
        if movie is None or layer is None or self._viewer.dims.ndim < layer.ndim:
            return
        here = index_at(self._viewer, layer, self._viewer.dims.point)
        frame = round(here[movie.axes.index("T")])
        cells = self._line[movie.pedigree.frame[self._line] == frame]
        if selected is None:
            cells = cells[:0]
        # The rings stay in view in every slice and channel.
        shown = np.isin(range(layer.ndim), displayed_axes(self._viewer, layer))
        layer.data = np.where(shown, movie.indices_of(cells), here)
        if len(cells):
            layer.size = [_RING_WIDTHS * movie.width_of(cell) for cell in cells]
            layer.face_color = "transparent"
            layer.border_color = SELECTED_COLOUR if selected in cells else _SAME_LINE_COLOUR
        layer.selected_data, layer.editable = set(), False

    def _remove(self) -> None:
        layer, self.layer, self._lies_on = self.layer, None, None
        if layer is not None:
            layer.visible = False
            remove(self._viewer, [layer])

    def _layer_removed(self, event: Event) -> None:
        if event.value is self.layer:
            self.layer = self._lies_on = None
