"""The parameters of tracking."""

from napari_meanshift.core.parameters import parameter
from napari_meanshift.objects.object_parameters import ObjectParameters


class TrackParameters(ObjectParameters):
    """Those of finding objects, which given labels make needless, and those of linking them."""

    divisions: bool = parameter(True, label="Cells divide")
    """Look for divisions. Turn it off for spots, beads and cells that do not divide."""
    max_gap: int = parameter(2, ge=0, le=20, label="Longest gap", is_advanced=True)
    """For how many frames in a row an object may be missing, and still keep its track."""
