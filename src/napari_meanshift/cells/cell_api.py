"""Finding whole cells."""

from napari_meanshift.cells.cell_operation import CELLS
from napari_meanshift.cells.cell_parameters import MERGE, Stain
from napari_meanshift.core.arrays import Array
from napari_meanshift.core.axes import Channels
from napari_meanshift.core.geometry import Spacing
from napari_meanshift.core.image import ImageLike
from napari_meanshift.core.operation import Chunks
from napari_meanshift.core.progress import Progress
from napari_meanshift.io.delivering import run_operation
from napari_meanshift.io.outputs import StrPath


def segment_cells(
    image: ImageLike,
    diameter: float | None = None,
    *,
    stain: Stain = "membrane",
    nuclei: ImageLike | int | str | None = None,
    dark: bool = False,
    merge: float = MERGE,
    wall_contrast: float | None = None,
    edge_level: float | None = None,
    threshold: float | None = None,
    distance: float | None = None,
    nucleus_diameter: float | None = None,
    nucleus_threshold: float | None = None,
    nucleus_noise_floor: float | None = None,
    nucleus_split: float | None = None,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
    mask: ImageLike | None = None,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    scratch: StrPath | None = None,
    progress: Progress | None = None,
) -> Array:
    """Label whole cells."""
    return run_operation(CELLS, locals())
