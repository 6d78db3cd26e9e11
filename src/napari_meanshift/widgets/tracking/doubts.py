"""The list of the most doubtful links, to step through."""

from typing import Any, cast

from magicgui.widgets import Container
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QSizePolicy

from napari_meanshift.core.errors import InputError
from napari_meanshift.lineages.pedigree import NO_CELL
from napari_meanshift.widgets.parts.layout import row
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.tracking.focus import Focus
from napari_meanshift.widgets.tracking.tracked_movie import TrackedMovie

_LISTED = 100
_HEIGHT = 72


class Doubts(Container):
    """`cells` are those to which the listed links lead. As some drop out, others move up."""

    def __init__(self, panel: Panel, focus: Focus) -> None:
        self._panel, self._focus = panel, focus
        self.cells: list[int] = []
        self._place: int | None = None
        """The row visited last, or the one that has taken its place."""
        self._visited: int | None = None
        self.previous_button = panel.button(
            "Previous", "Go to the doubtful link before.", lambda: self.step(-1)
        )
        self.next_button = panel.button(
            "Next", "Go to the next doubtful link.", lambda: self.step(1)
        )
        self.accept_button = panel.button(
            "Accept", "The selected cell's link is right: take it off the list.", self.accept
        )
        buttons = row(self.previous_button, self.next_button, self.accept_button)
        super().__init__(widgets=[buttons], labels=False)
        self.margins = (0, 0, 0, 0)
        self.view = cast(Any, QListWidget())
        self.view.setToolTip("The links with the lowest confidence. Click one to go there.")
        self.view.setFixedHeight(_HEIGHT)
        self.view.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.view.setStyleSheet("QListWidget::item {padding: 0 2px}")
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The arrow keys stay with the sliders.
        self.view.clicked.connect(lambda index: panel.attempt(lambda: self.visit(index.row())))
        self.native.layout().insertWidget(0, self.view)
        self.native.layout().setSpacing(5)
        focus.switched.connect(self._start_over)
        focus.tracks_changed.connect(self._fill)
        focus.changed.connect(self._highlight)

    def step(self, direction: int) -> None:
        if not self.cells:
            raise InputError("No link is in doubt.")
        if self._visited in self.cells:
            place = self.cells.index(self._visited) + direction
        else:
            place = 0 if self._place is None else self._place + min(direction, 0)
        self.visit(place % len(self.cells))

    def visit(self, place: int) -> None:
        self._place, self._visited = place, self.cells[place]
        self._panel.status.say("")
        self._focus.go_to(self.cells[place])

    def accept(self) -> None:
        """And go on, if the link was reached through the list."""
        cell = self._focus.needed_cell()
        self._focus.correct(lambda editor: editor.accept(cell))
        if cell == self._visited and self.cells:
            self.step(1)
        self._panel.status.say("Accepted.")

    def _fill(self) -> None:
        movie = self._focus.movie
        self.view.clear()
        self.cells = []
        if movie is not None:
            self.cells = movie.pedigree.most_doubtful(_LISTED).tolist()
            self.view.addItems([link_text(movie, cell) for cell in self.cells])

    def _start_over(self) -> None:
        self._place = self._visited = None

    def _highlight(self) -> None:
        cell = self._focus.cell
        self.view.setCurrentRow(self.cells.index(cell) if cell in self.cells else -1)


def link_text(movie: TrackedMovie, cell: int) -> str:
    """What the tracks claim about where a cell comes from, and how confidently."""
    pedigree = movie.pedigree
    track, previous = pedigree.track[cell], pedigree.previous[cell]
    if previous == NO_CELL:
        claim = "begins"
    elif pedigree.track[previous] != track:
        claim = f"is born of {pedigree.track[previous]}"
    elif pedigree.frame[cell] - pedigree.frame[previous] > 1:
        claim = "is back after a gap"
    else:
        claim = "goes on"
    frame, confidence = movie.frame_number(cell), pedigree.confidence[cell]
    return f"Frame {frame}: track {track} {claim} ({confidence:.0%})"
