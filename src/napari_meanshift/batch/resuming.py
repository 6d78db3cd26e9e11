"""The hidden folder beside an output, in which its run works and from which it resumes.

    .NAME.partial/lock          held while a run is alive
    .NAME.partial/KEY/          the draft, and the workspace unless that is placed elsewhere

KEY stands for the input and every setting, so that a changed run never meets old tiles.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from napari_meanshift.batch.digests import fingerprint
from napari_meanshift.core.errors import NO_ROOM, InputError
from napari_meanshift.io.outputs import real_path, remove


class Busy(InputError):
    """Another run is writing the same output."""


def work_folder(output: Path) -> Path:
    return output.absolute().with_name(f".{output.name}.partial")


def scratch_folder(output: Path, scratch: Path | None) -> Path:
    """Where the run for `output` keeps its workspace."""
    if scratch is None:
        return work_folder(output)
    return scratch.absolute() / f"meanshift-{fingerprint(real_path(work_folder(output)))}"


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


def run_number(marker: Path) -> int | None:
    """That of the run which set this `marker`, if it has not come to its end."""
    with suppress(OSError):
        return marker.stat().st_mtime_ns
    return None


@contextmanager
def marked(marker: Path) -> Iterator[int]:
    """Number a run. The same command gets the same number while this runs, or if it is killed."""
    marker.parent.mkdir(parents=True, exist_ok=True)
    with marker.open("a") as file:
        number = os.fstat(file.fileno()).st_mtime_ns
    try:
        yield number
    except BaseException as error:
        if not _is_passing(error):
            marker.unlink(missing_ok=True)
        raise
    marker.unlink(missing_ok=True)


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
        except (FileNotFoundError, FileExistsError):
            # The other run has just removed the folder, unless a file or a dead link is in the way.
            if any(p.is_file() or (p.is_symlink() and not p.exists()) for p in path.parents):
                raise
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
