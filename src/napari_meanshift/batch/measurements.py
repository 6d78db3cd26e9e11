"""What is made from labels and their images: one table, counts, mean colours and classes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_meanshift.batch.image_files import Products
from napari_meanshift.batch.resuming import file_fingerprint, fingerprint
from napari_meanshift.batch.subject import Subject
from napari_meanshift.batch.table_files import TableFile
from napari_meanshift.cli.console import say
from napari_meanshift.cli.image_commands import Derived
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.record import make_record
from napari_meanshift.io.calibration import Metadata
from napari_meanshift.io.opening import OpenedImage
from napari_meanshift.io.outputs import check_output
from napari_meanshift.measure.classes import RegionClasses
from napari_meanshift.measure.measure_api import join_tables, measure_regions, paint_means


class _Measured(NamedTuple):
    subject: Subject
    labels: OpenedImage
    table: pd.DataFrame
    place: Callable[[Path], Path]
    """From an option's value to this image's own file."""


class Measurements:
    """Collects each image's table, since classes are fitted to all of them at once."""

    def __init__(self, table: Path | None, derived: Derived, products: Products, request: str):
        self._derived, self._products = derived, products
        self._saved = derived.apply_classes and RegionClasses.load(derived.apply_classes)
        self._measured: list[_Measured] = []
        endings = ("", "_counts", "_classes") if derived.classifies else ("", "_counts")
        paths = [table.with_stem(table.stem + ending) for ending in endings] if table else []
        self._tables = [TableFile(path, request, products) for path in paths]

    def check(self, inputs: Sequence[Path]) -> list[Path]:
        """Check the outputs of which a batch has only one, and list them."""
        saved = list(filter(None, [self._derived.save_classes]))
        for path in saved:
            check_output(path, self._products.overwrite or self._products.continues, inputs)
        for table in self._tables:
            table.check(inputs)
        return [table.path for table in self._tables] + saved

    def check_classes(self, subject: Subject, channels: Any = None) -> None:
        """Refuse saved classes that need a column which this image's table will lack."""
        if not self._saved:
            return
        image = subject.image
        pixel = image.crop([slice(None if letter in "CS" else 1) for letter in image.axes])
        labels = np.zeros((1,) * len(subject.stack.label_axes), np.uint32)
        columns = measure_regions(labels, pixel, channels=channels).columns
        if missing := [name for name in self._saved.features if name not in columns]:
            raise InputError(
                f"The classes in {self._derived.apply_classes} were made from another kind of "
                f"image: {image.path} gives no {', '.join(missing)}."
            )

    def add(
        self,
        subject: Subject,
        labels: OpenedImage,
        place: Callable[[Path], Path] = Path,
        channels: Any = None,
    ) -> pd.DataFrame:
        """Measure in all channels, unless some are picked. `subject` may be the labels alone."""
        image = None if subject.image is labels else subject.image
        tile, progress = self._products.execution.tile, self._products.progress
        table = measure_regions(labels, image, channels=channels, chunks=tile, progress=progress)
        measured = _Measured(subject, labels, table, place)
        if self._derived.means:
            record = {**(labels.record or _bare_record()), "operation": "paint_means"}
            metadata = replace(subject.image.metadata, record={**record, "source": subject.source})
            paint = partial(paint_means, labels, image, channels=channels, chunks=tile)
            self._paint(measured, self._derived.means, metadata, partial(paint, progress=progress))
        self._measured.append(measured)
        return table

    def finish(self) -> None:
        if not self._measured:
            return
        by_source = {(m.subject.image.path, m.subject.image.scene): m.table for m in self._measured}
        tables = list(join_tables(by_source))
        if len(units := tables[0]["unit"].unique()) > 1:
            say(
                f"Warning: not every image has a pixel size with a unit, so rows differ in their "
                f"unit ({', '.join(units)}) and do not compare. --spacing sets one for all."
            )
        classes = self._classes(tables[0]) if self._derived.classifies else None
        if classes is not None:
            tables[0]["class"] = classes.assign(tables[0])
            tables.append(classes.summary(tables[0]))
            say(tables[-1].to_string(index=False))
        record = self._record()
        for table, file in zip(tables, self._tables, strict=False):
            file.write(table, record)
        if classes is not None and self._derived.classes:
            for measured in self._measured:
                self._paint_classes(measured, classes, self._derived.classes)

    def _classes(self, table: pd.DataFrame) -> RegionClasses | None:
        from napari_meanshift.measure.class_api import fit_classes  # scikit-learn is slow to load.

        derived, path = self._derived, self._derived.save_classes
        if table.empty and not self._saved:
            say("There are no regions to make classes from.")
            return None
        classes = self._saved or fit_classes(
            table, derived.n_classes, bandwidth=derived.class_bandwidth
        )
        if path and (
            self._products.overwrite or not path.exists() or RegionClasses.load(path) != classes
        ):
            classes.save(path, self._products.overwrite)
        return classes

    def _paint_classes(self, measured: _Measured, classes: RegionClasses, option: Path) -> None:
        from napari_meanshift.measure.class_api import paint_classes

        subject, labels, table, _ = measured
        source = {**subject.source, "classes": classes.model_dump(mode="json")}
        record = make_record("paint_classes", classes.parameters, **source)
        metadata = replace(
            subject.image.metadata.with_axes(labels.axes), record=record, is_labels=True
        )
        paint = partial(paint_classes, labels, table, classes.assign(table))
        self._paint(measured, option, metadata, paint, source["classes"])

    def _paint(
        self, measured: _Measured, option: Path, metadata: Metadata, paint: Any, *facts: Any
    ) -> None:
        path, labels = measured.place(option), file_fingerprint(measured.labels.files)
        request = fingerprint(measured.subject.identity, labels, metadata.is_labels, *facts)
        self._products.write_image(path, request, "painting", lambda _: (paint(), metadata))

    def _record(self) -> dict[str, Any]:
        """The parameters that all the labels share, and each image's own."""
        records = [measured.labels.record or _bare_record() for measured in self._measured]
        own = [record.get("parameters", {}) for record in records]
        shared = {k: v for k, v in own[0].items() if all(values.get(k) == v for values in own)}
        images = [
            {**measured.subject.source, "labels": str(measured.labels.path), "parameters": values}
            for measured, values in zip(self._measured, own, strict=True)
        ]
        return {**records[0], "parameters": shared, "source": {"images": images}}


def _bare_record() -> dict[str, Any]:
    return make_record("measure_regions", Parameters())
