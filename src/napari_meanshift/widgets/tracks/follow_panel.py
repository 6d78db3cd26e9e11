"""The Follow widget."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from magicgui.widgets import LineEdit
from napari.layers import Image, Labels, Points
from napari.viewer import Viewer
from numpy.typing import NDArray

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.follow.follow_api import (
    checked_movie,
    follow_points,
    point_columns,
    summary_of,
)
from napari_meanshift.follow.follow_parameters import FollowParameters
from napari_meanshift.follow.seeds import label_centres
from napari_meanshift.io.tables import write_table
from napari_meanshift.widgets.parts import placing as geometry
from napari_meanshift.widgets.parts.form import Form
from napari_meanshift.widgets.parts.layout import labelled
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.tracks.layers import tracks_layer

Finder = Callable[[Progress], tuple[NDArray[np.float64], float | None]]
"""Gives the points to follow, and a radius if their layer implies one."""


class FollowWidget(Panel):
    """Follows points or labelled objects through a movie, into a new Tracks layer."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.tracks: pd.DataFrame | None = None
        self.movie = self.layer_chooser(Image, "Movie", "An image with a time axis.")
        self.seeds = self.layer_chooser(
            (Points, Labels),
            "Start from",
            "Points, each from its own frame, or the centres of the first frame that has labels. "
            "A layer without a time axis starts in the frame on show.",
        )
        self.axes = LineEdit(
            label="Axes", tooltip="A letter for each of the movie's axes, such as TYX or TCYX."
        )
        self.form = Form(FollowParameters)
        self.form.advanced.content.append(labelled(self.axes))
        self.run_button = self.button("Follow", "Follow each target to its end.", self.follow)
        self.save_button = self.button("Save CSV…", "Save the latest tracks.", self._ask_to_save)
        self.body.extend([labelled(self.movie), labelled(self.seeds), self.form.basic])
        self.body.extend([self.form.advanced, self.run_button, self.save_button])
        self.save_button.hide()
        self.movie.changed.connect(self._describe_movie)
        self.axes.changed.connect(self._describe_movie)
        self._describe_movie()

    def follow(self) -> None:
        movie, seeds = self.movie.value, self.seeds.value
        if movie is None:
            raise InputError("Open a movie first.")
        data, axes = geometry.full_data(movie), self._axes()
        spacing = geometry.spacing_of(movie, axes)
        stack = checked_movie(data, axes, spacing)
        if seeds is None:
            raise InputError("Add a Points or Labels layer that marks the targets first.")
        self._describe_movie()
        parameters = self.form.parameters()
        if parameters.radius is None and isinstance(seeds, Points):
            raise InputError("Set the radius of a typical target: points do not give one.")
        find_points = self._finder(seeds, movie, axes)
        # If napari cannot draw tracks on this layer, say so before the work.
        trial = pd.DataFrame(0, [0], ["track_id", *point_columns(axes)])
        tracks_layer(trial, name="trial", movie=movie, axes=axes)

        def work(progress: Progress) -> pd.DataFrame:
            points, radius = find_points(progress)
            settings: dict[str, Any] = dict(parameters, radius=parameters.radius or radius)
            return follow_points(
                data, points, axes=axes, spacing=spacing, progress=progress, **settings
            )

        def done(tracks: pd.DataFrame) -> None:
            record, name = tracks.attrs[RECORD_KEY], f"{movie.name} tracks"
            self.viewer.add_layer(
                tracks_layer(
                    tracks, name=name, movie=movie, axes=axes, metadata={RECORD_KEY: record}
                )
            )
            self.tracks = tracks
            self.form.show_estimates(record["parameters"])
            self.save_button.show()
            self.status.say(summary_of(tracks, stack.shape[0] - 1))

        self.run(work, done, using=[movie, seeds])

    def save(self, path: Path, overwrite: bool = False) -> None:
        if self.tracks is None:
            raise InputError("There is nothing to save yet: press Follow.")
        write_table(self.tracks, path, record=self.tracks.attrs[RECORD_KEY], overwrite=overwrite)
        self.status.say(f"Saved {path.name}.")

    def _ask_to_save(self) -> None:
        if path := self.ask_path("w", "Save the tracks", "tracks.csv", "*.csv"):
            self.save(path, overwrite=True)  # The dialog has asked.

    def _axes(self) -> str:
        return geometry.axes_of(self.movie.value, self.axes.value, three_d="TYX")

    def _describe_movie(self) -> None:
        if self.movie.value is not None:
            with suppress(InputError):  # Follow reports axes that are still being typed.
                self.form.set_pixel_size(geometry.pixel_size_of(self.movie.value, self._axes()))
                self.axes.native.setPlaceholderText(self._axes())

    def _finder(self, seeds: Points | Labels, movie: Image, axes: str) -> Finder:
        """Takes what is needed from the layers now; labels are measured later, in the worker."""
        own_axes = axes[: movie.ndim][-seeds.ndim :]
        if seeds.ndim > movie.ndim or not set(axes) & set(SPACE) <= set(own_axes):
            raise InputError(
                f"{seeds.name!r} has {seeds.ndim} axes, which do not fit the movie's {axes}."
            )
        to_movie = _mapping(seeds, movie, self.viewer.dims.point)
        names = "".join(point_columns(axes)).upper()

        def placed(coordinates: NDArray[np.float64]) -> NDArray[np.float64]:
            points = to_movie(coordinates)[:, [axes.index(letter) for letter in names]]
            points[:, 0] = points[:, 0].round()
            return points

        if isinstance(seeds, Points):
            if not len(seeds.data):
                raise InputError(f"The layer {seeds.name!r} has no points.")
            points = placed(seeds.data)
            return lambda _: (points, None)

        labels, spacing = geometry.full_data(seeds), geometry.spacing_of(seeds, own_axes)
        zoom = min(spacing) / min(geometry.spacing_of(movie, axes))

        def centres(progress: Progress) -> tuple[NDArray[np.float64], float]:
            found, radius = label_centres(labels, axes=own_axes, spacing=spacing, progress=progress)
            columns = dict(zip(names, found.T, strict=True), C=np.zeros(len(found)))
            return placed(np.column_stack([columns[letter] for letter in own_axes])), radius * zoom

        return centres


def _mapping(
    source: Points | Labels, target: Image, sliders: tuple[float, ...]
) -> Callable[[NDArray[np.float64]], NDArray[np.float64]]:
    """From one layer's indices to another's. The sliders stand in for axes that `source` lacks."""
    corners = np.vstack([np.zeros(source.ndim), np.eye(source.ndim)])
    worlds = [(*sliders[: -source.ndim], *source.data_to_world(corner)) for corner in corners]
    origin, *ends = np.array([target.world_to_data(world) for world in worlds])
    return lambda coordinates: origin + coordinates @ (ends - origin)
