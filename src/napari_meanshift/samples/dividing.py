"""A sample movie of dividing cells, half of which migrate round the field among the others."""

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.samples.colony import REACH, Cell, Colony, Look, draw
from napari_meanshift.samples.images import Sample

PIXEL_SIZE = 0.7
"""In µm."""
TIME_STEP = 1800.0
"""In seconds."""
CYCLE_HOURS = 14.0
"""The mean length of a cell cycle. Its standard deviation is an hour."""

_SIDE, _FRAMES, _FOUNDERS = 384, 60, 24
_DIAMETER = 18
"""Of a typical nucleus, in pixels. It is the colony's unit of length."""
_MIDDLE = (_SIDE - 1) / 2 / _DIAMETER
_TURN = 0.03
"""The angle by which the migrating cells circle the middle in a frame."""
_LOOK_SIDE = 37


def dividing_cells() -> Sample:
    """Nuclei that divide every 14 hours, filmed for 30 hours, with shot noise and bleaching.

    The channel `H2B` shows the chromatin. `geminin` is a reporter of the cell cycle, which is dark
    for the first third of the cycle and then rises until the division. The labels in `truth` carry
    the ids of `dividing_tracks`.
    """
    random = np.random.default_rng(1)
    shape, pixel = (_SIDE, _SIDE), np.full(2, 1 / _DIAMETER)
    movie = np.empty((_FRAMES, 2, *shape), np.uint16)
    truth = np.empty((_FRAMES, *shape), np.uint16)
    for t, cells in enumerate(_history()):
        levels = np.array([[cell.brightness, cell.expression * _geminin(cell)] for cell in cells])
        light, truth[t] = draw(cells, levels, shape, pixel)
        photons = 60 * (1 - 0.2 * t / _FRAMES) * light + 12
        # With this many photons, shot noise is nearly normal, which is much quicker to draw.
        photons += np.sqrt(photons) * random.standard_normal(photons.shape, np.float32)
        movie[t] = (100 + 8 * photons).clip(0)
    spacing, names = (PIXEL_SIZE, PIXEL_SIZE), ("H2B", "geminin")
    return Sample("dividing cells", movie, "TCYX", spacing, truth, TIME_STEP, names)


def dividing_tracks() -> pd.DataFrame:
    """The true tracks of `dividing_cells`, in pixels, and whether each one `migrates`."""
    table = pd.DataFrame(
        [
            (cell.track_id, t, *cell.centre * _DIAMETER, cell.founder, cell.parent, _migrates(cell))
            for t, cells in enumerate(_history())
            for cell in cells
        ],
        columns=["track_id", "t", "y", "x", "lineage_id", "parent_track_id", "migrates"],
    )
    table["parent_track_id"] = table["parent_track_id"].astype("Int64").replace(0, pd.NA)
    return table.sort_values(["track_id", "t"], ignore_index=True)


def _history() -> list[list[Cell]]:
    random = np.random.default_rng(0)
    frames_an_hour = 3600 / TIME_STEP
    colony = Colony(
        looks=[_look(random) for _ in range(_FOUNDERS)],
        room=np.array([[0.7, 0.7], [2 * _MIDDLE - 0.7] * 2]),
        cycle=(CYCLE_HOURS * frames_an_hour, frames_an_hour),
        wander=0.04,
        flow=_flow,
        random=random,
        clearance=0.12,
    )
    angles = 2 * np.pi * (np.arange(_FOUNDERS) + random.random(_FOUNDERS)) / _FOUNDERS
    radii = _MIDDLE * random.uniform(0.35, 0.85, (_FOUNDERS, 1))
    centres = _MIDDLE + radii * np.column_stack([np.sin(angles), np.cos(angles)])
    return list(colony.grow(centres, _FRAMES))


def _migrates(cell: Cell) -> bool:
    return cell.founder % 2 == 0


def _flow(cell: Cell) -> Doubles:
    angle = _TURN * _migrates(cell)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.asarray([[cos - 1, sin], [-sin, cos - 1]] @ (cell.centre - _MIDDLE))


def _geminin(cell: Cell) -> float:
    return max(1.5 * cell.phase - 0.5, 0)


def _look(random: np.random.Generator) -> Look:
    """An oval with a soft edge and grainy chromatin."""
    radii = np.hypot(*(np.indices((_LOOK_SIDE,) * 2) / (_LOOK_SIDE - 1) * 2 - 1)) * REACH
    inside = np.clip(0.5 + 3.5 * (1 - radii), 0, 1).astype(np.float32)
    chromatin = ndimage.gaussian_filter(random.standard_normal(radii.shape, np.float32), 1.8)
    stretch = random.uniform(1.03, 1.2)
    return Look(inside * np.exp(0.8 * chromatin), inside, np.diag([stretch, 1 / stretch]) / 2)
