"""The Track panel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from magicgui.widgets import Widget
from napari.layers import Labels

from napari_meanshift.core.arrays import Sliceable
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.record import Record
from napari_meanshift.core.result import Result
from napari_meanshift.lineages.editing import TrackEditor
from napari_meanshift.lineages.track_operation import TRACKING
from napari_meanshift.objects.object_operation import OBJECTS
from napari_meanshift.widgets.images.image_panel import ImagePanel
from napari_meanshift.widgets.images.operation_panel import Run
from napari_meanshift.widgets.images.region import is_placed_on_purpose
from napari_meanshift.widgets.images.store import keep
from napari_meanshift.widgets.parts.layer_image import LayerImage
from napari_meanshift.widgets.parts.layout import Fold
from napari_meanshift.widgets.parts.status import counted
from napari_meanshift.widgets.tracking.checking import Checking
from napari_meanshift.widgets.tracking.focus import Focus
from napari_meanshift.widgets.tracking.saving import Saving
from napari_meanshift.widgets.tracking.tracked_movie import TrackedMovie

_OF_FINDING = {*OBJECTS.parameters.model_fields, "min_frames", "faintest"}
"""The parameters that given labels make needless."""


class _Tracked(NamedTuple):
    levels: Sequence[Sliceable]
    editor: TrackEditor


class TrackWidget(ImagePanel):
    """Tracks every cell of a movie, and then helps to check and correct the tracks."""

    operation = TRACKING

    def fill_body(self, main: list[Widget]) -> None:
        settings = [*main, self.inputs.more, self.form.advanced]
        self.settings = Fold("Movie and settings", settings, "What to track, and Run.")
        self.focus = Focus(self)
        self.checking = Checking(self, self.focus)
        self.cluster_button = self.button(
            "Cluster these tracks…", "Open Cluster Tracks, on the corrected tracks.", self.cluster
        )
        self.saving = Saving(self, self.focus)
        self.checking.extend([self.saving, self.cluster_button])
        self.body.extend([self.settings, self.checking, self.exporting.fold])
        self.checking.offer()
        self.settings.expand(self.focus.movie is None)
        self.focus.switched.connect(self._offer_settings)

    def asked(self) -> Run:
        run = super().asked()
        if (labels := run.source.image.beside.get("labels")) is not None:
            self._check_cover(self.inputs.further["labels"].value, labels)
        return run

    def previewed(self, around: Image, parameters: Any, context: Context) -> Result:
        return OBJECTS.apply(around, TRACKING.estimate([around], parameters, context), context)

    def compute(self, run: Run, context: Context) -> tuple[Record, _Tracked]:
        result = TRACKING.apply(run.source.image, run.parameters, context)
        assert result.tracks is not None
        levels = keep(result, run.source, TRACKING.stage, context)
        return result.record, _Tracked(levels, TrackEditor(result.tracks))

    def present(self, source: LayerImage, record: Record, outcome: _Tracked) -> None:
        pedigree = outcome.editor.pedigree
        if not len(pedigree.track):
            self.status.say("No objects were found, so there is nothing to track.")
            return
        movie = TrackedMovie(source, record, *outcome)
        for layer in (source.layers[0], self.inputs.further["labels"].value):
            if isinstance(layer, Labels):
                layer.visible = False
        self.add_result(movie.labels, source)
        self.checking.result.value = movie
        self.settings.expand(False)
        n_divisions = len(np.unique(pedigree.mothers)) - 1
        news = f"{counted(len(pedigree.track_ids), 'track')}, {counted(n_divisions, 'division')}."
        try:
            self.checking.show_tracks()
        except InputError as error:
            news += f" {error}"
        self.status.say(news)

    def cluster(self) -> None:
        self.checking.show_tracks()
        dock, panel = self.viewer.window.add_plugin_dock_widget(
            "napari-meanshift", "Cluster Tracks", tabify=True
        )
        panel.source.value = self.focus.needed_movie().tracks
        dock.show()
        dock.raise_()

    def control_changed(self, name: str) -> None:
        has_labels = self._has_labels()
        if has_labels:
            self.preview.switch.value = False
        self.form.leave_out(_OF_FINDING if has_labels else ())
        for widget in (self.preview.switch, self.auto_button):
            widget.native.setHidden(has_labels)
        super().control_changed(name)

    def _has_labels(self) -> bool:
        inputs = self.inputs
        return isinstance(inputs.image.value, Labels) or inputs.further["labels"].value is not None

    def _check_cover(self, layer: Labels, labels: Image) -> None:
        movie = self.inputs.whole([]).shown
        if not is_placed_on_purpose(layer) and self.inputs.region.value is None:
            TRACKING.check(replace(movie, beside={"labels": labels}))

    def _offer_settings(self) -> None:
        if self.focus.movie is None:
            self.settings.expand()
