"""What the benchmarks share: the data folder, timing and tables."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def data_folder() -> Path:
    if not os.environ.get("MEANSHIFT_DATA"):
        sys.exit("Set MEANSHIFT_DATA to the folder of real data (see docs/performance.md).")
    return Path(os.environ["MEANSHIFT_DATA"])


def movies_folder() -> Path:
    if not os.environ.get("MEANSHIFT_MOVIES"):
        sys.exit("Set MEANSHIFT_MOVIES to the folder of real movies (see docs/performance.md).")
    return Path(os.environ["MEANSHIFT_MOVIES"])


def best_time(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    """The least of several timings, in CPU seconds unless another clock is given."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row at a time, so that it can be pasted into the docs."""
    print(f"\n{title}\n")
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def best_times(
    works: Sequence[Callable[[], object]],
    repeats: int = 3,
    clock: Callable[[], float] = time.process_time,
) -> list[float]:
    """`best_time` of each, taken in turns, so that a busy moment weighs on all alike."""
    rounds = [[best_time(work, 1, clock) for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]
