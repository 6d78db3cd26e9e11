"""Writing a run's images and tables, and knowing those that an earlier run finished."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from napari_meanshift import __version__
from napari_meanshift.cli.console import say
from napari_meanshift.cli.execution import Execution, Workers
from napari_meanshift.errors import InputError
from napari_meanshift.io.images import open_image
from napari_meanshift.io.metadata import Metadata
from napari_meanshift.io.outputs import check_output, image_format, publish, staged
from napari_meanshift.io.records import read_record
from napari_meanshift.io.tables import record_path, write_table
from napari_meanshift.progress import Progress
from napari_meanshift.tiling.resuming import (
    claimed,
    fingerprint,
    folder_for,
    scratch_folder,
    work_folder,
)
from napari_meanshift.tiling.workspace import Workspace
from napari_meanshift.tiling.writing import write_draft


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
            metadata = replace(metadata, record=_with_source(record, request=request))
            # The notes of which chunks a store has lie with it, and so cannot outlive it.
            workspace = Workspace(draft.parent if kind == "zarr" else folder)
            write_draft(draft, kind, data, metadata, workspace, self.progress, stage)
            publish(draft, path, self.overwrite)
        say(f"Wrote {path}")
        return True

    def check_table(self, path: Path, inputs: Sequence[Path], request: str) -> None:
        for file in (path, record_path(path)):
            check_output(file, self._may_replace(path, request), inputs)

    def write_table(
        self, table: pd.DataFrame, path: Path, request: str, record: dict[str, Any]
    ) -> None:
        with claimed(path, wait=True):
            overwrite = self._may_replace(path, request)
            with staged(path, overwrite) as draft, staged(record_path(path), overwrite) as beside:
                write_table(table, draft)
                record = _with_source(record, request=request, sha256=_digest(draft))
                beside.write_text(json.dumps(record, indent=2) + "\n")
        say(f"Wrote {path}")

    def _may_replace(self, table: Path, request: str) -> bool:
        """A run that continues brings its own table up to date, unless someone has edited it."""
        if self.continues and not self.overwrite:
            with suppress(InputError, KeyError, TypeError):
                source = read_record(record_path(table))["source"]
                is_untouched = not table.exists() or source["sha256"] == _digest(table)
                return bool(source["request"] == request and is_untouched)
        return self.overwrite


def check_distinct(outputs: Sequence[Path]) -> None:
    """Refuse outputs of one command that would land on or in each other."""
    places = [path.resolve() for path in outputs]
    for number, place in enumerate(places):
        if any(place.is_relative_to(other) for other in places[:number] + places[number + 1 :]):
            raise InputError(f"{outputs[number]} is, or lies in, another output of this command.")


def _with_source(record: dict[str, Any], **facts: str) -> dict[str, Any]:
    return {**record, "source": {**record["source"], **facts}}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
