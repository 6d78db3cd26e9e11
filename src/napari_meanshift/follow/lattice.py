"""The points at which every window is sampled, so that a target's size does not set its cost."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.arrays import Doubles, Singles

STEPS = 8
"""Lattice steps from a window's centre to its rim."""
REACH = 1.5
"""A window's radius over its target's, so that it holds the target's edge and some background."""


class Lattice(NamedTuple):
    """Points in the unit disc or ball, innermost first. A disc has z = 0."""

    first_axis: int
    """1 for a disc and 0 for a ball: where loops over z, y and x start."""
    points: Singles
    """Rows of z, y, x and 1, which a 3 × 4 pose maps to pixels."""
    kernel: Singles
    """Each point's weight, 1 − distance² (Epanechnikov's profile)."""
    core: Singles
    """1 well inside the target."""
    surround: Singles
    """1 outside the target."""
    before: NDArray[np.uint32]
    after: NDArray[np.uint32]
    """Each point's neighbours along each axis; itself at the rim."""
    inward: NDArray[np.uint32]
    """Each point's neighbour on the way to the centre."""


@cache
def make_lattice(dimensions: int) -> Lattice:
    """192 points in 2D and 2,176 in 3D: both fill whole vector registers."""
    side = 2 * STEPS + 2
    cells = np.indices((side if dimensions == 3 else 1, side, side)).reshape(3, -1)
    middle = cells.max(axis=1, keepdims=True) / 2
    distance = np.linalg.norm(cells - middle, axis=0) / STEPS
    order = np.argsort(distance, kind="stable")[: 2176 if dimensions == 3 else 192]
    cells, distance = cells[:, order], distance[order]
    own = np.arange(len(order))
    numbers = np.full((side, side, side), -1)
    numbers[tuple(cells)] = own

    def neighbours(step: Doubles) -> NDArray[np.uint32]:
        found = numbers[tuple(cells + np.rint(step).astype(int))]
        return np.where((found >= 0) & (found < len(own)), found, own).astype(np.uint32)

    points = (cells - middle) / STEPS
    axes = np.eye(3)[:, :, None]
    return Lattice(
        3 - dimensions,
        np.ascontiguousarray([*points, np.ones(len(own))], np.float32),
        (1 - distance**2).astype(np.float32),
        (distance * REACH < 0.65).astype(np.float32),
        (distance * REACH > 1.05).astype(np.float32),
        np.array([neighbours(-axis) for axis in axes]),
        np.array([neighbours(axis) for axis in axes]),
        neighbours(-points / distance),
    )
