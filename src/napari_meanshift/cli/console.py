"""What the commands say: messages, progress and errors, all on stderr and all as plain text."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Any

import typer

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import COMPILING, Progress
from napari_meanshift.io.outputs import NO_ROOM

EXPECTED_ERRORS = (InputError, OSError, MemoryError)
"""Failures that are no fault of the program, and so get a sentence and no traceback."""
SECONDS_BETWEEN_LINES = 10


def say(message: str) -> None:
    """Print a line. Control characters in it, from a file's names, cannot steer the terminal."""
    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    print(shown, file=sys.stderr, flush=True)


def explain(error: BaseException) -> str:
    """One sentence that names the cause."""
    if isinstance(error, MemoryError):
        return "The memory ran out: use fewer --workers or smaller --chunks."
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return f"The disk is full, or a quota is reached ({error.strerror}): make room."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    text = re.sub(r" in (axes|channels)\.$", r" in --\1.", " ".join(str(error).split()))
    return text if isinstance(error, EXPECTED_ERRORS) else f"{type(error).__name__}: {text}"


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """End a command that meets an expected error with its sentence and exit status 1."""

    @wraps(command)
    def reporting(**options: Any) -> None:
        try:
            command(**options)
        except EXPECTED_ERRORS as error:
            say(f"Error: {explain(error)}")
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            say("Interrupted. Run again, filter, segment and objects go on where they stopped.")
            raise typer.Exit(130) from None

    return reporting


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A progress callback that draws a bar in a terminal, and writes plain lines elsewhere."""
    from napari_meanshift.core.compiler import watching_compilation  # numba is slow to load.

    display = _progress_bars() if sys.stderr.isatty() else nullcontext(_ProgressLines())
    with display as progress, watching_compilation(progress):
        yield progress


@contextmanager
def _progress_bars() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn()
    name = rich.TextColumn("{task.description}", markup=False)
    with rich.Progress(name, *columns, console=Console(stderr=True), transient=True) as bars:
        shown: dict[str, rich.TaskID] = {}

        def draw(stage: str, done: int, total: int) -> None:
            if stage not in shown:
                shown[stage] = bars.add_task(stage, total=total, completed=done)
            elif done == 0:  # A batch's next file.
                bars.reset(shown[stage])
            bars.update(shown[stage], completed=done, total=total)

        yield draw


class _ProgressLines:
    """A line when a stage of several steps starts and ends, and a few a minute in between."""

    def __init__(self) -> None:
        self._stage, self._time, self._has_compiled = "", 0.0, False

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage == COMPILING:
            if not self._has_compiled:
                say("Compiling kernels, which are then kept for later runs.")
            self._has_compiled = True
            return
        now = time.monotonic()
        is_due = stage != self._stage or now - self._time >= SECONDS_BETWEEN_LINES
        if done == total or (is_due and total > 1):
            say(f"{stage}: {done}/{total}")
            self._stage, self._time = stage, now
