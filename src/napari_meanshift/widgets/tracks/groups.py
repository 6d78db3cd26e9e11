"""The table of groups, in which a click isolates one."""

from typing import Any, cast

import pandas as pd
from magicgui.widgets import Container
from napari.utils.colormaps import DirectLabelColormap
from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from napari_meanshift.motion.cluster_plots import cluster_colour


def cluster_colormap(n_clusters: int, only: int | None = None) -> DirectLabelColormap:
    """A colour for each cluster and for −1; with `only`, the others are invisible."""
    shown = range(-1, n_clusters) if only is None else [only]
    colours: dict[Any, Any] = {cluster: cluster_colour(cluster) for cluster in shown}
    return DirectLabelColormap(color_dict={None: "transparent", **colours}, background_value=-2)


class GroupTable(Container):
    """One row a cluster. Hidden until `fill` is called."""

    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__(labels=False)
        self.view = cast(Any, QTableWidget(0, 4))  # Qt's stubs say that a header may be None.
        self.view.setToolTip("Click a group to see it alone, and again to see all.")
        self.view.setHorizontalHeaderLabels(["Group", "Tracks", "Velocity", "Coherence"])
        self.view.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.verticalHeader().hide()
        self.view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.view.horizontalHeader().setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)
        self.view.cellClicked.connect(lambda row, _: self.picked.emit(row))
        self.margins = (0, 0, 0, 0)
        self.native.layout().addWidget(self.view)
        self.hide()

    def fill(self, summary: pd.DataFrame) -> None:
        self.view.setRowCount(len(summary))
        for row, (cluster, group) in enumerate(summary.iterrows()):
            velocity = ", ".join(f"{value:.2g}" for value in group.filter(like="velocity"))
            coherence = "–" if pd.isna(group["coherence"]) else f"{group['coherence']:.2f}"
            cells = [str(cluster), f"{group['count']:,.0f}", velocity, coherence]
            items = [QTableWidgetItem(text) for text in cells]
            items[0].setData(Qt.ItemDataRole.DecorationRole, QColor(cluster_colour(cluster)))
            items[2].setToolTip("The mean along (z), y and x, in world units per frame.")
            for column, item in enumerate(items):
                self.view.setItem(row, column, item)
        self.view.resizeRowsToContents()
        header = self.view.horizontalHeader().sizeHint().height()
        self.native.setFixedHeight(header + self.view.verticalHeader().length() + 4)
        self.show()

    def highlight(self, cluster: int | None) -> None:
        self.view.clearSelection()
        if cluster is not None:
            self.view.selectRow(cluster)
