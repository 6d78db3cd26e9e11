"""The Export fold: settings, the command or call that repeats a result, and the result itself."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.layers import Image, Labels
from qtpy.QtWidgets import QApplication

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import RECORD_KEY, make_record, recorded_values
from napari_meanshift.core.units import unit_name
from napari_meanshift.io.calibration import Metadata
from napari_meanshift.io.outputs import check_output, staged
from napari_meanshift.io.record_files import read_record
from napari_meanshift.io.writing import write_image
from napari_meanshift.widgets.images import repeating
from napari_meanshift.widgets.images.result_layers import AXES_KEY
from napari_meanshift.widgets.images.source import Run, crop
from napari_meanshift.widgets.open_panel import ORIGIN_KEY
from napari_meanshift.widgets.parts import placing as geometry
from napari_meanshift.widgets.parts.layout import Fold, row

if TYPE_CHECKING:
    from napari_meanshift.widgets.images.image_panel import ImagePanel


class Exporting:
    """Put `fold` into the panel."""

    def __init__(self, panel: ImagePanel) -> None:
        self._panel = panel
        self.save_button = panel.button(
            "Save settings…",
            "Write the settings as JSON, for this panel or for --params.",
            self._asking(self.save_settings, "w", "Save the settings", "settings.json", "*.json"),
        )
        self.load_button = panel.button(
            "Load settings…",
            "Take the settings from a JSON file, or from any earlier result.",
            self._asking(self.load_settings, "r", "Load settings"),
        )
        self.command_button = panel.button(
            "Copy command",
            "Copy the shell command that repeats the result.",
            lambda: self._copy(repeating.shell_command, panel.command),
        )
        self.python_button = panel.button(
            "Copy Python",
            "Copy the Python call that repeats the result.",
            lambda: self._copy(repeating.python_call, panel.function),
        )
        self.layer_button = panel.button(
            "Save selected layer…",
            "Write the selected layer, of any size and with its corrections, as OME-TIFF (.tif) "
            "or OME-Zarr (.zarr).",
            self._asking(self.save_layer, "w", "Save the layer", "result.ome.tif", "*.tif *.zarr"),
        )
        rows = [
            row(self.save_button, self.load_button),
            row(self.command_button, self.python_button),
            self.layer_button,
        ]
        self.fold = Fold("Export", rows, "Carry the settings to a batch, or save a result.")

    def save_settings(self, path: Path) -> None:
        """Those of the result, with its estimates, or else what the controls hold."""
        panel = self._panel
        parameters = panel.last_run.parameters if panel.last_run else panel.form.parameters()
        with staged(path, overwrite=True) as draft:
            draft.write_text(json.dumps(make_record(panel.operation, parameters), indent=2) + "\n")
        panel.status.say(f"Saved the settings to {path}.")

    def load_settings(self, path: Path) -> None:
        path = path.parent if path.name == "zarr.json" else path  # A dialog cannot pick a store.
        self._panel.form.set(recorded_values(read_record(path), self._panel.model))
        self._panel.status.say(f"Loaded the settings from {path}.")

    def save_layer(self, path: Path) -> None:
        panel, layer = self._panel, self._panel.viewer.layers.selection.active
        if layer not in panel.layers_of((Image, Labels)):
            raise InputError("Select one image or Labels layer in the layer list first.")
        data, metadata = crop(geometry.full_data(layer)), _metadata_of(layer)
        opened = [x.metadata[ORIGIN_KEY] for x in panel.viewer.layers if ORIGIN_KEY in x.metadata]
        check_output(path, True, [origin.path for origin in opened])
        panel.run(
            lambda progress: write_image(path, data, metadata, overwrite=True, progress=progress),
            lambda _: panel.status.say(f"Saved {layer.name!r} to {path}."),
            using=[layer],
        )

    def _copy(self, spell: repeating.Speller, name: str) -> None:
        panel, last_run = self._panel, self._panel.last_run
        source, given = last_run or (panel.inputs.source(), panel.form.parameters())
        origins = repeating.origins_of(source)

        def work(progress: Progress) -> tuple[str, str]:
            parameters = given
            if last_run is None:
                parameters = panel.with_scales(source, given, progress)
            return spell(name, Run(source, parameters), origins, progress)

        def copy(text: str, remark: str) -> None:
            clipboard: Any = QApplication.clipboard()
            clipboard.setText(text)
            panel.status.say(f"Copied. {remark}".strip())

        panel.run(work, lambda made: copy(*made))

    def _asking(self, action: Callable[[Path], None], *dialog: str) -> Callable[[], None]:
        def ask_and_act() -> None:
            if path := self._panel.ask_path(*dialog):
                action(path)

        return ask_and_act


def _metadata_of(layer: Any) -> Metadata:
    axes = geometry.axes_of(layer, layer.metadata.get(AXES_KEY, ""))
    spatial = [axis for axis, letter in enumerate(axes) if letter in SPACE]
    corner = layer.data_to_world((0,) * layer.ndim)
    return Metadata(
        axes,
        spacing=geometry.spacing_of(layer, axes),
        units=unit_name(layer.units[spatial[-1]]),
        origin=tuple(float(corner[axis]) for axis in spatial),
        is_labels=isinstance(layer, Labels),
        record=layer.metadata.get(RECORD_KEY),
        first_frame=geometry.first_frame_of(layer, axes),
    )
