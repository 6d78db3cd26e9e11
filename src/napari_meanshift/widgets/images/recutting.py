"""The merge slider: new cuts through the tree of a finished run."""

from typing import NamedTuple, Self

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from napari.utils.events import Event
from psygnal import Signal

from napari_meanshift.core.arrays import Pixels, Sliceable
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import Record
from napari_meanshift.regions.tree import RegionTree
from napari_meanshift.widgets.images.colours import region_colours
from napari_meanshift.widgets.images.correctable import Relabelled
from napari_meanshift.widgets.images.operation_panel import OperationPanel, Run
from napari_meanshift.widgets.images.result_layers import labels_layer, recorded
from napari_meanshift.widgets.parts.layer_image import LayerImage
from napari_meanshift.widgets.parts.placing import full_data

_LARGEST_AT_ONCE = 2**25
"""In pixels. More labels than this are worked out only for the slice on show."""


class Cut(NamedTuple):
    """The regions at one level of a tree, ready to be shown."""

    tree: RegionTree
    pieces: list[Sliceable]
    record: Record
    lookup: Pixels
    levels: list[Sliceable]
    colours: CyclicLabelColormap

    @classmethod
    def of(cls, tree: RegionTree, pieces: list[Sliceable], merge: float) -> Self:
        lookup, finest = tree.lookup(merge), pieces[0]
        if isinstance(finest, np.ndarray) and finest.size <= _LARGEST_AT_ONCE:
            levels: list[Sliceable] = [lookup.take(finest)]
        else:
            levels = [Relabelled(level, lookup) for level in pieces]
        record, colours = tree.result(merge, lookup).record, region_colours(lookup, tree.sizes)
        return cls(tree, pieces, record, lookup, levels, colours)

    @property
    def tally(self) -> str:
        count = int(self.lookup.max())
        return "1 region" if count == 1 else f"{count:,} regions"

    def is_untouched(self) -> bool:
        labels = self.levels[0]
        if isinstance(labels, Relabelled):
            return not labels.is_painted
        return np.array_equal(np.asarray(labels), self.lookup.take(np.asarray(self.pieces[0])))


class Recutting:
    """Follows the panel's `merge` control. A corrected layer is left alone, for a new one."""

    shown = Signal()

    def __init__(self, panel: OperationPanel) -> None:
        self._panel = panel
        self._control = panel.form.controls["merge"]
        self._runner = panel.new_runner()
        self.layer: Labels | None = None
        self._made: tuple[LayerImage, Cut] | None = None
        self._is_current = False
        panel.listen(panel.viewer.layers.events.removed, self._layer_removed)
        panel.form.changed.connect(self._outdate)
        panel.inputs.changed.connect(self._outdate)

    def show(self, source: LayerImage, cut: Cut) -> None:
        """Add the layer of a run that has just finished."""
        self._runner.cancel()
        self._add_layer(source, cut)
        self._is_current = True
        heights = cut.tree.heights[cut.tree.heights > 0]
        if len(heights):
            self._control.set_span(cut.tree.finest or heights[0], 1.01 * heights[-1])
        self._panel.status.say(f"{cut.tally}. Move Merge for fewer or more.")

    def recut(self) -> None:
        if self._made is None:
            return
        source, shown = self._made
        try:
            merge = shown.tree.parameters.replace(merge=self._control.value).merge
        except InputError as error:
            self._panel.report(error)
            return
        merge = shown.tree.merge if merge is None else merge
        if merge < shown.tree.finest:
            self._runner.cancel()
            self._panel.status.say(
                f"This run's tree ends at {shown.tree.finest:.3g}: press Run for finer regions."
            )
            return
        self._runner.start(
            lambda _: (Cut.of(shown.tree, shown.pieces, merge), shown.is_untouched()),
            lambda made: self._replace(source, *made),
        )

    def _replace(self, source: LayerImage, cut: Cut, is_untouched: bool) -> None:
        assert self.layer is not None
        assert self._made is not None
        layer = self.layer
        if is_untouched and full_data(layer) is self._made[1].levels[0]:
            if len(layer.features.columns):
                layer.features = {}
            layer.data = cut.levels if layer.multiscale else cut.levels[0]
            layer.colormap = cut.colours
            recorded(layer, cut.record, source)
            self._made = (source, cut)
            self._panel.status.say(f"{cut.tally}.")
        else:
            layer.visible = False
            self._add_layer(source, cut)
            self._panel.status.say(f"{cut.tally}. Your corrections stay in {layer.name!r}.")
        run = Run(source, cut.tree.parameters.replace(**cut.record["parameters"]))
        self._panel.last_run = run if self._is_current else None
        self.shown.emit()

    def _add_layer(self, source: LayerImage, cut: Cut) -> None:
        self.layer, self._made = labels_layer(source, cut.levels, "regions"), (source, cut)
        self.layer.colormap = cut.colours
        self._panel.add_result(recorded(self.layer, cut.record, source))

    def _outdate(self, control: str = "") -> None:
        self._is_current &= control == "merge"

    def _layer_removed(self, event: Event) -> None:
        if event.value is self.layer:
            self._runner.cancel()
            self.layer = self._made = None
