"""Slopes in a reduced image, as the rise over a quarter of a diameter: an edge's height."""

import numpy as np

from napari_meanshift.core.arrays import Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.objects.scale import Scale


def steepness_of(heights: Singles, scale: Scale) -> Singles:
    """The length of the slope at each pixel."""
    steepness = np.empty(heights.shape, np.float32)
    _write_steepness(np.ascontiguousarray(heights, np.float32), spans_of(scale), steepness)
    return steepness


def spans_of(scale: Scale) -> Singles:
    """The way between a pixel's two neighbours, in quarters; endless if the axis is too thin."""
    return np.array([8 * step or np.inf for step in scale.steps], np.float32)


@kernel(error_model="numpy")
def _write_steepness(heights: Singles, spans: Singles, steepness: Singles) -> None:
    depth, height, width = heights.shape
    along_z, along_y, along_x = spans[0], spans[1], spans[2]
    for z in range(depth):
        for y in range(height):
            row, out = heights[z, y], steepness[z, y]
            above, below = heights[max(z - 1, 0), y], heights[min(z + 1, depth - 1), y]
            north, south = heights[z, max(y - 1, 0)], heights[z, min(y + 1, height - 1)]
            for x in range(width - 2):
                out[x + 1] = row[x + 2] - row[x]
            out[0] = row[min(1, width - 1)] - row[0]
            out[width - 1] = row[width - 1] - row[max(width - 2, 0)]
            for x in range(width):
                a, b = (below[x] - above[x]) / along_z, (south[x] - north[x]) / along_y
                c = out[x] / along_x
                out[x] = np.sqrt(a * a + b * b + c * c)
