"""The `measure` command's work."""

from pathlib import Path

from napari_meanshift.cli.console import progress_display, say
from napari_meanshift.cli.execution import Execution
from napari_meanshift.cli.image_commands import Derived
from napari_meanshift.cli.runs.measurements import Measurements
from napari_meanshift.cli.runs.products import Products, check_distinct
from napari_meanshift.cli.runs.subject import Subject
from napari_meanshift.cli.selection import Selection
from napari_meanshift.errors import InputError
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
    subject = Subject.open(image_path or labels_path, selection)
    labels = selection.open_beside(labels_path, image_path) if image_path else subject.image
    inputs = [labels_path, *filter(None, [image_path, derived.apply_classes])]
    images = list(filter(None, [derived.means, derived.classes]))
    for path in images:
        image_format(check_output(path, overwrite, inputs))
    with execution.started() as workers, progress_display() as progress:
        products = Products(execution, workers, progress, overwrite, continues=False)
        measurements = Measurements(output, derived, products, subject.identity)
        outputs = measurements.check(inputs) + images
        check_distinct(outputs)
        workers.check_shared(*inputs[:2])
        if execution.dry_run:
            say(f"Would write {', '.join(map(str, outputs))}")
            return
        table = measurements.add(subject, labels, channels=subject.keywords["channels"])
        say(f"{len(table):,} regions")
        measurements.finish()
