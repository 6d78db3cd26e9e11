"""The steps of `filter`, `segment` and `objects`. One file is a batch of one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import typer

from napari_meanshift.batch.forecast import Forecasts
from napari_meanshift.batch.image_files import Products, check_distinct
from napari_meanshift.batch.jobs import Job, batch_jobs, find_inputs, is_batch
from napari_meanshift.batch.modes import write_modes
from napari_meanshift.batch.request import Request
from napari_meanshift.batch.resuming import Busy, claimed, fingerprint, scratch_folder, work_folder
from napari_meanshift.batch.shared_estimates import Estimates
from napari_meanshift.batch.subject import Subject
from napari_meanshift.batch.summary import Outcome, print_summary, save_summary
from napari_meanshift.cli.console import explain, progress_display, say
from napari_meanshift.cli.options import describe
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import recorded_values
from napari_meanshift.io.calibration import Metadata
from napari_meanshift.io.opening import open_image
from napari_meanshift.io.outputs import check_output, check_place, image_format
from napari_meanshift.tiling.chunks import check_chunks
from napari_meanshift.tiling.workspace import Workspace


def run_command(request: Request) -> None:
    files, execution = request.files, request.execution
    inputs = find_inputs(files.inputs)
    many = is_batch(files.inputs, inputs, files.output)
    jobs = [Job(inputs[0], request.selection.scene, files.output)]
    if many:
        jobs = batch_jobs(inputs, files.output, request.selection.scene, files.format)
    # Its folder outlasts a kill, and tells the same command that the outputs so far are its own.
    command = jobs[0].output.with_name(f"{jobs[0].output.name}.command")
    continues = many or work_folder(command).exists() or _lacks_further_outputs(request)
    with execution.started() as workers, progress_display() as progress:
        products = Products(execution, workers, progress, files.overwrite, continues)
        run = _Run(request, products, jobs, many)
        run.prepare()
        if not execution.dry_run:
            with nullcontext() if many else claimed(command):
                run.work()
    if many:
        print_summary(run.outcomes)
    if any(outcome.status == "failed" for outcome in run.outcomes):
        raise typer.Exit(1)


def _lacks_further_outputs(request: Request) -> bool:
    """Whether the result is there, but not all that is made from it: as after too many classes."""
    files, derived = request.files, request.derived
    further = [request.table, request.modes, derived.means, derived.classes, derived.save_classes]
    is_lacking = any(path and not path.exists() for path in further)
    return is_lacking and files.output.exists() and not files.overwrite


class _Run:
    def __init__(self, request: Request, products: Products, jobs: list[Job], many: bool) -> None:
        self.outcomes = list(map(Outcome, jobs))
        self._request, self._products, self._many = request, products, many
        self._measurements = self._measurements_for(request)
        self._forecasts = Forecasts(request, products.workers)

    def prepare(self) -> None:
        """Everything that can refuse a job, before any long work."""
        self._check_outputs()
        for outcome in self.outcomes:
            with self._isolated(outcome):
                self._open(outcome)
        opened = self._sound()
        estimates = Estimates(self._request, [s for _, s in opened], self._products.progress)
        for outcome, subject in opened:
            if outcome.parameters is not None:
                estimates.adopt(subject, outcome.parameters)
        for outcome, subject in opened:
            if outcome.parameters is None:
                with self._isolated(outcome):
                    outcome.parameters = estimates.of(subject)
                    self._forecasts.add(subject, outcome.parameters, outcome.job.output)
                    if self._request.execution.dry_run:
                        outcome.parameters = self._request.operation.completed(
                            subject, outcome.parameters
                        )
        used = {describe(o.parameters.model_dump()): None for o in self.outcomes if o.parameters}
        for line in used if len(used) <= 3 else ():  # Any more are left to the summary.
            say(f"Parameters: {line}")
        self._forecasts.announce()

    def work(self) -> None:
        """Jobs that another run is at are left for last, and then waited for."""
        try:
            taken = []
            for outcome, subject in self._sound():
                with self._isolated(outcome):
                    try:
                        self._process(outcome, subject, wait=False)
                    except Busy:
                        taken.append((outcome, subject))
            for outcome, subject in taken:
                with self._isolated(outcome):
                    say(f"Waiting for the other run that is writing {outcome.job.output}")
                    self._process(outcome, subject, wait=True)
            self._measure()
        finally:
            if self._many:
                save_summary(self.outcomes, self._request.files.output)

    def _measure(self) -> None:
        if self._measurements is None:
            return
        for outcome, subject in self._sound():
            with self._isolated(outcome):
                place = partial(self._place, outcome.job)
                table = self._measurements.add(subject, open_image(outcome.job.output), place)
                say(f"{outcome.job}: {len(table):,} labels")
        self._measurements.finish()

    def _measurements_for(self, request: Request) -> Any:
        if not (request.table or any(vars(request.derived).values())):
            return None
        from napari_meanshift.batch.measurements import Measurements  # Loads pandas.

        places = [path.resolve() for path in (*request.files.inputs, request.files.output)]
        whole = fingerprint(self._options, request.selection, request.derived, places)
        return Measurements(request.table, request.derived, self._products, whole)

    @property
    def _options(self) -> Any:
        request = self._request
        return request.operation.name, request.settings.given, request.files.per_file

    def _check_outputs(self) -> None:
        request, products = self._request, self._products
        inputs = [outcome.job.input for outcome in self.outcomes]
        inputs += filter(None, [request.files.mask, request.derived.apply_classes])
        further = list(
            filter(None, [request.modes, request.derived.means, request.derived.classes])
        )
        for path in (request.files.output, *further):
            check_place(path, inputs, as_folder=self._many)
            if not self._many:
                image_format(check_output(path, products.overwrite or products.continues))
        first = self.outcomes[0].job
        images = [first.output, *(self._place(first, path) for path in further)]
        if request.execution.scratch:
            images.append(scratch_folder(first.output, request.execution.scratch))
            check_place(images[-1], inputs)
        check_distinct(images + (self._measurements.check(inputs) if self._measurements else []))

    def _open(self, outcome: Outcome) -> None:
        job, request = outcome.job, self._request
        selection = replace(request.selection, scene=job.scene)
        subject = outcome.subject = Subject.open(job.input, selection, request.files.mask)
        radius = request.given(subject).get("spatial_radius", 1)  # Refuses a unit it cannot use.
        if radius < 1:
            say(f"Warning: in {job}, a radius of {radius:.2g} pixels reaches no neighbour.")
        check_chunks(subject.stack, request.execution.tile)
        if self._measurements:
            self._measurements.check_classes(subject)
        self._products.workers.check_shared(job.input)
        if not self._many:
            say(f"{job}: {subject}")
        exists = job.output.exists()  # Asked first, as another run may finish it at any moment.
        if record := self._products.finished(job.output, self._request_for(subject)):
            model = request.settings.model
            outcome.status, outcome.parameters = "skipped", model(**recorded_values(record, model))
        elif exists and self._many and not request.files.overwrite:
            raise InputError(
                f"{job.output} already exists, from another input or other settings: "
                "choose another folder, or pass --overwrite."
            )
        elif exists:
            check_output(job.output, request.files.overwrite, subject.image.files)

    def _process(self, outcome: Outcome, subject: Subject, wait: bool) -> None:
        request, products, start = self._request, self._products, time.perf_counter()
        operation, planned = request.operation, outcome.parameters
        assert planned is not None

        def compute(workspace: Workspace) -> tuple[Any, Metadata]:
            if self._many:
                say(f"[{self.outcomes.index(outcome) + 1}/{len(self.outcomes)}] {outcome.job}")
            tile = request.execution.tile
            data, used = operation.apply(subject, planned, tile, workspace, products.progress)
            if used != planned:
                say(f"Estimated: {describe({k: v for k, v in used if v != getattr(planned, k)})}")
            outcome.parameters = used
            return data, subject.result(
                operation.name, used, operation.gives_labels, request.settings.chosen
            )

        stage = "writing" if operation.gives_labels else "filtering"
        is_new = products.write_image(
            outcome.job.output,
            self._request_for(subject),
            stage,
            compute,
            planned.model_dump(),
            wait,
        )
        outcome.status = "done" if is_new else "skipped"
        outcome.seconds = time.perf_counter() - start
        if request.modes:
            write_modes(self._place(outcome.job, request.modes), subject, planned, products)

    def _request_for(self, subject: Subject) -> str:
        return fingerprint(self._options, subject.identity)

    def _place(self, job: Job, option: Path) -> Path:
        """A job's own file for an option that names a further image."""
        return option / job.output.name if self._many else option

    def _sound(self) -> list[tuple[Outcome, Subject]]:
        return [(o, o.subject) for o in self.outcomes if o.subject and o.status != "failed"]

    @contextmanager
    def _isolated(self, outcome: Outcome) -> Iterator[None]:
        """In a batch, any error is that of one job alone."""
        try:
            yield
        except Exception as error:
            if not self._many:
                raise
            outcome.status, outcome.error = "failed", explain(error)
            say(f"Failed on {outcome.job}: {outcome.error}")
