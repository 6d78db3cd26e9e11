"""The graph of regions and the borders between them.

Pixels' `values` are (Z, Y, X, channels) in range radii, and NaN where excluded.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from napari_meanshift.regions.labels import Ids

Floats = NDArray[np.float32]


class Graph(NamedTuple):
    totals: NDArray[np.float64]
    """A row for each region: its size, the sum of its squared values, then each channel's sum."""
    ends: Ids
    """A row for each border: its two regions."""
    borders: Floats
    """A row for each border: its length in faces, and the sum of the steps in value across them."""

    @property
    def sizes(self) -> NDArray[np.float64]:
        return self.totals[:, 0]


def graph_of(values: Floats, regions: Ids, count: int) -> Graph:
    ends, borders = _faces_between(values, regions)
    return Graph(region_totals(values, regions, count), *_gather_borders(ends, borders, count))


def contract(graph: Graph, groups: Ids, count: int) -> Graph:
    """The graph in which each group of regions is one region."""
    totals = _add_rows(graph.totals, groups, count)
    return Graph(totals, *_gather_borders(groups.take(graph.ends), graph.borders, count))


def energy(totals: NDArray[np.float64]) -> float:
    """The sum of size × mean². Merging lowers it by the variance between regions that is lost."""
    return float((np.square(totals[:, 2:]).sum(axis=1) / np.maximum(totals[:, 0], 1)).sum())


@njit(inline="always")
def squared_step(values: Floats, first: Any, second: Any) -> float:
    """Between two rows of (pixels, channels)."""
    total = 0.0
    for channel in range(values.shape[1]):
        total += (np.float64(values[first, channel]) - values[second, channel]) ** 2
    return total


@njit(inline="always")
def contrast(totals: NDArray[np.float64], first: Any, second: Any) -> tuple[float, float]:
    """h = n₁n₂ / (n₁ + n₂) for two regions' sizes, and the squared distance between their means."""
    size, other = totals[first, 0], totals[second, 0]
    squared = 0.0
    for column in range(2, totals.shape[1]):
        squared += (totals[first, column] * other - totals[second, column] * size) ** 2
    return size * other / (size + other), squared / (size * other) ** 2


@njit(inline="always")
def variance(totals: NDArray[np.float64], region: Any) -> float:
    """Of a region's values, summed over the channels."""
    spread = totals[region, 1] / totals[region, 0]
    for column in range(2, totals.shape[1]):
        spread -= (totals[region, column] / totals[region, 0]) ** 2
    return max(spread, 0.0)


@njit(nogil=True, cache=True)
def region_totals(values: Floats, regions: Ids, count: int) -> NDArray[np.float64]:
    pixels, flat = values.reshape(-1, values.shape[3]), regions.reshape(-1)
    totals = np.zeros((count, 2 + pixels.shape[1]))
    for pixel, region in enumerate(flat):
        if region >= 0:
            totals[region, 0] += 1
            for channel in range(pixels.shape[1]):
                totals[region, 1] += np.float64(pixels[pixel, channel]) ** 2
                totals[region, 2 + channel] += pixels[pixel, channel]
    return totals


@njit(nogil=True, cache=True)
def _add_rows(rows: NDArray[np.float64], groups: Ids, count: int) -> NDArray[np.float64]:
    totals = np.zeros((count, rows.shape[1]))
    for row, group in enumerate(groups):
        for column in range(rows.shape[1]):
            totals[group, column] += rows[row, column]
    return totals


@njit(nogil=True, cache=True)
def _faces_between(values: Floats, regions: Ids) -> tuple[Ids, Floats]:
    """A border of one face for each pair of neighbouring pixels in different regions."""
    depth, height, width = regions.shape
    pixels, flat = values.reshape(-1, values.shape[3]), regions.reshape(-1)
    most = len(flat) * (3 if depth > 1 else 2) + 1  # Only the pages that are written take memory.
    ends, borders = np.empty((most, 2), np.int32), np.empty((most, 2), np.float32)
    count = 0
    for z in range(depth):
        for y in range(height):
            row = (z * height + y) * width
            for stride, length in (
                (1, width - 1),
                (width, width * (y + 1 < height)),
                (height * width, width * (z + 1 < depth)),
            ):
                for pixel in range(np.uint64(row), np.uint64(row + length)):
                    other = pixel + np.uint64(stride)
                    ends[count, 0], ends[count, 1] = flat[pixel], flat[other]
                    borders[count, 0] = 1
                    borders[count, 1] = np.sqrt(np.float32(squared_step(pixels, pixel, other)))
                    count += (flat[pixel] != flat[other]) & (min(flat[pixel], flat[other]) >= 0)
    return ends[:count], borders[:count]


@njit(nogil=True, cache=True)
def _gather_borders(ends: Ids, borders: Floats, count: int) -> tuple[Ids, Floats]:
    """Add up the borders that join the same two regions, and drop those inside one."""
    # Sort by the lower region. Bucket 0 takes the borders to drop, which saves a branch.
    stops = np.zeros(count + 2, np.int64)
    for border in range(len(ends)):
        first, second = ends[border, 0], ends[border, 1]
        stops[np.uint32((min(first, second) + 2) * (first != second))] += 1
    stops[0] = 0
    for region in range(count + 1):
        stops[region + 1] += stops[region]
    total = stops[-1]
    sorted_ends = np.empty((total + 1, 2), np.int32)
    summed = np.empty((total + 1, 2), np.float32)
    stops[0] = total
    for border in range(len(ends)):
        first, second = ends[border, 0], ends[border, 1]
        bucket = np.uint32((min(first, second) + 1) * (first != second))
        place = np.uint64(stops[bucket])
        stops[bucket] += first != second
        sorted_ends[place, 0], sorted_ends[place, 1] = min(first, second), max(first, second)
        summed[place, 0], summed[place, 1] = borders[border, 0], borders[border, 1]

    latest = np.full(count, -1, np.int64)  # The last border kept that has each higher region.
    kept = start = 0
    for low in range(count):
        first_of_low = kept
        for border in range(start, stops[low + 1]):
            high = np.uint32(sorted_ends[border, 1])
            faces, steps = summed[border, 0], summed[border, 1]
            summed[kept, 0] = summed[kept, 1] = 0
            is_new = latest[high] < first_of_low
            latest[high] = twin = kept if is_new else latest[high]
            sorted_ends[kept, 0], sorted_ends[kept, 1] = low, high
            summed[twin, 0] += faces
            summed[twin, 1] += steps
            kept += is_new
        start = stops[low + 1]
    return sorted_ends[:kept], summed[:kept]
