"""The `measure` command's work."""

import math
from dataclasses import replace
from pathlib import Path

from napari_meanshift.batch.execution import Execution
from napari_meanshift.batch.image_files import Products, check_distinct
from napari_meanshift.batch.measurements import Measurements
from napari_meanshift.batch.selection import Selection
from napari_meanshift.batch.subject import Subject
from napari_meanshift.cli.console import progress_display, say
from napari_meanshift.cli.image_commands import Derived
from napari_meanshift.cli.options import shown
from napari_meanshift.core.errors import InputError
from napari_meanshift.io.opening import OpenedImage, open_image
from napari_meanshift.io.outputs import check_output, image_format


def measure_file(
    labels_path: Path,
    image_path: Path | None,
    output: Path,
    overwrite: bool,
    selection: Selection,
    execution: Execution,
    derived: Derived,
) -> None:
    """`selection` is of the image; of the labels only if there is none."""
    if image_path is None and (derived.means or derived.classifies):
        raise InputError("Mean colours and classes need the IMAGE as well as the LABELS.")
    if image_path and selection == Selection(channels=selection.channels):
        selection = _as_recorded(selection, open_image(labels_path), image_path)
    subject = Subject.open(image_path or labels_path, selection)
    labels = selection.open_beside(labels_path, image_path) if image_path else subject.image
    if subject.image.is_labels and not labels.is_labels:
        raise InputError(f"{image_path} holds labels: give the LABELS first, and then the IMAGE.")
    inputs = [labels_path, *filter(None, [image_path, derived.apply_classes])]
    images = list(filter(None, [derived.means, derived.classes]))
    for path in images:
        image_format(check_output(path, overwrite, inputs))
    with execution.started() as workers, progress_display() as progress:
        products = Products(execution, workers, progress, overwrite, continues=False)
        measurements = Measurements(output, derived, products, subject.identity)
        outputs = measurements.check(inputs) + images
        check_distinct(outputs)
        measurements.check_classes(subject, subject.keywords["channels"])
        workers.check_shared(*inputs[:2])
        if execution.dry_run:
            say(f"Would write {', '.join(map(str, outputs))}")
            return
        table = measurements.add(subject, labels, channels=subject.keywords["channels"])
        say(f"{len(table):,} regions")
        measurements.finish()


def _as_recorded(selection: Selection, labels: OpenedImage, image_path: Path) -> Selection:
    """Labels that a command or a panel made from this image know which part of it they cover."""
    source = (labels.record or {}).get("source", {})
    if "layers" in source:
        return replace(selection, crop=_crop_under(labels, selection.open(image_path)))
    if "crop" not in source or Path(source.get("file", "")).name != image_path.name:
        return selection
    spacing = source["spacing"] and shown(source["spacing"], exact=True) + (source["units"] or "")
    part = {name: source[name] for name in ("scene", "level", "crop", "axes")}
    return replace(selection, spacing=spacing, **part)


def _crop_under(labels: OpenedImage, image: OpenedImage) -> str | None:
    """From the labels' position, since a panel records its crop in the axes of a layer."""
    starts = {
        letter: round((labels.position(letter) - image.position(letter)) / image.pixel_size(letter))
        for letter in labels.spatial_axes
        if math.isclose(labels.pixel_size(letter), image.pixel_size(letter), rel_tol=1e-4)
    }
    if "T" in labels.axes:
        starts["T"] = labels.first_frame - image.first_frame
    own, whole = (dict(zip(x.axes, x.shape, strict=True)) for x in (labels, image))
    ranges = [
        f"{letter}={start}:{start + own[letter]}"
        for letter, start in starts.items()
        if own[letter] < whole.get(letter, 0) and start >= 0
    ]
    return ",".join(ranges) or None
