"""The Segment panel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from magicgui.widgets import Widget

from napari_meanshift.core.progress import Progress
from napari_meanshift.filtering.filter_parameters import SegmentParameters
from napari_meanshift.regions.estimating import estimate_parameters
from napari_meanshift.regions.segment_api import segment, segment_tree
from napari_meanshift.widgets.images import result_layers as results
from napari_meanshift.widgets.images.colours import region_colours
from napari_meanshift.widgets.images.image_panel import ImagePanel
from napari_meanshift.widgets.images.inspector import Inspector
from napari_meanshift.widgets.images.measuring import Measuring
from napari_meanshift.widgets.images.preview import Picture
from napari_meanshift.widgets.images.recutting import Cut, Recutting
from napari_meanshift.widgets.images.source import Run, Source
from napari_meanshift.widgets.images.store import keep_labels
from napari_meanshift.widgets.images.view import Excerpt, View

_MARGIN = 1
"""In spatial radii: what a preview takes in around the view."""


class SegmentWidget(ImagePanel):
    """Partitions an image into regions. After a run, the merge slider cuts their tree anew."""

    model = SegmentParameters
    function = "segment"
    command = operation = "segment"

    _previewed: tuple[Any, Any] = (None, None)
    """The latest preview's tree and what it was made from, so that merging does not search."""

    def more_folds(self) -> list[Widget]:
        self.recutting = Recutting(self)
        self.inspector = Inspector(self)
        self.measuring = Measuring(self)
        return [self.inspector.fold, self.measuring.fold]

    def fit_sliders(self, layer: Any, is_volume: bool) -> None:
        super().fit_sliders(layer, is_volume)
        self.form.controls["merge"].set_span(0.2, 50)

    def estimate(self, source: Source, parameters: Any, progress: Progress) -> dict[str, Any]:
        given = dict(parameters) | source.keywords
        return estimate_parameters(source.image, task="segment", progress=progress, **given)

    def estimate_scales(
        self, source: Source, parameters: Any, progress: Progress
    ) -> dict[str, Any]:
        # With its levels given, estimating segments nothing.
        return self.estimate(source, parameters.replace(merge=1, finest=1), progress)

    def picture(self, view: View, excerpt: Excerpt, parameters: Any, progress: Progress) -> Picture:
        around = excerpt.around(view, _MARGIN * parameters.spatial_radius)
        given: dict[str, Any] = dict(parameters) | around.keywords | {"progress": progress}
        if parameters.grouping != "tree":
            labels = segment(around.image, **given)
            return Picture(around.of_view(labels), around.is_everything)
        question = (view, parameters.replace(merge=None))
        asked, tree = self._previewed
        if question != asked or (parameters.merge is not None and parameters.merge < tree.finest):
            tree = segment_tree(around.image, **given)
            self._previewed = (question, tree)
        lookup = tree.lookup(parameters.merge)
        labels = lookup[around.of_view(tree.pieces())]
        colours = region_colours(lookup, tree.sizes)
        return Picture(labels, around.is_everything, colours, {"merge": tree.merge})

    def compute(self, run: Run, folder: Path | None, progress: Progress) -> tuple[Run, Any]:
        source, parameters = run
        options: dict[str, Any] = source.keywords | {"scratch": folder, "progress": progress}
        if parameters.grouping != "tree":
            parameters = parameters.replace(**self.estimate(source, parameters, progress))
            labels = segment(source.image, **dict(parameters), **options)
            return Run(source, parameters), keep_labels(labels, source, folder, progress)
        tree = segment_tree(source.image, **dict(parameters), **options)
        pieces = keep_labels(tree.pieces(), source, folder, progress)
        return Run(source, tree.parameters), Cut.of(tree, pieces, tree.merge)

    def present(self, run: Run, outcome: Any) -> None:
        if isinstance(outcome, Cut):
            self.recutting.show(run, outcome)
        else:
            self.add_result(run, results.labels_layer(run.source, outcome, "regions"))
            self.status.say("Segmented.")

    def control_changed(self, name: str) -> None:
        super().control_changed(name)
        if name == "merge" and not self.preview.switch.value:
            self.recutting.recut()
