"""The part of the Measure fold that scores DAB. It shows only for labels that have its density."""

from typing import get_args

import pandas as pd
from magicgui.widgets import ComboBox, Widget
from napari.layers import Labels

from napari_meanshift.core.errors import InputError
from napari_meanshift.measure.score_api import with_scores
from napari_meanshift.measure.score_parameters import Compartment, ScoreParameters
from napari_meanshift.measure.stain_columns import density_column
from napari_meanshift.stains.unmixing import DAB
from napari_meanshift.widgets.parts.controls import Number
from napari_meanshift.widgets.parts.layout import Note, column, labelled

_MOST_FRAMES = 6


class Scoring:
    """Put `rows` into the fold. The scores follow the features of the layer in `chooser`."""

    def __init__(self, chooser: ComboBox, save_button: Widget) -> None:
        self._chooser, self._layer = chooser, None
        self.thresholds = Number(has_slider=False)
        self.thresholds.label = "DAB positive"
        self.thresholds.tooltip = (
            "The least optical density of DAB that is positive, as in 0.2. Three, for weak, "
            "moderate and strong, give the H-score too."
        )
        self.thresholds.show_estimate("e.g. 0.2, 0.4, 0.6")
        self.compartment = ComboBox(
            choices=get_args(Compartment),
            label="Positive in",
            tooltip="The part of each cell whose DAB is scored.",
        )
        self.note = Note()
        self._compartment_row = labelled(self.compartment)
        self.rows = column(
            [labelled(self.thresholds), self._compartment_row, self.note, save_button]
        )
        self.thresholds.changed.connect(self._show)
        self.compartment.changed.connect(self._show)
        chooser.changed.connect(self._follow)
        self._follow()

    def parameters(self) -> ScoreParameters:
        if self.thresholds.value is None:
            raise InputError("Under DAB positive, type one optical density, or three.")
        compartment = "cell" if self._compartment_row.native.isHidden() else self.compartment.value
        return ScoreParameters.checked(thresholds=self.thresholds.value, compartment=compartment)

    def _follow(self, _: object = None) -> None:
        if isinstance(self._layer, Labels):
            self._layer.events.features.disconnect(self._show)
        self._layer = self._chooser.value
        if isinstance(self._layer, Labels):
            self._layer.events.features.connect(self._show)
        self._show()

    def _show(self, _: object = None) -> None:
        table = self._layer.features if isinstance(self._layer, Labels) else pd.DataFrame()
        is_stained = density_column(DAB) in table and "frame" in table
        self.rows.native.setHidden(not is_stained)
        self._compartment_row.native.setHidden(density_column(DAB, "cytoplasm") not in table)
        if not is_stained or self.thresholds.value is None:
            self.note.say("")
            return
        frames = table[["frame"]].drop_duplicates()
        try:
            self.note.say(_in_words(with_scores(frames, table, self.parameters())))
        except InputError as error:
            self.note.say(str(error).replace("thresholds", self.thresholds.label, 1))


def _in_words(scores: pd.DataFrame) -> str:
    lines = []
    for row in scores.dropna().head(_MOST_FRAMES).to_dict("records"):
        line = f"Frame {row['frame']}: " if len(scores) > 1 else ""
        line += f"{row['n_positive']:,} positive ({row['positive_share']:.1%})"
        lines.append(line + (f", H-score {row['h_score']:.1f}" if "h_score" in row else ""))
    if len(scores) > _MOST_FRAMES:
        lines.append("Save scores… gives every frame.")
    return "\n".join(lines) or "There is nothing to score."
