"""Doing small jobs at the same time, each as one task: in several processes, or on a cluster.

Wherever they run, their results and their messages arrive in the order of the jobs.
"""

import logging
import math
import os
import pickle
import platform
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

import cloudpickle

from napari_meanshift.batch.workers import Workers
from napari_meanshift.core.library_threads import one_library_thread
from napari_meanshift.core.progress import Progress
from napari_meanshift.io.file_array import forget_chunks
from napari_meanshift.tiling.processes import NotBegun, ProcessPool, check_stopping
from napari_meanshift.tiling.resources import in_this_thread, usable_memory

SECONDS_FOR_A_PROCESS = 3.0
"""Of work that is left. With less, a process would not repay its start."""
_SECONDS_BETWEEN_CHECKS, _SECONDS_TO_DRAIN = 0.1, 30
_SECONDS_TO_WATCH = 1.0
"""The stages of quicker jobs would only flicker, or fill a log."""
_MEMORY_A_PROCESS = 2**30
_SENT_AHEAD, _SECONDS_TO_START = 3, 1.5
"""Jobs for each worker. This process keeps more for itself, and enough to last while a worker
starts. So a worker's job is done when its turn comes, and this process need not wait."""

Item = TypeVar("Item")
Value = TypeVar("Value")
SmallTask = Callable[[Item, Progress], Value]
"""Its progress is reported only where it runs in this process."""
_Message = tuple[str, int, str]
"""A logger's name, a level and a text."""

_messages: ContextVar[list[_Message] | None] = ContextVar("messages", default=None)


class _Answer(NamedTuple):
    value: bytes
    messages: list[_Message]


class SideBySide:
    """Its processes import `modules` as they start, and live until it is closed."""

    def __init__(self, workers: Workers, modules: Sequence[str]) -> None:
        self._workers, self._client = workers, workers.client
        self._pool = ProcessPool(workers.count, modules)

    def close(self) -> None:
        self._pool.shutdown(wait=False)

    def repaid_by(self, seconds: float, most: int) -> int:
        """How many processes beside this one, up to `most`, so much work is worth."""
        count = int(min(seconds / SECONDS_FOR_A_PROCESS - 1, most, self._workers.count - 1))
        return 0 if self._client else max(count, 0)

    def expect(self, seconds: float, most: int) -> None:
        """Start those that are lacking, and end any beyond the `most`."""
        self._pool.grow_to(self.repaid_by(seconds, most))
        self._pool.shrink_to(self.repaid_by(math.inf, most))

    def here(
        self, task: SmallTask[Item, Value], item: Item, progress: Progress | None = None
    ) -> Value:
        """Not tile by tile on a cluster, which would cost more than the job, or on busy cores."""
        with in_this_thread() if self._client or self._pool.size else nullcontext():
            return task(item, progress or self._workers.context.progress)

    def run(
        self,
        task: SmallTask[Item, Value],
        items: Sequence[Item],
        take: Callable[[Item, Callable[[], Value]], None],
        report: Callable[[Item], object],
        most_processes: int,
    ) -> None:
        """`take` gets each item with a function that gives its value, or raises.

        `report` hears which item is awaited. If it raises, what has been done is still taken.
        """
        left, seconds = deque(items), list[float]()
        # The first jobs compile the kernels for all the processes, and show how long one takes.
        while left and not self._client:
            if self._pool.size and (len(seconds) > 1 or sum(seconds) > _SECONDS_TO_START):
                break
            item, start = left.popleft(), time.perf_counter()
            report(item)
            is_quick = seconds and seconds[-1] < _SECONDS_TO_WATCH
            progress = _as_progress(report, item) if is_quick else None
            take(item, partial(self.here, task, item, progress))
            seconds.append(time.perf_counter() - start)
            if len(seconds) > 1:
                self.expect(min(seconds[-2:]) * len(left), most_processes)
        if left:
            self._share_out(task, list(left), take, report, min(seconds[-2:], default=math.inf))

    def _share_out(
        self,
        task: SmallTask[Item, Value],
        items: Sequence[Item],
        take: Callable[[Item, Callable[[], Value]], None],
        report: Callable[[Item], object],
        seconds_each: float,
    ) -> None:
        """Workers get later items, and this process does each one that is unsent at its turn."""
        executor = self._client.get_executor(pure=False) if self._client else self._pool
        room = _SENT_AHEAD * (self._workers.count if self._client else self._pool.size)
        kept = 0 if self._client else _SENT_AHEAD + math.ceil(_SECONDS_TO_START / seconds_each)
        pickled = _pickled(task)
        unsent, sent, running = deque(range(len(items))), dict[int, Future](), set[Future]()

        def take_from(number: int) -> None:
            item, future = items[number], sent.pop(number, None)
            here = partial(self.here, task, item, _as_progress(report, item))
            take(item, partial(_value, future, here) if future else here)

        try:
            for turn, item in enumerate(items):
                while True:
                    running = {future for future in running if not future.done()}
                    while len(running) < room and len(unsent) > min(kept, 1):
                        place = min(kept, len(unsent) // 2)  # Near the end, all finish together.
                        number = unsent[place]
                        del unsent[place]
                        sent[number] = _submit(executor, pickled, items[number])
                        running.add(sent[number])
                    report(item)
                    if turn not in sent or sent[turn].done():
                        break
                    wait(running, _SECONDS_BETWEEN_CHECKS, FIRST_COMPLETED)
                if turn not in sent:
                    unsent.popleft()
                take_from(turn)
        except BaseException:
            if self._client:  # Its tasks cannot be stopped, and must not write after the run.
                wait(running, _SECONDS_TO_DRAIN)
            executor.shutdown(wait=False)
            for number, future in sorted(sent.items()):
                if future.done() and not future.cancelled() and not future.exception():
                    take_from(number)
            raise


def processes_in_memory() -> int:
    """How many fit beside this one, where no forecast knows better."""
    return usable_memory() // _MEMORY_A_PROCESS - 1


@contextmanager
def rewording(reword: Callable[[str], str]) -> Iterator[None]:
    """For a task whose messages would otherwise differ from those of its sender."""
    yield
    if messages := _messages.get():
        messages[:] = [(name, level, reword(text)) for name, level, text in messages]


def _as_progress(report: Callable[[Item], object], item: Item) -> Progress:
    """Hides a job's stages, but still lets it be cancelled."""
    return lambda *_: report(item)


def _pickled(value: object) -> bytes:
    """Nothing, if it cannot be. The job is then done in this process."""
    with suppress(Exception):
        return cloudpickle.dumps(value)
    return b""


def _submit(executor: Executor, task: bytes, item: object) -> Future:
    return executor.submit(_small_job, task, _pickled(item), _this_process())


def _value(future: Future, otherwise: Callable[[], Value]) -> Value:
    try:
        answer: _Answer = future.result()
    except NotBegun:
        return otherwise()
    for name, level, text in answer.messages:
        logging.getLogger(name).log(level, text)
    return pickle.loads(answer.value)


@one_library_thread()
def _small_job(task: bytes, item: bytes, sender: tuple[str, int]) -> _Answer:
    """In a worker. One that is a thread of the sender logs for itself."""
    try:
        work = partial(_unpickled(task), pickle.loads(item), lambda *_: check_stopping())
    except Exception:
        raise NotBegun from None
    messages: list[_Message] = []
    if is_apart := sender != _this_process():
        _keep_messages()
    token = _messages.set(messages if is_apart else None)
    try:
        with in_this_thread():
            return _Answer(cloudpickle.dumps(work()), messages)
    finally:
        _messages.reset(token)
        forget_chunks()


_unpickled = lru_cache(maxsize=1)(pickle.loads)


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


class _Keeping(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (messages := _messages.get()) is not None:
            messages.append((record.name, record.levelno, record.getMessage()))


def _keep_messages() -> None:
    log = logging.getLogger("napari_meanshift")
    log.setLevel(logging.INFO)
    log.addHandler(_KEEPING)


_KEEPING = _Keeping()
