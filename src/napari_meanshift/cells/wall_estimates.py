"""Filling in the parameters with which cells are found within their membranes."""

from collections.abc import Sequence

from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context


def with_wall_estimates(
    parameters: CellParameters, images: Sequence[Image], context: Context
) -> CellParameters:
    raise NotImplementedError
