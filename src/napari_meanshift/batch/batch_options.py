"""The options of a batch beside its operation's parameters, for the command line and for Python."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field

from napari_meanshift.batch.settings import checked_options, shown, take_options
from napari_meanshift.core.parameters import Parameters, Values, parameter
from napari_meanshift.measure.class_parameters import ClassParameters

Text = Annotated[
    str | None, BeforeValidator(lambda value: None if value is None else shown(value, exact=True))
]
"""From Python, a number or a list also serves."""

_CLASSES = ClassParameters.settings()


def _option(label: str, help: str, default: object = None, must_be: str = "a path") -> Any:
    return parameter(default, must_be=must_be, help=help, label=label)


def _switch(help: str) -> Any:
    return _option("", help, False, "true or false")


class Options(Parameters):
    """Options that --help shows under one heading."""

    heading: ClassVar[str | None] = None

    @classmethod
    def take(cls, options: Values) -> Self:
        """Remove this group's from `options`."""
        return checked_options(cls, take_options(options, *cls.model_fields))


class FileFormat(StrEnum):
    tiff = "tiff"
    zarr = "zarr"


class Replacing(Options):
    overwrite: bool = _switch("Replace outputs that exist.")


class Batching(Replacing):
    format: FileFormat | None = _option(
        "", "Of a batch's results; by default, TIFF but for zarr input.", must_be="'tiff' or 'zarr'"
    )
    per_file: bool = _switch("Estimate for each file, not once for the batch.")


class Selection(Options):
    """Picks a part of a file, or corrects what the file says about itself."""

    heading = "Input"

    scene: Text = _option("NAME", "One scene or well of a file with several, by name or index.")
    level: int = _option("N", "The pyramid level to read; 0 is the finest.", 0, "a whole number")
    channels: Text = _option("LIST", "The channels to use, by index or name, as in 0,2 or DAPI.")
    crop: Text = _option("RANGES", "A part, in pixels of the level, as in z=0:20,y=100:600.")
    axes: Text = _option("LETTERS", "The file's axes, if it has them wrong, as in TYX.")
    spacing: Text = _option(
        "SIZES", "The pixel size on each spatial axis, if not the file's: 2,0.5,0.5um."
    )


class Execution(Options):
    """Where and with what a run works. None of this changes a result."""

    heading = "Running"

    workers: Annotated[int | None, Field(ge=1, le=1024)] = _option(
        "N", "How many cores to use; by default, all of the job's.", must_be="from 1 to 1,024"
    )
    scheduler: Text = _option("ADDRESS", "Work on this dask.distributed cluster.")
    chunks: Text = _option("SIZES", "The tile's sides, as in 64,256,256.")
    scratch: Path | None = _option(
        "DIR", "Where to keep unfinished work; by default, by the output."
    )
    dry_run: bool = _switch("Print the parameters and the expected cost, and stop.")


class Painting(Options):
    """The mean colours and the classes that are made from measuring the labels."""

    heading = "Further outputs (for a batch, each image option names a folder)"

    means: Path | None = _option("IMAGE", "Each region in its mean colour.")
    classes: Path | None = _option("IMAGE", "Each region's class, as labels.")
    n_classes: int | None = _option("N", _CLASSES["n_classes"].help, must_be="a whole number")
    class_bandwidth: float | None = _option("VALUE", _CLASSES["bandwidth"].help, must_be="a number")
    save_classes: Path | None = _option("JSON", "Keep the classes for reuse.")
    apply_classes: Path | None = _option("JSON", "Use classes saved earlier.")

    @property
    def classifies(self) -> bool:
        return any(value is not None for name, value in self if name not in ("means", "table"))

    @property
    def images(self) -> list[Path]:
        return [path for path in (self.means, self.classes) if path]


class Measures(Painting):
    table: Path | None = _option(
        "CSV", "A row for each region, and beside it a count for each frame."
    )
