"""Filling in the parameters of `segment_objects` from a sample of one image or of a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.objects import levels
from napari_meanshift.objects.diameters import best_diameter, busy_windows, trials
from napari_meanshift.objects.levels import Findings, Floats
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.params.objects import ObjectParameters
from napari_meanshift.progress import Progress
from napari_meanshift.tiling.calls import Call
from napari_meanshift.tiling.grid import Box, Grid
from napari_meanshift.tiling.objects import read_brightness, scale_of
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.stack import Stack

_SAMPLE_PIXELS = 2**24
_MOST_FIELDS = 32
_TRIAL_PIXELS, _LEVEL_PIXELS = 2**20, 2**22
"""How many reduced pixels are segmented for each trial diameter, and for the threshold."""
_WIDEST_SPOT = 6.5
_DIAMETER_OF_NOTHING = 16.0


def field_size(stack: Stack) -> tuple[int, ...]:
    """The (Z, Y, X) parts that a sample is made of: room for several of the largest objects."""
    return (96, 224, 224) if stack.is_volume else (1536, 1536, 1536)


def resolved(
    parameters: ObjectParameters, stacks: Sequence[Stack], progress: Progress
) -> ObjectParameters:
    """`parameters` with nothing left unset."""
    sample = _Sample(stacks, parameters.dark, progress)
    diameter = parameters.diameter
    if diameter is None:
        diameter = _diameter(sample, parameters.split)
    if diameter is None and sample.look_further():
        diameter = _diameter(sample, parameters.split)
    diameter = diameter or _DIAMETER_OF_NOTHING
    parameters = _with_defaults(
        parameters,
        diameter=diameter,
        spots=diameter <= _WIDEST_SPOT,
        min_size=round(levels.SMALLEST_SIZE * scale_of(stacks[0], diameter).typical_pixels),
    )
    if parameters.threshold is not None and parameters.noise_floor is not None:
        return parameters
    floor, threshold = _levels(sample, parameters, diameter)
    if not threshold and sample.look_further():
        floor, threshold = _levels(sample, parameters, diameter)
    return _with_defaults(parameters, noise_floor=floor, threshold=threshold)


class _Sample:
    """Fields of the images, at first at positions that depend on their shapes alone."""

    def __init__(self, stacks: Sequence[Stack], dark: bool, progress: Progress) -> None:
        self._dark, self._progress = dark, progress
        grids = [Grid.even(stack.shape, (1, *field_size(stack))) for stack in stacks]
        self._all = [
            (s, box) for s, grid in zip(stacks, grids, strict=True) for box in grid.boxes()
        ]
        pixels = sum(prod(stack.shape) for stack in stacks) / len(self._all)
        count = min(int(max(_SAMPLE_PIXELS / pixels, len(stacks), 4)), _MOST_FIELDS)
        self._is_final = count >= len(self._all)
        self._fields = self._all
        if not self._is_final:
            # One from each stretch, at a golden-ratio offset that no row length keeps step with.
            places = (np.arange(count) + (0.5 + 0.618034 * np.arange(count)) % 1) / count
            self._fields = [self._all[i] for i in np.unique((places * len(self._all)).astype(int))]

    def __len__(self) -> int:
        return len(self._fields)

    def map(self, stage: str, work: Callable[[Stack, Call], Call]) -> list[Any]:
        """Do `work(stack, brightness)` for each field."""
        calls = (work(stack, self._read(stack, box)) for stack, box in self._fields)
        return run(stage, calls, self._progress)

    def look_further(self) -> bool:
        """Move to the fields that stand out most in all the images, unless they were seen."""
        if self._is_final:
            return False
        calls = (Call(_prominence, self._read(stack, box)) for stack, box in self._all)
        heights = np.array(run("looking for objects", calls, self._progress))
        self._fields = [self._all[i] for i in np.argsort(-heights, kind="stable")[: len(self)]]
        self._is_final = True
        return True

    def _read(self, stack: Stack, box: Box) -> Call:
        return read_brightness(stack, box, self._dark, (1, 1, 1))


def _with_defaults(parameters: ObjectParameters, **defaults: Any) -> ObjectParameters:
    return parameters.replace(
        **{k: v for k, v in defaults.items() if getattr(parameters, k) is None}
    )


def _diameter(sample: _Sample, split: float) -> float | None:
    pixels = _TRIAL_PIXELS // len(sample)
    tried = sample.map(
        "estimating the diameter",
        lambda stack, image: Call(trials, image, stack.shape[1:], stack.spacing, split, pixels),
    )
    return best_diameter([trial for field in tried for trial in field])


def _levels(sample: _Sample, parameters: ObjectParameters, diameter: float) -> tuple[float, float]:
    pixels = _LEVEL_PIXELS // len(sample)
    fields = sample.map(
        "estimating the threshold",
        lambda stack, image: Call(_examine, image, scale_of(stack, diameter), parameters, pixels),
    )
    cells, findings = zip(*fields, strict=True)
    return levels.noise_floor(cells), levels.threshold(Findings.pooled(findings))


def _examine(
    image: NDArray[Any], scale: Scale, parameters: ObjectParameters, pixels: int
) -> tuple[Floats, Findings]:
    spots, split = bool(parameters.spots), parameters.split
    reduced = reduce(image, ~np.isnan(image), scale.factors)
    cells = levels.noise_cells(reduced, scale, spots)
    floor = levels.noise_floor([cells])
    parts = busy_windows(reduced, pixels)[0]
    return cells, Findings.pooled(levels.examine(p, scale, spots, floor, split) for p in parts)


def _prominence(image: NDArray[Any]) -> float:
    means = reduce(image, ~np.isnan(image), (4, 4, 4))
    means = means[~np.isnan(means)]
    return float(means.max() - np.median(means)) if means.size else 0.0
