"""The part of the Track panel that shows once there is a result."""

from magicgui.widgets import ComboBox, Container

from napari_meanshift.core.errors import InputError
from napari_meanshift.widgets.images.colours import MOST_COLOURS
from napari_meanshift.widgets.parts.layout import Note, labelled
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.tracking.doubts import Doubts, link_text
from napari_meanshift.widgets.tracking.focus import Focus
from napari_meanshift.widgets.tracking.lineage_plot import LineagePlot
from napari_meanshift.widgets.tracking.link_tools import LinkTools
from napari_meanshift.widgets.tracking.rings import Rings
from napari_meanshift.widgets.tracking.tracked_movie import TrackedMovie

BY_TRACK, BY_LINEAGE = "track", "lineage"


class Checking(Container):
    """Works on any result in the viewer, even one from a panel that has since been closed."""

    def __init__(self, panel: Panel, focus: Focus) -> None:
        self._panel, self._viewer, self._focus = panel, panel.viewer, focus
        self.result = ComboBox(
            choices=self._results, label="Result", tooltip="The run to check, correct and save."
        )
        self.colours = ComboBox(
            choices=[BY_TRACK, BY_LINEAGE],
            label="Colour by",
            tooltip="By lineage, all the descendants of a cell share its colour.",
        )
        self.doubts, self.tools = Doubts(panel, focus), LinkTools(panel, focus)
        self.rings, self.plot = Rings(panel, focus), LineagePlot(panel, focus)
        self.selected = Note()
        self.redraw_button = panel.button(
            "Update the Tracks layer",
            "Show the corrected tracks. With this many, napari needs some seconds for it.",
            self.show_tracks,
        )
        self._result_row = labelled(self.result)
        parts = [self._result_row, labelled(self.colours), Note("Most doubtful links:")]
        parts += [self.doubts, self.selected, self.tools, self.redraw_button, self.plot]
        super().__init__(widgets=parts, labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(5)
        self.result.changed.connect(self._pick)
        self.colours.changed.connect(lambda: panel.attempt(self._recolour))
        focus.changed.connect(self._describe)
        panel.layers_changed.connect(self.offer)

    def offer(self) -> None:
        """Follow the layer list. A result lasts until both of its layers are gone."""
        self.result.reset_choices()
        self._result_row.native.setHidden(len(self.result.choices) < 2)
        self._pick()
        self._describe()

    def show_tracks(self) -> None:
        """Bring the Tracks layer up to date, and back if it was removed."""
        layer = self._focus.needed_movie().draw_tracks()
        if layer not in self._viewer.layers:
            self._viewer.add_layer(layer)
        layer.visible = True
        self._describe()

    def _results(self, _: object) -> list[tuple[str, TrackedMovie]]:
        return [(movie.labels.name, movie) for movie in TrackedMovie.all_in(self._viewer)]

    def _pick(self) -> None:
        movie, before = self.result.value, self._focus.movie
        if movie is before:
            return
        if movie is not None and before is not None:
            for layer in (*before.layers, *movie.layers):
                layer.visible = layer in movie.layers
        self._focus.switch_to(movie)
        with self.colours.changed.blocked():
            self.colours.value = BY_LINEAGE if movie and movie.is_by_lineage else BY_TRACK

    def _recolour(self) -> None:
        movie, is_by_lineage = self._focus.needed_movie(), self.colours.value == BY_LINEAGE
        movie.colour(is_by_lineage)
        self._focus.select(self._focus.cell)  # The tree has the labels' colours.
        if is_by_lineage and len(movie.pedigree.founders) > MOST_COLOURS:
            raise InputError(
                f"napari holds {MOST_COLOURS:,} colours, so the labels of higher tracks have the "
                "wrong ones. The Tracks layer's are right."
            )

    def _describe(self) -> None:
        movie, cell = self._focus.movie, self._focus.cell
        self.native.setHidden(movie is None)
        if movie is None:
            return
        self.redraw_button.native.setVisible(movie.are_tracks_stale)
        if cell is None:
            self.selected.say("Click a cell to see its lineage, or to correct it.")
        else:
            self.selected.say(link_text(movie, cell))
