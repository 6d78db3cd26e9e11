"""The `measure` command's work."""

import logging
from pathlib import Path

from napari_meanshift.batch.batch_options import Execution, Measures, Replacing, Selection
from napari_meanshift.batch.image_files import OutputWriter, check_distinct
from napari_meanshift.batch.measurements import Measurements
from napari_meanshift.batch.selection import identity_of, open_beside, open_selected, open_whole
from napari_meanshift.batch.workers import started
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.parameters import Values
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.units import spacing_text
from napari_meanshift.io.formats import writer_for
from napari_meanshift.io.opening import open_image
from napari_meanshift.io.outputs import check_output

log = logging.getLogger(__name__)


def measure_file(
    labels_path: Path, image_path: Path | None, options: Values, progress: Progress
) -> None:
    """The options that select are of the image; of the labels only if there is none."""
    selection, measures = Selection.take(options), Measures.take(options)
    if image_path is None and (measures.means or measures.classifies):
        raise InputError("Mean colours and classes need the IMAGE as well as the LABELS.")
    if image_path and selection == Selection(channels=selection.channels):
        selection = _as_recorded(selection, open_image(labels_path), image_path)
    image = open_selected(image_path or labels_path, selection)
    labels = open_beside(labels_path, image) if image_path else image
    if image.is_labels and not labels.is_labels:
        raise InputError(f"{image_path} holds labels: give the LABELS first, and then the IMAGE.")
    inputs = [labels_path, *filter(None, [image_path, measures.apply_classes])]
    overwrite, identity = Replacing.take(options).overwrite, identity_of(image, selection)
    for path in measures.images:
        writer_for(check_output(path, overwrite, inputs))
    with started(Execution.take(options), progress) as workers:
        writer = OutputWriter(workers, overwrite, continues=False)
        measurements = Measurements(measures, writer, identity, [])
        outputs = measurements.check(inputs) + measures.images
        check_distinct(outputs)
        measurements.check_classes(image)
        workers.check_shared(*inputs[:2])
        if workers.execution.dry_run:
            log.info(f"Would write {', '.join(map(str, outputs))}")
            return
        table = measurements.add(labels, image if image_path else None, identity)
        log.info(f"{len(table):,} regions")
        measurements.finish()


def _as_recorded(selection: Selection, labels: Image, image_path: Path) -> Selection:
    """Labels that a command or a panel made from this image know which part of it they cover."""
    source = (labels.record or {}).get("source", {})
    is_calibrated = labels.units or set(labels.geometry.sizes) != {1}
    if "layers" in source:  # Its crop is in the axes of a layer, so the labels' position counts.
        image = open_whole(image_path, selection)
        if labels.units and labels.geometry.spatial_axes == image.geometry.spatial_axes:
            selection = selection.replace(spacing=spacing_text(labels.spacing, labels.units))
        corner = labels.corner_on(open_whole(image_path, selection)) or {}
        short = [letter for letter in corner if labels.length(letter) < image.length(letter)]
        ranges = [f"{a}={corner[a]}:{corner[a] + labels.length(a)}" for a in short]
        return selection.replace(crop=ranges or None)
    if "crop" not in source or Path(source.get("file") or "").name != image_path.name:
        return selection
    part = {name: source[name] for name in ("scene", "level", "crop", "axes")}
    spacing = spacing_text(source["spacing"], source["units"]) if is_calibrated else None
    return selection.replace(spacing=spacing, **part)
