"""The Filter panel."""

from magicgui.widgets import Widget

from napari_meanshift.filtering.filter_operation import FILTER
from napari_meanshift.widgets.images.image_panel import ImagePanel
from napari_meanshift.widgets.images.inspector import Inspector


class FilterWidget(ImagePanel):
    """Replaces each pixel by its mode, which flattens regions and keeps their edges."""

    operation, suffix = FILTER, "filtered"

    def more_folds(self) -> list[Widget]:
        self.inspector = Inspector(self)
        return [self.inspector.fold]
