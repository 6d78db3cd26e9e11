"""Cells without a stain: each nucleus, with all that is nearest to it within a distance."""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.cells.nucleus_seeds import nearest_seeds, read_mask, read_nuclei
from napari_meanshift.core.arrays import Mask, Pixels
from napari_meanshift.core.boxes import Box, Grid, grow, within
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.result import Tiles
from napari_meanshift.objects.object_passes import widened


def ring_tiles(image: Image, distance: float) -> Tiles:
    margin = (0, *(int(distance / step) + 1 for step in image.steps))

    def call(box: Box) -> Call:
        seen = grow(box, margin, image.grid_shape)
        nuclei, mask = read_nuclei(image, seen), read_mask(image, box)
        return Call(_rings, nuclei, mask, within(box, seen)[1:], image.steps, distance)

    return Tiles(_lattice(image), call, np.dtype(np.uint32))


def _lattice(image: Image) -> Grid:
    """Blocks that follow from the shape alone, so that chunks do not decide ties."""
    block = widened((128, 128, 128), image) if image.is_volume else (1024, 1024, 1024)
    return Grid.even(image.grid_shape, (1, *block))


def _rings(
    nuclei: Pixels, mask: Mask | bool, inner: Box, steps: Sequence[float], distance: float
) -> Pixels:
    nearest, distances = nearest_seeds(nuclei, steps)
    return nearest[inner] * ((distances[inner] <= distance) & mask)
