"""Writing a run's images, and knowing those that an earlier run finished."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_meanshift import __version__
from napari_meanshift.batch.execution import Execution, Workers
from napari_meanshift.batch.resuming import (
    claimed,
    fingerprint,
    folder_for,
    scratch_folder,
    work_folder,
)
from napari_meanshift.cli.console import say
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import Progress
from napari_meanshift.io.calibration import Metadata
from napari_meanshift.io.opening import open_image
from napari_meanshift.io.outputs import check_output, image_format, publish
from napari_meanshift.io.writing import write_draft
from napari_meanshift.tiling.workspace import Workspace


@dataclass(frozen=True)
class Products:
    """A `request` is a fingerprint of an input and of the options that decide its result."""

    execution: Execution
    workers: Workers
    progress: Progress
    overwrite: bool
    continues: bool
    """Whether results of the same request count as done: in a batch, and after a kill."""

    def finished(self, path: Path, request: str) -> dict[str, Any] | None:
        """The record of the image at `path`, if that needs no more work."""
        if self.continues:
            with suppress(InputError, KeyError):
                record = open_image(path).record
                if record and record["source"]["request"] == request:
                    return record
        return None

    def write_image(
        self,
        path: Path,
        request: str,
        stage: str,
        compute: Callable[[Workspace], tuple[Any, Metadata]],
        parameters: Any = None,
        wait: bool = True,
    ) -> bool:
        """Write the lazy array that `compute` gives, resuming if possible; False if it was there.

        `parameters` are those that `request` leaves open, such as a batch's estimates.
        """
        key = fingerprint(request, parameters, self.execution.tile, __version__)
        kind, scratch = image_format(path), self.execution.scratch
        with claimed(path, scratch, wait):
            if self.finished(path, request):
                return False
            check_output(path, self.overwrite)
            draft = folder_for(key, work_folder(path)) / "draft"
            folder = folder_for(key, scratch_folder(path, scratch))
            self.workers.check_shared(draft.parent, folder)
            data, metadata = compute(Workspace(folder))
            record = metadata.record or {}
            metadata = replace(metadata, record=with_source(record, request=request))
            # The notes of which chunks a store has lie with it, and so cannot outlive it.
            workspace = Workspace(draft.parent if kind == "zarr" else folder)
            write_draft(draft, kind, data, metadata, workspace, self.progress, stage)
            publish(draft, path, self.overwrite)
        say(f"Wrote {path}")
        return True


def check_distinct(outputs: Sequence[Path]) -> None:
    """Refuse outputs of one command that would land on or in each other."""
    places = [path.resolve() for path in outputs]
    for number, place in enumerate(places):
        if any(place.is_relative_to(other) for other in places[:number] + places[number + 1 :]):
            raise InputError(f"{outputs[number]} is, or lies in, another output of this command.")


def with_source(record: dict[str, Any], **facts: str) -> dict[str, Any]:
    return {**record, "source": {**record["source"], **facts}}
