"""The callback through which long work reports, and is cancelled."""

from collections.abc import Callable

Progress = Callable[[str, int, int], object]
"""Called as `progress(stage, done, total)`. An exception raised in it cancels the work."""

COMPILING = "compiling"


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""
