"""The Follow widget."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from magicgui.widgets import LineEdit
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Points
from napari.viewer import Viewer

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.movies import checked_movie
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.follow.follow_api import (
    follow_points,
    point_columns,
    summary_of,
)
from napari_meanshift.follow.follow_parameters import FollowParameters
from napari_meanshift.follow.seeds import label_centres
from napari_meanshift.io.tables import write_table
from napari_meanshift.widgets.parts.form import Form
from napari_meanshift.widgets.parts.layer_geometry import geometry_of
from napari_meanshift.widgets.parts.layer_image import image_of, placed_by_file
from napari_meanshift.widgets.parts.layout import labelled
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.parts.placing import mapped
from napari_meanshift.widgets.parts.voxel_size import VoxelSize
from napari_meanshift.widgets.tracks.layers import tracks_layer

Finder = Callable[[Progress], tuple[Doubles, float | None]]
"""Gives the points to follow, and a radius if their layer implies one."""


class FollowWidget(Panel):
    """Follows points or labelled objects through a movie, into a new Tracks layer."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.tracks: pd.DataFrame | None = None
        self.movie = self.layer_chooser(ImageLayer, "Movie", "An image with a time axis.")
        self.seeds = self.layer_chooser(
            (Points, Labels),
            "Start from",
            "Points, each from its own frame, or the centres of the first frame that has labels. "
            "A layer without a time axis starts in the frame on show.",
        )
        self.axes = LineEdit(
            label="Axes", tooltip="A letter for each of the movie's axes, such as TYX or TCYX."
        )
        self.voxel_size = VoxelSize(self.movie)
        self.form = Form(FollowParameters)
        self.form.advanced.content.append(labelled(self.axes))
        self.run_button = self.button("Follow", "Follow each target to its end.", self.follow)
        self.save_button = self.file_button(
            "Save CSV…", "Save the latest tracks.", self.save, "tracks.csv"
        )
        self.body.extend([*map(labelled, (self.movie, self.seeds, self.voxel_size))])
        self.body.extend([self.form.basic, self.form.advanced, self.run_button, self.save_button])
        self.save_button.hide()
        self.movie.changed.connect(self._describe_movie)
        self.axes.changed.connect(self._describe_movie)
        self._describe_movie()

    def follow(self) -> None:
        movie, seeds = self.movie.value, self.seeds.value
        if movie is None:
            raise InputError("Open a movie first.")
        geometry = self.voxel_size.checked(self._geometry())
        image, axes = checked_movie(image_of(movie, geometry)), geometry.axes
        if seeds is None:
            raise InputError("Add a Points or Labels layer that marks the targets first.")
        self.form.fit(image)
        parameters = self.form.parameters()
        if parameters.radius is None and isinstance(seeds, Points):
            raise InputError("Set the radius of a typical target: points do not give one.")
        find_points = self._finder(seeds, movie, image)
        # If napari cannot draw tracks on this layer, say so before the work.
        trial = pd.DataFrame(0, [0], ["track_id", *point_columns(axes)])
        tracks_layer(trial, name="trial", movie=movie, geometry=geometry)

        def work(progress: Progress) -> pd.DataFrame:
            points, radius = find_points(progress)
            settings = dict(parameters.filled(radius=radius))
            return follow_points(image, points, progress=progress, **settings)

        def done(tracks: pd.DataFrame) -> None:
            record, name = tracks.attrs[RECORD_KEY], f"{movie.name} tracks"
            layer = tracks_layer(tracks, name, movie, geometry, metadata={RECORD_KEY: record})
            self.viewer.add_layer(layer)
            self.tracks = tracks
            self.form.show_estimates(record["parameters"])
            self.save_button.show()
            self.status.say(summary_of(tracks, image.length("T") - 1))

        self.run(work, done, using=[movie, seeds])

    def save(self, path: Path) -> None:
        if self.tracks is None:
            raise InputError("There is nothing to save yet: press Follow.")
        write_table(self.tracks, path, record=self.tracks.attrs[RECORD_KEY], overwrite=True)
        self.status.say(f"Saved {path.name}.")

    def _geometry(self) -> Geometry:
        return geometry_of(self.movie.value, self.axes.value, is_movie=True)

    def _describe_movie(self) -> None:
        if self.movie.value is not None:
            with suppress(InputError):  # Follow reports axes that are still being typed.
                geometry = self._geometry()
                self.form.fit(image_of(self.movie.value, geometry))
                self.voxel_size.display(geometry)
                self.axes.native.setPlaceholderText(geometry.axes)

    def _finder(self, seeds: Points | Labels, movie: ImageLayer, image: Image) -> Finder:
        """Takes what is needed from the layers now; labels are measured later, in the worker."""
        if isinstance(seeds, Labels) and (found := placed_by_file(seeds, image)):
            return lambda progress: label_centres(found[0], movie=image, progress=progress)
        axes = image.axes
        own_axes = axes[: movie.ndim][-seeds.ndim :]
        if seeds.ndim > movie.ndim or not set(axes) & set(SPACE) <= set(own_axes):
            raise InputError(
                f"{seeds.name!r} has {seeds.ndim} axes, which do not fit the movie's {axes}."
            )
        corners = np.vstack([np.zeros(seeds.ndim), np.eye(seeds.ndim)])
        origin, *ends = mapped(self.viewer, seeds, movie, corners)
        names = "".join(point_columns(axes)).upper()

        def placed(coordinates: Doubles) -> Doubles:
            columns = [axes.index(letter) for letter in names]
            points = (origin + coordinates @ (ends - origin))[:, columns]
            points[:, 0] = points[:, 0].round()
            return points

        if isinstance(seeds, Points):
            if not len(seeds.data):
                raise InputError(f"The layer {seeds.name!r} has no points.")
            points = placed(seeds.data)
            return lambda _: (points, None)

        # The labels' pixels, in the movie's unit, whatever their own.
        sizes = [image.geometry.pixel_size(a) * (a in SPACE) for a in axes[: movie.ndim]]
        steps = np.linalg.norm((ends - origin) * sizes, axis=1)[[a in SPACE for a in own_axes]]
        labels = image_of(seeds, Geometry(own_axes, tuple(steps.tolist())))
        zoom = labels.finest_size / image.finest_size

        def centres(progress: Progress) -> tuple[Doubles, float]:
            found, radius = label_centres(labels, progress=progress)
            columns = dict(zip(names, found.T, strict=True), C=np.zeros(len(found)))
            return placed(np.column_stack([columns[letter] for letter in own_axes])), radius * zoom

        return centres
