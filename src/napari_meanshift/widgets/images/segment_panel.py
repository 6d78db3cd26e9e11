"""The Segment panel."""

import numpy as np
from magicgui.widgets import Widget

from napari_meanshift.core.operation import Context
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import Record
from napari_meanshift.regions.growing import grow_tree
from napari_meanshift.regions.segment_operation import SEGMENT
from napari_meanshift.regions.segment_parameters import SegmentParameters
from napari_meanshift.regions.tree import RegionTree
from napari_meanshift.widgets.images.colours import region_colours
from napari_meanshift.widgets.images.image_panel import ImagePanel
from napari_meanshift.widgets.images.inspector import Inspector
from napari_meanshift.widgets.images.operation_panel import Picture, Run, as_shown
from napari_meanshift.widgets.images.recutting import Cut, Recutting
from napari_meanshift.widgets.images.store import keep
from napari_meanshift.widgets.images.view import Excerpt, View
from napari_meanshift.widgets.parts.layer_image import LayerImage


class SegmentWidget(ImagePanel):
    """Partitions an image into regions. It keeps their tree, which the merge slider cuts anew."""

    operation, suffix = SEGMENT, "regions"
    last_steps = ("merge",)

    _previewed: tuple[object, RegionTree] | None = None
    """The latest preview's tree and what it was made from, so that merging does not search."""

    def more_folds(self) -> list[Widget]:
        self.recutting, self.inspector = Recutting(self), Inspector(self)
        return [self.inspector.fold]

    def picture(
        self, view: View, excerpt: Excerpt, parameters: SegmentParameters, progress: Progress
    ) -> Picture:
        if parameters.grouping != "tree":
            return super().picture(view, excerpt, parameters, progress)
        around, inner = excerpt.around(view, SEGMENT.margin(parameters))
        question, merge = (view, parameters.replace(merge=None)), parameters.merge
        known = self._previewed
        if known is None or known[0] != question or (merge is not None and merge < known[1].finest):
            known = self._previewed = question, grow_tree(around, parameters, Context(progress))
        tree = known[1]
        lookup = tree.lookup(merge)
        labels = as_shown(view, tree.result(merge, lookup), progress, inner)
        return Picture(labels, {"merge": tree.merge}, region_colours(lookup, tree.sizes))

    def compute(self, run: Run, context: Context) -> tuple[Record, object]:
        if run.parameters.grouping != "tree":
            return super().compute(run, context)
        tree = grow_tree(run.source.image, run.parameters, context)
        unmerged = tree.result(lookup=np.arange(len(tree.sizes)))
        pieces = keep(unmerged, run.source, SEGMENT.stage, context)
        cut = Cut.of(tree, pieces, tree.merge)
        return cut.record, cut

    def present(self, source: LayerImage, record: Record, outcome: object) -> None:
        if isinstance(outcome, Cut):
            self.recutting.show(source, outcome)
        else:
            super().present(source, record, outcome)

    def control_changed(self, name: str) -> None:
        super().control_changed(name)
        if name == "merge" and not self.preview.switch.value:
            self.recutting.recut()
