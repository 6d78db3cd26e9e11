"""The kernel of the separable filters: one sweep along one axis.

A narrow *strip* of the array is copied out with its padding, and is filtered in place while it is
in the cache. Neighbours along the axis lie `step` apart in it.
"""

import numpy as np

from napari_meanshift.core import vectors as v
from napari_meanshift.core.arrays import Indices, Singles
from napari_meanshift.core.kernels import inlined, kernel

SUM, LEAST, GREATEST, NEAREST = range(4)
"""The sum of value × tap; the extremes under the taps; and the least of value + tap."""

_ROWS = (0,) * 4
BLOCK = len(_ROWS) * v.LANES
"""How many values are worked on at once."""
STRIP = 128
"""Wide enough to read whole cache lines ahead, and narrow enough to stay in the first cache."""
_INFINITY = np.float32(np.inf)


@kernel(_nrt=False)
def sweep(
    field: Singles, places: Indices, taps: Singles, way: int, strip: Singles, result: Singles
) -> None:
    """Along the middle one of three axes. `result` may be `field`. The extremes pass over NaN."""
    lines, length, width = field.shape
    step, reach = min(width, STRIP), len(taps) // 2
    sign = np.float32(-1 if way == GREATEST else 1)
    source, target = field.reshape(field.size), result.reshape(result.size)
    for line in range(lines):
        for column in range(0, width, step):
            start, count = line * length * width + column, min(step, width - column)
            # Where the strip is as wide as the array, all but its padding is one stretch.
            together = length if step == width else 1
            place = 0
            while place < len(places):
                rows = together if place == reach else 1
                factor = sign * np.float32(places[place] >= 0)
                at = start + max(places[place], 0) * width
                _copy(source, at, strip, place * step, rows * count, factor)
                place += rows
            if way == SUM:
                _convolve(strip, length * step, step, taps)
            elif way == NEAREST:
                _lower_to_nearest(strip, length * step, step, taps)
            else:
                _erode(strip, length * step, step, len(taps))
            for row in range(0, length, together):
                _copy(strip, row * step, target, start + row * width, together * count, sign)


@inlined
def _copy(
    source: Singles, start: int, target: Singles, to: int, count: int, factor: np.float32
) -> None:
    whole = count - count % v.LANES
    for i in range(0, whole, v.LANES):
        values = v.load_along(source, start + i, v.ONE_ROW)
        v.store_along(target, to + i, values * v.splat((factor,)))
    for i in range(whole, count):
        target[np.uint64(to + i)] = source[np.uint64(start + i)] * factor


@inlined
def _convolve(strip: Singles, count: int, step: int, taps: Singles) -> None:
    for start in range(0, count, BLOCK):
        total = v.zeros(_ROWS)
        for k in range(len(taps)):
            total = total + v.load_along(strip, start + k * step, _ROWS) * v.splat((taps[k],))
        v.store_along(strip, start, total)


@inlined
def _erode(strip: Singles, count: int, step: int, size: int) -> None:
    """Each pass doubles the stretch whose minimum a value holds."""
    highest, covered = v.zeros(_ROWS) + v.splat((_INFINITY,)), 1
    while covered < size:
        shift = min(covered, size - covered)
        covered += shift
        for start in range(0, count + (size - covered) * step, BLOCK):
            own = v.minimum(highest, v.load_along(strip, start, _ROWS))
            further = v.load_along(strip, start + shift * step, _ROWS)
            v.store_along(strip, start, v.minimum(own, further))


@inlined
def _lower_to_nearest(strip: Singles, count: int, step: int, taps: Singles) -> None:
    """For values from 0 up, and taps that rise from 0 in the middle: it looks no further than can
    lower a value."""
    reach = len(taps) // 2
    for start in range(0, count, BLOCK):
        middle = start + reach * step
        least = v.load_along(strip, middle, _ROWS)
        for k in range(1, reach + 1):
            tap = v.splat((taps[reach + k],))
            if not v.any_above(least, tap):
                break
            before = v.load_along(strip, middle - k * step, _ROWS)
            after = v.load_along(strip, middle + k * step, _ROWS)
            least = v.minimum(least, v.minimum(before, after) + tap)
        v.store_along(strip, start, least)
