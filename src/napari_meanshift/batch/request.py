"""What one command line asks for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_meanshift.batch.catalogue import Operation
from napari_meanshift.batch.execution import Execution
from napari_meanshift.batch.selection import Selection
from napari_meanshift.batch.subject import Subject
from napari_meanshift.cli.image_commands import Derived, Files
from napari_meanshift.cli.options import Settings


@dataclass(frozen=True)
class Request:
    operation: Operation
    files: Files
    settings: Settings
    selection: Selection
    execution: Execution
    derived: Derived = field(default_factory=Derived)
    table: Path | None = None
    modes: Path | None = None

    def given(self, subject: Subject) -> dict[str, Any]:
        """The parameters that the user set, in the pixels of this image."""
        return self.settings.values(subject.image.spacing, subject.image.units)
