"""Filling in the parameters of `segment_objects` from a sample of one image or of a batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.boxes import Box, Grid
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Stack
from napari_meanshift.core.progress import Progress
from napari_meanshift.objects import thresholds
from napari_meanshift.objects.diameters import best_diameter, busy_windows, trials
from napari_meanshift.objects.object_parameters import ObjectParameters
from napari_meanshift.objects.object_passes import read_brightness, scale_of, widened
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.thresholds import Findings, Floats
from napari_meanshift.tiling.running import run

_SAMPLE_PIXELS = 2**24
_MOST_FIELDS = 32
_TRIAL_PIXELS, _LEVEL_PIXELS = 2**20, 2**22
"""How many reduced pixels are segmented for each trial diameter, and for the threshold."""
_ALWAYS_SPOTS, _FAINT_SPOTS = 4.5, 7.5
"""Objects up to the first diameter are spots, and up to the second if they are close to noise."""
_DIAMETER_OF_NOTHING = 16.0


def field_size(stack: Stack) -> tuple[int, ...]:
    """The (Z, Y, X) parts that a sample is made of: room for several of the largest objects."""
    return widened((96, 224, 224), stack) if stack.is_volume else (1536, 1536, 1536)


def resolved(
    parameters: ObjectParameters, stacks: Sequence[Stack], progress: Progress
) -> ObjectParameters:
    """`parameters` with nothing left unset."""
    sample = _Sample(stacks, parameters.dark, progress)
    diameter = parameters.diameter or _diameter(sample, parameters.split)
    min_size = round(thresholds.SMALLEST_SIZE * scale_of(stacks[0], diameter).typical_pixels)
    parameters = _with_defaults(parameters, diameter=diameter, min_size=min_size)
    if parameters.spots is None:
        spots = diameter <= _ALWAYS_SPOTS or (
            diameter <= _FAINT_SPOTS and thresholds.is_faint(*_findings(sample, parameters))
        )
        parameters = parameters.replace(spots=spots)
    if parameters.threshold is not None and parameters.noise_floor is not None:
        return parameters
    found, floor = _findings(sample, parameters)
    return _with_defaults(parameters, noise_floor=floor, threshold=thresholds.threshold(found))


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
        self.fields = self._all
        if not self._is_final:
            # One from each stretch, at a golden-ratio offset that no row length keeps step with.
            places = (np.arange(count) + (0.5 + 0.618034 * np.arange(count)) % 1) / count
            self.fields = [self._all[i] for i in np.unique((places * len(self._all)).astype(int))]

    def map(self, stage: str, work: Callable[[Stack, Call], Call]) -> list[Any]:
        """Do `work(stack, brightness)` for each field."""
        calls = (work(stack, self._read(stack, box)) for stack, box in self.fields)
        return run(stage, calls, self._progress)

    def look_further(self) -> bool:
        """Move to the fields that stand out most in all the images, unless they were seen."""
        if self._is_final:
            return False
        calls = (Call(_prominence, self._read(stack, box)) for stack, box in self._all)
        heights = np.array(run("looking for objects", calls, self._progress))
        highest = np.argsort(-heights, kind="stable")[: len(self.fields)]
        self.fields = [self._all[i] for i in highest]
        self._is_final = True
        return True

    def _read(self, stack: Stack, box: Box) -> Call:
        return read_brightness(stack, box, self._dark, (1, 1, 1))


def _with_defaults(parameters: ObjectParameters, **defaults: Any) -> ObjectParameters:
    return parameters.replace(
        **{k: v for k, v in defaults.items() if getattr(parameters, k) is None}
    )


def _diameter(sample: _Sample, split: float) -> float:
    pixels = _TRIAL_PIXELS // len(sample.fields)
    tried = sample.map(
        "estimating the diameter",
        lambda stack, image: Call(trials, image, stack.shape[1:], stack.spacing, split, pixels),
    )
    diameter = best_diameter([trial for field in tried for trial in field])
    if diameter is None and sample.look_further():
        return _diameter(sample, split)
    return diameter or _DIAMETER_OF_NOTHING


def _findings(sample: _Sample, parameters: ObjectParameters) -> tuple[list[Findings], float]:
    """The candidates in each frame of the sample, and its noise floor."""
    diameter, pixels = parameters.diameter, _LEVEL_PIXELS // len(sample.fields)
    assert diameter is not None
    fields = sample.map(
        "estimating the threshold",
        lambda stack, image: Call(_examine, image, scale_of(stack, diameter), parameters, pixels),
    )
    if not any(len(found.sizes) for _, found in fields) and sample.look_further():
        return _findings(sample, parameters)
    by_frame = defaultdict(list)
    for (stack, box), (_, found) in zip(sample.fields, fields, strict=True):
        by_frame[stack, box[0].start].append(found)
    floor = thresholds.noise_floor([cells for cells, _ in fields])
    return [Findings.pooled(parts) for parts in by_frame.values()], floor


def _examine(
    image: NDArray[Any], scale: Scale, parameters: ObjectParameters, pixels: int
) -> tuple[Floats, Findings]:
    spots, split = bool(parameters.spots), parameters.split
    reduced = reduce(image, ~np.isnan(image), scale.factors)
    cells = thresholds.noise_cells(reduced, scale, spots)
    floor = thresholds.noise_floor([cells])
    parts = busy_windows(reduced, pixels)[0]
    return cells, Findings.pooled(thresholds.examine(p, scale, spots, floor, split) for p in parts)


def _prominence(image: NDArray[Any]) -> float:
    means = reduce(image, ~np.isnan(image), (4, 4, 4))
    means = means[~np.isnan(means)]
    return float(means.max() - np.median(means)) if means.size else 0.0
