"""Compiling the kernels that are not cached yet: reporting it, and doing it in another process.

numba's compiler is Python, so it holds the GIL for seconds, and a window in the same process
would freeze. A second process fills the cache on disk instead, from which this one then loads.
"""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

from numba.core import event
from numba.core.dispatcher import Dispatcher

from napari_meanshift.core.progress import COMPILING, Progress

_watchers: list[tuple[Progress, "_Helper | None"]] = []


@contextmanager
def watching_compilation(progress: Progress, apart: bool = False) -> Iterator[None]:
    """Report the stage `COMPILING`, from any thread; with `apart`, compile in another process."""
    helper = _Helper() if apart else None
    _watchers.append((progress, helper))
    try:
        yield
    finally:
        _watchers.remove((progress, helper))
        if helper:
            helper.close()


def compile_kernel(entry: Dispatcher, compile_here: Callable[..., object], types: object) -> object:
    """What `Dispatcher.compile` does, for an entry whose arguments have those `types`."""
    watchers = list(_watchers)
    if not watchers:
        return compile_here(types)
    with suppress(_NotCached), event.install_listener("numba:compile", _OnlyFromCache()):
        return compile_here(types)
    _report(watchers, 0)
    helper = next((helper for _, helper in watchers if helper), None)
    if helper and entry.stats.cache_path:
        helper.compile(entry, types)
    compiled = compile_here(types)
    _report(watchers, 1)
    return compiled


def serve() -> None:
    """The other process: compile what is asked for, until the pipe closes."""
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            module, name, types = pickle.load(sys.stdin.buffer)
            getattr(import_module(module), name).compile(types)
            print("compiled", flush=True)


class _NotCached(Exception):
    pass


class _OnlyFromCache(event.Listener):
    """Stops this thread as it begins to compile."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def on_start(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            raise _NotCached

    def on_end(self, _: event.Event) -> None:
        pass


class _Helper:
    """Started when first needed. If it fails, the kernel is not in the cache, and compiles here."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def compile(self, entry: Dispatcher, types: object) -> None:
        with self._lock, suppress(OSError):
            if self._is_closed:
                return
            self._process = process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            assert process.stdin and process.stdout  # noqa: PT018
            process.stdin.write(pickle.dumps((entry.__module__, entry.__name__, types)))
            process.stdout.readline()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._process:
                self._process.kill()
                self._process.communicate()


def _report(watchers: list[tuple[Progress, _Helper | None]], done: int) -> None:
    for progress, _ in watchers:
        # The kernel may be another run's, so cancelling waits for this run's next report.
        with suppress(Exception):
            progress(COMPILING, done, 1)
