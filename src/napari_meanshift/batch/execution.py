"""The options that say where and with what a run works. None of them changes a result."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_meanshift.cli.console import explain, say
from napari_meanshift.cli.options import option_in, parse_value
from napari_meanshift.core.errors import InputError

MOST_WORKERS = 1024
_option = option_in("Running")


@dataclass
class Workers:
    """Threads of this process, or those of the cluster that `client` is connected to."""

    count: int
    client: Any = None

    @property
    def memory_each(self) -> float:
        """The bytes that a cluster allows each of its threads, at the least."""
        workers = self.client.scheduler_info()["workers"].values() if self.client else ()
        limits = [w["memory_limit"] / w["nthreads"] for w in workers if w["memory_limit"]]
        return min(limits, default=math.inf)

    def reduce_to(self, count: int) -> None:
        """For the rest of `Execution.started`."""
        import dask

        self.count = min(self.count, count)
        dask.config.set(num_workers=self.count)

    def check_shared(self, *paths: Path) -> None:
        """Refuse a place that a worker of the cluster does not have."""
        for path in map(Path.absolute, paths if self.client else ()):
            for worker, is_there in self.client.run(path.exists).items():
                if not is_there:
                    raise InputError(
                        f"The worker {worker} cannot see {path}: the input, the output and the "
                        "scratch folder must be at the same paths on every worker."
                    )


@dataclass(frozen=True)
class Execution:
    workers: Annotated[
        int | None,
        _option("N", "How many cores to use; by default, all of the job's."),
    ] = None
    scheduler: Annotated[
        str | None, _option("ADDRESS", "Work on this dask.distributed cluster.")
    ] = None
    chunks: Annotated[str | None, _option("SIZES", "The tile's sides, as in 64,256,256.")] = None
    scratch: Annotated[
        Path | None,
        _option("DIR", "Where to keep unfinished work; by default, by the output."),
    ] = None
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Print the parameters and the expected cost, and stop.",
            rich_help_panel="Running",
        ),
    ] = False

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= MOST_WORKERS:
            raise InputError(f"--workers must be from 1 to {MOST_WORKERS:,}, not {self.workers}.")
        if self.workers is not None and self.scheduler is not None:
            raise InputError(
                "Give --workers or --scheduler, not both: a cluster has its own workers."
            )

    @property
    def tile(self) -> Any:
        """The `chunks` keyword."""
        return None if self.chunks is None else parse_value(self.chunks)

    @contextmanager
    def started(self) -> Iterator[Workers]:
        """Make the chosen workers those of every pass."""
        import dask

        from napari_meanshift.tiling.resources import usable_cpus

        count = self.workers or usable_cpus()
        with dask.config.set(num_workers=count):
            if self.scheduler is None:
                yield Workers(count)
                return
            with _connect(self.scheduler) as client:
                if not client.nthreads():
                    say("Waiting for the cluster's first worker.")
                    client.wait_for_workers(1)
                yield Workers(sum(client.nthreads().values()), client)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs dask.distributed: pip install 'napari-meanshift[distributed]'"
        ) from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a scheduler at {address} ({explain(error)}).") from None
