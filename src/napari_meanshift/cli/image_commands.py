"""The options of `filter`, `segment`, `objects` and `measure`. Their work is in `runs`."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_meanshift.batch.execution import Execution
from napari_meanshift.batch.selection import Selection
from napari_meanshift.cli.options import (
    Output,
    Overwrite,
    Settings,
    option_group,
    option_in,
    parameter_options,
)
from napari_meanshift.core.errors import InputError
from napari_meanshift.filtering.filter_parameters import FilterParameters, SegmentParameters
from napari_meanshift.objects.object_parameters import ClassParameters, ObjectParameters

_further = option_in("Further outputs (for a batch, each image option names a folder)")


class Format(StrEnum):
    tiff = "tiff"
    zarr = "zarr"


@dataclass(frozen=True)
class Files:
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Images, folders of them, or globs.")
    ]
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A .tif (OME-TIFF) or .zarr (OME-Zarr); for a batch, a folder."
        ),
    ]
    overwrite: Overwrite = False
    format: Annotated[
        Format | None,
        typer.Option(help="Of a batch's results; by default, TIFF but for zarr input."),
    ] = None
    per_file: Annotated[
        bool, typer.Option("--per-file", help="Estimate for each file, not once for the batch.")
    ] = False
    mask: Annotated[
        Path | None, option_in("Input")("FILE", "An image that is 0 where nothing is to be done.")
    ] = None


@dataclass(frozen=True)
class Derived:
    """What is made from measuring the labels."""

    means: Annotated[Path | None, _further("IMAGE", "Each region in its mean colour.")] = None
    classes: Annotated[Path | None, _further("IMAGE", "Each region's class, as labels.")] = None
    n_classes: Annotated[
        int | None, _further("N", str(ClassParameters.model_fields["n_classes"].description))
    ] = None
    class_bandwidth: Annotated[
        float | None, _further("VALUE", str(ClassParameters.model_fields["bandwidth"].description))
    ] = None
    save_classes: Annotated[Path | None, _further("JSON", "Keep the classes for reuse.")] = None
    apply_classes: Annotated[Path | None, _further("JSON", "Use classes saved earlier.")] = None

    def __post_init__(self) -> None:
        ClassParameters.checked(n_classes=self.n_classes, bandwidth=self.class_bandwidth)
        if self.apply_classes and (self.n_classes or self.class_bandwidth):
            raise InputError("--apply-classes takes no --n-classes or --class-bandwidth.")

    @property
    def classifies(self) -> bool:
        return any(value for name, value in vars(self).items() if name != "means")


_Table = Annotated[
    Path | None, _further("CSV", "A row for each region, and beside it a count for each frame.")
]
_Modes = Annotated[Path | None, _further("IMAGE", "The position of each pixel's mode.")]


def _run(operation: str, *options: Any, **further: Any) -> None:
    from napari_meanshift.batch.catalogue import OPERATIONS
    from napari_meanshift.batch.engine import run_command
    from napari_meanshift.batch.request import Request

    run_command(Request(OPERATIONS[operation], *options, **further))


@parameter_options(FilterParameters)
@option_group("files", Files)
@option_group("selection", Selection)
@option_group("execution", Execution)
def filter_command(
    files: Files,
    settings: Settings,
    selection: Selection,
    execution: Execution,
    modes: _Modes = None,
) -> None:
    """Remove noise and keep edges: each pixel takes the value of its mode."""
    _run("filter", files, settings, selection, execution, modes=modes)


@parameter_options(SegmentParameters)
@option_group("files", Files)
@option_group("selection", Selection)
@option_group("execution", Execution)
@option_group("derived", Derived)
def segment_command(
    files: Files,
    settings: Settings,
    selection: Selection,
    execution: Execution,
    *,
    table: _Table = None,
    derived: Derived,
    modes: _Modes = None,
) -> None:
    """Divide images into regions of like value."""
    _run("segment", files, settings, selection, execution, derived, table=table, modes=modes)


@parameter_options(ObjectParameters)
@option_group("files", Files)
@option_group("selection", Selection)
@option_group("execution", Execution)
@option_group("derived", Derived)
def objects_command(
    files: Files,
    settings: Settings,
    selection: Selection,
    execution: Execution,
    *,
    table: _Table = None,
    derived: Derived,
) -> None:
    """Label each nucleus, cell or spot, on a background of 0."""
    _run("objects", files, settings, selection, execution, derived, table=table)


@option_group("selection", Selection)
@option_group("execution", Execution)
@option_group("derived", Derived)
def measure_command(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="Any label image.")],
    image: Annotated[
        Path | None, typer.Argument(metavar="[IMAGE]", help="The image whose values to measure.")
    ] = None,
    *,
    output: Output,
    overwrite: Overwrite = False,
    selection: Selection,
    execution: Execution,
    derived: Derived,
) -> None:
    """Write a table of each region's size, shape, position and brightness."""
    from napari_meanshift.batch.measure_files import measure_file

    measure_file(labels, image, output, overwrite, selection, execution, derived)
