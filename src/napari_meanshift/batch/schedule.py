"""The order and the place in which a run's jobs are processed.

Small jobs of a batch run side by side. Any other has all the workers to itself, for its tiles.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from napari_meanshift.batch.forecast import Forecast
from napari_meanshift.batch.image_files import OutputWriter
from napari_meanshift.batch.isolation import Isolation
from napari_meanshift.batch.job_writing import write_job
from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.request import Request
from napari_meanshift.batch.resuming import Busy
from napari_meanshift.batch.side_by_side import SideBySide, processes_in_memory
from napari_meanshift.batch.small_jobs import JobOutcome, SmallJob, SmallJobWork, is_small
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import Progress

if TYPE_CHECKING:
    from napari_meanshift.batch.measurements import Measurements
    from napari_meanshift.batch.report.inspections import FieldInspection

STEP = "processing the fields"

_LONGEST_SMALL = 30
"""In seconds. A longer job keeps its finished tiles, so that it can be resumed."""
_LEAST_SECONDS_A_PIXEL = 1e-7
_BYTES_A_VALUE = 24
"""To hold a small image and its result, and to take their digests."""
_MODULES = [
    f"napari_meanshift.batch.{name}" for name in ("small_jobs", "job_tables", "report.inspections")
]

log = logging.getLogger(__name__)


class Schedule:
    """Its worker processes end with this context."""

    def __init__(
        self,
        request: Request,
        writer: OutputWriter,
        jobs: Sequence[Job],
        is_batch: bool,
        isolation: Isolation,
        by_field: Progress,
    ) -> None:
        self._request, self._writer, self._workers = request, writer, writer.workers
        self._isolation, self._by_field, self._is_batch = isolation, by_field, is_batch
        self._numbers = {job: number for number, job in enumerate(jobs)}
        self._side_by_side = SideBySide(writer.workers, _MODULES)
        self._small: set[Job] = set()
        self._taken: list[Job] = []
        self._most_processes = 0
        self._measurements: Measurements | None = None
        self.inspections: dict[Job, FieldInspection] = {}
        """Those that were made on the way."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._side_by_side.close()

    def get_ready(self) -> None:
        """Once the jobs are opened. A long batch's processes start during its estimates."""
        if self._is_batch and self._workers.context.chunks is None:
            self._small = {job for job in self._sound() if job.image and is_small(job.image)}
        pixels = sum(job.image.n_pixels for job in self._small if job.image and not job.receipt)
        if not self._request.execution.dry_run:
            self._side_by_side.expect(pixels * _LEAST_SECONDS_A_PIXEL, processes_in_memory())

    def settle(self, forecast: Forecast) -> tuple[int, float]:
        """Once they have parameters. Says how many more processes may run, and each one's bytes."""
        each = seconds = 0.0
        for job in [*self._small]:
            assert job.image is not None
            if job.status == "failed" or forecast.seconds_for(job.image) > _LONGEST_SMALL:
                self._small.remove(job)
            else:
                needs = self._request.operation.needs(
                    job.image, job.parameters, self._workers.context
                )
                held = _BYTES_A_VALUE * prod(job.image.pixels.shape)
                each = max(each, needs.worker_memory + needs.central_memory + needs.scratch + held)
                seconds += 0 if job.receipt else forecast.seconds_for(job.image)
        if each > self._workers.memory_each or forecast.room_for_processes(each) < 1:
            self._small.clear()
        self._most_processes = min(forecast.room_for_processes(each), len(self._small)) - 1
        self._side_by_side.expect(0, self._most_processes)
        return self._side_by_side.repaid_by(seconds, self._most_processes), each

    def process(self, measurements: "Measurements | None") -> None:
        """Jobs that another run is at are left for last, and then waited for."""
        jobs = self._sound()
        is_measuring = measurements and not measurements.is_up_to_date(jobs)
        self._measurements = measurements if is_measuring else None
        self._check_shared()
        work = self._work()
        for are_small, alike in groupby(jobs, self._small.__contains__):
            if are_small:
                items = [self._as_small(job) for job in alike]
                self._side_by_side.run(work, items, self._take, self._report, self._most_processes)
            else:
                for job in alike:
                    self._process_by_tiles(job, wait=False)
        self._side_by_side.close()
        for job in self._taken:
            log.info(f"Waiting for the other run that is writing {job.output}")
            if job in self._small:
                item = self._as_small(job)._replace(may_wait=True)
                self._report(item)
                self._take(item, partial(self._side_by_side.here, work, item))
            else:
                self._process_by_tiles(job, wait=True)
        if self._small:
            self._workers.context.progress(STEP, len(self._numbers), len(self._numbers))

    def _process_by_tiles(self, job: Job, wait: bool) -> None:
        self._by_field(STEP, self._numbers[job], len(self._numbers))
        with self._isolation(job):
            try:
                write_job(self._request, self._writer, job, self._count(job), wait)
            except Busy:
                self._taken.append(job)

    def _work(self) -> SmallJobWork:
        side = None
        if self._small and self._request.folders.report:
            from napari_meanshift.batch.report.batch_report import picture_side  # Loads pandas.

            side = picture_side(len(self._numbers))
        tabulator = self._measurements.tabulator if self._measurements else None
        folder = Path.cwd() if self._workers.client else None
        writer = self._writer
        return SmallJobWork(self._request, writer.overwrite, writer.run, tabulator, side, folder)

    def _check_shared(self) -> None:
        """A cluster that cannot see the outputs is refused for each job, as its tiles begin."""
        if self._small and self._workers.client:
            folders = [self._request.output, *self._request.further_outputs.values()]
            try:
                for folder in folders:
                    folder.mkdir(parents=True, exist_ok=True)
                    with TemporaryDirectory(".partial", ".meanshift-", folder) as new:
                        self._workers.check_shared(Path(new))
            except (InputError, OSError):
                self._small.clear()

    def _as_small(self, job: Job) -> SmallJob:
        needs_tables = self._measurements is not None and not self._measurements.has_tables_of(job)
        return SmallJob(job, self._count(job) or "", needs_tables)

    def _take(self, item: SmallJob, outcome_of: Callable[[], JobOutcome]) -> None:
        job = item.job
        with self._isolation(job):
            outcome = outcome_of()
            outcome.copy_to(job)
            self._writer.moved |= outcome.moved
            if outcome.error:
                raise InputError(outcome.error)
            if outcome.is_busy:
                self._taken.append(job)
            if job.recipe and job.receipt and not outcome.is_busy:  # Spares reading it again.
                job.recipe.input.seal(self._workers.context, job.receipt.input)
            if outcome.tables and self._measurements:
                self._measurements.keep(job, outcome.tables)
            if outcome.inspection:
                self.inspections[job] = outcome.inspection

    def _report(self, item: SmallJob) -> None:
        for progress in (self._by_field, self._workers.context.progress):
            progress(STEP, self._numbers[item.job], len(self._numbers))

    def _count(self, job: Job) -> str | None:
        return f"{self._numbers[job] + 1}/{len(self._numbers)}" if self._is_batch else None

    def _sound(self) -> list[Job]:
        return [job for job in self._numbers if job.image and job.status != "failed"]
