"""Filling in the parameters with which cells are grown from their nuclei."""

from collections.abc import Sequence

from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context


def with_growth_estimates(
    parameters: CellParameters, images: Sequence[Image], context: Context
) -> CellParameters:
    return parameters.filled(distance=max((parameters.nucleus_diameter or 20) / 2, 1))
