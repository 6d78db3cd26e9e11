"""Measuring the pairs of labels and images in a folder, of which small ones go side by side."""

from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

from napari_meanshift.batch.job_tables import JobTables, Tabulator
from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.report.inspections import FieldInspection, inspection_of_pair
from napari_meanshift.batch.side_by_side import SideBySide, processes_in_memory
from napari_meanshift.batch.small_jobs import is_small
from napari_meanshift.batch.workers import Workers
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.progress import Progress
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.stains.stain_parameters import StainParameters

_STEP = "measuring the fields"


class MeasuredPair(NamedTuple):
    tables: JobTables
    inspection: FieldInspection | None


@dataclass(frozen=True)
class PairMeasuring:
    """All that is done with a pair, in a form that can be sent to another process."""

    tabulator: Tabulator
    stains: StainParameters
    has_image: bool
    picture_side: int | None
    """None without a report."""

    def __call__(self, pair: tuple[Job, Image], progress: Progress) -> MeasuredPair:
        return self.measure(*pair, Context(progress, is_attended=False))

    def measure(self, job: Job, labels: Image, context: Context) -> MeasuredPair:
        image, inspection = job.image if self.has_image else None, None
        tables = self.tabulator.tabulate(job, labels, image, context, self.stains).tables
        if self.picture_side:
            with suppress(Exception):  # The report tries again, and says what fails.
                pair = Labelled.of(labels, image)
                inspection = inspection_of_pair(job, pair, self.picture_side, context)
        return MeasuredPair(tables, inspection)


def measure_pairs(
    work: PairMeasuring,
    labels: Mapping[Job, Image],
    workers: Workers,
    take: Callable[[Job, Callable[[], MeasuredPair]], None],
) -> None:
    """`take` gets each job in turn, with a function that gives its results, or raises."""
    context, numbers = workers.context, {job: number for number, job in enumerate(labels)}

    def goes_whole(pair: tuple[Job, Image]) -> bool:
        job, own = pair
        is_free = len(labels) > 1 and context.chunks is None
        return is_free and all(map(is_small, filter(None, [own, job.image])))

    with closing(SideBySide(workers, [__name__])) as side_by_side:
        for are_small, pairs in groupby(labels.items(), goes_whole):
            if are_small:
                side_by_side.run(
                    work,
                    list(pairs),
                    lambda pair, results: take(pair[0], results),
                    lambda pair: context.progress(_STEP, numbers[pair[0]], len(labels)),
                    processes_in_memory(),
                )
            else:
                for job, own in pairs:
                    take(job, partial(work.measure, job, own, context))
    if len(labels) > 1:
        context.progress(_STEP, len(labels), len(labels))
