"""The command of an operation, and `measure`. Their work is a batch's."""

from pathlib import Path
from typing import Annotated

import typer

from napari_meanshift.batch.batch_options import (
    Batching,
    Execution,
    Measures,
    Painting,
    Replacing,
    Selection,
    StainOptions,
    TrackOptions,
)
from napari_meanshift.batch.request import Request
from napari_meanshift.cli.console import progress_display
from napari_meanshift.cli.signatures import Command, Output, path_option, with_options
from napari_meanshift.core.operation import AnyOperation

_OUTPUT_HELP = "A .tif (OME-TIFF) or .zarr (OME-Zarr); for a batch, a folder."


def command_for(operation: AnyOperation) -> Command:
    beside = {"mask": "An image that is 0 where nothing is to be done.", **operation.further_inputs}

    @with_options(
        Batching,
        [path_option(name, "FILE", help, Selection.heading) for name, help in beside.items()],
        operation.parameters,
        Selection,
        Execution,
        TrackOptions if operation.gives_tracks else [],
        Measures if operation.gives_labels else [],
        [
            path_option(name, "IMAGE", str(further.__doc__), Measures.heading)
            for name, further in operation.further_outputs.items()
        ],
    )
    def command(
        inputs: Annotated[
            list[Path],
            typer.Argument(metavar="INPUT...", help="Images, folders of them, or globs."),
        ],
        output: Annotated[Path, typer.Option("--output", "-o", help=_OUTPUT_HELP)],
        **options: object,
    ) -> None:
        from napari_meanshift.batch.engine import run_jobs

        with progress_display() as progress:
            jobs = run_jobs(Request(operation, inputs, output, options), progress)
        if any(job.status == "failed" for job in jobs):
            raise typer.Exit(1)

    command.__doc__ = operation.__doc__
    return command


@with_options(Replacing, Selection, Execution, Painting, StainOptions)
def measure_command(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="Any label image.")],
    image: Annotated[
        Path | None, typer.Argument(metavar="[IMAGE]", help="The image whose values to measure.")
    ] = None,
    *,
    output: Output,
    **options: object,
) -> None:
    """Write a table of each region's size, shape, position and brightness."""
    from napari_meanshift.batch.measure_files import measure_file

    with progress_display() as progress:
        measure_file(labels, image, options | {"table": output}, progress)
