"""The parameters with which each job's measurement finds what it needs in a channel."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from napari_meanshift.batch.digests import fingerprint
from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.measuring_plan import MeasuringPlan
from napari_meanshift.batch.shared_estimates import PooledEstimates, kind_of
from napari_meanshift.core.operation import Context
from napari_meanshift.core.record import Record


def estimate_measuring(
    plan: MeasuringPlan,
    jobs: Sequence[Job],
    earlier: Mapping[Job, Record],
    per_file: bool,
    context: Context,
    isolated: Callable[[Job], AbstractContextManager[object]],
) -> None:
    """Set each job's `measuring`. `earlier` is what the last table's record says of it.

    Its estimates are kept, so that added files compare with the rest, unless they found nothing.
    """
    finder, model = plan.measurement.finder, plan.settings.model
    images = {job: image for job in jobs if (image := plan.searched(job))}
    notes = {job: earlier.get(job, {}).get("measuring", {}) for job in images}
    known = {
        job: model.checked(
            **{name: earlier[job]["parameters"].get(name) for name in model.settings()}
        )
        for job, note in notes.items()
        if note.get("asked") == fingerprint(plan.asked(job), per_file)
    }
    growing = {kind_of(image) for job, image in images.items() if job not in known}
    pool = PooledEstimates(finder, plan.settings, per_file, list(images.values()), context)
    for job, parameters in known.items():
        if notes[job].get("found"):
            pool.keep(images[job], parameters)
    for job, image in images.items():
        with isolated(job):
            is_settled = job in known and (per_file or kind_of(image) not in growing)
            job.measuring = known[job] if is_settled else pool.of(image)
