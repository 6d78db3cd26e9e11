"""Writing a run's images, and knowing those that an earlier run finished."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from napari_meanshift import __version__
from napari_meanshift.batch.resuming import (
    claimed,
    fingerprint,
    folder_for,
    scratch_folder,
    work_folder,
)
from napari_meanshift.batch.workers import Workers
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.operation import Context
from napari_meanshift.core.record import Record, with_source
from napari_meanshift.core.result import Result
from napari_meanshift.io.formats import writer_for
from napari_meanshift.io.opening import open_image
from napari_meanshift.io.outputs import check_output, publish
from napari_meanshift.tiling.gathering import to_image
from napari_meanshift.tiling.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutputWriter:
    """A `request` is a fingerprint of an input and of the options that decide its result."""

    workers: Workers
    overwrite: bool
    continues: bool
    """Whether results of the same request count as done: in a batch, and after a kill."""

    def finished(self, path: Path, request: str) -> Record | None:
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
        compute: Callable[[Context], Result],
        parameters: object = None,
        wait: bool = True,
    ) -> bool:
        """Write what `compute` gives, resuming if possible; False if it was there.

        `parameters` are those that `request` leaves open, such as a batch's estimates.
        """
        context, scratch = self.workers.context, self.workers.execution.scratch
        key, write = fingerprint(request, parameters, context.chunks, __version__), writer_for(path)
        with claimed(path, scratch, wait):
            if self.finished(path, request):
                return False
            check_output(path, self.overwrite)
            draft = folder_for(key, work_folder(path)) / "draft"
            folder = folder_for(key, scratch_folder(path, scratch))
            self.workers.check_shared(draft.parent, folder)
            result = compute(replace(context, resume_in=folder))
            result = replace(result, record=with_source(result.record, request=request))
            # The notes of which chunks a store has lie with it, and so cannot outlive it.
            workspace = Workspace(draft.parent if path.suffix.lower() == ".zarr" else folder)
            write(draft, to_image(result), workspace, stage, context.progress)
            publish(draft, path, self.overwrite)
        log.info(f"Wrote {path}")
        return True


def check_distinct(outputs: Sequence[Path]) -> None:
    """Refuse outputs of one command that would land on or in each other."""
    places = [path.resolve() for path in outputs]
    for number, place in enumerate(places):
        if any(place.is_relative_to(other) for other in places[:number] + places[number + 1 :]):
            raise InputError(f"{outputs[number]} is, or lies in, another output of this command.")
