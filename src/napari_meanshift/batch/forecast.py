"""What a run will need in memory, disk and time; and refusing one that cannot fit."""

import logging
import shutil
from collections import Counter
from collections.abc import Hashable
from functools import cache
from math import prod
from pathlib import Path

from napari_meanshift.batch.resuming import scratch_folder, work_folder
from napari_meanshift.batch.shared_estimates import kind_of
from napari_meanshift.batch.workers import Workers
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import MIB, AnyOperation, Needs
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.progress import silent
from napari_meanshift.io.chunk_cache import CAPACITY
from napari_meanshift.io.formats import WRITTEN
from napari_meanshift.io.storage_tiles import LARGEST_CHUNK
from napari_meanshift.tiling.resources import in_this_thread, usable_memory
from napari_meanshift.tiling.timing import duration, seconds_per_pixel

log = logging.getLogger(__name__)

_PROGRAM_MEMORY = 300 * MIB
_WRITING_SECONDS_PER_BYTE = 8e-9
_WITH_PYRAMID = 4 / 3
_COMPRESSED = {"labels": 0.05, "zarr": 0.7, "tiff": 1.0}
"""The usual share of a result's bytes that its file takes."""


class Forecast:
    """Adds up a run's jobs."""

    def __init__(self, operation: AnyOperation, workers: Workers) -> None:
        self._operation, self._workers = operation, workers
        self._peak = Needs(0)
        self._output_bytes = self._seconds = 0.0
        self._rates: dict[Hashable, float] = {}
        self._memory, self._disk_of = usable_memory(), cache(_disk_of)

    def add(self, image: Image, parameters: Parameters, output: Path) -> None:
        operation = self._operation
        needs = operation.needs(image, parameters, self._workers.context)
        pixels, kind = image.n_pixels, WRITTEN[output.suffix.lower()]
        value_size = 4 if operation.gives_labels else image.dtype.itemsize
        raw = pixels * value_size * (1 if operation.gives_labels else image.length("C"))
        reducing = min(raw, 20 * LARGEST_CHUNK * value_size)  # Eight chunks and their copies.
        cached = min(prod(image.pixels.shape) * image.dtype.itemsize, CAPACITY)
        needs = Needs(
            max(needs.worker_memory, reducing), needs.central_memory + cached, needs.scratch
        )
        self._fit_memory(needs)
        stored = raw * _WITH_PYRAMID * _COMPRESSED["labels" if operation.gives_labels else kind]
        needs = needs._replace(scratch=needs.scratch + raw * _WITH_PYRAMID * (kind == "tiff"))
        self._check_disk(output, stored, needs.scratch)
        if kind_of(image) not in self._rates:
            with in_this_thread():
                self._rates[kind_of(image)] = seconds_per_pixel(
                    operation, image, parameters, silent
                )
        self._seconds += self.seconds_for(image) + raw * _WRITING_SECONDS_PER_BYTE
        self._peak = Needs(*map(max, self._peak, needs))
        self._output_bytes += stored

    def seconds_for(self, image: Image) -> float:
        """On one core; 0 if no image of its kind was added."""
        return image.n_pixels * self._rates.get(kind_of(image), 0)

    def room_for_processes(self, each: float) -> int:
        """How many fit, this one included, if each takes so many bytes beside the program."""
        return int(self._memory // (_PROGRAM_MEMORY + each))

    def announce(self, processes: int = 0, each: float = 0) -> None:
        """With further `processes`. In `each`, as in this one, a job takes so many bytes."""
        count, peak = self._workers.count, self._peak
        if self._rates:
            memory = _PROGRAM_MEMORY + peak.central_memory + count * peak.worker_memory
            memory = max(memory, (processes + 1) * (_PROGRAM_MEMORY + each))
            log.info(
                f"Expected with {count} worker{'s' * (count > 1)}: memory {_size(memory)}, "
                f"scratch space {_size(peak.scratch)}, output {_size(self._output_bytes)}, "
                f"time {duration(self._seconds / count)}"
            )

    def _fit_memory(self, needs: Needs) -> None:
        """Unless the user chose their number, workers are dropped until the rest fit."""
        workers, limit = self._workers, self._memory
        central = _PROGRAM_MEMORY + needs.central_memory
        if not workers.client and self._workers.execution.workers is None:
            workers.reduce_to(max(int((limit - central) // needs.worker_memory), 1))
        needed = central + (0 if workers.client else workers.count * needs.worker_memory)
        if needed > limit:
            remedy = "use fewer --workers or smaller --chunks"
            if needs.central_memory > needed / 2:
                remedy = "most is for the regions, so raise --min-size or --finest, or --crop"
            raise InputError(
                f"This needs about {_size(needed)} of memory, and the job has {_size(limit)}: "
                f"{remedy}."
            )
        if needs.worker_memory > workers.memory_each:
            raise InputError(
                f"Each thread needs about {_size(needs.worker_memory)} of memory, and the cluster "
                f"gives it {_size(workers.memory_each)}: use fewer threads, or smaller --chunks."
            )

    def _check_disk(self, output: Path, stored: float, scratch: float) -> None:
        """What an interrupted run left counts as free, since it is either used or removed."""
        places = [work_folder(output), scratch_folder(output, self._workers.execution.scratch)]
        # Not the places themselves, which another run may remove at any moment.
        disks = [self._disk_of(place.parent) for place in places]
        needed: Counter[int] = Counter()
        for (_, device, _), size in zip(disks, (self._output_bytes + stored, scratch), strict=True):
            needed[device] += int(size)
        for disk, device, free in disks:
            size = needed[device]
            left = (file.stat().st_size for place in set(places) for file in place.rglob("*"))
            if size > free and size > free + sum(left):
                raise InputError(
                    f"This needs about {_size(size)} of disk space in {disk}, which has "
                    f"{_size(free)} free: make room, or move the output or --scratch."
                )


def _disk_of(folder: Path) -> tuple[Path, int, int]:
    """The nearest folder that exists, its device, and the bytes that are free there."""
    disk = next(place for place in (folder, *folder.parents) if place.exists())
    return disk, disk.stat().st_dev, shutil.disk_usage(disk).free


def _size(size: float) -> str:
    return f"{size / MIB:,.0f} MiB" if size < 2**30 else f"{size / 2**30:,.1f} GiB"
