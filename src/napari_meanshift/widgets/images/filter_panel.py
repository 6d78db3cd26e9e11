"""The Filter panel."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import Widget

from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import arrange
from napari_meanshift.core.progress import Progress
from napari_meanshift.filtering.filter_api import filter_box, filter_image
from napari_meanshift.filtering.filter_parameters import FilterParameters
from napari_meanshift.filtering.window import LEASH
from napari_meanshift.regions.estimating import estimate_parameters
from napari_meanshift.tiling import running
from napari_meanshift.widgets.images import result_layers as results
from napari_meanshift.widgets.images.image_panel import ImagePanel
from napari_meanshift.widgets.images.inspector import Inspector
from napari_meanshift.widgets.images.preview import Picture
from napari_meanshift.widgets.images.source import Run, Source
from napari_meanshift.widgets.images.store import keep
from napari_meanshift.widgets.images.view import Excerpt, View

_STRIP = 128


class FilterWidget(ImagePanel):
    """Replaces each pixel by its mode, which flattens regions and keeps their edges."""

    model = FilterParameters
    function = "filter_image"
    command = operation = "filter"
    makes_labels = False

    def more_folds(self) -> list[Widget]:
        self.inspector = Inspector(self)
        return [self.inspector.fold]

    def estimate(self, source: Source, parameters: Any, progress: Progress) -> dict[str, Any]:
        given = dict(parameters) | source.keywords
        return estimate_parameters(source.image, task="filter", progress=progress, **given)

    def picture(self, view: View, excerpt: Excerpt, parameters: Any, progress: Progress) -> Picture:
        source = view.source
        held = excerpt.hold(view, (LEASH + 1) * parameters.spatial_radius + 3)
        stack, box = replace(source.stack, source=held), source.grid_box(view.box)
        # Strips keep every core busy, and let a newer request in between them.
        axis = next((axis for axis, side in enumerate(box) if side.stop - side.start > 1), 1)
        rows = box[axis]
        strips = [
            (*box[:axis], slice(top, min(top + _STRIP, rows.stop)), *box[axis + 1 :])
            for top in range(rows.start, rows.stop, _STRIP)
        ]
        calls = (Call(filter_box, stack, parameters, strip) for strip in strips)
        filtered = np.concatenate(running.run("filtering", calls, progress), axis=axis)
        return Picture(np.ascontiguousarray(arrange(filtered, "CZYX", stack.axes)))

    def compute(self, run: Run, folder: Path | None, progress: Progress) -> tuple[Run, Any]:
        source = run.source
        given = dict(run.parameters) | source.keywords
        filtered = filter_image(source.image, progress=progress, **given)
        is_pyramid = source.layers[0].multiscale
        return run, keep(filtered, source.axes, "filtering", folder, progress, is_pyramid)

    def present(self, run: Run, outcome: Any) -> None:
        for layer in results.image_layers(run.source, outcome, "filtered"):
            self.add_result(run, layer)
        self.status.say("Filtered.")
