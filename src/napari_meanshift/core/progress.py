"""The callback through which long work reports, and is cancelled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

Progress = Callable[[str, int, int], object]
"""Called as `progress(stage, done, total)`. An exception raised in it cancels the work."""

COMPILING = "compiling"


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""


@contextmanager
def reporting_compilation(progress: Progress) -> Iterator[None]:
    """Report the stage `COMPILING`, from whichever thread compiles a kernel that is not cached."""
    from numba.core import event

    class Listener(event.Listener):
        depth = 0  # A kernel compiles those that it calls, all under numba's one lock.

        def on_start(self, _: Any) -> None:
            self.depth += 1
            if self.depth == 1:
                self.report(0)

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            if self.depth == 0:
                self.report(1)

        def report(self, done: int) -> None:
            # The kernel may be another run's, so cancelling waits for this run's next report.
            with suppress(Exception):
                progress(COMPILING, done, 1)

    with event.install_listener("numba:compile", Listener()):
        yield
