"""The Measure fold: a table, a mean-colour image and classes, for any Labels layer."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from napari.layers import Image, Labels

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import corner_of
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import RECORD_KEY, make_record
from napari_meanshift.objects.object_parameters import ClassParameters
from napari_meanshift.widgets.images import result_layers as results
from napari_meanshift.widgets.images.inputs import lies_on
from napari_meanshift.widgets.images.region import labels_on
from napari_meanshift.widgets.images.source import CHANNEL_AXES, Source, crop, swapped_with_time
from napari_meanshift.widgets.images.store import keep, keep_labels
from napari_meanshift.widgets.parts import placing as geometry
from napari_meanshift.widgets.parts.form import Form
from napari_meanshift.widgets.parts.layout import Fold, labelled, row

if TYPE_CHECKING:
    import pandas as pd

    from napari_meanshift.widgets.images.image_panel import ImagePanel


class Subject(NamedTuple):
    """A Labels layer, its array as the core takes it, and the image under it."""

    layer: Labels
    labels: Any
    source: Source
    channel_names: list[str] | None
    first_frame: int
    """Of the image's layer."""

    def table(self, progress: Progress) -> pd.DataFrame:
        """Frames and positions are those of the image, of which the labels may cover a part."""
        from napari_meanshift.measure.measure_api import measure_regions

        source = self.source
        table = measure_regions(
            self.labels,
            source.image,
            axes=source.axes,
            spacing=source.spacing,
            channel_names=self.channel_names,
            progress=progress,
        )
        corner = dict(zip(source.layer_axes, corner_of(source.box), strict=True))
        table.attrs["first_frame"] = self.first_frame + corner.get("T", 0)
        table["frame"] += table.attrs["first_frame"]
        starts = [start for letter, start in corner.items() if letter in SPACE]
        for axis, (start, size) in enumerate(zip(starts, source.spacing, strict=True)):
            table[f"centroid-{axis}"] += start * size
            table[[f"bbox-{axis}", f"bbox-{axis + len(starts)}"]] += start
        return table

    def record(self, operation: str, parameters: Parameters | None = None) -> dict[str, Any]:
        return make_record(
            operation,
            parameters or Parameters(),
            layers=[layer.name for layer in self.source.layers],
            labels=self.layer.metadata.get(RECORD_KEY, self.layer.name),
        )


class Measuring:
    """Put `fold` into the panel. Each button reads the labels as they are now, corrections too."""

    def __init__(self, panel: ImagePanel) -> None:
        self._panel = panel
        self.labels = panel.layer_chooser(Labels, "Labels", "Any labels that lie on the image.")
        self.form = Form(ClassParameters, skip=["bandwidth"], sliders=False)
        self.measure_button = panel.button(
            "Measure",
            "Put each label's size, shape and intensities into the layer's features.",
            self.measure,
        )
        self.table_button = panel.button(
            "Save table…", "Measure, and write the table as CSV.", self._ask_to_save
        )
        self.means_button = panel.button(
            "Mean colours", "Add an image with each region in its mean colour.", self.paint_means
        )
        self.classes_button = panel.button(
            "Classify", "Add a layer in which alike regions share a class.", self.classify
        )
        rows = [
            labelled(self.labels),
            row(self.measure_button, self.table_button),
            self.form.basic,
            row(self.means_button, self.classes_button),
        ]
        self.fold = Fold("Measure", rows, "Tables, mean colours and classes.")
        panel.result_added.connect(self._pick)

    def measure(self, noun: str = "label") -> None:
        subject = self._subject(with_all_layers=True)

        def show(table: pd.DataFrame) -> None:
            _set_features(subject.layer, table)
            counted = f"{len(table):,} {noun}{'' if len(table) == 1 else 's'}"
            self._panel.status.say(f"{counted}, measured into the layer's features.")

        self._run(subject, subject.table, show)

    def save_table(self, path: Path) -> None:
        from napari_meanshift.io.tables import check_table_output, write_table

        subject = self._subject(with_all_layers=True)
        check_table_output(path, overwrite=True)
        record = subject.record("measure_regions")

        def work(progress: Progress) -> pd.DataFrame:
            table = subject.table(progress)
            write_table(table, path, record=record, overwrite=True)
            return table

        def show(table: pd.DataFrame) -> None:
            _set_features(subject.layer, table)
            self._panel.status.say(f"Saved {len(table):,} rows to {path}.")

        self._run(subject, work, show)

    def paint_means(self) -> None:
        subject, folder = self._subject(), self._panel.inputs.scratch.value
        source = subject.source

        def work(progress: Progress) -> list[Any]:
            from napari_meanshift.measure.measure_api import paint_means

            means = paint_means(subject.labels, source.image, axes=source.axes, progress=progress)
            return keep(means, source.axes, "painting", folder, progress)

        def show(levels: list[Any]) -> None:
            for layer in results.image_layers(source, levels, "mean colours"):
                layer.metadata[RECORD_KEY] = subject.record("paint_means")
                results.add(self._panel.viewer, layer)

        self._run(subject, work, show)

    def classify(self) -> None:
        subject, folder = self._subject(), self._panel.inputs.scratch.value
        source, n_classes = subject.source, self.form.parameters().n_classes

        def work(progress: Progress) -> Any:
            from napari_meanshift.measure.class_api import fit_classes, paint_classes

            table = subject.table(progress)
            fitted = fit_classes(table, n_classes)
            table["class"] = classes = fitted.assign(table)
            axes = source.label_axes
            painted = paint_classes(subject.labels, table, classes, axes=axes, progress=progress)
            levels = keep_labels(painted, source, folder, progress)
            return table, fitted.summary(table), fitted.parameters, levels

        def show(table: pd.DataFrame, summary: pd.DataFrame, parameters: Any, levels: Any) -> None:
            _set_features(subject.layer, table)
            layer = results.labels_layer(source, levels, "classes")
            layer.features = summary.assign(index=summary["class"])
            layer.metadata[RECORD_KEY] = subject.record("classify_regions", parameters)
            results.add(self._panel.viewer, layer)
            shares = ", ".join(f"{share:.0%}" for share in summary["area_fraction"])
            self._panel.status.say(f"Classes from dark to bright, by area: {shares}.")

        self._run(subject, work, lambda made: show(*made))

    def _subject(self, with_all_layers: bool = False) -> Subject:
        """The picked layers are its channels, or `with_all_layers` every raw one that lines up."""
        picked, layer = self._panel.inputs.layers(), self.labels.value
        if layer is None:
            raise InputError("There is no Labels layer to measure: press Run first.")
        image, axes = picked[0], self._panel.inputs.layer_axes()
        sliced = layer.metadata.get(results.SLICED_KEY, "T")
        axes = swapped_with_time(axes, sliced)
        if with_all_layers and not set(axes) & set(CHANNEL_AXES):
            raw = [x for x in self._panel.layers_of(Image) if RECORD_KEY not in x.metadata]
            picked = tuple(dict.fromkeys([*picked, *(x for x in raw if lies_on(x, image))]))
        box, labels = labels_on(image, axes, layer)
        arrays = tuple(map(geometry.full_data, picked))
        spacing = geometry.spacing_of(image, axes)
        source = Source(picked, arrays, axes, spacing, box, image.rgb, sliced=sliced)
        shape = source.without_channels(source.shape)
        labels = np.broadcast_to(crop(labels), shape)
        names = [other.name for other in picked] if len(picked) > 1 else None
        first_frame = geometry.first_frame_of(image, axes) if sliced == "T" else 0
        return Subject(layer, labels, source, names, first_frame)

    def _run(self, subject: Subject, work: Any, done: Any) -> None:
        self._panel.run(work, done, using=[subject.layer, *subject.source.layers])

    def _ask_to_save(self) -> None:
        if path := self._panel.ask_path("w", "Save the table", "measurements.csv", "*.csv"):
            self.save_table(path)

    def _pick(self, layer: Any) -> None:
        if isinstance(layer, Labels):
            self.labels.value = layer


def _set_features(layer: Labels, table: pd.DataFrame) -> None:
    """napari finds a label's row by the column `index`."""
    layer.features = table.assign(index=table["label"])
