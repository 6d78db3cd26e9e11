"""What Filter, Segment and Objects share: inputs, estimates, a preview, a run and its record."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from magicgui.widgets import Widget
from napari.layers import Labels, Layer
from napari.viewer import Viewer
from psygnal import Signal

from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import RECORD_KEY, make_record
from napari_meanshift.widgets.images import result_layers as results
from napari_meanshift.widgets.images.correcting import Correcting
from napari_meanshift.widgets.images.duration import seconds_for
from napari_meanshift.widgets.images.exporting import Exporting
from napari_meanshift.widgets.images.inputs import Inputs
from napari_meanshift.widgets.images.preview import Picture, Preview
from napari_meanshift.widgets.images.source import Run, Source
from napari_meanshift.widgets.images.view import Excerpt, View
from napari_meanshift.widgets.parts.controls import Number
from napari_meanshift.widgets.parts.form import Form
from napari_meanshift.widgets.parts.layout import row
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.parts.placing import pixel_size_of
from napari_meanshift.widgets.parts.status import duration

ASK_BEFORE_SECONDS = 120


class ImagePanel(Panel):
    """A subclass says how to estimate, compute and show. Its static work runs in a thread."""

    result_added = Signal(object)

    model: ClassVar[type[Parameters]]
    function: ClassVar[str]
    """The public function that gives the same result."""
    operation: ClassVar[str]
    """Its name in a record."""
    command: ClassVar[str]
    """The shell's."""
    makes_labels: ClassVar[bool] = True
    joins_layers: ClassVar[bool] = True
    scales: ClassVar[tuple[str, ...]] = ("spatial_radius", "range_radius")
    """The parameters that even a preview estimates from the whole source."""
    scales_depend_on: ClassVar[tuple[str, ...]] = ()

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.last_run: Run | None = None
        """The latest result, for as long as the controls still describe it."""
        self._agreed: Run | None = None
        self._scales: tuple[Any, dict[str, Any]] = (None, {})
        self.inputs = Inputs(self, self.joins_layers)
        self.form: Form[Any] = Form(self.model)
        self.preview = Preview(self)
        self.auto_button = self.button(
            "Auto", "Fill in values estimated from the image.", self.auto
        )
        self.run_button = self.button("Run", "Process everything into a new layer.", self.start)
        self.exporting = Exporting(self)
        self.correcting = Correcting(self)
        self.body.extend(
            [
                self.inputs.basic,
                self.form.basic,
                row(self.preview.switch, self.auto_button, self.run_button),
                self.preview.note,
                self.correcting.button,
                self.inputs.more,
                self.form.advanced,
                *self.more_folds(),
                self.exporting.fold,
            ]
        )
        self.inputs.changed.connect(self._inputs_changed)
        self.form.changed.connect(self.control_changed)
        self._inputs_changed()

    def more_folds(self) -> list[Widget]:
        return []

    def estimate(self, source: Source, parameters: Any, progress: Progress) -> dict[str, Any]:
        """Values for all that `parameters` leaves unset."""
        raise NotImplementedError

    def estimate_scales(
        self, source: Source, parameters: Any, progress: Progress
    ) -> dict[str, Any]:
        """Values for the `scales` at least."""
        return self.estimate(source, parameters, progress)

    def picture(self, view: View, excerpt: Excerpt, parameters: Any, progress: Progress) -> Picture:
        raise NotImplementedError

    def compute(self, run: Run, folder: Path | None, progress: Progress) -> tuple[Run, Any]:
        """The run with every parameter resolved, and what `present` needs."""
        raise NotImplementedError

    def present(self, run: Run, outcome: Any) -> None:
        raise NotImplementedError

    def with_scales(self, source: Source, parameters: Any, progress: Progress) -> Any:
        """The parameters with their `scales` set. Moving one of those estimates nothing again."""
        unset = [name for name in self.scales if getattr(parameters, name) is None]
        if not unset:
            return parameters
        switches = {name: value for name, value in parameters if name in self.scales_depend_on}
        question = (source, self.model.checked(**switches))
        asked, estimates = self._scales
        if question != asked:
            estimates = self.estimate_scales(*question, progress)
            self._scales = (question, estimates)
        return parameters.replace(**{name: estimates[name] for name in unset})

    def auto(self) -> None:
        """Fill in the main controls. Those folded away stay unset, and so follow the main ones."""
        source = self.inputs.source()
        main = [name for name in self.form.main if isinstance(self.form.controls[name], Number)]
        blank = self.model.checked(**self.form.values(without=main))

        def fill_in(estimates: dict[str, Any]) -> None:
            self.form.set({name: estimates[name] for name in main})
            self.show_estimates(estimates)
            self.status.say("Filled in from the image.")

        self.run(lambda progress: self.estimate(source, blank, progress), fill_in, source.layers)

    def start(self) -> None:
        """Run, unless that will take long and the user has yet to hear of it."""
        asked = Run(self.inputs.source(), self.form.parameters())
        is_agreed, folder = asked == self._agreed, self.inputs.scratch.value
        self.preview.switch.value = False

        def prepare(progress: Progress) -> tuple[Run, float]:
            if self.makes_labels:
                results.rehearse()
            parameters = self.with_scales(*asked, progress)

            def trial(sample: Source, timing: Progress) -> None:
                self.compute(Run(sample, parameters), folder, timing)

            seconds = 0.0 if is_agreed else seconds_for(trial, asked.source, progress)
            return Run(asked.source.afresh(), parameters), seconds

        def proceed(run: Run, seconds: float) -> None:
            self.show_estimates(dict(run.parameters))
            if seconds > ASK_BEFORE_SECONDS:
                self._agreed, self.run_button.text = asked, "Start"
                self.status.say(f"This will take about {duration(seconds)}. Press Start to go on.")
                return
            self._forget_agreement()
            self.run(
                lambda progress: self.compute(run, folder, progress),
                lambda made: self._finish(*made),
                self.inputs.used_layers(),
            )

        self.run(prepare, lambda made: proceed(*made), self.inputs.used_layers())

    def add_result(self, run: Run, layer: Layer) -> None:
        """Every run adds a layer of its own, so that none can destroy an earlier correction."""
        layer.metadata[RECORD_KEY] = self.record_of(run)
        if isinstance(layer, Labels):
            layer.events.paint.connect(lambda event: results.mark_corrected(event.source))
        results.add(self.viewer, layer)
        self.result_added.emit(layer)

    def record_of(self, run: Run) -> dict[str, Any]:
        source = run.source
        return make_record(
            self.operation,
            run.parameters,
            layers=[layer.name for layer in source.layers],
            axes=source.axes,
            spacing=list(source.spacing),
            channels=source.channel,
            crop=[[side.start, side.stop] for side in source.box],
            masked=source.mask is not None,
        )

    def show_estimates(self, estimates: dict[str, Any]) -> None:
        plain = self.model.checked(**estimates).model_dump(mode="json")
        self.form.show_estimates(
            {name: value for name, value in plain.items() if value is not None}
        )

    def control_changed(self, name: str) -> None:
        self.last_run = None
        self._forget_agreement()
        if name != "merge":  # The other estimates follow the controls, and are now stale.
            kept = {scale: self.form.controls[scale].estimate for scale in self.scales}
            self.form.show_estimates(kept)
        if self.status.is_error:
            self.status.say("")
        self.preview.update()

    def _finish(self, run: Run, outcome: Any) -> None:
        self.show_estimates(dict(run.parameters))
        self.present(run, outcome)
        self.last_run = run

    def _forget_agreement(self) -> None:
        self._agreed, self.run_button.text = None, "Run"

    def _inputs_changed(self) -> None:
        layer, axes = self.inputs.image.value, self.inputs.searched_axes()
        self._scales = (None, {})
        self.form.show_estimates({})
        self.form.set_pixel_size(pixel_size_of(layer, axes) if axes else None)
        if axes:
            self.fit_sliders(layer, is_volume="Z" in axes)
        self.control_changed("")

    def fit_sliders(self, layer: Any, is_volume: bool) -> None:
        """Let each slider cover the values that make sense for this layer."""
        low, high = layer.contrast_limits
        contrast = 100.0 if layer.rgb else float(high - low)
        self.form.controls["spatial_radius"].set_span(1, 16 if is_volume else 48)
        self.form.controls["range_radius"].set_span(contrast / 300, contrast / 1.5)
