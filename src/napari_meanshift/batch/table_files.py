"""A run's tables. A run that continues brings its own up to date, unless someone edited them."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import pandas as pd

from napari_meanshift.batch.digests import fingerprint
from napari_meanshift.batch.earlier_results import set_aside
from napari_meanshift.batch.image_files import OutputWriter
from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.resuming import claimed
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import Record, with_source
from napari_meanshift.io.outputs import publish, seen_from
from napari_meanshift.io.record_files import read_record
from napari_meanshift.io.tables import check_table_output, record_path, write_table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableFile:
    """A `command` is a fingerprint of the inputs' names and the options, and `jobs` give rows."""

    path: Path
    writer: OutputWriter

    def source(self) -> Record:
        """What the record says of the table that is there; nothing, if a run did not write it."""
        with suppress(InputError, KeyError, TypeError):
            source = read_record(record_path(self.path))["source"]
            return source if source["sha256"] and source["images"] else {}
        return {}

    def earlier(self, jobs: Sequence[Job]) -> dict[Job, Record]:
        """What the record says of those jobs whose labels are still of the same request."""
        images = {(x.get("place"), x.get("request")): x for x in self.source().get("images", ())}
        keys = {
            job: itemgetter("place", "request")(self._marks(job)) for job in jobs if job.receipt
        }
        return {job: images[key] for job, key in keys.items() if key in images}

    def check(self, command: str, jobs: Sequence[Job]) -> None:
        source = self.source() if self.writer.continues else {}
        if self.writer.overwrite or not source:
            check_table_output(self.path, self.writer.overwrite)
        elif self._is_edited():
            raise InputError(
                f"{self.path} already exists, and was edited: rename it, or name another table."
            )
        elif jobs and (lost := self._lost(source, command, jobs)):
            raise InputError(
                f"{self.path} already exists, and would lose the rows of {lost}: name another "
                "table, or pass --overwrite."
            )

    def write(self, table: pd.DataFrame, record: Record, command: str, jobs: Sequence[Job]) -> None:
        pairs = zip(record["source"]["images"], jobs, strict=True)
        images = [image | self._marks(job) for image, job in pairs]
        with claimed(self.path, wait=True) as folder:
            self.check(command, jobs)
            draft, beside = folder / f"draft{self.path.suffix}", folder / "record"
            write_table(table, draft, overwrite=True)
            own = {"request": self._own(command, jobs), "sha256": _digest(draft)}
            record = with_source(record, images=images, **own)
            beside.write_text(json.dumps(record, indent=2) + "\n")
            if self._is_edited():
                set_aside(self.path)
            # Should the run die here, the old table would look edited beside the new record.
            self.path.unlink(missing_ok=True)
            publish(beside, record_path(self.path), overwrite=True)
            publish(draft, self.path, overwrite=False)
        log.info(f"Wrote {self.path}")

    def retire_with(self, main: "TableFile") -> None:
        """Move it aside if it was written with `main`, beside whose successor it would mislead."""
        state = self.source().get("state")
        if state and state == main.source().get("state") and self.path.is_file():
            place = set_aside(self.path, f"is no longer made with {main.path}")
            record_path(self.path).rename(record_path(place))

    def _is_edited(self) -> bool:
        source = self.source()
        return bool(source) and self.path.is_file() and source["sha256"] != _digest(self.path)

    def _own(self, command: str, jobs: Sequence[Job]) -> str:
        return fingerprint(command, seen_from(self.path.parent, jobs[0].output.parent))

    def _marks(self, job: Job) -> Record:
        """Two ways to know a job's labels again, as either they move or they are made anew."""
        request = job.receipt and job.receipt.record["source"]["request"]
        place = seen_from(self.path.parent, job.output)
        return {"place": place, "request": request, "corrected": job.status == "corrected"}

    def _lost(self, source: Record, command: str, jobs: Sequence[Job]) -> str | None:
        """An image that has rows in the table, and is not among the jobs of another command."""
        if source.get("request") == self._own(command, jobs):
            return None
        marks = list(map(self._marks, jobs))
        places, requests = ({mark[key] for mark in marks} - {None} for key in ("place", "request"))
        for image in source["images"]:
            place = image.get("place") or seen_from(self.path.parent, Path(image["labels"]))
            if place not in places and image.get("request") not in requests:
                return image["file"]
        return None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
