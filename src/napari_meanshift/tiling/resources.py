"""What this job may use, which on a cluster is less than what the machine has."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import dask
import numpy as np
import psutil
from dask.system import cpu_count

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


_is_confined = ContextVar("is_confined", default=False)


@contextmanager
def in_this_thread() -> Iterator[None]:
    """Run passes in the calling thread, whatever the scheduler, and leave other threads be."""
    token = _is_confined.set(True)
    try:
        yield
    finally:
        _is_confined.reset(token)


@cache
def keep_freed_memory() -> None:
    """Otherwise each tile's arrays are new pages, which cost a fifth of the time on small tiles.

    glibc keeps twice as much for reuse as the largest block, under 32 MiB, that it has seen freed.
    """
    np.empty(31 * 2**20, np.uint8)


def is_confined() -> bool:
    return _is_confined.get()


def thread_count() -> int:
    """As dask is set, or else one for each usable CPU."""
    if is_confined():
        return 1
    return dask.config.get("num_workers", None) or usable_cpus()


@cache
def usable_cpus() -> int:
    """Within the process's affinity, and the quota of its cgroup and of all above that."""
    count = cpu_count()
    for quota, period in _limits("cpu", "cpu.max"):
        count = min(count, -(-quota // period))
    return count


def usable_memory() -> int:
    """In bytes. SLURM sets its limit on the job's cgroup, some levels above the process's own."""
    limits = _limits("memory", "memory.max", "memory.high", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in each of these files that sets a limit; cgroups of version 1 and 2."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers and controller not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for file in (CGROUP_ROOT / controllers / g / n for g in (own, *own.parents) for n in names):
            with suppress(OSError, ValueError):  # No such file, or no limit: "max".
                yield [int(word) for word in file.read_text().split()]
