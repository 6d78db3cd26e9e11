"""Filling in the parameters with which cells are found within their membranes.

A sample is searched at a ladder of trial diameters. At the best of them, well enclosed regions
cover the most, and the diameter is then measured from those.
"""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.cells.cell_inputs import stain_of
from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.cells.walls.enclosures import ENCLOSED
from napari_meanshift.cells.walls.wall_heights import wall_scale
from napari_meanshift.cells.walls.wall_passes import wall_reading
from napari_meanshift.cells.walls.wall_trials import USUAL_MERGE, WallTrial, above_noise, wall_trial
from napari_meanshift.core.arrays import Doubles, Reals
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.objects.candidates import weighted_median
from napari_meanshift.objects.field_sample import FieldSample

_RUNGS = (7 * 2 ** (np.arange(13) / 2)).tolist()
_TRIAL_WIDTHS = 16, 12
"""Reduced pixels across a cell, in 2D and in 3D: coarse outlines are enough to tell sizes."""
_TRIAL_PIXELS, _LEVEL_PIXELS = 2**19, 2**21
"""How many reduced pixels are searched for each trial diameter, and for the wall contrast."""
_NOISE, _STRAY_PHOTONS = 1.22, 1.33
"""What the regions of noise fall short of in enclosure, and those of a few dots on black."""
_EMPTY = 2.5
"""Where there is nothing but noise, the wall contrast can stay so many times clearer of it."""
_WEAKEST_WALL, _MERGES = 0.38, (0.5, 0.6)
"""`merge` is this share of a typical wall's strength, within these bounds."""
_WIDEST, _LARGEST_SHARE = 2.8, 1 / 24
"""No region wider than so many trial diameters votes, and none with more than that share of a
field. At coarse trials, the background would otherwise pass for a cell."""
_NARROWEST = 0.35
"""Nor does a narrower one. Noise makes such regions where it is mirrored at the image's border."""
_USUAL = 30.0
"""The diameter for images in which nothing was found."""


def with_wall_estimates(
    parameters: CellParameters, images: Sequence[Image], context: Context
) -> CellParameters:
    """`parameters` with nothing unset that membranes need."""
    if None not in (parameters.diameter, parameters.wall_contrast, parameters.merge):
        return parameters
    how = wall_reading(parameters)
    sample = FieldSample(list(map(stain_of, images)), lambda _: how, context.progress)
    diameter = parameters.diameter or _diameter(sample, parameters.nucleus_diameter)
    parameters = parameters.filled(diameter=diameter)
    if None not in (parameters.wall_contrast, parameters.merge):
        return parameters
    contrast, merge = _levels(sample, diameter)
    return parameters.filled(wall_contrast=contrast, merge=merge)


def _diameter(sample: FieldSample, nucleus_diameter: float | None) -> float:
    pixels = _TRIAL_PIXELS // len(sample.fields)
    fields = sample.map(
        "estimating the cells' diameter",
        lambda image, field: Call(_ladder, field, image.grid_shape[1:], image.steps, pixels),
    )
    tried = [[trials[rung] for trials in fields if rung in trials] for rung in _RUNGS]
    scores = np.array([sum(_votes(one).sum() for one in trials) for trials in tried])
    if not scores.any():
        is_elsewhere = sample.look_further()
        return _diameter(sample, nucleus_diameter) if is_elsewhere else _USUAL
    best = tried[np.argmax(scores >= 0.9 * scores.max())]
    diameters = np.concatenate([one.diameters for one in best])
    votes = np.concatenate(list(map(_votes, best)))
    # Votes favour large cells, and too large a diameter does more harm than too small a one.
    found = 0.95 * weighted_median(diameters, votes / np.sqrt(diameters))
    return round(max(found, nucleus_diameter or 1), 1)


def _ladder(
    field: Reals, shape: Sequence[int], spacing: Sequence[float], pixels: int
) -> dict[float, WallTrial]:
    longest = max(np.multiply(field.shape, spacing).max() / 2, _RUNGS[0])
    return {
        rung: wall_trial(field, wall_scale(rung, shape, spacing, _TRIAL_WIDTHS), pixels)
        for rung in _RUNGS
        if rung <= longest
    }


def _levels(sample: FieldSample, diameter: float) -> tuple[float, float]:
    """The wall contrast and `merge`. They come from the cells, not from empty space or a speck."""
    pixels = _LEVEL_PIXELS // len(sample.fields)
    trials = sample.map(
        "estimating the walls' contrast",
        lambda image, field: Call(
            wall_trial, field, wall_scale(diameter, image.grid_shape[1:], image.steps), pixels
        ),
    )
    votes = np.concatenate(list(map(_votes, trials)))
    contrasts = np.concatenate([one.contrasts for one in trials])
    least = float(np.median([one.least_contrast for one in trials]))
    enclosed = np.concatenate([one.enclosures for one in trials])
    contrast = weighted_median(contrasts, votes) if votes.any() else 0.0
    if votes.any() and weighted_median(enclosed, votes) >= (_NOISE if least else _STRAY_PHOTONS):
        strengths, faces = np.hstack([one.walls for one in trials])
        merge = _WEAKEST_WALL * weighted_median(strengths, faces) if len(faces) else USUAL_MERGE
        return max(contrast, least), round(float(np.clip(merge, *_MERGES)), 2)
    if sample.look_further():
        return _levels(sample, diameter)
    # Smoothing, enlarging or compressing an image lifts its noise above what pixels' steps show.
    return _EMPTY * max(above_noise(contrast), least), USUAL_MERGE


def _votes(trial: WallTrial) -> Doubles:
    widths = trial.diameters / trial.assumed
    is_possible = (widths > _NARROWEST) & (widths < _WIDEST)
    enclosed = (trial.enclosures - ENCLOSED).clip(0, 1)
    return trial.shares.clip(max=_LARGEST_SHARE) * enclosed * is_possible
