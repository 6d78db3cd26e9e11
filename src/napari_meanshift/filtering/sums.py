"""The sums over a window, where the search spends its time.

A step needs three sums over the pixels in range: their weights, their offsets from the window's
centre (together, the *moments*), and their differences from the path's value.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from napari_meanshift.core.arrays import Indices, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.filtering import vectors as v
from napari_meanshift.filtering.field import Field
from napari_meanshift.filtering.vectors import LANES, ONE_ROW, Vectors
from napari_meanshift.filtering.window import LIMIT, MOMENTS, PACKED

Sums = tuple[Vectors, Vectors]
"""The vectors of the moments, and of the differences."""

_ONE = np.float32(1)
UNIFORM = (_ONE,)
# exp(−2 d²) for d² up to 1, to float32's precision: a Gaussian whose σ is half the radius.
GAUSSIAN = tuple(
    Chebyshev.interpolate(lambda d2: np.exp(-2 * d2), 7, domain=(0, 1))
    .convert(kind=Polynomial)
    .coef[::-1]
    .astype(np.float32)
)


class Rules(NamedTuple):
    """The window, as `window.Window` describes it, and when to stop."""

    moments: Singles
    table: Singles
    field_widths: tuple[int, ...]
    steps: tuple[np.float32, ...]
    is_packed: bool
    profile: tuple[np.float32, ...]
    """The weight as a polynomial in the squared range distance: `UNIFORM` or `GAUSSIAN`."""
    max_iter: int
    tolerance: np.float32


@kernel(inline="always")
def sum_side_by_side(field: Field, rules: Rules, home: int, value: Vectors) -> Sums:
    """The sums of 16 pixels in a row, one in each lane: a first step, before the paths scatter."""
    moment_rows = ONE_ROW + rules.field_widths
    totals = v.zeros(moment_rows), v.zeros(field.channels)
    for pixel in range(len(field.offsets)):
        difference = v.load(field.plain, 0, home + field.offsets[pixel], field.channels) - value
        moment = v.load_column(rules.moments, pixel, moment_rows)
        totals = _add_in_range(rules, totals, moment, difference, v.splat((_ONE,)))
    return totals


@kernel(inline="always")
def sum_apart(
    field: Field, rules: Rules, paths: Singles, homes: Indices, first: int, last: int, sums: Singles
) -> Sums:
    """The sums of up to 16 paths, one in each lane, wherever they have got to."""
    channels, moment_rows = field.channels, ONE_ROW + rules.field_widths
    for lane in range(0, last - first, 2):  # Two at a time share the loads from the window's table.
        one = _window_of(field, paths, homes, first + lane)
        other = _window_of(field, paths, homes, min(first + lane + 1, last - 1))
        if rules.is_packed:
            one_sums = other_sums = v.zeros(ONE_ROW), v.zeros(channels)
            for run in range(len(field.runs)):
                one_sums = _add_packed_run(field, rules, one, run, one_sums)
                other_sums = _add_packed_run(field, rules, other, run, other_sums)
            _keep(field, sums, lane, (v.unpack_bits(one_sums[0], rules.field_widths), one_sums[1]))
            _keep(
                field,
                sums,
                lane + 1,
                (v.unpack_bits(other_sums[0], rules.field_widths), other_sums[1]),
            )
        else:
            _keep(field, sums, lane, _sum_window(field, rules, one))
            _keep(field, sums, lane + 1, _sum_window(field, rules, other))
    return v.load_sums(sums, 0, moment_rows), v.load_sums(sums, len(moment_rows), channels)


@kernel(inline="always")
def _window_of(field: Field, paths: Singles, homes: Indices, path: int) -> tuple[int, Vectors]:
    """The banded address of the pixel nearest to a path, and the path's value in every lane."""
    centre = homes[np.uint64(path)]
    for axis in range(len(field.strides)):
        position = paths[len(field.channels) + axis, np.uint64(path)]
        centre += int(np.rint(position)) * field.strides[axis]
    return centre * field.band, v.load_column(paths, path, field.channels)


@kernel(inline="always")
def _keep(field: Field, sums: Singles, lane: int, totals: Sums) -> None:
    """Set aside one path's sums, still spread over the lanes, for `load_sums` to finish."""
    v.store(sums, 0, lane * LANES, totals[0])
    v.store(sums, 1 + len(field.strides), lane * LANES, totals[1])


@kernel(inline="always")
def _sum_window(field: Field, rules: Rules, window: tuple[int, Vectors]) -> Sums:
    (centre, value), moment_rows = window, ONE_ROW + rules.field_widths
    totals = v.zeros(moment_rows), v.zeros(field.channels)
    for run in range(len(field.runs)):
        difference = v.load(field.banded, 0, centre + field.runs[run], field.channels) - value
        moment = v.load(rules.table, MOMENTS, run * LANES, moment_rows)
        limit = v.load(rules.table, LIMIT, run * LANES, ONE_ROW)
        totals = _add_in_range(rules, totals, moment, difference, limit)
    return totals


@kernel(inline="always")
def _add_packed_run(
    field: Field, rules: Rules, window: tuple[int, Vectors], run: int, totals: Sums
) -> Sums:
    """One run of `_sum_window`, with one integer addition for all the moments."""
    centre, value = window
    difference = v.load(field.banded, 0, centre + field.runs[run], field.channels) - value
    distance = v.sum_of_squares(difference)
    limit = v.load(rules.table, LIMIT, run * LANES, ONE_ROW)
    bits = v.load(rules.table, PACKED, run * LANES, ONE_ROW)
    return (
        v.add_bits_where_less(distance, limit, totals[0], bits),
        v.add_where_less(distance, limit, totals[1], difference),
    )


@kernel(inline="always")
def _add_in_range(
    rules: Rules, totals: Sums, moment: Vectors, difference: Vectors, limit: Vectors
) -> Sums:
    distance = v.sum_of_squares(difference)
    if len(rules.profile) > 1:
        moment = moment * v.polynomial(distance, rules.profile)
        difference = difference * v.first_row(moment)
    return (
        v.add_where_less(distance, limit, totals[0], moment),
        v.add_where_less(distance, limit, totals[1], difference),
    )
