"""The hidden folder beside an output, in which its run works and from which it resumes.

    .NAME.partial/lock          held while a run is alive
    .NAME.partial/KEY/          the draft, and the workspace unless that is placed elsewhere

KEY stands for the input and every setting, so that a changed run never meets old tiles.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from napari_meanshift.core.errors import NO_ROOM, InputError
from napari_meanshift.io.outputs import remove


class Busy(InputError):
    """Another run is writing the same output."""


def fingerprint(*facts: object) -> str:
    text = json.dumps(facts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def file_fingerprint(paths: Iterable[Path]) -> str:
    """Changes when any of these files does, or any file in these stores."""
    digest = hashlib.sha256()
    for path in map(Path.resolve, paths):
        for folder, folders, names in os.walk(path) if path.is_dir() else [("", [], [str(path)])]:
            folders.sort()
            for file in (Path(folder, name) for name in sorted(names)):
                status = file.stat()
                digest.update(os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns}\n"))
    return digest.hexdigest()


def work_folder(output: Path) -> Path:
    return output.absolute().with_name(f".{output.name}.partial")


def scratch_folder(output: Path, scratch: Path | None) -> Path:
    """Where the run for `output` keeps its workspace."""
    if scratch is None:
        return work_folder(output)
    return scratch.absolute() / f"meanshift-{fingerprint(work_folder(output).resolve())}"


@contextmanager
def claimed(output: Path, scratch: Path | None = None, wait: bool = False) -> Iterator[Path]:
    """Hold the folders of `output` for this run. They stay only if resuming could help."""
    folder = work_folder(output)
    lock = _locked(folder / "lock", output, wait)
    is_resumable = False
    try:
        yield folder
    except BaseException as error:
        is_resumable = _is_passing(error)
        raise
    finally:
        if not is_resumable:
            _clear(folder)
            if scratch is not None:
                remove(scratch_folder(output, scratch))
            with suppress(OSError):  # Windows cannot remove a file that is open.
                (folder / "lock").unlink()
        lock.release()
        with suppress(OSError):
            folder.rmdir()


def folder_for(key: str, parent: Path) -> Path:
    """The folder for `key` in a claimed `parent`, from which the work of other keys is removed."""
    parent.mkdir(parents=True, exist_ok=True)
    _clear(parent, key)
    (parent / key).mkdir(exist_ok=True)
    return parent / key


def _clear(folder: Path, *kept: str) -> None:
    for entry in folder.iterdir():
        if entry.name not in ("lock", *kept):
            remove(entry)


def _locked(path: Path, output: Path, wait: bool) -> FileLock:
    """The system frees the lock of a killed run."""
    while True:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(path)
            lock.acquire(blocking=False)
        except FileNotFoundError:
            continue  # The other run has just removed the folder.
        except Timeout:
            if not wait:
                raise Busy(f"Another run is writing {output}.") from None
            time.sleep(0.2)
        else:
            return lock


def _is_passing(error: BaseException) -> bool:
    """Bad input would fail again, and a full disk must not be left full."""
    cause = error.__cause__ if isinstance(error, InputError) else error
    code = getattr(cause, "errno", None)
    return code not in NO_ROOM and (code is not None or not isinstance(error, InputError))
