"""A simulated colony in 2D or 3D, whose nuclei wander, push each other, grow and divide.

Lengths are in diameters of a typical nucleus, and times in frames. The distances at a division are
those of the HeLa cells of the Cell Tracking Challenge, filmed every 30 minutes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Singles

REACH = 1.4
"""How far the arrays of a `Look` extend from the nucleus's centre, in its radii."""
_PERSISTENCE = 0.6
"""The share of its velocity that a wandering nucleus keeps from one frame to the next."""
_NEWBORN_SIZES = (0.5, 0.72, 0.88, 0.96)
_NEWBORN_THICKNESSES = (0.55, 0.8, 0.93, 1.0)
"""Both as shares of a relaxed nucleus's, in the frames after a division."""


@dataclass(frozen=True)
class Look:
    """A nucleus's appearance, on a square or cube in which its outline is about the unit ball."""

    brightness: Singles
    inside: Singles
    """Over a half within the outline."""
    form: Doubles
    """The matrix that stretches the unit ball to the nucleus's true shape."""


@dataclass(frozen=True)
class Cell:
    """One nucleus in one frame."""

    track_id: int
    parent: int
    """0 for a founder."""
    founder: int
    look: Look
    cycle: int
    age: int
    mitosis: int
    """For how many of its last frames the chromatin is condensed."""
    size: float
    expression: float
    centre: Doubles
    velocity: Doubles
    heading: float
    birth_axis: Doubles
    division_axis: Doubles

    @property
    def phase(self) -> float:
        """0 at birth, and nearly 1 before the division."""
        return self.age / self.cycle

    def _condensation(self) -> tuple[float, float, Doubles]:
        """Its volume and thickness as shares of a relaxed nucleus's, and which way it is thin."""
        frames_left = self.cycle - self.age
        if frames_left <= self.mitosis:
            volume, thickness = (0.5, 0.5) if frames_left == 1 else (0.7, 0.9)
            return volume, thickness, self.division_axis
        if self.age < len(_NEWBORN_SIZES):
            return _NEWBORN_SIZES[self.age], _NEWBORN_THICKNESSES[self.age], self.birth_axis
        return 1.0, 1.0, self.birth_axis

    @property
    def brightness(self) -> float:
        """Condensing keeps the total signal."""
        return self.expression / self._condensation()[0]

    def form(self) -> Doubles:
        """The matrix that stretches the unit ball to its present shape. It doubles in a cycle."""
        volume, thickness, axis = self._condensation()
        ndim = len(axis)
        turn = np.eye(ndim)
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        turn[-2:, -2:] = [[cos, -sin], [sin, cos]]
        flattening = np.eye(ndim) - (1 - thickness) * np.outer(axis, axis)
        scale = (self.size * volume * 2 ** (self.phase - 0.5) / thickness) ** (1 / ndim)
        return np.asarray(scale * flattening @ turn @ self.look.form)


@dataclass(frozen=True)
class Colony:
    looks: Sequence[Look]
    room: Doubles
    """The lowest and the highest corner of the box in which the centres stay."""
    cycle: tuple[float, float]
    """The mean and the standard deviation of the cell cycle's length."""
    wander: float
    """The standard deviation of a frame's random step along each axis."""
    flow: Callable[[Cell], Doubles]
    """A cell's directed step."""
    random: np.random.Generator
    clearance: float = 0.0
    """How far apart their cytoplasm keeps two nuclei."""

    def grow(self, centres: Doubles, n_frames: int) -> Iterator[list[Cell]]:
        """The cells of each frame, from founders at `centres`, which are numbered from 1."""
        ids = count(1)
        # In steady growth, newborn cells are twice as common as those about to divide.
        shares = (self.random.permutation(len(centres)) + 0.5) / len(centres)
        phases = -np.log2(1 - shares / 2)
        cells = [self._founder(next(ids), *start) for start in zip(centres, phases, strict=True)]
        for _ in range(n_frames):
            cells = self._pushed_apart(cells)
            yield cells
            cells = [later for cell in cells for later in self._advanced(cell, ids)]

    def _cycle_length(self) -> int:
        return max(round(self.random.normal(*self.cycle)), 2 * len(_NEWBORN_SIZES))

    def _direction(self) -> Doubles:
        direction = self.random.normal(size=self.room.shape[1])
        return np.asarray(direction / np.linalg.norm(direction))

    def _founder(self, track_id: int, centre: Doubles, phase: float) -> Cell:
        cycle = self._cycle_length()
        return Cell(
            track_id,
            parent=0,
            founder=track_id,
            look=self.looks[track_id % len(self.looks)],
            cycle=cycle,
            age=int(phase * cycle),
            mitosis=int(self.random.choice(3, p=[0.15, 0.55, 0.3])),
            size=self.random.lognormal(0, 0.15),
            expression=self.random.lognormal(0, 0.25),
            centre=centre,
            velocity=self.random.normal(0, self.wander, len(centre)),
            heading=self.random.uniform(0, 2 * np.pi),
            birth_axis=self._direction(),
            division_axis=self._direction(),
        )

    def _advanced(self, cell: Cell, ids: Iterator[int]) -> list[Cell]:
        """The cell a frame later, or its two daughters."""
        random, ndim = self.random, len(cell.centre)
        kick = random.normal(0, self.wander * np.sqrt(1 - _PERSISTENCE**2), ndim)
        velocity = _PERSISTENCE * cell.velocity + kick
        centre = cell.centre + velocity + self.flow(cell)
        if cell.age + 1 < cell.cycle:
            heading = cell.heading + random.normal(0, 0.12)
            return [
                replace(cell, age=cell.age + 1, centre=centre, velocity=velocity, heading=heading)
            ]
        centre = centre + random.normal(0, 0.15, ndim)
        parting = cell.division_axis * random.uniform(1.0, 1.5) / 2
        return [
            replace(
                self._founder(next(ids), centre + side * parting, phase=0),
                parent=cell.track_id,
                founder=cell.founder,
                look=cell.look,
                size=cell.size * random.lognormal(0, 0.08),
                expression=cell.expression * random.lognormal(0, 0.06),
                birth_axis=cell.division_axis,
            )
            for side in (-1, 1)
        ]

    def _pushed_apart(self, cells: list[Cell]) -> list[Cell]:
        """Moves nuclei that overlap away from each other, until they about touch."""
        centres = np.array([cell.centre for cell in cells])
        forms = np.array([cell.form() for cell in cells])
        first, second = np.triu_indices(len(cells), 1)
        is_near = np.linalg.norm(centres[first] - centres[second], axis=1) < 3
        first, second = first[is_near], second[is_near]
        for _ in range(12):
            offsets = centres[first] - centres[second]
            distances = np.linalg.norm(offsets, axis=1, keepdims=True)
            directions = offsets / np.maximum(distances, 1e-9)
            contact = sum(
                np.linalg.norm(directions[:, None] @ forms[side], axis=2)
                for side in (first, second)
            )
            pushes = 0.4 * np.maximum(contact + self.clearance - distances, 0) * directions
            np.add.at(centres, first, pushes)
            np.add.at(centres, second, -pushes)
            centres = centres.clip(*self.room)
        return [replace(cell, centre=centre) for cell, centre in zip(cells, centres, strict=True)]


def draw(
    cells: Sequence[Cell], levels: Doubles, shape: tuple[int, ...], voxel: Doubles
) -> tuple[Singles, NDArray[np.uint16]]:
    """The light of each channel, and the labels. `levels` is the brightness by cell and channel."""
    light = np.zeros((levels.shape[1], *shape), np.float32)
    labels = np.zeros(shape, np.uint16)
    for cell, level in zip(cells, levels, strict=True):
        form = cell.form()
        reach = REACH * np.linalg.norm(form, axis=1)
        low = np.maximum((cell.centre - reach) / voxel, 0).astype(int)
        high = np.minimum((cell.centre + reach) / voxel + 1, shape).astype(int)
        half = (len(cell.look.inside) - 1) / 2
        to_look = np.linalg.inv(form) * half / REACH
        offset = half + to_look @ (low * voxel - cell.centre)
        brightness, inside = (
            ndimage.affine_transform(array, to_look * voxel, offset, tuple(high - low), order=1)
            for array in (cell.look.brightness, cell.look.inside)
        )
        box = tuple(map(slice, low, high))
        light[:, *box] += np.multiply.outer(level, brightness)
        labels[box][inside > 0.5] = cell.track_id
    return light, labels
