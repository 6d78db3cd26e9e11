"""The `follow` command."""

from pathlib import Path
from typing import Annotated

import typer

from napari_meanshift.batch.batch_options import Replacing, Selection
from napari_meanshift.cli.console import progress_display
from napari_meanshift.cli.signatures import Output, with_options
from napari_meanshift.follow.follow_parameters import FollowParameters

_POINTS_HELP = (
    "Where the tracks start: a CSV with the columns t, (z), y, x in pixels, a table of "
    "measured objects, or a label image."
)


@with_options(Replacing, FollowParameters, Selection)
def follow_command(
    movie: Annotated[Path, typer.Argument(help="An image file with a time axis.")],
    points: Annotated[Path, typer.Option(metavar="FILE", help=_POINTS_HELP)],
    output: Output,
    **options: object,
) -> None:
    """Follow points or labelled objects through a movie, and write their tracks as a CSV."""
    from napari_meanshift.batch.follow_files import follow_file

    with progress_display() as progress:
        follow_file(movie, points, output, options, progress)
