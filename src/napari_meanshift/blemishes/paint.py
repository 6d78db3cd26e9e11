"""*Paint*: values that software put into an image, as fill around it or as bars and text on it.

Paint is exactly constant where the image is noisy, and ends at a cliff. A clipped background and a
saturated object are constant too, but the image slopes towards them. The evidence is counted for
each value, and the counts of tiles add up, so the verdict never depends on the tiles.
"""

from collections.abc import Iterable
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask, Reals
from napari_meanshift.core.boxes import Box
from napari_meanshift.core.kernels import inlined, kernel
from napari_meanshift.core.runs import places_of

PAINT_REACH = 8
"""How far from a pixel, within its plane, others count towards the evidence about it."""
_RUN = 5
"""A pixel is *flat* if it is one of this many equal ones in a row or a column."""
_RAMP = 2
"""How far interpolation smears paint into the image, in pixels."""


class _Evidence(NamedTuple):
    """About one value. An *edge* lies between one of its flat pixels and a different pixel."""

    area: int
    solid: int
    """Pixels that are flat along both axes."""
    border: int
    """Sides of its pixels that lie on the border of a plane."""
    level_edges: int
    upright_edges: int
    straight: int
    """Edges that go on along their axis."""
    cliffs: int
    """Edges beyond which the image stays far from the value."""
    upward: int
    """Cliffs on which the image lies above the value."""
    smeared: int
    """Cliffs whose first pixel lies part of the way."""
    noisy: int
    """Edges beyond which the image goes both up and down."""
    steps: int
    """Edges to another flat area. These and the next are in no other count."""
    cramped: int
    """Edges too near to the border to be judged."""


_COLUMNS = len(_Evidence._fields)


class Census(NamedTuple):
    values: Doubles
    counts: Indices
    """A row of `_Evidence` for each value."""
    totals: Indices
    """The usable pixels, and their sides on the border of a plane."""


class Paint(NamedTuple):
    fill: tuple[float, ...] = ()
    """Values that stand where nothing was imaged."""
    marks: tuple[float, ...] = ()
    """Values of bars, text and dead lines, under which the image goes on."""
    is_smeared: bool = False

    def is_fill(self, planes: Reals) -> Mask:
        is_fill = np.isin(planes, self.fill)
        return is_fill & is_flat(planes) if self.fill else is_fill

    def removed_from(self, planes: Reals) -> Reals:
        """(N, Y, X) floats, with NaN for the paint."""
        if not (self.fill or self.marks):
            return planes
        is_paint = self.is_fill(planes) | np.isin(planes, self.marks)
        for axis in (1, 2) * (_RAMP if self.is_smeared else 0):
            lines = np.moveaxis(is_paint, axis, 0)
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
        if self.is_smeared:  # A wedge of fill ends as a mere ramp along the border.
            is_paint[:, [0, -1]] = is_paint[:, :, [0, -1]] = True
        return np.where(is_paint, np.nan, planes)


def is_flat(planes: Reals) -> Mask:
    """Where a value of fill is fill, and no chance."""
    return _flat_along(planes, 1) | _flat_along(planes, 2)


def take_census(planes: Reals, box: Box) -> Census:
    """Of `box` in (N, Y, X) floats, which are NaN where unusable.

    They reach `PAINT_REACH` beyond the box, or else to the border of the image.
    """
    planes = np.ascontiguousarray(planes)
    upright, level = _flat_along(planes, 1), _flat_along(planes, 2)
    is_own = np.zeros(planes.shape, bool)
    is_own[box] = True
    flat = places_of((upright | level) & is_own)
    own = planes.take(flat)
    # Flat pixels come in runs, so few of them need sorting.
    values = np.unique(own[np.append(True, own[1:] != own[:-1])[: len(own)]]).astype(np.float64)
    counts = np.zeros((len(values), _COLUMNS), np.int64)
    _count(planes, flat, upright.take(flat) & level.take(flat), values, counts)
    is_own &= ~np.isnan(planes)
    border = sum(np.count_nonzero(is_own.take([0, -1], axis)) for axis in (1, 2))
    return Census(values, counts, np.array([np.count_nonzero(is_own), border], np.int64))


def find_paint(parts: Iterable[Census], has_walls: bool = False) -> Paint:
    """From the censuses of all the tiles of an image, or of a sample of them.

    Saturated or drawn walls look just like text, so none is sought in an image that `has_walls`.
    """
    values, counts, totals = zip(*parts, strict=True)
    distinct, row = np.unique(np.concatenate(values), return_inverse=True)
    sums = np.zeros((len(distinct), _COLUMNS), np.int64)
    np.add.at(sums, row, np.concatenate(counts))
    pixels, border = np.sum(totals, axis=0).tolist()
    fill, marks, is_smeared = [], [], False
    # A step to another flat area is a cliff only if it is high, and the image is no drawing.
    gaps = np.diff(distinct / 32, prepend=-np.inf, append=np.inf)  # So that none overflows.
    is_apart = np.minimum(gaps[1:], gaps[:-1]) > (8 * gaps.min() if len(distinct) > 2 else 0)
    is_apart &= _Evidence(*sums.sum(axis=0)).noisy > 100
    for i in np.flatnonzero(sums[:, 0] >= 4 * _RUN):
        seen = _Evidence(*sums[i].tolist())
        edges = seen.level_edges + seen.upright_edges + seen.steps
        # Or if it ends at cliffs wherever it meets noise, as beside a background clipped to black.
        is_sheer = seen.noisy > 100 and seen.cliffs > 0.95 * (edges - seen.steps)
        high = seen.steps * (is_apart[i] or is_sheer)
        if seen.cliffs + high < edges / 2 or seen.noisy + high < edges / 8:
            continue
        if _is_chance(seen, edges):
            continue
        if _is_fill(seen, edges, pixels - seen.area, border):
            fill.append(float(distinct[i]))
        elif _is_mark(seen, edges - seen.steps, seen.area / pixels, has_walls):
            marks.append(float(distinct[i]))
        else:
            continue
        is_smeared |= seen.smeared > 0.3 * seen.cliffs
    return Paint(tuple(fill), tuple(marks), is_smeared)


def _is_chance(seen: _Evidence, edges: int) -> bool:
    """In an image of few values, short runs arise on slopes, between higher and lower pixels."""
    is_between = 0.1 * seen.cliffs < seen.upward < 0.9 * seen.cliffs
    return is_between and seen.straight < 0.2 * edges and seen.solid < 0.1 * seen.area


def _is_fill(seen: _Evidence, edges: int, imaged: int, border: int) -> bool:
    if not edges:  # Whole planes of it.
        return imaged > 0 and seen.border > 0 and not seen.cramped
    # Objects that were cut out of their background leave narrow pieces with curved edges.
    width = 4 * imaged / edges
    is_plain = seen.straight > 0.8 * edges or imaged > seen.area
    surrounds_a_field = width > (32 if is_plain else 160)
    # Objects that were drawn or overexposed are flat as well, but small, bright and inside.
    is_large, is_wide = (4 * seen.area / edges > side for side in (160, 32))
    is_dark = seen.upward > seen.cliffs / 2
    is_no_object = seen.border > border / 5 or is_large or (is_dark and is_wide)
    return surrounds_a_field and is_no_object and seen.area >= 64


def _is_mark(seen: _Evidence, edges: int, share: float, has_walls: bool) -> bool:
    is_bar = max(seen.level_edges, seen.upright_edges) > 0.78 * edges
    # Small saturated cells are as thin as bold letters, but have no straight strokes.
    is_text = seen.solid < (0.35 if seen.straight > 0.02 * edges else 0.1) * seen.area
    is_hole = seen.upward > 0.9 * edges and share < 0.02
    # Among the many pixels of a movie, a few short runs of a rare value arise by chance.
    is_evident = edges >= 4 * _RUN and (share > 1e-5 or seen.straight > 0)
    if has_walls:
        return is_evident and (is_bar or is_hole) and share < 0.02
    return is_evident and share < 0.1 and (is_bar or is_text or is_hole)


def _flat_along(planes: Reals, axis: int) -> Mask:
    """On the flattened array, as NumPy is slow on many short rows."""
    values, stride = planes.ravel(), prod(planes.shape[axis + 1 :])
    goes_on, is_flat = np.zeros((2, planes.size), bool)
    np.equal(values[stride:], values[:-stride], out=goes_on[:-stride])
    np.moveaxis(goes_on.reshape(planes.shape), axis, 0)[-1] = False
    count = max(planes.size - (_RUN - 1) * stride, 0)
    is_start = reduce(np.logical_and, (goes_on[i * stride :][:count] for i in range(_RUN - 1)))
    if is_start.any():
        for step in range(_RUN):
            is_flat[step * stride :][:count] |= is_start
    return is_flat.reshape(planes.shape)


# Reference counting is off, as it would cost more than an edge does.
@kernel(_nrt=False)
def _count(planes: Reals, flat: Indices, is_solid: Mask, values: Doubles, counts: Indices) -> None:
    """Add the evidence of the `flat` pixels to the rows of their values."""
    _, height, width = planes.shape
    z = y = line_start = row = 0
    for i in range(len(flat)):
        if flat[i] >= line_start + width:
            z, y = divmod(flat[i] // width, height)
            line_start = (z * height + y) * width
        plane, x = planes[z], flat[i] - line_start
        value = plane[y, x]
        if values[row] != value:
            row = np.searchsorted(values, value)
        counts[row, 0] += 1
        counts[row, 1] += is_solid[i]
        counts[row, 2] += (y == 0) + (y == height - 1) + (x == 0) + (x == width - 1)
        for dy, dx in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            beside = _at(plane, y + dy, x + dx)
            if beside == value or np.isnan(beside):
                continue
            if _at(plane, y + (_RAMP + 1) * dy, x + (_RAMP + 1) * dx) != value:
                _count_edge(plane, y, x, dy, dx, counts[row])
            elif abs(beside - value) < 20 * abs(_at(plane, y + 2 * dy, x + 2 * dx) - beside):
                counts[row, 3 if dy else 4] += 1  # No cliff, as is usual in clipped noise.


@inlined
def _count_edge(plane: Reals, y: int, x: int, dy: int, dx: int, counts: Indices) -> None:
    """Add the edge on the side (dy, dx) of a flat pixel to a row of `_Evidence`."""
    value = plane[y, x]
    first = last = least = most = _at(plane, y + (_RAMP + 1) * dy, x + (_RAMP + 1) * dx)
    rises, falls, finest = False, False, np.inf
    for step in range(_RAMP + 2, PAINT_REACH):
        other = _at(plane, y + step * dy, x + step * dx)
        rises, falls = rises or other > last, falls or other < last
        finest = finest if other == last else min(finest, abs(other - last))
        least, most, last = min(least, other), max(most, other), other
    beside, second = plane[y + dy, x + dx], _at(plane, y + 2 * dy, x + 2 * dx)
    if np.isnan(first + last):
        counts[11] += 1
        return
    if least == most != value:
        counts[10] += 1
        return
    is_straight = True
    for along in (-_RUN, _RUN):
        v, u = y + along * dx, x + along * dy
        is_straight &= _at(plane, v, u) == value and _at(plane, v + dy, u + dx) != value
    height = abs(first - value)
    # Where rounding has hidden the noise, a step or two is no cliff.
    is_cliff = (
        height > max(1.3 * (most - least), 3.5 * finest) and abs(beside - value) > 1.5 * finest
    )
    # In text, the next stroke is too near for that test.
    is_cliff |= 0 < 30 * abs(second - first) < height
    counts[3 if dy else 4] += 1
    counts[5] += is_straight
    counts[6] += is_cliff
    counts[7] += is_cliff and first > value
    counts[8] += is_cliff and abs(beside - first) > max(most - least, height / 8)
    counts[9] += rises and falls


@inlined
def _at(plane: Reals, y: int, x: int) -> float:
    return plane[y, x] if 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1] else np.nan
