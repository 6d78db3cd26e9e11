"""A run's tables. A run that continues brings its own up to date, unless someone edited them."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from napari_meanshift.batch.image_files import Products, with_source
from napari_meanshift.batch.resuming import claimed
from napari_meanshift.cli.console import say
from napari_meanshift.core.errors import InputError
from napari_meanshift.io.outputs import publish
from napari_meanshift.io.record_files import read_record
from napari_meanshift.io.tables import check_table_output, record_path, write_table


@dataclass(frozen=True)
class TableFile:
    path: Path
    request: str
    """A fingerprint of the command."""
    products: Products

    def check(self, inputs: Sequence[Path]) -> None:
        check_table_output(self.path, self._may_replace(), inputs)

    def write(self, table: pd.DataFrame, record: dict[str, Any]) -> None:
        with claimed(self.path, wait=True) as folder:
            overwrite, draft = self._may_replace(), folder / f"draft{self.path.suffix}"
            write_table(table, draft, overwrite=True)
            record = with_source(record, request=self.request, sha256=_digest(draft))
            beside = folder / "record"
            beside.write_text(json.dumps(record, indent=2) + "\n")
            publish(beside, record_path(self.path), overwrite)
            publish(draft, self.path, overwrite)
        say(f"Wrote {self.path}")

    def _may_replace(self) -> bool:
        if self.products.continues and not self.products.overwrite:
            with suppress(InputError, KeyError, TypeError):
                source = read_record(record_path(self.path))["source"]
                is_untouched = not self.path.exists() or source["sha256"] == _digest(self.path)
                return bool(source["request"] == self.request and is_untouched)
        return self.products.overwrite


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
