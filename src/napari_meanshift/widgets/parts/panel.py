"""The frame of every dock widget: a scrolling body, a runner with its status, and a clean exit."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from magicgui.widgets import ComboBox, Container, PushButton, show_file_dialog
from napari.layers import Layer
from napari.utils.events import Event, EventEmitter
from napari.utils.notifications import notification_manager
from napari.viewer import Viewer
from psygnal import Signal
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy

from napari_meanshift.core.errors import InputError
from napari_meanshift.widgets.parts.layout import column
from napari_meanshift.widgets.parts.runner import Made, Runner, Work
from napari_meanshift.widgets.parts.status import Status

HELPER_KEY = "napari_meanshift_helper"
"""In the metadata of a passing layer, such as a preview, that no chooser should offer."""


def prepare_removal(viewer: Viewer) -> None:
    """Make the canvas's OpenGL context the current one.

    As napari removes a layer, it sends the canvas's waiting commands to whichever context is
    current. If that is the window's, the next drawing can crash.
    """
    with suppress(AttributeError, RuntimeError):  # There may be no window, or none any longer.
        viewer.window._qt_viewer.canvas.native.makeCurrent()  # noqa: SLF001


class LayerList(ComboBox):
    """Keeps its choice when that layer is renamed. magicgui knows a choice by its text alone."""

    def reset_choices(self, *_: object) -> None:
        chosen = self.value
        with self.changed.blocked():
            super().reset_choices()
            if chosen in self.choices:
                self.value = chosen
        if self.value is not chosen:
            self.changed.emit(self.value)


class Panel(Container):
    """Subclass this, take `napari_viewer`, and add widgets to `body`."""

    closed = Signal()
    """The panel or its viewer has closed. Qt objects may be gone by now."""
    layers_changed = Signal()
    """A layer was added, removed, moved or renamed."""
    undocked = Signal()
    """The panel has closed in a viewer that stays: time to remove passing layers."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(labels=False)
        # napari may hand over a proxy, whose layers are never identical to the real ones.
        self.viewer: Viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.is_closed = False
        self._connections: list[tuple[EventEmitter, Callable[..., None]]] = []
        self._runners: list[Runner] = []
        self._layers_in_use: list[Layer] = []
        self.runner = self.new_runner()
        self.status = Status(self.runner)
        self.body = column()
        self._lay_out()
        layers = self.viewer.layers.events
        for event in (layers.inserted, layers.removed, layers.reordered, layers.renamed):
            self.listen(event, lambda _: self.layers_changed.emit())
        self.listen(layers.removing, lambda _: prepare_removal(self.viewer))
        self.listen(layers.removed, lambda event: self._abandon(event.value, "removed"))
        self._watcher = _CloseWatcher(self)

    @property
    def is_idle(self) -> bool:
        return not any(runner.busy for runner in self._runners)

    def run(
        self, work: Work[Made], done: Callable[[Made], object], using: Iterable[Layer] = ()
    ) -> None:
        """Do `work(progress)` in a thread, with progress and Cancel, and then `done(result)`.

        The run is abandoned if a layer that it is `using` is removed or given new data.
        """
        self._use(using)
        self.runner.start(work, done)

    def new_runner(self, on_error: Callable[[Exception], object] | None = None) -> Runner:
        """A runner that stops with the panel. By default, its errors show in the status."""
        runner = Runner()
        runner.failed.connect(on_error or self.report)
        self._runners.append(runner)
        return runner

    def button(self, text: str, tooltip: str, action: Callable[[], object]) -> PushButton:
        """A button that is off during a run, and shows what its action raises in the status."""
        button = PushButton(text=text, tooltip=tooltip)
        button.clicked.connect(lambda: self.attempt(action))
        self.runner.busy_changed.connect(button.native.setDisabled)
        return button

    def file_button(
        self,
        text: str,
        tooltip: str,
        action: Callable[[Path], object],
        name: str = "",
        kinds: str = "",
    ) -> PushButton:
        """A button that asks for a file: one to save, under a suggested `name`, or one to open."""

        def ask_and_act() -> None:
            wanted = kinds or (name and f"*{Path(name).suffix}")
            if path := self.ask_path("w" if name else "r", text.rstrip("…"), name, wanted):
                action(path)

        return self.button(text, tooltip, ask_and_act)

    def layer_chooser(
        self,
        kinds: type[Layer] | tuple[type[Layer], ...],
        label: str,
        tooltip: str,
        nothing: str | None = None,
    ) -> ComboBox:
        """A list of the layers of some kinds. `nothing` names a first entry that gives None."""

        def choices(_: object) -> list[tuple[str, Layer | None]]:
            first: list[tuple[str, Layer | None]] = [(nothing, None)] if nothing else []
            return first + [(layer.name, layer) for layer in self.layers_of(kinds)]

        chooser = LayerList(choices=choices, label=label, tooltip=tooltip)
        if not nothing and self.viewer.layers.selection.active in self.layers_of(kinds):
            chooser.value = self.viewer.layers.selection.active
        self.layers_changed.connect(chooser.reset_choices)
        return chooser

    def layers_of(self, kinds: type[Layer] | tuple[type[Layer], ...]) -> list[Layer]:
        layers = self.viewer.layers
        return [x for x in layers if isinstance(x, kinds) and HELPER_KEY not in x.metadata]

    def ask_path(self, mode: str, caption: str, name: str = "", kinds: str = "") -> Path | None:
        """A file dialog: `mode` is "r" to open, "w" to save (it asks before replacing) or "d"."""
        path = show_file_dialog(mode, caption, name, kinds, parent=self.native)
        return Path(path) if path else None

    def listen(self, event: EventEmitter, callback: Callable[[Event], object]) -> None:
        """Call `callback(event)` on a napari event, for as long as the panel is open."""

        def relay(value: Event) -> None:
            callback(value)

        event.connect(relay)
        self._connections.append((event, relay))

    def attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:
            self.report(error)

    def report(self, error: Exception) -> None:
        """Show an error as one sentence. A fault of ours also goes to napari, in full."""
        if isinstance(error, InputError | OSError | MemoryError):
            self.status.say(str(error) or "There is not enough memory.", is_error=True)
            return
        self.status.say(f"{type(error).__name__}: {error}", is_error=True)
        notification_manager.receive_error(type(error), error, error.__traceback__)

    def shut_down(self) -> None:
        """Stop all work. Called when the panel or its viewer closes."""
        if self.is_closed:
            return
        self.is_closed = True
        for runner in self._runners:
            runner.close()
        for event, relay in self._connections:
            event.disconnect(relay)
        self._connections.clear()
        self._use([])
        self.closed.emit()

    def _lay_out(self) -> None:
        self.body.margins = (0, 0, 2, 0)
        self.body.native.layout().setAlignment(Qt.AlignmentFlag.AlignTop)
        scroll = QScrollArea()
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setMinimumWidth(320)
        self.extend([self.body, self.status])
        scroll.setWidget(self.body.native)
        self.native.layout().insertWidget(0, scroll, 1)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.margins = (8, 6, 6, 6)

    def _use(self, layers: Iterable[Layer]) -> None:
        for layer in self._layers_in_use:
            layer.events.data.disconnect(self._data_changed)
        self._layers_in_use = list(layers)
        for layer in self._layers_in_use:
            layer.events.data.connect(self._data_changed)

    def _data_changed(self, event: Event) -> None:
        self._abandon(event.source, "changed")

    def _abandon(self, layer: Layer, what_happened: str) -> None:
        if layer in self._layers_in_use:
            self.status.cancel(f"Stopped, because the layer {layer.name!r} was {what_happened}.")


class _CloseWatcher(QObject):
    """napari tells a dock widget nothing when it closes it, or the whole window."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel.native)
        # A worker's garbage collection may take a panel apart before Qt deletes it. A lambda
        # would then be called in pieces, where a method of ours is dropped.
        self._panel = weakref.ref(panel)
        panel.native.installEventFilter(self)
        panel.native.destroyed.connect(self._shut_down)

    def _shut_down(self) -> None:
        if (panel := self._panel()) is not None:
            panel.shut_down()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if watched is None or event is None:
            return False
        is_undocked = event.type() == QEvent.Type.ParentChange and watched.parent() is None
        if is_undocked or event.type() == QEvent.Type.Close:
            watched.removeEventFilter(self)
            if (panel := self._panel()) is not None:
                panel.shut_down()
                panel.undocked.emit()
        return False
