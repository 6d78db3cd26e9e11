"""Running calls on whichever dask scheduler is in force, with progress and cancelling."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from uuid import uuid4

import dask
import dask.local
import dask.threaded
from dask.base import get_scheduler
from dask.core import flatten
from dask.optimization import cull
from dask.task_spec import Task
from dask.typing import Key

from napari_meanshift.core.calls import Call, evaluate
from napari_meanshift.core.library_threads import one_library_thread
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.tiling.resources import is_confined, keep_freed_memory, thread_count
from napari_meanshift.tiling.tasks import reads_dask, to_tasks


def shares_memory() -> bool:
    """Whether tasks run in this process."""
    return _scheduler() in (dask.threaded.get, dask.local.get_sync)


def _scheduler() -> Callable[..., Any]:
    if is_confined():
        return dask.local.get_sync
    # Asking dask imports distributed, which is slow; and without that there can be no client.
    if "distributed" not in sys.modules and dask.config.get("scheduler", None) is None:
        return dask.threaded.get
    return get_scheduler() or dask.threaded.get


@one_library_thread()
def run(stage: str, calls: Iterable[Call], progress: Progress = silent) -> list[Any]:
    """The result of each call, in order. `progress` is called in this thread."""
    keep_freed_memory()
    calls, get = list(calls), _scheduler()
    is_serial = get is dask.threaded.get and min(len(calls), thread_count()) <= 1
    if (is_serial or get is dask.local.get_sync) and not any(map(reads_dask, calls)):
        return _one_by_one(stage, calls, progress)
    name = f"{stage}-{uuid4().hex}"
    graph, sources = to_tasks({(name, number): call for number, call in enumerate(calls)})
    keys = list(graph)
    for source in sources:
        chunk_keys = list(flatten(source.__dask_keys__()))
        needed = set(chunk_keys) & set().union(*(graph[key].dependencies for key in keys))
        graph.update(source.__dask_optimize__(source.__dask_graph__(), list(needed)))
    if sources:
        graph = cull(graph, keys)[0]
    pending = set(keys)

    def finished(key: Key, *_: object) -> None:
        if key in pending:
            pending.remove(key)
            progress(stage, len(keys) - len(pending), len(keys))

    progress(stage, 0, len(keys))
    return list(_execute(graph, keys, finished)) if keys else []


def _one_by_one(stage: str, calls: list[Call], progress: Progress) -> list[Any]:
    """A graph and a thread would take longer than a pass over a small image does."""
    results = []
    progress(stage, 0, len(calls))
    for call in calls:
        results.append(evaluate(call))
        progress(stage, len(results), len(calls))
    return results


def _execute(graph: dict[Key, Task], keys: list[Key], finished: Callable[..., None]) -> Any:
    get = _scheduler()
    client = getattr(get, "__self__", None)
    if hasattr(client, "gather"):
        return _execute_on_cluster(client, graph, keys, finished)
    callbacks = [(None, None, None, finished, None)]
    if get is not dask.threaded.get:
        return get(graph, keys, callbacks=callbacks)
    # A pool of our own, so that no task is still running once an error leaves this function.
    with _TileThreads(thread_count()) as pool:
        return get(graph, keys, callbacks=callbacks, pool=pool)


class _TileThreads(ThreadPoolExecutor):
    """OpenMP and MKL keep a limit for each thread."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        return super().submit(one_library_thread()(function), *arguments, **keywords)


def _execute_on_cluster(
    client: Any, graph: dict[Key, Task], keys: list[Key], finished: Callable[..., None]
) -> Any:
    from distributed import as_completed

    futures = client.get(graph, keys, sync=False)
    try:
        for future in as_completed(futures, loop=client.loop):
            if future.status == "error":
                future.result()
            finished(future.key)
        return client.gather(futures)
    except BaseException:
        client.cancel(futures)
        raise
