"""Which result is being checked, and which of its cells: what the parts of the panel share."""

from collections.abc import Callable

import numpy as np
from psygnal import Signal

from napari_meanshift.core.errors import InputError
from napari_meanshift.lineages.editing import TrackEditor
from napari_meanshift.lineages.pedigree import NO_TRACK
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.parts.placing import displayed_axes, position_of
from napari_meanshift.widgets.tracking.tracked_movie import TrackedMovie

_SMALLEST_ON_SCREEN = 48
"""The width in screen pixels to which the view zooms in on a cell."""


class Focus:
    switched = Signal()
    """The result is another."""
    tracks_changed = Signal()
    """That, or it was corrected."""
    changed = Signal()
    """That, or the cell is another."""

    def __init__(self, panel: Panel) -> None:
        self._viewer = panel.viewer
        self.movie: TrackedMovie | None = None
        self.cell: int | None = None

    def needed_movie(self) -> TrackedMovie:
        if self.movie is None:
            raise InputError("There are no tracks yet: press Run first.")
        return self.movie

    def needed_cell(self) -> int:
        if self.cell is None:
            raise InputError("Click a cell in the canvas first.")
        return self.cell

    def switch_to(self, movie: TrackedMovie | None) -> None:
        self.movie, self.cell = movie, None
        self.switched.emit()
        self.tracks_changed.emit()
        self.changed.emit()

    def select(self, cell: int | None) -> None:
        self.cell = cell
        self.changed.emit()

    def correct(self, action: Callable[[TrackEditor], int | None]) -> None:
        """Do `action` on the editor, and select the cell that it returns, if any."""
        movie = self.needed_movie()
        cell = action(movie.editor)
        movie.show_corrections()
        self.tracks_changed.emit()
        cell = self.cell if cell is None else cell
        self.select(None if cell is None or movie.pedigree.track[cell] == NO_TRACK else cell)

    def go_to(self, cell: int) -> None:
        """Select a cell, and move the sliders and the camera to it."""
        movie, viewer = self.needed_movie(), self._viewer
        shown = displayed_axes(viewer, movie.labels)
        index = movie.indices_of([cell])[0]
        sliders = [i for i, letter in enumerate(movie.axes) if i not in shown and letter != "C"]
        index[sliders] = index[sliders].round()
        place, lacking = position_of(viewer, movie.labels, index), viewer.dims.ndim - len(index)
        viewer.dims.set_point([axis + lacking for axis in sliders], place[sliders].tolist())
        camera = viewer.scene.camera
        camera.center = tuple(place[shown])
        next_pixel = position_of(viewer, movie.labels, index + np.eye(len(index))[shown[-1]])
        width = movie.width_of(cell) * np.linalg.norm(next_pixel - place)
        camera.zoom = max(camera.zoom, _SMALLEST_ON_SCREEN / width)
        self.select(cell)
