"""What is made from labels and their images: one table, counts, mean colours and classes."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_meanshift.batch.batch_options import Measures
from napari_meanshift.batch.image_files import OutputWriter
from napari_meanshift.batch.resuming import file_fingerprint, fingerprint
from napari_meanshift.batch.table_files import TableFile
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.record import Record
from napari_meanshift.core.result import Result
from napari_meanshift.io.outputs import check_output
from napari_meanshift.measure.classes import RegionClasses
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.measure.measure_api import join_tables, measure_regions

log = logging.getLogger(__name__)


class _Measured(NamedTuple):
    labelled: Labelled
    table: pd.DataFrame
    identity: str
    """Of the image."""
    place: Callable[[Path], Path]
    """From an option's value to this image's own file."""


class Measurements:
    """Collects each image's table, since classes are fitted to all of them at once."""

    def __init__(
        self, measures: Measures, writer: OutputWriter, request: str, labels: Sequence[Path]
    ) -> None:
        if measures.apply_classes and (measures.n_classes or measures.class_bandwidth):
            raise InputError("--apply-classes takes no --n-classes or --class-bandwidth.")
        self._measures, self._writer = measures, writer
        self._saved = measures.apply_classes and RegionClasses.load(measures.apply_classes)
        self._measured: list[_Measured] = []
        endings, table = ("", "_counts", "_classes")[: 2 + measures.classifies], measures.table
        paths = [table.with_stem(table.stem + ending) for ending in endings] if table else []
        self._tables = [TableFile(path, request, labels, writer) for path in paths]

    def check(self, inputs: Sequence[Path]) -> list[Path]:
        """Check the outputs of which a batch has only one, and list them."""
        saved = list(filter(None, [self._measures.save_classes]))
        for path in saved:
            check_output(path, self._writer.overwrite or self._writer.continues, inputs)
        for table in self._tables:
            table.check(inputs)
        return [table.path for table in self._tables] + saved

    def check_classes(self, image: Image) -> None:
        """Refuse saved classes that need a column which this image's table will lack."""
        if not self._saved:
            return
        pixel = image.part(dict.fromkeys(image.label_axes, slice(1)))
        columns = measure_regions(np.zeros((1,) * len(image.label_axes), int), pixel).columns
        if missing := [name for name in self._saved.features if name not in columns]:
            raise InputError(
                f"The classes in {self._measures.apply_classes} were made from another kind of "
                f"image: {image.path} gives no {', '.join(missing)}."
            )

    def add(
        self,
        labels: Image,
        image: Image | None,
        identity: str,
        place: Callable[[Path], Path] = Path,
    ) -> pd.DataFrame:
        labelled = Labelled.of(labels, image)
        table = labelled.table(self._writer.workers.context)
        measured = _Measured(labelled, table, identity, place)
        if self._measures.means:
            self._paint(measured, self._measures.means, labelled.means)
        self._measured.append(measured)
        return measured.table

    def finish(self) -> None:
        if not self._measured:
            return
        images = [each.labelled.image or each.labelled.labels for each in self._measured]
        keys = [(str(image.path), image.scene) for image in images]
        tables = list(join_tables(dict(zip(keys, (x.table for x in self._measured), strict=True))))
        if len(units := tables[0]["unit"].unique()) > 1:
            log.warning(
                f"Warning: not every image has a pixel size with a unit, so rows differ in their "
                f"unit ({', '.join(units)}) and do not compare. --spacing sets one for all."
            )
        classes = self._classes(tables[0]) if self._measures.classifies else None
        if classes is not None:
            tables[0]["class"] = classes.assign(tables[0])
            tables.append(classes.summary(tables[0]))
            log.info(tables[-1].to_string(index=False))
        record = self._record()
        for table, file in zip(tables, self._tables, strict=False):
            file.write(table, record)
        if classes is not None and self._measures.classes:
            for each in self._measured:
                of_rows = classes.assign(each.table)
                paint = partial(each.labelled.classes, each.table, of_rows, fitted=classes)
                self._paint(each, self._measures.classes, paint, _contents(classes))

    def _classes(self, table: pd.DataFrame) -> RegionClasses | None:
        from napari_meanshift.measure.class_api import fit_classes  # scikit-learn is slow to load.

        asked, overwrite = self._measures, self._writer.overwrite
        if table.empty and not self._saved:
            log.info("There are no regions to make classes from.")
            return None
        classes = self._saved or fit_classes(
            table, asked.n_classes, bandwidth=asked.class_bandwidth
        )
        path = asked.save_classes
        if path and (
            overwrite
            or not path.exists()
            or _contents(RegionClasses.load(path)) != _contents(classes)
        ):
            classes.save(path, overwrite)
        return classes

    def _paint(
        self,
        measured: _Measured,
        option: Path,
        paint: Callable[[Context], Result],
        *classes: object,
    ) -> None:
        labels = file_fingerprint(measured.labelled.labels.files)
        request = fingerprint(measured.identity, labels, bool(classes), *classes)
        self._writer.write_image(measured.place(option), request, "painting", paint)

    def _record(self) -> Record:
        """The parameters that all the labels share, and each image's own."""
        records = [each.labelled.record("measure_regions") for each in self._measured]
        own = [record["parameters"] for record in records]
        shared = {k: v for k, v in own[0].items() if all(values.get(k) == v for values in own)}
        images = [record["source"] | {"parameters": record["parameters"]} for record in records]
        first = self._measured[0].labelled.labels.record or records[0]
        return first | {"parameters": shared, "source": {"images": images}}


def _contents(classes: RegionClasses) -> Record:
    """Under one version, so that an upgrade does not make finished results look like others."""
    return classes.model_dump(mode="json") | {"version": "0.1.0"}
