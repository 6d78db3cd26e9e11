"""The `follow` command's work."""

import logging
from pathlib import Path

import numpy as np

from napari_meanshift.batch.batch_options import Replacing, Selection
from napari_meanshift.batch.selection import open_selected, open_whole
from napari_meanshift.batch.settings import Settings
from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.movies import checked_movie
from napari_meanshift.core.parameters import Values
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import RECORD_KEY, with_source
from napari_meanshift.follow.follow_api import (
    follow_points,
    point_columns,
    summary_of,
)
from napari_meanshift.follow.follow_parameters import FollowParameters
from napari_meanshift.follow.seeds import label_centres, named_like
from napari_meanshift.io.formats import is_image
from napari_meanshift.io.opening import open_image
from napari_meanshift.io.points import read_points
from napari_meanshift.io.tables import check_table_output, write_table
from napari_meanshift.tiling.white import without_foreign_white

log = logging.getLogger(__name__)


def follow_file(
    movie: Path, points: Path, output: Path, options: Values, progress: Progress
) -> None:
    """A crop only limits the work: points and tracks are in the indices of the whole movie."""
    settings, selection = Settings.take(FollowParameters, options), Selection.take(options)
    overwrite = Replacing.take(options).overwrite
    check_table_output(output, overwrite, [movie, points])
    opened = open_image(movie, scene=selection.scene, level=selection.level)
    axes = checked_movie(opened, selection.axes).axes
    selection = selection.replace(axes=axes)
    whole, part = open_whole(movie, selection), checked_movie(open_selected(movie, selection))
    parameters = settings.on(part)
    if "white" not in settings.chosen:
        parameters = without_foreign_white(parameters, [part])
    seeds, typical = _read_seeds(points, whole, part.corner["T"], progress)
    if (parameters := parameters.filled(radius=typical)).radius is None:
        raise InputError("Give --radius, the radius of a typical target, as in 10 or 4um.")

    names = point_columns(part.axes)
    corner, lengths = np.array([(part.corner[a.upper()], part.length(a.upper())) for a in names]).T
    is_inside = (abs(seeds - corner - (lengths - 1) / 2) <= lengths / 2).all(axis=1)
    rows = np.flatnonzero(is_inside | (not part.is_cropped))
    if len(rows) < len(seeds):
        if not len(rows):
            raise InputError("No point lies in the --crop: points count from the file's start.")
        log.info(f"Left out {(~is_inside).sum():,} of {len(seeds):,} points, outside the --crop.")
    tracks = follow_points(part, seeds[rows] - corner, progress=progress, **dict(parameters))
    tracks[names] += corner
    tracks["track_id"] = rows[tracks["track_id"]]
    record = with_source(tracks.attrs[RECORD_KEY], points=str(points))
    write_table(tracks, output, record=record, overwrite=overwrite)
    log.info(f"{summary_of(tracks, corner[0] + lengths[0] - 1)}\nWrote {output}")


def _read_seeds(
    path: Path, movie: Image, first_frame: int, progress: Progress
) -> tuple[Doubles, float | None]:
    """Points in the movie's indices, and a radius if the file implies one."""
    if not is_image(path):
        seeds, radius = read_points(path, movie)
    else:
        labels = named_like(open_image(path), movie)
        if movie.is_labels and not labels.is_labels:
            raise InputError(
                f"{movie.path} holds the labels: give it as --points, after the movie."
            )
        if labels.length("T") == movie.length("T"):
            labels = labels.part({"T": slice(first_frame, None)})
        seeds, radius = label_centres(labels, movie=movie, progress=progress)
    if len(seeds):
        first, last = seeds[:, 0].min(), seeds[:, 0].max()
        frames = f"frame {first:g}" if first == last else f"frames {first:g} to {last:g}"
        log.info(f"The points lie in {frames}, counted from 0.")
    return seeds, radius
