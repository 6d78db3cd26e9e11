"""The spatial window, as a table of vector-wide runs that serves 2D and 3D, ball and box.

A row of the window seldom fills whole vectors: 17 pixels take two, and waste half the lanes. So
the features are stored in *bands*: under each pixel lie the `band` − 1 pixels below it. That many
rows of the window are then one stretch of memory, with waste at its end alone.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import floor, prod

import numpy as np

from napari_meanshift.core.arrays import Indices, Singles
from napari_meanshift.core.errors import InputError
from napari_meanshift.filtering.vectors import LANES, aligned_zeros

LEASH = 3.0
"""A path stops before it strays this many spatial radii from its start, which bounds the halo."""
LARGEST_WINDOW = 2**20
"""Pixels in the window's bounding box: a radius of 511 in 2D, or 50 in 3D."""

# The rows of a window's table. Each column is one lane of one run.
LIMIT = 0  # 1, or 0 for a lane outside the window: the squared range distance must be under it.
PACKED = 1  # The moments that follow, as bit fields of one integer.
MOMENTS = 2  # From here on, the rows of `Window.moments`.

_SLACK = 1 + 1e-9  # A pixel exactly on the radius is inside, however the spacing was rounded.
_BANDS = range(1, 7)
_COST_OF_BAND = 1.2  # Storing one more copy of the features takes as long as this many runs.


@dataclass(frozen=True, eq=False)
class Window:
    """Every offset is (z, y, x)."""

    steps: tuple[float, ...]
    """The length of one pixel, in spatial radii, along the last two axes or all three."""
    offsets: Indices
    moments: Singles
    """A column for each offset: its spatial weight, then that weight times the offset."""
    band: int
    runs: Indices
    """For each run: its band's z and y offsets, and where in that band it starts."""
    table: Singles
    field_widths: tuple[int, ...]
    """In bits, of all the packed moments but the last."""
    is_packed: bool
    """Whether the packed moments may be used: all weights are 1, and no field can overflow."""


def reach_of(radius: float, spacing: tuple[float, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """The window's largest offset along each axis. Refuses a window too large to be meant."""
    reach = [floor(min(radius / size * _SLACK, LARGEST_WINDOW)) for size in spacing]
    sides = [2 * extent + 1 for extent, length in zip(reach, shape, strict=True) if length > 1]
    if max(prod(sides), (2 * max(reach) + 1) ** 2) > LARGEST_WINDOW:
        raise InputError(
            f"spatial_radius {radius:g} is too large: the window may span {LARGEST_WINDOW:,} "
            "pixels, which is a radius of 511 in 2D or 50 in 3D."
        )
    return tuple(min(extent, length - 1) for extent, length in zip(reach, shape, strict=True))


@lru_cache(maxsize=16)
def make_window(
    radius: float, spacing: tuple[float, ...], reach: tuple[int, ...], shape: str, kernel: str
) -> Window:
    offsets = np.argwhere(np.ones([2 * extent + 1 for extent in reach], bool)) - reach
    squared = np.square(offsets * spacing / radius).sum(axis=1)
    if shape == "ball":
        offsets, squared = offsets[squared <= _SLACK**2], squared[squared <= _SLACK**2]
    weights = np.exp(-2 * squared) if kernel == "gaussian" else np.ones(len(offsets))

    layouts = {band: _lay_out(offsets, band) for band in _BANDS}
    band = min(layouts, key=lambda band: len(layouts[band][0]) + _COST_OF_BAND * band)
    runs, columns = layouts[band]

    dimensions = 3 if reach[0] else 2
    moments = np.zeros((1 + dimensions, len(runs) * LANES), np.int64)
    moments[0, columns], moments[1:, columns] = 1, offsets.T[-dimensions:]
    widths = [_bits_for_lane_sums(row) for row in moments]
    table = aligned_zeros(MOMENTS + len(moments), moments.shape[1])
    table[LIMIT] = moments[0]
    table[MOMENTS:, columns] = moments[:, columns] * weights
    is_packed = kernel == "uniform" and sum(widths) <= 32
    if is_packed:
        shifts = np.cumsum([0, *widths[:-1]])
        table[PACKED].view(np.int32)[:] = (moments << shifts[:, None]).sum(axis=0)
    # An axis along which no path can move may be any number of radii long.
    steps = tuple(min(size / radius, 1.0) for size in spacing[-dimensions:])
    weighted = np.ascontiguousarray(table[MOMENTS:, columns])
    return Window(steps, offsets, weighted, band, runs, table, tuple(widths[:-1]), is_packed)


def _lay_out(offsets: Indices, band: int) -> tuple[Indices, Indices]:
    """The runs that cover `offsets` (in raster order), and each offset's column in the table."""
    z, y, x = offsets.T
    top = y[np.searchsorted(z, z)]
    depth = (y - top) % band
    along = x * band + depth
    width = 2 * np.abs(along).max() + 2 * LANES
    # Any width will do that keeps the bands apart; the real one belongs to the tile.
    address = (z * (2 * np.abs(y).max() + 1) + y - depth) * width + along
    order = np.argsort(address)
    ordered, firsts, first = address[order], [], 0
    while first < len(ordered):
        firsts.append(first)
        first = int(np.searchsorted(ordered, ordered[first] + LANES))
    leaders = order[firsts]
    run = np.searchsorted(address[leaders], address, side="right") - 1
    runs = np.stack([z, y - depth, along], axis=1)[leaders]
    return runs, run * LANES + address - address[leaders][run]


def _bits_for_lane_sums(row: Indices) -> int:
    """The signed bits that hold any sum over some of one lane's entries."""
    lanes = row.reshape(-1, LANES)
    largest = max(np.maximum(sign * lanes, 0).sum(axis=0).max() for sign in (1, -1))
    return int(largest).bit_length() + 1
