"""What one command line, or one call of `run_batch`, asks for."""

from pathlib import Path

from napari_meanshift.batch.batch_options import (
    Batching,
    Execution,
    Measures,
    Selection,
    TrackOptions,
)
from napari_meanshift.batch.settings import Settings, as_path, take_options
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.operation import AnyOperation
from napari_meanshift.core.parameters import Values
from napari_meanshift.core.units import split_duration


class Request:
    """The options, checked and sorted. `beside` has the mask and the further inputs, by name."""

    def __init__(self, operation: AnyOperation, inputs: list[Path], output: Path, options: Values):
        self.operation, self.inputs, self.output = operation, inputs, output
        self.settings = Settings.take(operation.parameters, options)
        self.batching, self.selection = Batching.take(options), Selection.take(options)
        self.execution = Execution.take(options)
        self.measures = Measures.take(options if operation.gives_labels else {})
        self.tracking = TrackOptions.take(options if operation.gives_tracks else {})
        if operation.gives_tracks and output.suffix.lower() in (".csv", ".tsv", ".geff", ".xml"):
            raise InputError(
                "--output names the labels, which are always written with the tracks: type "
                f"-o {output.with_suffix('.tif')} --tracks {output}"
            )
        if self.tracking.time_step is not None:
            split_duration(self.tracking.time_step)
        self.beside = _take_paths(options, "mask", *operation.further_inputs)
        self.further_outputs = _take_paths(options, *operation.further_outputs)
        self.further_images = [*self.further_outputs.values(), *self.measures.images]
        if options:
            raise InputError(f"{operation.command} has no option called {min(options)!r}.")


def _take_paths(options: Values, *names: str) -> dict[str, Path]:
    return {name: as_path(name, path) for name, path in take_options(options, *names).items()}
