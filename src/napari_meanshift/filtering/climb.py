"""The mean-shift kernel: each pixel climbs the density of positions and values to its mode.

Values are in range radii, so a pixel is in range when its squared distance is under 1. Positions
count from the pixel's own, and sums are taken in the window's order, so nothing depends on where
a tile starts.

A batch of paths steps in rounds, and those that arrive drop out.
"""

import numpy as np

from napari_meanshift.core.arrays import Indices, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.filtering import vectors as v
from napari_meanshift.filtering.field import Field
from napari_meanshift.filtering.sums import Rules, sum_apart, sum_side_by_side
from napari_meanshift.filtering.vectors import LANES, ONE_ROW, Vectors
from napari_meanshift.filtering.window import LEASH

_BATCH = 16 * LANES
_ONE, _LEASH_SQUARED = np.float32(1), np.float32(LEASH**2)


def climb(field: Field, rules: Rules, starts: Indices, modes: Singles, in_rows: bool) -> int:
    """Climb from the pixels at `starts`, and return the number of steps taken.

    At the same addresses, `modes` receives each channel's value and then, if it has the rows, the
    way travelled along each moving axis. With `in_rows`, a start stands for 16 pixels in a row.
    """
    rows = len(field.channels) + len(rules.steps) + 1
    paths, sums = v.aligned_zeros(rows, _BATCH), v.aligned_zeros(rows, LANES * LANES)
    return _climb(field, rules, starts, modes, in_rows, paths, sums, np.empty(_BATCH, np.int64))


# Reference counting is off, as it would cost more than a small window does.
@kernel(error_model="numpy", _nrt=False)
def _climb(
    field: Field,
    rules: Rules,
    starts: Indices,
    modes: Singles,
    in_rows: bool,
    paths: Singles,
    sums: Singles,
    homes: Indices,
) -> int:
    """A column of `paths` holds a path's value, its position, and 1 while it is moving."""
    channels, dimensions = len(field.channels), len(rules.steps)
    taken = 0
    pixels = len(starts) * (LANES if in_rows else 1)
    for batch in range(0, pixels, _BATCH):
        count: int | np.int64 = min(_BATCH, pixels - batch)
        for path in range(count):
            pixel = batch + path
            homes[path] = home = (
                starts[pixel // LANES] + pixel % LANES if in_rows else starts[pixel]
            )
            for channel in range(channels):
                paths[channel, path] = field.plain[channel, np.uint64(home)]
            for axis in range(dimensions):
                paths[channels + axis, path] = 0

        for iteration in range(rules.max_iter):
            taken += int(count)
            for first in range(0, count, LANES):
                if in_rows and iteration == 0:
                    value = v.load(paths, 0, first, field.channels)
                    moments, differences = sum_side_by_side(field, rules, homes[first], value)
                else:
                    last = min(first + LANES, count)
                    moments, differences = sum_apart(field, rules, paths, homes, first, last, sums)
                _step(field, rules, paths, first, moments, differences)

            # Each path is written out and moved up, whether or not it has arrived, and is kept
            # only by counting it: a branch here would often be mispredicted.
            kept = np.uint64(0)
            for path in range(count):
                homes[kept] = home = homes[path]
                for row in range(channels + dimensions):
                    paths[row, kept] = number = paths[row, path]
                    if row < channels or len(modes) > channels:
                        modes[row, np.uint64(home)] = number
                kept += np.uint64(paths[channels + dimensions, path] > 0)
            count = np.int64(kept)
            if count == 0:
                break
    return taken


@kernel(inline="always")
def _step(
    field: Field, rules: Rules, paths: Singles, first: int, moments: Vectors, differences: Vectors
) -> None:
    """Move 16 paths, one in each lane, to their windows' means."""
    channels, steps = field.channels, v.splat(rules.steps)
    weight, offsets = v.first_row(moments), v.other_rows(moments)
    value, shift = v.load(paths, 0, first, channels), differences / weight
    before = v.load(paths, len(channels), first, rules.steps)
    after = v.rint(before) + offsets / weight

    # An empty window gives NaN, which fails the leash's test too.
    strayed, leash = v.sum_of_squares(after * steps), v.splat((_LEASH_SQUARED,))
    v.store(paths, 0, first, v.where_less(strayed, leash, value + shift, value))
    v.store(paths, len(channels), first, v.where_less(strayed, leash, after, before))

    step = v.sum_of_squares((after - before) * steps) + v.sum_of_squares(shift)
    yes, no = v.splat((_ONE,)), v.zeros(ONE_ROW)
    is_long = v.where_less(step, v.splat((rules.tolerance**2,)), no, yes)
    is_moving = v.where_less(strayed, leash, v.where_less(no, step, is_long, no), no)
    v.store(paths, len(channels) + len(rules.steps), first, is_moving)
