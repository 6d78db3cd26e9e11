"""The Objects panel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from magicgui.widgets import PushButton, Widget

from napari_meanshift.core.progress import Progress
from napari_meanshift.objects.object_api import (
    diameter_at,
    estimate_object_parameters,
    segment_objects,
)
from napari_meanshift.objects.object_parameters import ObjectParameters
from napari_meanshift.widgets.images import result_layers as results
from napari_meanshift.widgets.images.clicks import Clicks, pixel_at
from napari_meanshift.widgets.images.image_panel import ImagePanel
from napari_meanshift.widgets.images.measuring import Measuring
from napari_meanshift.widgets.images.preview import Picture
from napari_meanshift.widgets.images.source import Run, Source
from napari_meanshift.widgets.images.store import keep_labels
from napari_meanshift.widgets.images.view import Excerpt, View
from napari_meanshift.widgets.parts.layout import labelled

_MARGIN = 1.5
"""In diameters: what a preview takes in around the view."""


class ObjectsWidget(ImagePanel):
    """Gives each nucleus or spot a label, with background 0, and measures them."""

    model = ObjectParameters
    function = operation = "segment_objects"
    command = "objects"
    joins_layers = False
    scales = ("diameter",)
    scales_depend_on = ("dark",)

    def more_folds(self) -> list[Widget]:
        self.dab_button = PushButton(
            text="Dab an object",
            tooltip="Then click one typical object in the canvas, to set the diameter from it.",
        )
        self.dab_button.label = ""
        self.dab_button.native.setCheckable(True)
        self.dab_button.native.toggled.connect(self._arm_dab)
        self.form.basic.insert(1, labelled(self.dab_button))
        self._clicks = Clicks(self, self._dab)
        self.measuring = Measuring(self)
        return [self.measuring.fold]

    def fit_sliders(self, layer: Any, is_volume: bool) -> None:
        self.form.controls["diameter"].set_span(3, 200)

    def estimate(self, source: Source, parameters: Any, progress: Progress) -> dict[str, Any]:
        given = dict(parameters) | source.keywords
        return estimate_object_parameters(source.image, progress=progress, **given)

    def picture(self, view: View, excerpt: Excerpt, parameters: Any, progress: Progress) -> Picture:
        around = excerpt.around(view, _MARGIN * parameters.diameter)
        given = dict(parameters) | around.keywords
        labels = segment_objects(around.image, progress=progress, **given)
        return Picture(around.of_view(labels), around.is_everything)

    def compute(self, run: Run, folder: Path | None, progress: Progress) -> tuple[Run, Any]:
        source = run.source
        parameters = run.parameters.replace(**self.estimate(*run, progress))
        given = dict(parameters) | source.keywords
        labels = segment_objects(source.image, scratch=folder, progress=progress, **given)
        return Run(source, parameters), keep_labels(labels, source, folder, progress)

    def present(self, run: Run, outcome: Any) -> None:
        self.add_result(run, results.labels_layer(run.source, outcome, "objects"))
        self.measuring.measure(noun="object")

    def _arm_dab(self, is_armed: bool) -> None:
        self._clicks.listen(is_armed)
        self.status.say("Click the middle of one typical object." if is_armed else "")

    def _dab(self, position: Any) -> None:
        source, dark = self.inputs.source(), self.form.controls["dark"].value
        pixel = source.without_channels(pixel_at(source, position))
        keywords = {name: value for name, value in source.keywords.items() if name != "mask"}
        self.dab_button.native.setChecked(False)

        def fill_in(diameter: float) -> None:
            self.form.set({"diameter": round(diameter, 1)})
            self.status.say(f"That object is {diameter:.3g} pixels wide.")

        self.run(
            lambda _: diameter_at(source.image, pixel, dark=dark, **keywords),
            fill_in,
            source.layers,
        )
