"""The parameters of tracking."""

from napari_meanshift.core.parameters import parameter
from napari_meanshift.objects.object_parameters import ObjectParameters


class TrackParameters(ObjectParameters):
    """Those of finding objects, which given labels make needless, and those of linking them."""

    divisions: bool = parameter(True, label="Cells divide")
    """Look for divisions. Turn it off for spots, beads and cells that do not divide."""
    max_step: float | None = parameter(
        None,
        gt=0,
        le=10**6,
        label="Longest step",
        quantity="length",
        estimated_from=("diameter",),
        is_advanced=True,
    )
    """How far an object may move in one frame, in pixels, beyond the drift of the stage. Steps of
    over a third of this count as unlikely."""
    max_gap: int = parameter(2, ge=0, le=20, label="Longest gap", is_advanced=True)
    """For how many frames in a row an object may be missing, and still keep its track."""
    min_frames: int = parameter(3, ge=1, le=10**6, label="Fewest frames", is_advanced=True)
    """What is seen in fewer frames than this, with all its relatives, is dropped as debris. Given
    labels are all kept."""
    faintest: float = parameter(0.25, ge=0.01, le=1, label="Faintest share", is_advanced=True)
    """An object that persists is kept down to this share of the threshold."""
