"""Filling in the parameters of `segment_objects` from a sample of one image or of a batch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from napari_meanshift.core.arrays import Doubles, Reals
from napari_meanshift.core.boxes import Box, Grid
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.objects import thresholds
from napari_meanshift.objects.diameters import best_diameter, busy_windows, trials
from napari_meanshift.objects.object_parameters import ObjectParameters
from napari_meanshift.objects.object_passes import read_brightness, scale_of, widened
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.thresholds import ContrastSample
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.white import white_of

_SAMPLE_PIXELS = 2**24
_MOST_FIELDS = 32
_TRIAL_PIXELS, _LEVEL_PIXELS = 2**20, 2**22
"""How many reduced pixels are segmented for each trial diameter, and for the threshold."""
_ALWAYS_SPOTS, _FAINT_SPOTS = 4.5, 7.5
"""Objects up to the first diameter are spots, and up to the second if they are close to noise."""
_DIAMETER_OF_NOTHING = 16.0


def field_size(image: Image) -> tuple[int, ...]:
    """The (Z, Y, X) parts that a sample is made of: room for several of the largest objects."""
    return widened((96, 224, 224), image) if image.is_volume else (1536, 1536, 1536)


def with_estimates(
    parameters: ObjectParameters, images: Sequence[Image], progress: Progress
) -> ObjectParameters:
    """`parameters` with nothing left unset."""
    parameters = parameters.replace(white=white_of(images, parameters.white, progress))
    sample = _FieldSample(images, parameters, progress)
    diameter = parameters.diameter or _diameter(sample, parameters.split)
    min_size = round(thresholds.SMALLEST_SIZE * scale_of(images[0], diameter).typical_pixels)
    parameters = parameters.filled(diameter=diameter, min_size=min_size)
    if parameters.spots is None:
        spots = diameter <= _ALWAYS_SPOTS or (
            diameter <= _FAINT_SPOTS and thresholds.is_faint(*_contrasts(sample, parameters))
        )
        parameters = parameters.replace(spots=spots)
    if parameters.threshold is not None and parameters.noise_floor is not None:
        return parameters
    found, floor = _contrasts(sample, parameters)
    return parameters.filled(noise_floor=floor, threshold=thresholds.threshold(found))


class _FieldSample:
    """Fields of the images, at first at positions that depend on their shapes alone."""

    def __init__(
        self, images: Sequence[Image], given: ObjectParameters, progress: Progress
    ) -> None:
        self._white, self._dark, self._progress = given.white, given.dark, progress
        grids = [Grid.even(image.grid_shape, (1, *field_size(image))) for image in images]
        self._all = [
            (s, box) for s, grid in zip(images, grids, strict=True) for box in grid.boxes()
        ]
        pixels = sum(image.n_pixels for image in images) / len(self._all)
        count = min(int(max(_SAMPLE_PIXELS / pixels, len(images), 4)), _MOST_FIELDS)
        self._is_final = count >= len(self._all)
        self.fields = self._all
        if not self._is_final:
            # One from each stretch, at a golden-ratio offset that no row length keeps step with.
            places = (np.arange(count) + (0.5 + 0.618034 * np.arange(count)) % 1) / count
            self.fields = [self._all[i] for i in np.unique((places * len(self._all)).astype(int))]

    def map(self, stage: str, work: Callable[[Image, Call], Call]) -> list[Any]:
        """Do `work(image, brightness)` for each field."""
        calls = (work(image, self._read(image, box)) for image, box in self.fields)
        return run(stage, calls, self._progress)

    def look_further(self) -> bool:
        """Move to the fields that stand out most in all the images, unless they were seen."""
        if self._is_final:
            return False
        calls = (Call(_prominence, self._read(image, box)) for image, box in self._all)
        heights = np.array(run("looking for objects", calls, self._progress))
        highest = np.argsort(-heights, kind="stable")[: len(self.fields)]
        self.fields = [self._all[i] for i in highest]
        self._is_final = True
        return True

    def _read(self, image: Image, box: Box) -> Call:
        return read_brightness(
            image, box, self._white if image.is_colour else None, self._dark, (1, 1, 1)
        )


def _diameter(sample: _FieldSample, split: float) -> float:
    pixels = _TRIAL_PIXELS // len(sample.fields)
    tried = sample.map(
        "estimating the diameter",
        lambda image, field: Call(trials, field, image.grid_shape[1:], image.steps, split, pixels),
    )
    diameter = best_diameter([trial for field in tried for trial in field])
    if diameter is None and sample.look_further():
        return _diameter(sample, split)
    return diameter or _DIAMETER_OF_NOTHING


def _contrasts(
    sample: _FieldSample, parameters: ObjectParameters
) -> tuple[list[ContrastSample], float]:
    """The candidates in each frame of the sample, and its noise floor."""
    diameter, pixels = parameters.diameter, _LEVEL_PIXELS // len(sample.fields)
    assert diameter is not None
    fields = sample.map(
        "estimating the threshold",
        lambda image, field: Call(_examine, field, scale_of(image, diameter), parameters, pixels),
    )
    if not any(len(found.sizes) for _, found in fields) and sample.look_further():
        return _contrasts(sample, parameters)
    by_frame = defaultdict(list)
    for (image, box), (_, found) in zip(sample.fields, fields, strict=True):
        by_frame[image, box[0].start].append(found)
    floor = thresholds.noise_floor([cells for cells, _ in fields])
    return [ContrastSample.pooled(parts) for parts in by_frame.values()], floor


def _examine(
    field: Reals, scale: Scale, parameters: ObjectParameters, pixels: int
) -> tuple[Doubles, ContrastSample]:
    spots, split = bool(parameters.spots), parameters.split
    reduced = reduce(field, ~np.isnan(field), scale.factors)
    cells = thresholds.noise_cells(reduced, scale, spots)
    floor = thresholds.noise_floor([cells])
    parts = busy_windows(reduced, pixels)[0]
    return cells, ContrastSample.pooled(
        thresholds.examine(p, scale, spots, floor, split) for p in parts
    )


def _prominence(field: Reals) -> float:
    means = reduce(field, ~np.isnan(field), (4, 4, 4))
    means = means[~np.isnan(means)]
    return float(means.max() - np.median(means)) if means.size else 0.0
