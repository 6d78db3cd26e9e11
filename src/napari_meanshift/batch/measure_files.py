"""The `measure` command's work."""

import logging
from dataclasses import replace
from pathlib import Path

from napari_meanshift.batch.batch_options import (
    Execution,
    Measures,
    Replacing,
    Selection,
    StainOptions,
)
from napari_meanshift.batch.catalogue import MEASURED_LIKE
from napari_meanshift.batch.further_inputs import files_of, open_named
from napari_meanshift.batch.image_files import OutputWriter, check_distinct
from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.measurements import Measurements
from napari_meanshift.batch.measuring_plan import MeasuringPlan
from napari_meanshift.batch.recipes import InputState, Recipe
from napari_meanshift.batch.selection import open_beside, open_selected, open_whole
from napari_meanshift.batch.settings import as_path, take_named, take_options
from napari_meanshift.batch.workers import started
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.parameters import Parameters, Values
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.units import spacing_text
from napari_meanshift.io.formats import writer_for
from napari_meanshift.io.opening import open_image, scene_spelling
from napari_meanshift.io.outputs import check_output
from napari_meanshift.io.record_files import read_record

log = logging.getLogger(__name__)


def measure_file(
    labels_path: Path, image_path: Path | None, options: Values, progress: Progress
) -> None:
    """The options that select are of the image; of the labels only if there is none."""
    selection, measures = Selection.take(options), Measures.take(options)
    stains = StainOptions.take(options).parameters()
    assert MEASURED_LIKE.measurement is not None
    plan = MeasuringPlan.take(MEASURED_LIKE.measurement, options)
    named = take_named(options, MEASURED_LIKE.channel_inputs) | plan.named
    of_nuclei = _nucleus_parameters(options.pop("params"))
    masks = {name: as_path(name, x) for name, x in take_options(options, "mask").items()}
    if image_path is None and (measures.positive or stains.stains or stains.glass):
        raise InputError("Stains need the IMAGE as well as the LABELS.")
    if image_path is None and (measures.means or measures.classifies):
        raise InputError("Mean colours and classes need the IMAGE as well as the LABELS.")
    if image_path and selection == Selection(channels=selection.channels):
        selection = _as_recorded(selection, open_image(labels_path), image_path)
    image = open_selected(image_path or labels_path, selection, **masks)
    labels = open_beside(labels_path, image) if image_path else image
    if image.is_labels and not labels.is_labels:
        raise InputError(f"{image_path} holds labels: give the LABELS first, and then the IMAGE.")
    further = open_named(named, image)
    if image_path is None and (channels := [k for k, x in further.items() if isinstance(x, int)]):
        raise InputError(f"--{channels[0]} names a channel, which needs the IMAGE as well.")
    plan.check(image, further)
    further |= image.beside
    labels = replace(labels, beside=image.beside)
    inputs = [labels_path, *filter(None, [image_path, measures.apply_classes]), *files_of(further)]
    overwrite = Replacing.take(options).overwrite
    for path in measures.images:
        writer_for(check_output(path, overwrite, inputs))
    with started(Execution.take(options), progress) as workers:
        writer = OutputWriter(workers, overwrite, continues=False)
        measurements = Measurements(measures, writer, plan=plan if named else None)
        outputs = measurements.check(inputs) + measures.images
        check_distinct(outputs)
        measurements.check_image(image)
        workers.check_shared(*inputs[:2])
        if workers.execution.dry_run:
            log.info(f"Would write {', '.join(map(str, outputs))}")
            return
        recipe = Recipe(InputState(image, selection), "measure")
        job = Job(image_path or labels_path, image.scene, labels_path, recipe=recipe)
        job.image, job.inputs, job.measuring = image, further, plan.settings.on(image)
        job.parameters = of_nuclei
        table = measurements.add(job, labels, image if image_path else None, stains)
        log.info(f"{len(table):,} regions")
        measurements.finish()


def _nucleus_parameters(params: object) -> Parameters | None:
    """Those of --params. Labels that were corrected elsewhere no longer carry their own."""
    record = None if params is None else read_record(as_path("params", params))
    if not isinstance(record, dict) or not isinstance(recorded := record.get("parameters"), dict):
        return None
    names = [name for name in MEASURED_LIKE.parameters.model_fields if name.startswith("nucleus_")]
    return MEASURED_LIKE.parameters.checked(**{name: recorded.get(name) for name in names})


def _as_recorded(selection: Selection, labels: Image, image_path: Path) -> Selection:
    """Labels that a command or a panel made from this image know which part of it they cover."""
    source = (labels.record or {}).get("source", {})
    if "crop" in source and Path(source.get("file") or "").name == image_path.name:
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
