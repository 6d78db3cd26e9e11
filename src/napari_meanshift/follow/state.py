"""What is remembered about each target, and the kernels' working memory."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.arrays import Doubles, Indices, Singles
from napari_meanshift.follow.lattice import Lattice

Records: TypeAlias = NDArray[np.void]
"""Of `TRACK`, `CHANNEL` or `patches.PATCH`. In a kernel, each acts as an `np.record` does."""

BINS = 8

TRACK = np.dtype(
    [
        ("id", np.int64),
        ("age", np.int64),  # Frames seen so far.
        ("is_adaptive", np.bool_),  # Whether the window follows its target's size.
        ("is_lost", np.bool_),
        ("pose", np.float64, (3, 4)),  # Maps the lattice to pixels; the last column is the centre.
        ("reach", np.float64, 3),  # The first window's half-widths, in pixels.
        ("velocity", np.float64, (3, 4)),  # Of the pose.
        ("usual_surprise", np.float64),  # A running mean of the prediction's squared error.
        ("similarity", np.float64),
        ("chance", np.float64),  # The similarity to beat, whenever the window may be only noise.
        ("brightness", np.float64),  # As a share of the first frame's.
        ("usual_misfit", np.float64),  # A running mean of 1 − similarity.
        ("background", np.float64),  # Of the template, along the channels' `direction`.
        ("contrast", np.float64),  # The core's height above that background.
        ("resting_shift", np.float64, 3),  # The mean shift of the template itself.
        ("first_spread", np.float64, (3, 3)),  # The target's covariance in its first window.
        ("spread", np.float64, (3, 3)),  # And in the latest.
    ],
    align=True,
)
CHANNEL = np.dtype(
    [
        ("zero", np.float64),  # Subtracted from the pixels as they are read.
        ("lowest", np.float32),  # The range of the target and its surroundings, less that zero.
        ("highest", np.float32),
        ("brightness", np.float64),  # The target's, when that range was taken.
        ("level", np.float64),  # These two follow the bleaching: see `sample_window`.
        ("scale", np.float64),
        ("direction", np.float64),  # Over the channels, a unit vector from background to core.
        ("first_edge", np.float32),
        ("bins_per_unit", np.float32),
        ("histogram", np.float32, BINS),
    ]
)


class Targets(NamedTuple):
    """A row for each target."""

    tracks: Records
    channels: Records
    templates: Singles
    """(targets, channels, points): a running mean of the windows."""
    seen: Singles
    """(targets, points): 1 where the template is known."""
    support: Singles
    """(targets, points): near 1 on the target and its background, and near 0 on neighbours."""

    @classmethod
    def blank(cls, count: int, channels: int, lattice: Lattice) -> Self:
        points = len(lattice.kernel)
        return cls(
            np.zeros(count, TRACK),
            np.zeros((count, channels), CHANNEL),
            np.zeros((count, channels, points), np.float32),
            np.zeros((count, points), np.float32),
            np.zeros((count, points), np.float32),
        )

    def pick(self, rows: Indices) -> "Targets":
        return Targets._make(column.take(rows, axis=0) for column in self)

    def joined(self, others: "Targets") -> "Targets":
        return Targets._make(map(np.concatenate, zip(self, others, strict=True)))


class Target(NamedTuple):
    """One row of `Targets`."""

    track: np.record
    channels: Records
    template: Singles
    seen: Singles
    support: Singles


class Scratch(NamedTuple):
    """Arrays that the kernels reuse from target to target."""

    basis: Singles
    """(terms + 1, channels, points): the terms of the template's fit, then the samples."""
    samples: Singles
    valid: Singles
    cells: NDArray[np.uint32]
    fractions: Singles
    weights: Singles
    spare: Singles
    heights: Singles
    bins: NDArray[np.uint32]
    histogram: Singles
    gram: Doubles
    system: Doubles
    solution: Doubles
    pull: Doubles
    """(3, 4): the change of pose that is expected, less the change made so far."""
    shift: Doubles
    pose: Doubles
    best_pose: Doubles

    @classmethod
    def blank(cls, channels: int, lattice: Lattice) -> Self:
        points, dimensions = len(lattice.kernel), 3 - lattice.first_axis
        terms = dimensions * (dimensions + 1) + channels + 1
        basis = np.zeros((terms + 1, channels, points), np.float32)
        return cls(
            basis=basis,
            samples=basis[-1],
            valid=np.zeros(points, np.float32),
            cells=np.zeros(points, np.uint32),
            fractions=np.zeros((3, points), np.float32),
            weights=np.zeros(points, np.float32),
            spare=np.zeros(points, np.float32),
            heights=np.zeros(points, np.float32),
            bins=np.zeros(points, np.uint32),
            histogram=np.zeros(BINS, np.float32),
            gram=np.zeros((terms + 1, terms + 1)),
            system=np.zeros((terms, terms + 1)),
            solution=np.zeros(terms),
            pull=np.zeros((3, 4)),
            shift=np.zeros(3),
            pose=np.zeros((3, 4)),
            best_pose=np.zeros((3, 4)),
        )
