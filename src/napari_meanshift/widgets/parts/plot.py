"""A matplotlib plot in the viewer's theme."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import Container
from matplotlib.axes import Axes
from napari.utils.theme import get_theme

from napari_meanshift.widgets.parts.panel import Panel

Drawing = Callable[[Axes], object]
"""Draws on the matplotlib axes that it is given."""


class Plot(Container):
    """Hidden until `draw` is called. `ink` is the theme's colour for text and plain lines."""

    def __init__(self, panel: Panel, height: int = 220, tooltip: str = "") -> None:
        # Imported here, as the Qt backend must not load before napari has picked its binding.
        from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
        from matplotlib.figure import Figure

        super().__init__(labels=False, tooltip=tooltip)
        self._viewer = panel.viewer
        self._drawing: Drawing | None = None
        self.figure = Figure(layout="constrained")
        self.canvas = FigureCanvasQTAgg(self.figure)
        self.canvas.setFixedHeight(height)
        self.margins = (0, 0, 0, 0)
        self.native.layout().addWidget(self.canvas)
        self.hide()
        panel.listen(self._viewer.events.theme, lambda _: self.draw(self._drawing))

    @property
    def ink(self) -> str:
        return str(get_theme(self._viewer.theme).text.as_hex())

    def draw(self, drawing: Drawing | None) -> None:
        """Replace the plot, or hide it. The drawing is called again when the theme changes."""
        from matplotlib import rc_context

        self._drawing = drawing
        self.figure.clear()
        self.native.setVisible(drawing is not None)
        if drawing is None:
            return
        paper = get_theme(self._viewer.theme).background.as_hex()
        inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
        style: Any = dict.fromkeys(inked, self.ink) | {
            "axes.facecolor": paper,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "font.size": 8,
            "legend.frameon": False,
            "text.parse_math": False,
        }
        self.figure.set_facecolor(paper)
        with rc_context(style):
            axes = self.figure.add_subplot()
            axes.tick_params(colors=self.ink, labelsize=8)
            drawing(axes)
        self.canvas.draw_idle()
