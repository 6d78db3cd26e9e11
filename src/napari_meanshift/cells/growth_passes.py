"""The passes that grow cells from their nuclei."""

import numpy as np
from skimage.segmentation import expand_labels

from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.result import Tiles


def grow_cells(image: Image, parameters: CellParameters, context: Context) -> Tiles:
    """The image has labels as `beside["nuclei"]`, and nothing that the stain needs is unset."""
    frames = Grid.regular(image.grid_shape, (1, *image.grid_shape[1:]))
    return Tiles(
        frames,
        lambda box: Call(
            np.uint32, Call(expand_labels, image.read_beside("nuclei", box), parameters.distance)
        ),
        np.dtype(np.uint32),
    )
