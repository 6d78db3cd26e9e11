"""What one command line, or one call of `run_batch`, asks for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from napari_meanshift.batch.batch_options import Batching, Execution, Measures, Selection
from napari_meanshift.batch.settings import Settings, take_options
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.operation import AnyOperation
from napari_meanshift.core.parameters import Values


@dataclass(frozen=True)
class Request:
    operation: AnyOperation
    inputs: list[Path]
    output: Path
    settings: Settings[Any]
    batching: Batching
    selection: Selection
    execution: Execution
    measures: Measures
    beside: dict[str, Path]
    """The mask and the operation's further inputs, by name."""
    further_outputs: dict[str, Path]

    @classmethod
    def of(cls, operation: AnyOperation, inputs: list[Path], output: Path, options: Values) -> Self:
        options = dict(options)

        def paths(*names: str) -> dict[str, Path]:
            return {name: Path(path) for name, path in take_options(options, *names).items()}

        request = cls(
            operation,
            inputs,
            output,
            Settings.take(operation.parameters, options),
            Batching.take(options),
            Selection.take(options),
            Execution.take(options),
            Measures.take(options if operation.gives_labels else {}),
            paths("mask", *operation.further_inputs),
            paths(*operation.further_outputs),
        )
        if options:
            raise InputError(f"{operation.command} has no option called {min(options)!r}.")
        return request
