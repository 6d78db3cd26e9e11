"""What is made from labels and their images: one table, counts, mean colours and classes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_meanshift import __version__
from napari_meanshift.batch.batch_options import Measures
from napari_meanshift.batch.digests import files_stamp, fingerprint
from napari_meanshift.batch.further_inputs import Inputs
from napari_meanshift.batch.image_files import OutputWriter
from napari_meanshift.batch.job_tables import JobTables, Tabulator, as_measured
from napari_meanshift.batch.jobs import Job, column_names
from napari_meanshift.batch.measuring_estimates import estimate_measuring
from napari_meanshift.batch.measuring_plan import MeasuringPlan
from napari_meanshift.batch.outline_files import OutlineFiles
from napari_meanshift.batch.part_columns import FieldKey, part_names, with_parts
from napari_meanshift.batch.plate_tables import OWN_COLUMNS, PlateTables
from napari_meanshift.batch.plates import PlateLayout
from napari_meanshift.batch.recipes import former_stamp
from napari_meanshift.batch.settings import parse_value
from napari_meanshift.batch.table_files import TableFile
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.record import Record, with_source
from napari_meanshift.core.result import Result
from napari_meanshift.io.outputs import check_output
from napari_meanshift.io.tables import check_table_output, path_text
from napari_meanshift.measure.class_counts import class_counts, with_class_counts
from napari_meanshift.measure.classes import RegionClasses
from napari_meanshift.measure.column_groups import OPTIONAL_GROUPS, asked_groups, groups_for
from napari_meanshift.measure.feature_columns import listed
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.measure.measure_api import join_tables
from napari_meanshift.measure.score_api import with_scores
from napari_meanshift.measure.score_parameters import ScoreParameters
from napari_meanshift.measure.stain_columns import DENSITY
from napari_meanshift.stains.stain_operation import check_colour

_OPTIONAL_TABLES = ("spots", "classes", "wells", "conditions")

log = logging.getLogger(__name__)


KeptTables = dict[Path, tuple[str, JobTables]]
"""By result, with a fingerprint of what they were made from."""


class _Measured(NamedTuple):
    job: Job
    labelled: Callable[[], Labelled]
    """Opens the labels, which few outputs need once there are the tables."""
    tables: JobTables


class Measurements:
    """Collects each image's table, since classes are fitted to all of them at once.

    A job's `output` is its labels. `place` gives its own file for an option's value, and
    `isolated` keeps its errors from the others. Without a `plan`, labels are plain regions. With a
    `layout`, the table comes with those of the wells and the conditions.
    """

    def __init__(
        self,
        measures: Measures,
        writer: OutputWriter,
        place: Callable[[Job, Path], Path] = lambda _, path: path,
        isolated: Callable[[Job], AbstractContextManager[object]] = nullcontext,
        plan: MeasuringPlan | None = None,
        layout: PlateLayout | None = None,
        kept: KeptTables | None = None,
    ) -> None:
        if measures.apply_classes and (measures.n_classes or measures.class_bandwidth):
            raise InputError("--apply-classes takes no --n-classes or --class-bandwidth.")
        groups = asked_groups(bool(measures.texture), bool(measures.neighbours))
        if (further := groups & OPTIONAL_GROUPS) and measures.table is None:
            raise InputError(f"--{min(further)} needs --table, to which it adds columns.")
        self._scoring = _scoring(measures, has_cells=plan is not None)
        self._measures, self._writer = measures, writer
        self._place, self._isolated = place, isolated
        self._saved = measures.apply_classes and RegionClasses.load(measures.apply_classes)
        self._groups = groups | groups_for(self._saved.features if self._saved else ())
        self._measured: list[_Measured] = []
        self._plan, self._per_file = plan, False
        self.tabulator = Tabulator(plan, self._groups, self._saved or None)
        self._further = list(plan.named) if plan else []
        self._layout, self._kept = layout, {} if kept is None else kept
        self.plate: PlateTables | None = None
        """Once the tables are made, or are found to be up to date."""
        names = ["counts", *self._further, *["wells", "conditions"] * bool(layout)]
        names += ["classes"] * measures.classifies
        endings, table = ["", *(f"_{name}" for name in names)], measures.table
        paths = [table.with_stem(table.stem + ending) for ending in endings] if table else []
        self._tables = [TableFile(path, writer) for path in paths]
        self._outlines = OutlineFiles(measures.outlines, writer) if measures.outlines else None
        self._command = ""

    @property
    def table_paths(self) -> list[Path]:
        return [table.path for table in self._tables]

    def check(self, jobs: Sequence[Job], inputs: Sequence[Path], many: bool) -> list[Path]:
        """Check the outputs of which a batch has only one, and list them."""
        saved = list(filter(None, [self._measures.save_classes]))
        may_exist = self._writer.overwrite or self._writer.continues
        for path in saved:
            check_output(path, may_exist, inputs)
        for table in self._tables:
            check_table_output(table.path, may_exist, inputs)
        if self._outlines:
            saved.append(self._outlines.check(jobs, inputs, many))
        return [table.path for table in self._tables] + saved

    def check_tables(self, command: str, jobs: Sequence[Job]) -> None:
        """Refuse the tables that `command`, a fingerprint, may not bring up to date."""
        self._command = command
        for table in self._tables:
            table.check(command, [job for job in jobs if job.status != "failed"])

    def check_job(self, job: Job, image: Image) -> None:
        """Refuse an image that cannot give what is asked, and outlines that are in the way."""
        if self._outlines:
            self._outlines.check_job(job)
        if self._scoring is not None:
            check_colour(image)
        self._check_classes(image)

    def _check_classes(self, image: Image) -> None:
        """Refuse saved classes that need a column which this image's table will lack."""
        if not self._saved:
            return
        pixel = image.part(dict.fromkeys(image.label_axes, slice(1)))
        nothing = Labelled.of(np.zeros((1,) * len(image.label_axes), int), pixel)
        columns = nothing.table(Context(), groups=self._groups).columns
        missing = [name for name in self._saved.features if name not in columns]
        # Nor does one pixel show whether it has outlines or surfaces.
        missing = [name for name in missing if "outline" not in groups_for([name])]
        if self._plan:  # Its further columns are not known yet.
            missing = [name for name in missing if name.startswith("intensity_")]
        # One pixel does not show which stains a slide has.
        if missing := [x for x in missing if not (image.is_colour and x.startswith(DENSITY))]:
            raise InputError(
                f"The classes in {self._measures.apply_classes} were made from another kind of "
                f"image: {image.path} gives no {listed(missing)}."
            )

    def estimate(self, jobs: Sequence[Job], per_file: bool) -> None:
        """Give each job the parameters that its plan needs."""
        if self._plan and self._tables:
            earlier = {} if self._writer.overwrite else self._tables[0].earlier(jobs)
            context, self._per_file = self._writer.workers.context, per_file
            estimate_measuring(self._plan, jobs, earlier, per_file, context, self._isolated)

    def measure_results(self, jobs: Sequence[Job]) -> None:
        """Make everything of these finished jobs, unless an earlier run has made just that."""
        if self.is_up_to_date(jobs):
            log.info(f"{self._tables[0].path} is up to date.")
            for job, source in self._tables[0].earlier(jobs).items():
                job.class_counts = source.get("class_counts", {})
            if self._layout:
                at = 2 + len(self._further)
                self.plate = self._layout.read(*(file.path for file in self._tables[at : at + 2]))
            return
        for job in jobs:
            with self._isolated(job):
                table = self.add(job, partial(_finished_pair, job))
                log.info(f"{job}: {len(table):,} labels")
        self.finish()

    def has_tables_of(self, job: Job) -> bool:
        return job.output in self._kept and self._kept[job.output][0] == self._state([job])

    def keep(self, job: Job, tables: JobTables) -> None:
        """Those that the `tabulator` has made of the job as it is now."""
        self._kept[job.output] = self._state([job]), tables

    def add(self, job: Job, pair: Callable[[], tuple[Image, Image | None]]) -> pd.DataFrame:
        """`pair` gives the labels and their image."""
        if not self.has_tables_of(job):
            context = self._writer.workers.context
            self.keep(job, self.tabulator.tabulate(job, *pair(), context).tables)
        measured = _Measured(job, lambda: Labelled.of(*pair()), self._kept[job.output][1])
        if self._saved and self._saved.names:  # A table that does not suit them fails alone.
            classes = self._saved.assign(measured.tables.table)
            job.class_counts = class_counts(classes, self._saved.names)
        if self._measures.means:
            labelled = measured.labelled()
            self._paint(job, labelled.labels, self._measures.means, labelled.means)
        self._measured.append(measured)
        return measured.tables.table

    def finish(self) -> None:
        if not self._measured:
            return
        own = [each.tables for each in self._measured]
        sources = (each.record["source"] for each in own)
        keys = [(path_text(source["file"] or ""), source["scene"]) for source in sources]
        tables = list(join_tables(dict(zip(keys, (each.table for each in own), strict=True))))
        if len(units := tables[0]["unit"].unique()) > 1:
            log.warning(
                f"Warning: not every image has a pixel size with a unit, so rows differ in their "
                f"unit ({', '.join(units)}) and do not compare. --spacing sets one for all."
            )
        if self._scoring is not None:
            tables[1] = with_scores(tables[1], tables[0], self._scoring)
            log.info(tables[1].to_string(index=False, max_rows=20))
        for name in self._further:
            parts = (each.further[name] for each in own)
            tables.append(join_tables(dict(zip(keys, parts, strict=True)))[0])
        classes = self._classes(tables[0]) if self._measures.classifies else None
        if classes is not None:
            tables[0] = classes.added_to(tables[0])
            tables[1] = with_class_counts(tables[1], tables[0], classes.names)
            tables.append(classes.summary(tables[0]))
            log.info(tables[-1].to_string(index=False))
        if classes is not None and self._measures.classes:
            for job, opened, (table, *_) in self._measured:
                of_rows = classes.assign(table)
                with self._isolated(job):
                    labelled, option = opened(), self._measures.classes
                    paint = partial(labelled.classes, table, of_rows, fitted=classes)
                    self._paint(job, labelled.labels, option, paint, _contents(classes))
        self._write_outlines(tables[0])
        jobs = [each.job for each in self._measured]
        tables = self._with_fields(
            tables, dict(zip(keys, (job.parts for job in jobs), strict=True))
        )
        state = self._state([job for job in jobs if job.status != "failed"])
        record = with_source(self._record(), state=state, classes=classes and _fingerprint(classes))
        if self._scoring is not None:
            record = with_source(record, **self._scoring.as_source())
        self._retire_all_but(self._tables[: len(tables)])
        for table, file in zip(tables, self._tables, strict=False):
            file.write(table, record, self._command, jobs)

    def _write_outlines(self, joined: pd.DataFrame) -> None:
        """Each job's rows are taken from the `joined` table, which has their classes."""
        if self._outlines is None:
            return
        stop = 0
        for job, labelled, (table, *_) in self._measured:
            start, stop = stop, stop + len(table)
            with self._isolated(job):
                self._outlines.write(job, labelled(), joined.iloc[start:stop])

    def _with_fields(
        self, tables: list[pd.DataFrame], parts: Mapping[FieldKey, Mapping[str, str]]
    ) -> list[pd.DataFrame]:
        """With the jobs' parts as columns, and with the tables of a plate."""
        taken = {*OWN_COLUMNS, *(name for table in tables for name in table)}
        names = column_names(part_names(parts.values()), taken)
        tables = [with_parts(table, parts, names) for table in tables]
        if self._layout and self._tables:
            self.plate = self._layout.summarise(tables[0], tables[1], names)
            at = 2 + len(self._further)
            tables[at:at] = self.plate.wells, self.plate.conditions
        return tables

    def _retire_all_but(self, written: Sequence[TableFile]) -> None:
        """An earlier run may have had further tables, which this one does not bring up to date."""
        for main in written[:1]:
            for name in _OPTIONAL_TABLES:
                path = main.path.with_stem(f"{main.path.stem}_{name}")
                if all(path != file.path for file in written):
                    TableFile(path, self._writer).retire_with(main)

    def _state(self, jobs: Sequence[Job]) -> str:
        """A fingerprint of all that the tables are made from."""
        digests: list[object] = [
            job.receipt and (job.receipt.input.digest, job.receipt.seen.digest) for job in jobs
        ]
        sources = [(str(job), job.output, job.parameters, job.parts) for job in jobs]
        if self._plan:
            digests += [(job.measuring, _stamps(job.inputs)) for job in jobs]
        saved = self._saved and _fingerprint(self._saved)
        return fingerprint(sources, digests, self._measures, saved, __version__)

    def is_up_to_date(self, jobs: Sequence[Job]) -> bool:
        asked, state = self._measures, self._state(jobs)
        images = (self._place(job, option) for job in jobs for option in asked.images)
        files = [*(table.path for table in self._tables), *filter(None, [asked.save_classes])]
        files += map(self._outlines.path, jobs) if self._outlines else []
        states = {table.source().get("state") for table in self._tables}
        is_there = all(path.exists() for path in (*files, *images))
        return is_there and states == {state} and not self._writer.overwrite

    def _classes(self, table: pd.DataFrame) -> RegionClasses | None:
        from napari_meanshift.measure.class_api import fit_classes  # scikit-learn is slow to load.

        asked, overwrite = self._measures, self._writer.overwrite
        if table.empty and not self._saved:
            log.info("There are no regions to make classes from.")
            return None
        classes = self._saved or fit_classes(
            table, asked.n_classes, bandwidth=asked.class_bandwidth
        )
        if path := asked.save_classes:
            earlier = not overwrite and path.exists() and _fingerprint(RegionClasses.load(path))
            is_own = any(table.source().get("classes") == earlier for table in self._tables)
            if earlier != _fingerprint(classes):
                classes.save(path, overwrite or is_own)
        return classes

    def _paint(
        self,
        job: Job,
        labels: Image,
        option: Path,
        paint: Callable[[Context], Result],
        *classes: object,
    ) -> None:
        assert job.recipe is not None
        state = job.recipe.input
        recipe = job.recipe.further(
            "classes" if classes else "means",
            [job.receipt.seen.digest if job.receipt else files_stamp(labels.files), *classes],
            lambda: fingerprint(
                state.former_identity, former_stamp(labels), bool(classes), *classes
            ),
        )
        self._writer.write_image(self._place(job, option), recipe, "painting", paint)

    def _record(self) -> Record:
        """The parameters that all the labels share, and each image's own."""
        records = list(map(self._record_of, self._measured))
        own = [record["parameters"] for record in records]
        shared = {k: v for k, v in own[0].items() if all(values.get(k) == v for values in own)}
        images = [record["source"] | {"parameters": record["parameters"]} for record in records]
        for image, measured in zip(images, self._measured, strict=True):
            if measured.job.class_counts:
                image["class_counts"] = measured.job.class_counts
        first = self._measured[0].tables.labels_record or records[0]
        if self._plan and self._plan.settings.chosen:
            first = first | {"chosen": [*first.get("chosen", ()), *self._plan.settings.chosen]}
        return first | {"parameters": shared, "source": {"images": images}}

    def _record_of(self, measured: _Measured) -> Record:
        job, _, (table, further, record, _) = measured
        if not self._plan:
            return record
        names = job.image and job.image.channel_names
        inputs = {
            name: str(x.path) if isinstance(x, Image) else names[x] if names else x
            for name, x in job.inputs.items()
        }
        asked = fingerprint(self._plan.asked(job), self._per_file)
        note = {"asked": asked, "found": any(map(len, further.values()))}
        record = record | {"parameters": record["parameters"] | table.attrs["parameters"]}
        return with_source(record, **inputs, measuring=note)


def _finished_pair(job: Job) -> tuple[Image, Image]:
    assert job.receipt is not None
    assert job.image is not None
    return job.receipt.open(job.output), as_measured(job.image)


def _stamps(inputs: Inputs) -> dict[str, str | int]:
    return {k: files_stamp(x.files) if isinstance(x, Image) else x for k, x in inputs.items()}


def _scoring(measures: Measures, has_cells: bool) -> ScoreParameters | None:
    if measures.positive is None:
        if measures.positive_in:
            raise InputError("--positive-in needs the thresholds of --positive.")
        return None
    if measures.table is None:
        raise InputError("--positive needs --table, beside which the scores are written.")
    thresholds, part = parse_value(measures.positive), measures.positive_in or "cell"
    try:
        scoring = ScoreParameters.checked(thresholds=thresholds, compartment=part)
    except InputError as error:
        message = str(error).replace("thresholds", "--positive", 1)
        raise InputError(message.replace("compartment", "--positive-in", 1)) from None
    if part != "cell" and not has_cells:
        raise InputError(f"--positive-in {part} needs whole cells, and --nuclei.")
    return scoring


def _fingerprint(classes: RegionClasses) -> str:
    return fingerprint(_contents(classes))


def _contents(classes: RegionClasses) -> Record:
    """Under one version, so that an upgrade does not make finished results look like others."""
    return classes.model_dump(mode="json") | {"version": "0.1.0"}
