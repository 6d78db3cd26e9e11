"""The selected cell's lineage tree, above its intensity over time."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseEvent
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from napari_meanshift.core.arrays import Indices
from napari_meanshift.lineages.tree_layout import lineage_tree
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.parts.plot import Plot
from napari_meanshift.widgets.tracking.focus import Focus
from napari_meanshift.widgets.tracking.rings import SELECTED_COLOUR
from napari_meanshift.widgets.tracking.tracked_movie import TrackedMovie

_HEIGHT = 230
_INTENSITY = "intensity_mean"
_MOST_NAMED_LEVELS = 8
"""The tracks' numbers would overlap in a larger tree."""
_SHORTEST_NAMED = 0.08
"""The share of the tree's width that a number needs."""


class LineagePlot(Plot):
    """A click on either plot goes to that frame; on the tree, in the nearest branch."""

    def __init__(self, panel: Panel, focus: Focus) -> None:
        tooltip = "The lineage, and the mean intensity through the ancestors. Click to go there."
        super().__init__(panel, _HEIGHT, tooltip)
        self._panel, self._focus = panel, focus
        self._tree = pd.DataFrame()
        self.canvas.mpl_connect("button_press_event", self._clicked)
        focus.changed.connect(self._select)

    def _select(self) -> None:
        movie, cell = self._focus.movie, self._focus.cell
        if movie is None or cell is None:
            self.draw(None)
            return
        self._tree = lineage_tree(movie.pedigree, int(movie.pedigree.track[cell]))
        self.draw(partial(self._draw_both, movie, cell))

    def _draw_both(self, movie: TrackedMovie, cell: int, tree: Axes) -> None:
        table, lowest = movie.pedigree.original, tree
        line = movie.pedigree.line_of(int(movie.pedigree.track[cell]))
        if columns := [name for name in table if name.startswith(_INTENSITY)]:
            grid = self.figure.add_gridspec(2, 1)
            tree.set_subplotspec(grid[0])
            tree.tick_params(labelbottom=False)
            lowest = self.figure.add_subplot(grid[1], sharex=tree)
            lowest.tick_params(colors=self.ink, labelsize=8)
            self._draw_intensity(lowest, movie, cell, table.iloc[line][["t", *columns]])
        self._draw_tree(tree, movie, cell, line)
        lowest.set_xlabel("frame", labelpad=1)
        lowest.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))

    def _draw_tree(self, axes: Axes, movie: TrackedMovie, cell: int, line: Indices) -> None:
        tree, pedigree = self._tree, movie.pedigree
        first, last = (tree[end] + movie.geometry.first_frame for end in ("first", "last"))
        level, mothers = tree["level"], tree["mother"].where(tree["mother"] > 0, tree.index)
        fork = np.minimum(last[mothers].to_numpy(), first)
        corners: Any = np.transpose([[fork, fork, last], [level[mothers], level, level]])
        axes.add_collection(
            LineCollection(
                corners,
                colors=movie.labels.colormap.map(tree.index.to_numpy()),
                linewidths=np.where(tree.index.isin(pedigree.track[line]), 3, 1.2),
            )
        )
        if level.max() < _MOST_NAMED_LEVELS:
            is_long = last - fork >= _SHORTEST_NAMED * (last.max() - first.min())
            for track in tree.index[is_long]:
                middle = (fork[track] + last[track]) / 2, level[track]
                axes.text(*middle, track, size=7, ha="center", va="bottom")
        axes.plot(movie.frame_number(cell), level[pedigree.track[cell]], "o", color=SELECTED_COLOUR)
        axes.set(yticks=[], ylim=(level.max() + 0.5, -0.9), ylabel="lineage")
        axes.set_xlim(first.min() - 0.7, last.max() + 0.7)
        axes.spines["left"].set_visible(False)

    def _draw_intensity(
        self, axes: Axes, movie: TrackedMovie, cell: int, rows: pd.DataFrame
    ) -> None:
        frames, columns = rows["t"] + movie.geometry.first_frame, rows.columns[1:]
        colour = self.ink if len(columns) == 1 else None
        curves = [axes.plot(frames, rows[x], ".-", ms=2, lw=1, color=colour)[0] for x in columns]
        if len(columns) > 1:
            names = [name.removeprefix(f"{_INTENSITY}-") for name in columns]
            above: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
            axes.legend(curves, names, ncols=3, fontsize=7, handlelength=1, borderpad=0, **above)
        axes.axvline(movie.frame_number(cell), color=SELECTED_COLOUR, lw=1)
        axes.set_ylabel("intensity")

    def _clicked(self, event: MouseEvent) -> None:
        movie, cell = self._focus.movie, self._focus.cell
        if movie is None or cell is None or event.inaxes is None or event.xdata is None:
            return
        pedigree, frame = movie.pedigree, event.xdata - movie.geometry.first_frame
        if event.inaxes is self.figure.axes[0]:
            tree = self._tree
            nearest = np.clip(frame, tree["first"], tree["last"]) + movie.geometry.first_frame
            on_screen = event.inaxes.transData.transform(np.column_stack([nearest, tree["level"]]))
            distances = np.linalg.norm(on_screen - [event.x, event.y], axis=1)
            cells = pedigree.cells_of(tree.index[distances.argmin()])
        else:
            cells = pedigree.line_of(int(pedigree.track[cell]))
        wanted = int(cells[np.abs(pedigree.frame[cells] - frame).argmin()])
        self._panel.attempt(lambda: self._focus.go_to(wanted))
