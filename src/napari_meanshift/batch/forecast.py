"""What a run will need in memory, disk and time; and refusing one that cannot fit."""

import shutil
import time
from collections import Counter
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import dask

from napari_meanshift.batch.catalogue import MIB, Needs
from napari_meanshift.batch.execution import Workers
from napari_meanshift.batch.request import Request
from napari_meanshift.batch.resuming import scratch_folder, work_folder
from napari_meanshift.batch.subject import Subject
from napari_meanshift.cli.console import say
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Stack
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.progress import silent
from napari_meanshift.io.chunk_cache import CAPACITY
from napari_meanshift.io.outputs import image_format
from napari_meanshift.io.writing import LARGEST_CHUNK
from napari_meanshift.tiling.resources import usable_memory
from napari_meanshift.tiling.workspace import Workspace

_PROGRAM_MEMORY = 300 * MIB
_TRIAL_PIXELS = 2**18
_WRITING_SECONDS_PER_BYTE = 8e-9
_WITH_PYRAMID = 4 / 3
_COMPRESSED = {"labels": 0.05, "zarr": 0.7, "tiff": 1.0}
"""The usual share of a result's bytes that its file takes."""


class Forecasts:
    """Adds up a run's jobs, which are done one after another."""

    def __init__(self, request: Request, workers: Workers) -> None:
        self._request, self._workers = request, workers
        self._peak = Needs(0)
        self._output_bytes = self._seconds = 0.0
        self._rates: dict[Any, float] = {}

    def add(self, subject: Subject, parameters: Parameters, output: Path) -> None:
        operation, stack = self._request.operation, subject.stack
        needs = operation.needs(stack, parameters, self._request.execution.tile)
        pixels, kind = prod(stack.shape), image_format(output)
        value_size = 4 if operation.gives_labels else stack.dtype.itemsize
        raw = pixels * value_size * (1 if operation.gives_labels else stack.length("C"))
        reducing = min(raw, 20 * LARGEST_CHUNK * value_size)  # Eight chunks and their copies.
        cached = min(stack.source.size * stack.dtype.itemsize, CAPACITY)
        needs = Needs(
            max(needs.worker_memory, reducing), needs.central_memory + cached, needs.scratch
        )
        self._fit_memory(needs)
        stored = raw * _WITH_PYRAMID * _COMPRESSED["labels" if operation.gives_labels else kind]
        needs = needs._replace(scratch=needs.scratch + raw * _WITH_PYRAMID * (kind == "tiff"))
        self._check_disk(output, stored, needs.scratch)
        if subject.kind not in self._rates:
            self._rates[subject.kind] = self._seconds_per_pixel(subject, parameters)
        self._seconds += pixels * self._rates[subject.kind] + raw * _WRITING_SECONDS_PER_BYTE
        self._peak = Needs(*map(max, self._peak, needs))
        self._output_bytes += stored

    def announce(self) -> None:
        count, peak = self._workers.count, self._peak
        if self._rates:
            memory = _PROGRAM_MEMORY + peak.central_memory + count * peak.worker_memory
            say(
                f"Expected with {count} worker{'s' * (count > 1)}: memory {_size(memory)}, "
                f"scratch space {_size(peak.scratch)}, output {_size(self._output_bytes)}, "
                f"time {_duration(self._seconds / count)}"
            )

    def _fit_memory(self, needs: Needs) -> None:
        """Unless the user chose their number, workers are dropped until the rest fit."""
        workers, limit = self._workers, usable_memory()
        central = _PROGRAM_MEMORY + needs.central_memory
        if not workers.client and self._request.execution.workers is None:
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
        places = [work_folder(output), scratch_folder(output, self._request.execution.scratch)]
        disks = [next(p for p in (place, *place.parents) if p.exists()) for place in places]
        needed: Counter[Any] = Counter()
        for disk, size in zip(disks, (self._output_bytes + stored, scratch), strict=True):
            needed[disk.stat().st_dev] += int(size)
        for disk in disks:
            size, free = needed[disk.stat().st_dev], shutil.disk_usage(disk).free
            left = (file.stat().st_size for place in set(places) for file in place.rglob("*"))
            if size > free and size > free + sum(left):
                raise InputError(
                    f"This needs about {_size(size)} of disk space in {disk}, which has "
                    f"{_size(free)} free: make room, or move the output or --scratch."
                )

    def _seconds_per_pixel(self, subject: Subject, parameters: Parameters) -> float:
        """On one thread, from a trial in the middle of the image."""
        pixels = min(prod(subject.stack.shape) // 16, _TRIAL_PIXELS)
        with dask.config.set(scheduler="synchronous"):
            for size in (pixels // 16, pixels):  # The first one loads the kernels.
                part, start = _middle(subject, size), time.perf_counter()
                result, _ = self._request.operation.apply(
                    part, parameters, None, Workspace(), silent
                )
                result.compute()
        return (time.perf_counter() - start) / prod(part.stack.shape)


def _middle(subject: Subject, pixels: int) -> Subject:
    image = subject.image
    sides = dict(zip(image.axes, image.shape, strict=True), T=1)
    while prod(sides[letter] for letter in image.spatial_axes) > max(pixels, 2**10):
        longest = max(image.spatial_axes, key=sides.__getitem__)
        sides[longest] = sides[longest] * 3 // 4
    lengths = zip(image.shape, map(sides.__getitem__, image.axes), strict=True)
    part = image.crop([slice((n - side) // 2, (n + side) // 2) for n, side in lengths])
    stack = Stack.of(part, channels=subject.keywords["channels"])
    return replace(subject, image=part, mask=None, stack=stack)


def _size(size: float) -> str:
    return f"{size / MIB:,.0f} MiB" if size < 2**30 else f"{size / 2**30:,.1f} GiB"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"
