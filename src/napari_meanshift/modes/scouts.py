"""`fast=True`: pixels on a lattice climb first, and the others adopt a nearby scout's mode."""

from typing import Any

import numpy as np
from numba import njit

from napari_meanshift.modes.field import Addresses, Field, Floats

NEAR = 0.5
"""A pixel follows a scout only if their values are within this many range radii."""


def scout_spacing(reach: tuple[int, ...]) -> tuple[int, ...]:
    """The wider the window, the more alike neighbours' modes, and the sparser the scouts can be."""
    return tuple(1 if extent < 2 else 2 if extent < 4 else 3 for extent in reach)


@njit(nogil=True, cache=True, _nrt=False)
def follow_scouts(
    field: Field,
    strides: tuple[int, ...],
    sides: tuple[Addresses, ...],
    modes: Floats,
    left_over: Addresses,
) -> int:
    """Give each pixel the mode of the most alike scout at the corners of its lattice cell.

    `sides` has a table for each of z, y and x, with a row for each of the pixels' coordinates:
    that coordinate, and those of the scouts before and after it. `modes` holds the scouts' results.
    Pixels with no scout near enough go to `left_over`, and their number is returned.
    """
    plain, channels = field.plain, len(field.channels)
    zs, ys, xs = sides
    count = 0
    for k in range(len(zs)):
        for j in range(len(ys)):
            row = zs[k, 0] * strides[0] + ys[j, 0] * strides[1]
            for i in range(len(xs)):
                pixel = np.uint64(row + xs[i, 0])
                nearest, leader = np.float32(np.inf), pixel
                for z in range(1, 2 + (zs[k, 1] != zs[k, 2])):
                    for y in range(1, 3):
                        for x in range(1, 3):
                            scout = np.uint64(
                                zs[k, z] * strides[0] + ys[j, y] * strides[1] + xs[i, x]
                            )
                            distance = np.float32(0)
                            for channel in range(channels):
                                distance += (plain[channel, scout] - plain[channel, pixel]) ** 2
                            leader = scout if distance < nearest else leader
                            nearest = distance if distance < nearest else nearest
                for channel in range(channels):
                    modes[channel, pixel] = modes[channel, leader]
                if len(modes) > channels:
                    _copy_position(field, modes, np.int64(leader), np.int64(pixel))
                left_over[count] = pixel
                count += not nearest < NEAR**2
    return count


@njit(inline="always")
def _copy_position(field: Field, modes: Floats, scout: Any, pixel: Any) -> None:
    """The way to the scout's mode, counted from the pixel."""
    scout_rest, pixel_rest = scout, pixel
    for axis, stride in enumerate(field.strides):
        row = len(field.channels) + axis
        modes[row, pixel] = modes[row, scout] + np.float32(
            scout_rest // stride - pixel_rest // stride
        )
        scout_rest, pixel_rest = scout_rest % stride, pixel_rest % stride


def lattice(side: slice, spacing: int, phase: int, length: int) -> Addresses:
    """One of `follow_scouts`'s tables. Scouts stand where coordinate + `phase` is a multiple of
    `spacing`; past the last of them, at the end of an axis of `length`, a pixel has only one."""
    own = np.arange(side.start, side.stop)
    before, after = own - (own + phase) % spacing, own + -(own + phase) % spacing
    return np.stack([own, before, np.where(after < length, after, before)], axis=1)
