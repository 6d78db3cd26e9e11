"""The `follow` command."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_meanshift.batch.selection import Selection
from napari_meanshift.cli.console import progress_display, say
from napari_meanshift.cli.options import (
    Output,
    Overwrite,
    Settings,
    option_group,
    parameter_options,
)
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.follow.follow_parameters import FollowParameters

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

    from napari_meanshift.core.progress import Progress
    from napari_meanshift.io.opening import OpenedImage

_POINTS_HELP = (
    "Where the tracks start: a CSV with the columns t, (z), y, x in pixels, a table of "
    "measured objects, or a label image."
)


@option_group("selection", Selection)
@parameter_options(FollowParameters)
def follow_command(
    movie: Annotated[Path, typer.Argument(help="An image file with a time axis.")],
    points: Annotated[Path, typer.Option(metavar="FILE", help=_POINTS_HELP)],
    output: Output,
    settings: Settings,
    selection: Selection,
    overwrite: Overwrite = False,
) -> None:
    """Follow points or labelled objects through a movie, and write their tracks as a CSV."""
    from napari_meanshift.follow.follow_api import checked_movie, movie_axes, summary_of
    from napari_meanshift.io.opening import open_image
    from napari_meanshift.io.tables import check_table_output, write_table

    check_table_output(output, overwrite, [movie, points])
    if output.suffix.lower() != ".csv":
        raise InputError(f"Cannot write {output}: end its name in .csv.")
    file = open_image(movie, scene=selection.scene)
    if selection.axes is None and file.is_z_guessed:
        selection = replace(selection, axes=movie_axes(file))
    whole, part = replace(selection, crop=None).open(movie), selection.open(movie)
    channels = selection.picked_channels(part)
    stack = checked_movie(part, None, None, channels)
    values = settings.values(part.spacing, part.units)
    with progress_display() as progress:
        seeds, typical = _read_seeds(points, whole, part, progress)
        if values.get("radius") is None:
            values["radius"] = typical
        if values["radius"] is None:
            raise InputError("Give --radius, the radius of a typical target, as in 10 or 4um.")
        tracks = _follow_within(part, whole, seeds, channels=channels, progress=progress, **values)
    record = tracks.attrs[RECORD_KEY]
    record["source"] |= {"file": movie.name, "points": points.name, "units": part.units}
    record["source"] |= {"scene": part.scene, "level": selection.level, "crop": selection.crop}
    write_table(tracks, output, record=record, overwrite=overwrite)
    last_frame = part.first_frame - whole.first_frame + stack.shape[0] - 1
    say(f"{summary_of(tracks, last_frame)}\nWrote {output}")


def _read_seeds(
    path: Path, whole: OpenedImage, part: OpenedImage, progress: Progress
) -> tuple[NDArray[Any], float | None]:
    """Points in the indices of the whole movie, and a radius if the file implies one."""
    from napari_meanshift.follow.seeds import label_centres, named_like
    from napari_meanshift.io.opening import is_image, open_image
    from napari_meanshift.io.points import read_points

    if not is_image(path):
        seeds, radius = read_points(path, whole)
    else:
        labels = named_like(open_image(path), whole)
        if whole.is_labels and not labels.is_labels:
            raise InputError(
                f"{whole.path} holds the labels: give it as --points, after the movie."
            )
        if labels.shape[0] == whole.shape[0] and labels.axes[0] == whole.axes[0] == "T":
            later = slice(part.first_frame - whole.first_frame, None)
            labels = labels.crop([later, *[slice(None)] * (len(labels.axes) - 1)])
        seeds, radius = label_centres(labels, movie=whole, progress=progress)
    if len(seeds):
        first, last = seeds[:, 0].min(), seeds[:, 0].max()
        frames = f"frame {first:g}" if first == last else f"frames {first:g} to {last:g}"
        say(f"The points lie in {frames}, counted from 0.")
    return seeds, radius


def _follow_within(
    part: OpenedImage, whole: OpenedImage, seeds: NDArray[Any], **options: Any
) -> pd.DataFrame:
    """A crop only limits the work: points and tracks are in the indices of the whole movie."""
    import numpy as np

    from napari_meanshift.follow.follow_api import follow_points, point_columns

    if part.shape == whole.shape:
        return follow_points(part, seeds, **options)
    names = point_columns(part.axes)
    letters = "".join(names).upper()
    corner = np.array([round(part.first_index(a) - whole.first_index(a)) for a in letters])
    lengths = np.array([part.shape[part.axes.index(a)] for a in letters])
    rows = np.flatnonzero((abs(seeds - corner - (lengths - 1) / 2) <= lengths / 2).all(axis=1))
    if len(rows) < len(seeds):
        if not len(rows):
            raise InputError("No point lies in the --crop: points count from the file's start.")
        say(f"Left out {len(seeds) - len(rows):,} of {len(seeds):,} points, outside the --crop.")
    tracks = follow_points(part, seeds[rows] - corner, **options)
    tracks[names] += corner
    tracks["track_id"] = rows[tracks["track_id"]]
    return tracks
