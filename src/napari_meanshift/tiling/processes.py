"""Worker processes, for work that holds the GIL too often for threads.

multiprocessing would run a script again in each worker, and forking is unsafe beside Qt. So each
worker is a new interpreter that reads tasks from a pipe. It ends when that closes, which the system
sees to even if this process is killed.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from typing import IO, Any

from napari_meanshift.core.errors import InputError

_SECONDS_TO_STOP = 3
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)

_is_stopping = threading.Event()


class NotBegun(Exception):
    """No worker could take the task."""


class Stopped(BaseException):
    """Ends a worker's task, once its pool is shut down."""


def check_stopping() -> None:
    """For a task to call wherever it may safely end."""
    if _is_stopping.is_set():
        raise Stopped


class ProcessPool(Executor):
    """A task is a function of a module, with arguments and a result that `pickle` can take.

    It starts empty, and may grow to the `most` workers. Each imports the `modules` as it starts.
    One that dies fails its own task alone.
    """

    def __init__(self, most: int, modules: Sequence[str] = ()) -> None:
        self._modules, self._threads = modules, ThreadPoolExecutor(most)
        self._workers: list[_Worker] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._next_in_line = threading.Lock()

    @property
    def size(self) -> int:
        return len(self._workers)

    def grow_to(self, size: int) -> None:
        """Does not wait for the new workers to be ready."""
        while self.size < size:
            self._workers.append(_Worker(self._modules))
            self._idle.put(self._workers[-1])

    def shrink_to(self, size: int) -> None:
        """While no task runs."""
        while self.size > size:
            self._workers.remove(worker := self._idle.get())
            worker.clean_up()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        return self._threads.submit(self._run, pickle.dumps((function, arguments, keywords)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Unless it is to `wait`, running tasks are asked to stop. No worker outlives this call."""
        self._threads.shutdown(wait, cancel_futures=cancel_futures or not wait)
        for worker in self._workers:
            worker.dismiss()
        for worker in self._workers:
            worker.wait()
        self._threads.shutdown()
        for worker in self._workers:
            worker.clean_up()

    def _run(self, task: bytes) -> Any:
        # Else a thread that has just freed a worker would take it again, ahead of an older task.
        with self._next_in_line:
            worker = self._idle.get()
        try:
            return worker.run(task)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self, modules: Sequence[str]) -> None:
        self._modules, self._lock = modules, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_ready = self._is_busy = self._is_dismissed = False
        self._start()

    def run(self, task: bytes) -> Any:
        process = self._process
        if process is None or not (self._is_ready or _receive(process.stdout)):
            raise NotBegun
        with self._lock, suppress(OSError):  # If it has died, there will be no answer.
            if self._is_dismissed:
                raise NotBegun
            self._is_ready = self._is_busy = True
            _send(process.stdin, task)
        answer, self._is_busy = _receive(process.stdout), False
        if not answer:
            with self._lock:
                if self._is_dismissed:
                    raise Stopped
                self.clean_up()
                self._start()
            raise InputError(
                "Its worker process died, perhaps for lack of memory: use fewer --workers."
            )
        result, error = pickle.loads(answer)
        if error is not None:
            raise error
        return result

    def dismiss(self) -> None:
        with self._lock, suppress(OSError):
            self._is_dismissed = True
            if self._process and self._process.stdin:
                if not self._is_busy:
                    self._process.kill()
                self._process.stdin.close()

    def wait(self) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_STOP)
            self._process.kill()

    def clean_up(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # Closes its pipes, and waits for it.
                self._process.kill()

    def _start(self) -> None:
        self._process, self._is_ready = None, False
        if getattr(sys, "frozen", False) or not sys.executable:  # It would start the application.
            return
        code = f"from {__name__} import serve; serve()"
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code, *self._modules],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                # Ctrl+C is for this process, which then stops its workers in good order.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )


def serve() -> None:
    """The life of a worker."""
    # What a library prints must not get into the answers. And on Windows, loading a library would
    # wait for a thread that reads the standard input.
    tasks, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    waiting: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(tasks, waiting), daemon=True).start()
    try:
        for name in sys.argv[1:]:
            import_module(name)
        _send(answers, b"ready")
        while task := waiting.get():
            try:
                function, arguments, keywords = pickle.loads(task)
                answer = pickle.dumps((function(*arguments, **keywords), None))
            except Exception as error:
                answer = pickle.dumps((None, error))
            _send(answers, answer)
    finally:
        os._exit(0)


def _listen(tasks: IO[bytes], waiting: SimpleQueue[bytes]) -> None:
    while task := _receive(tasks):
        waiting.put(task)
    _is_stopping.set()
    waiting.put(b"")
    time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


def _send(pipe: Any, message: bytes) -> None:
    pipe.write(len(message).to_bytes(8) + message)
    pipe.flush()


def _receive(pipe: Any) -> bytes:
    """Nothing, if the other end has closed."""
    size = int.from_bytes(head) if len(head := pipe.read(8)) == 8 else 0
    message = pipe.read(size)
    return message if len(message) == size else b""
