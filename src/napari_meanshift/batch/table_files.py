"""A run's tables. A run that continues brings its own up to date, unless someone edited them."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from napari_meanshift.batch.image_files import OutputWriter
from napari_meanshift.batch.resuming import claimed
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import Record, with_source
from napari_meanshift.io.outputs import publish
from napari_meanshift.io.record_files import read_record
from napari_meanshift.io.tables import check_table_output, record_path, write_table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableFile:
    path: Path
    request: str
    """A fingerprint of the command."""
    labels: Sequence[Path]
    """All that the command writes."""
    writer: OutputWriter

    def check(self, inputs: Sequence[Path]) -> None:
        check_table_output(self.path, self._may_replace(), inputs)

    def write(self, table: pd.DataFrame, record: Record) -> None:
        with claimed(self.path, wait=True) as folder:
            overwrite, draft = self._may_replace(), folder / f"draft{self.path.suffix}"
            write_table(table, draft, overwrite=True)
            record = with_source(record, request=self.request, sha256=_digest(draft))
            beside = folder / "record"
            beside.write_text(json.dumps(record, indent=2) + "\n")
            publish(beside, record_path(self.path), overwrite)
            publish(draft, self.path, overwrite)
        log.info(f"Wrote {self.path}")

    def _may_replace(self) -> bool:
        if self.writer.continues and not self.writer.overwrite:
            with suppress(InputError, KeyError, TypeError):
                source = read_record(record_path(self.path))["source"]
                is_untouched = not self.path.exists() or source["sha256"] == _digest(self.path)
                earlier = {Path(image["labels"]).resolve() for image in source["images"]}
                keeps_rows = earlier <= set(map(Path.resolve, self.labels))
                is_own = keeps_rows or source["request"] == self.request
                return is_own and is_untouched
        return self.writer.overwrite


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
