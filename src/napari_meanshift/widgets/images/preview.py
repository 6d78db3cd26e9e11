"""The live preview: what is in view, computed again whenever the view or a control changes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from magicgui.widgets import CheckBox
from numpy.typing import NDArray
from psygnal import Signal
from qtpy.QtCore import QTimer

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import COMPILING, Progress
from napari_meanshift.widgets.images import result_layers as results
from napari_meanshift.widgets.images.source import Source
from napari_meanshift.widgets.images.view import LARGEST_SIDE, Excerpt, View, view_of
from napari_meanshift.widgets.parts.layout import Note
from napari_meanshift.widgets.parts.panel import HELPER_KEY
from napari_meanshift.widgets.parts.status import COMPILING_NOTICE

if TYPE_CHECKING:
    from napari_meanshift.widgets.images.image_panel import ImagePanel

_POLL_MS = 50


class Picture(NamedTuple):
    """A preview: an image like the source's, or labels, over the view's box."""

    pixels: NDArray[Any]
    is_exact: bool = True
    colours: Any = None
    """A colormap, for labels."""
    estimates: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    """What was estimated from the view."""


class Preview:
    """Put `switch` and `note` into the panel, which computes each `Picture`."""

    shown = Signal()

    def __init__(self, panel: ImagePanel) -> None:
        self._panel, self._viewer = panel, panel.viewer
        self.switch = CheckBox(
            text="Preview", tooltip="Compute what is in view, and again as a control moves."
        )
        self.note = Note()
        self.layers: list[Any] = []
        self._runner = panel.new_runner(on_error=self._fail)
        self._runner.progressed.connect(self._show_stage)
        self._request: Any = None
        self._sight: Any = None
        self._source: Source | None = None
        self._coarser: dict[int, Source] = {}
        self._excerpt: Excerpt | None = None
        # napari learns what is in view only as it draws, and has no event for that.
        self._poll = QTimer(panel.native)
        self._poll.timeout.connect(self._follow_view)
        self.switch.changed.connect(self._switched)
        panel.undocked.connect(lambda: self._switched(False))
        panel.listen(self._viewer.layers.events.removed, self._layer_removed)

    def update(self) -> None:
        """Ask for a new picture, in place of any that is under way."""
        if not self.switch.value or self._panel.is_closed:
            return
        try:
            self._ask()
        except InputError as error:
            self._fail(error)

    def clear(self, why: str = "") -> None:
        self._runner.cancel()
        self._request = None
        layers, self.layers = self.layers, []
        results.remove(self._viewer, layers)
        self.note.say(why)

    def _switched(self, is_on: bool) -> None:
        if is_on:
            self._poll.start(_POLL_MS)
            self.update()
        else:
            self._poll.stop()
            self.clear()
            self._source = self._excerpt = None

    def _follow_view(self) -> None:
        dims, layer = self._viewer.dims, self._panel.inputs.image.value
        corners = None if layer is None else (layer.corner_pixels.tolist(), layer.data_level)
        sight = (dims.point, dims.order, dims.ndisplay, corners)
        if sight != self._sight:
            self._sight = sight
            self.update()

    def _ask(self) -> None:
        if self._viewer.dims.ndisplay == 3:
            self.clear("The preview is of one slice: switch to the 2D view to see it.")
            return
        source, parameters = self._panel.inputs.source(), self._panel.form.parameters()
        if source is not self._source:
            self.clear()
            self._source, self._coarser = source, {}
        view = view_of(self._viewer, source, self._coarser)
        if view is None:
            self.clear("Nothing that is to be processed is in view.")
            return
        if (view, parameters) == self._request:
            return
        self._request = (view, parameters)
        if self._excerpt is None or self._excerpt.source is not view.source:
            self._excerpt = Excerpt(view.source)
        panel, excerpt = self._panel, self._excerpt

        def work(progress: Progress) -> tuple[Any, Picture]:
            if panel.makes_labels:
                results.rehearse()
            pinned = panel.with_scales(source, parameters, progress)
            return pinned, panel.picture(view, excerpt, view.scaled(pinned), progress)

        self._runner.start(work, lambda made: self._show(view, *made))

    def _show(self, view: View, parameters: Any, picture: Picture) -> None:
        source, placing = view.source, {"corner": view.corner, "step": view.step}
        if self._panel.makes_labels:
            arrays = [source.as_shown(picture.pixels)]
            geometry = results.labels_geometry(source, **placing)
        else:
            arrays = source.split(picture.pixels)
            geometry = results.image_geometry(source, **placing)
        if not self.layers:
            self._add_layers(source, picture, placing)
        for layer, array, original in zip(self.layers, arrays, source.layers, strict=False):
            for name in ("scale", "translate"):
                if (getattr(layer, name) != geometry[name]).any():
                    setattr(layer, name, geometry[name])
            if picture.colours is not None:
                results.recolour(layer, array, picture.colours)
            else:
                layer.data = array
            if not self._panel.makes_labels:
                layer.contrast_limits = original.contrast_limits
        self._panel.show_estimates(dict(parameters) | picture.estimates)
        self.note.say(_caveats(view, picture))
        self.shown.emit()

    def _add_layers(self, source: Source, picture: Picture, placing: dict[str, Any]) -> None:
        if self._panel.makes_labels:
            shown = source.as_shown(picture.pixels)
            layers: list[Any] = [results.labels_layer(source, [shown], "preview", **placing)]
            layers[0].editable = False
        else:
            layers = results.image_layers(source, [picture.pixels], "preview", **placing)
        for layer in layers:
            layer.metadata[HELPER_KEY] = True
            results.add_quietly(self._viewer, layer)
        self.layers = layers

    def _show_stage(self, stage: str, *_: int) -> None:
        if stage == COMPILING:
            self.note.say(COMPILING_NOTICE)
        elif not self.layers:
            self.note.say("Computing the preview…")

    def _fail(self, error: Exception) -> None:
        self.clear(str(error))
        if not isinstance(error, InputError):
            self._panel.report(error)

    def _layer_removed(self, event: Any) -> None:
        """Deleting the preview or its source is a way to switch it off."""
        if event.value in self.layers or (self._source and event.value in self._source.layers):
            self.switch.value = False


def _caveats(view: View, picture: Picture) -> str:
    caveats = []
    if view.level:
        caveats.append(
            f"This previews pyramid level {view.level}, {view.coarseness:.3g}× coarser: "
            "zoom in to see the full resolution."
        )
    elif not picture.is_exact:
        caveats.append("These labels come from the view alone, and can differ in a full run.")
    if view.is_clipped:
        caveats.append(f"Only the middle {LARGEST_SIDE} pixels of the view are previewed.")
    return " ".join(caveats)
