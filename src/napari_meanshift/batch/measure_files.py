"""The `measure` command's work."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from napari_meanshift.batch.batch_options import (
    Execution,
    Folders,
    Measures,
    Replacing,
    Selection,
    StainOptions,
)
from napari_meanshift.batch.catalogue import MEASURED_LIKE
from napari_meanshift.batch.further_inputs import files_of, open_named
from napari_meanshift.batch.image_files import OutputWriter, check_distinct
from napari_meanshift.batch.isolation import Isolation
from napari_meanshift.batch.job_listing import names_several, output_name
from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.label_pairs import paired_jobs
from napari_meanshift.batch.measure_schedule import MeasuredPair, PairMeasuring, measure_pairs
from napari_meanshift.batch.measurements import Measurements
from napari_meanshift.batch.measuring_plan import MeasuringPlan
from napari_meanshift.batch.plates import apply_plate_map
from napari_meanshift.batch.recipes import InputState, Recipe
from napari_meanshift.batch.report.batch_report import Report, picture_side, write_report
from napari_meanshift.batch.report.inspections import FieldInspection, inspection_of_pair
from napari_meanshift.batch.selection import open_beside, open_selected, open_whole
from napari_meanshift.batch.settings import as_path, take_named, take_options
from napari_meanshift.batch.summary import log_summary
from napari_meanshift.batch.workers import started
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.parameters import Parameters, Values
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.units import spacing_text
from napari_meanshift.io.formats import writer_for
from napari_meanshift.io.opening import open_image, scene_spelling
from napari_meanshift.io.outputs import StrPath, check_output, check_place
from napari_meanshift.io.record_files import read_record
from napari_meanshift.io.remembering import remembering
from napari_meanshift.measure.labelled import Labelled

log = logging.getLogger(__name__)


def measure_files(
    labels: Path, image: Path | None, options: Values, progress: Progress
) -> list[Job]:
    """The options that select are of the image; of the labels only if there is none."""
    asked, folders = _Asked(options, has_image=image is not None), Folders.take(options)
    measures, overwrite = asked.measures, Replacing.take(options).overwrite
    many = bool(folders.pattern) or any(map(names_several, filter(None, [labels, image])))
    jobs = [Job(image or labels, None, labels)]
    isolated, opened = Isolation(many), {}
    with remembering():
        if many:
            jobs = paired_jobs(labels, image, folders.pattern, asked.selection.scene)
        layout = apply_plate_map(folders.plate_map, jobs) if folders.plate_map else None
        for job in jobs:
            with isolated(job):
                opened[job] = asked.open(job)
    inputs = [file for job in jobs for file in (*job.files, job.output, *files_of(job.inputs))]
    read = filter(None, [*opened.values(), *(job.image for job in jobs)])
    inputs += [file for each in read for file in each.files]
    inputs += filter(None, [measures.apply_classes, folders.plate_map])
    place = _own_image if many else lambda _, option: option
    for option in measures.images:
        check_place(option, inputs, as_folder=many)
        for job in opened:
            writer_for(check_output(place(job, option), overwrite))
    with started(Execution.take(options), progress) as workers:
        writer = OutputWriter(workers, overwrite, continues=False)
        plan = asked.plan if asked.named else None
        measurements = Measurements(measures, writer, place, isolated, plan, layout)
        outputs = measurements.check(jobs, inputs, many) + measures.images
        page = None
        if many and image and folders.report and (path := measures.table):
            outputs.append(page := path.with_name(f"{path.stem}_report.html"))
            check_output(page, overwrite, inputs)
        check_distinct(outputs)
        for job, own in opened.items():
            with isolated(job):
                assert job.image is not None
                measurements.check_job(job, job.image)
                workers.check_shared(own.files[0], job.image.files[0])
        if workers.execution.dry_run:
            log.info(f"Would write {', '.join(map(str, outputs))}")
            return jobs
        if many:
            measurements.estimate([job for job in jobs if job.status != "failed"], per_file=False)
        inspections: dict[Job, FieldInspection | None] = {}

        def take(job: Job, results: Callable[[], MeasuredPair]) -> None:
            with isolated(job):
                tables, inspections[job] = results()
                measurements.keep(job, tables)
                measurements.add(job, lambda: (opened[job], job.image if image else None))
                job.status = "done"
                log.info(f"{job}: " * many + f"{len(tables.table):,} regions")

        side = picture_side(len(jobs)) if page else None
        work = PairMeasuring(measurements.tabulator, asked.stains, bool(image), side)
        sound = {job: own for job, own in opened.items() if job.status != "failed"}
        measure_pairs(work, sound, workers, take)
        measurements.finish()
        if page and any(job.status == "done" for job in jobs):

            def inspect(job: Job, side: int) -> FieldInspection:
                if known := inspections[job]:
                    return known
                pair = Labelled.of(opened[job], job.image)
                return inspection_of_pair(job, pair, side, workers.context)

            tables, title = measurements.table_paths, f"Measure: {labels.absolute().name}"
            write_report(Report(page, title, "label", tables, measurements.plate), jobs, inspect)
    if many:
        log_summary(jobs)
    return jobs


class _Asked:
    """The options that say how each pair of labels and image is opened and measured."""

    def __init__(self, options: Values, has_image: bool) -> None:
        self.selection, self.measures = Selection.take(options), Measures.take(options)
        self.stains = stains = StainOptions.take(options).parameters()
        assert MEASURED_LIKE.measurement is not None
        self.plan = MeasuringPlan.take(MEASURED_LIKE.measurement, options)
        self.named = take_named(options, MEASURED_LIKE.channel_inputs) | self.plan.named
        self._of_nuclei = _nucleus_parameters(options.pop("params"))
        self._masks = {name: as_path(name, x) for name, x in take_options(options, "mask").items()}
        self._has_image = has_image
        if not has_image and (self.measures.positive or stains.stains or stains.glass):
            raise InputError("Stains need the IMAGE as well as the LABELS.")
        if not has_image and (self.measures.means or self.measures.classifies):
            raise InputError("Mean colours and classes need the IMAGE as well as the LABELS.")

    def open(self, job: Job) -> Image:
        """Give the job its image and its further inputs, and return its labels."""
        selection = self.selection
        is_plain = selection == Selection(channels=selection.channels)
        selection = selection.replace(scene=selection.scene or scene_spelling(job.scene))
        if self._has_image and is_plain:
            selection = _as_recorded(selection, open_image(job.output), job.source)
        masks = {name: job.own_file_in(path) for name, path in self._masks.items()}
        image = open_selected(job.source, selection, **masks)
        labels = open_beside(job.output, image) if self._has_image else image
        if image.is_labels and not labels.is_labels:
            raise InputError(
                f"{job.input} holds labels: give the LABELS first, and then the IMAGE."
            )
        further = open_named(self.named, image, job.own_file_in)
        channels = [name for name, x in further.items() if isinstance(x, int)]
        if channels and not self._has_image:
            raise InputError(f"--{channels[0]} names a channel, which needs the IMAGE as well.")
        self.plan.check(image, further)
        job.image, job.inputs, job.scene = image, further | dict(image.beside), image.scene
        job.recipe = Recipe(InputState(image, selection), "measure")
        job.parameters, job.measuring = self._of_nuclei, self.plan.settings.on(image)
        return replace(labels, beside=image.beside)


def _own_image(job: Job, folder: Path) -> Path:
    return folder / output_name(job.file_set or job.input, job.scene, None)


def _nucleus_parameters(params: object) -> Parameters | None:
    """Those of --params. Labels that were corrected elsewhere no longer carry their own."""
    record = None if params is None else read_record(as_path("params", params))
    if not isinstance(record, dict) or not isinstance(recorded := record.get("parameters"), dict):
        return None
    names = [name for name in MEASURED_LIKE.parameters.model_fields if name.startswith("nucleus_")]
    return MEASURED_LIKE.parameters.checked(**{name: recorded.get(name) for name in names})


def _as_recorded(selection: Selection, labels: Image, image_path: StrPath) -> Selection:
    """Labels that a command or a panel made from this image know which part of it they cover."""
    source = (labels.record or {}).get("source", {})
    if "crop" in source and Path(source.get("file") or "").name == Path(image_path).name:
        selection = selection.replace(level=source["level"], crop=source["crop"])
        selection = selection.replace(scene=scene_spelling(source["scene"]))
        file_axes = open_image(image_path, scene=selection.scene).axes
        axes = source["axes"][len(source.get("layers", ())) > 1 :]
        if len(axes) < len(file_axes) and (at := file_axes.find("C")) >= 0:
            axes = axes[:at] + "C" + axes[at:]  # A layer for each channel.
        is_calibrated = source["units"] or set(source["spacing"] or [1]) != {1}
        spacing = spacing_text(source["spacing"], source["units"]) if is_calibrated else None
        return selection.replace(axes=axes, spacing=spacing)
    if "layers" not in source:
        return selection
    image = open_whole(image_path, selection)  # The layer's file was not known.
    corner = labels.corner_on(image) or {}
    short = [letter for letter in corner if labels.length(letter) < image.length(letter)]
    ranges = [f"{a}={corner[a]}:{corner[a] + labels.length(a)}" for a in short]
    return selection.replace(crop=ranges or None)
