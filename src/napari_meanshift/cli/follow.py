"""The `follow` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_meanshift.cli.console import progress_display, say
from napari_meanshift.cli.options import (
    Output,
    Overwrite,
    Settings,
    option_group,
    parameter_options,
)
from napari_meanshift.cli.selection import Selection
from napari_meanshift.errors import InputError
from napari_meanshift.params.following import FollowParameters
from napari_meanshift.params.record import RECORD_KEY

if TYPE_CHECKING:
    from napari_meanshift.io.images import OpenedImage
    from napari_meanshift.tiling.stack import Stack

_POINTS_HELP = (
    "Where the tracks start: a CSV with the columns t, (z), y, x in pixels, or a label image."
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
    from napari_meanshift.api.following import checked_movie, follow_points, summary_of
    from napari_meanshift.api.seeds import label_centres
    from napari_meanshift.io.images import is_image
    from napari_meanshift.io.points import read_points
    from napari_meanshift.io.tables import check_table_output, write_table

    check_table_output(output, overwrite, [movie, points])
    if output.suffix.lower() != ".csv":
        raise InputError(f"Cannot write {output}: end its name in .csv.")
    image = selection.open(movie)
    channels = selection.picked_channels(image)
    stack = checked_movie(image, None, None, channels)
    values = settings.values(image.spacing, image.units)
    radius: Any = values.pop("radius", None)
    with progress_display() as progress:
        if is_image(points):
            labels = selection.open_beside(points, movie)
            axes = _axes_beside(labels, stack)
            spacing = [stack.pixel_size[letter] for letter in axes if letter != "T"]
            seeds, typical = label_centres(labels, axes=axes, spacing=spacing, progress=progress)
            radius = typical if radius is None else radius
        else:
            seeds = read_points(points, image.metadata)
        if radius is None:
            raise InputError("Give --radius, the radius of a typical target, as in 10 or 4um.")
        tracks = follow_points(image, seeds, radius, channels=channels, progress=progress, **values)
    record = tracks.attrs[RECORD_KEY]
    record["source"] |= {"file": movie.name, "points": points.name, "units": image.units}
    record["source"] |= {"scene": image.scene, "level": selection.level, "crop": selection.crop}
    write_table(tracks, output, record=record, overwrite=overwrite)
    say(f"{summary_of(tracks, stack)}\nWrote {output}")


def _axes_beside(labels: OpenedImage, movie: Stack) -> str:
    """The labels' own axes if they fit the movie, and otherwise the movie's, with or without T."""
    frame_axes = movie.label_axes.replace("T", "")
    for axes in (labels.axes, frame_axes, movie.label_axes):
        sizes = {a: n for a, n in zip(axes, labels.shape, strict=False) if a != "T"}
        if len(axes) == len(labels.shape) and sizes == {a: movie.length(a) for a in frame_axes}:
            return axes
    raise InputError(
        f"The labels' shape {labels.shape} fits neither the movie ({movie.axes}, "
        f"{tuple(movie.source.shape)}) nor one of its frames."
    )
