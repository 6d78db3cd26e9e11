"""Files of tracks, each with a note of what was written, as `.meanshift/NAME.json` beside it.

The note tells a finished file from an outdated one, and both from one that someone has edited.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_meanshift.batch.digests import files_in
from napari_meanshift.batch.earlier_results import set_aside
from napari_meanshift.batch.image_files import OutputWriter
from napari_meanshift.batch.receipts import receipt_path
from napari_meanshift.core.errors import InputError
from napari_meanshift.io.outputs import check_output, publish, remove, seen_from
from napari_meanshift.io.tables import record_path

_NOTE_FORMAT = 1
_BROWSERS_FILES = (".DS_Store", "Thumbs.db")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NotedFile:
    """A file or a folder that belongs to `labels`. A `basis` stands for all it is made from."""

    path: Path
    labels: Path
    writer: OutputWriter

    def is_edited(self) -> bool:
        """Whether it is there, and not as a run for these labels has left it."""
        return self.path.exists() and contents_digest(self.path) != self._note().get("digest")

    def has_note(self) -> bool:
        return bool(self._note())

    def is_from(self, basis: str) -> bool:
        """Whether it is there and was made from `basis`, though it may have been edited since."""
        return self.path.exists() and self._note().get("basis") == basis

    def check(self) -> None:
        """Refuse what may not be replaced."""
        if not os.path.lexists(self.path) or not self.has_note():
            check_output(self.path, self.writer.overwrite)
        elif not self.writer.overwrite:
            if self.is_edited():
                raise InputError(
                    f"{self.path} already exists, and was edited: rename it, or pass --overwrite "
                    "to move it aside."
                )
            check_output(self.path, self.writer.continues)

    def write(self, basis: str, folder: Path, save: Callable[[Path], None]) -> None:
        """`save` makes a draft in `folder`, the file's work folder, which this run has claimed."""
        remove(folder / "draft")
        save(draft := folder / "draft" / self.path.name)
        digest = contents_digest(draft)
        is_same = self.path.exists() and contents_digest(self.path) == digest
        if not is_same:  # Results may have been copied without their notes.
            self.check()
        if not is_same and self.is_edited():
            place = self.writer.moved[self.path] = set_aside(self.path)
            if record_path(self.path).is_file():
                record_path(self.path).rename(record_path(place))
        # In this order, a run that dies leaves no file with another's note or record.
        if os.path.lexists(self.path):
            self.path.rename(folder / "draft" / f"{self.path.name}.replaced")
        self._save_note(basis, digest, folder)
        if record_path(draft).exists():
            publish(record_path(draft), record_path(self.path), overwrite=True)
        publish(draft, self.path, overwrite=False)
        log.info(f"Wrote {self.path}")

    def _note(self) -> dict[str, object]:
        """Empty if there is none, or if it is damaged or for other labels."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            note = json.loads(receipt_path(self.path).read_bytes())
            if note["format"] == _NOTE_FORMAT and note["labels"] == self._owner:
                return note
        return {}

    def _save_note(self, basis: str, digest: str, folder: Path) -> None:
        note = {"format": _NOTE_FORMAT, "labels": self._owner, "basis": basis, "digest": digest}
        (folder / "note").write_text(json.dumps(note) + "\n")
        receipt_path(self.path).parent.mkdir(exist_ok=True)
        publish(folder / "note", receipt_path(self.path), overwrite=True)

    @property
    def _owner(self) -> str:
        return seen_from(self.path.parent, self.labels)


def contents_digest(path: Path) -> str:
    """Of a file, or of all those in a folder."""
    digest = hashlib.sha256()
    for each in files_in(path):
        if each.name not in _BROWSERS_FILES:
            with each.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
