"""Estimating the objects' diameter.

The image is segmented at a *ladder* of trial diameters, each *rung* twice the last. The best rung
is the one whose objects turn out to be about as wide as it assumed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Reals
from napari_meanshift.core.balls import Sizes
from napari_meanshift.objects.candidates import REACH, find_candidates
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.thresholds import (
    ContrastSample,
    examine,
    noise_cells,
    noise_floor,
    threshold,
)

_FIRST_RUNG = 5.0
_TRIAL_WIDTH = 10
"""Reduced pixels across an object: coarse outlines are enough to tell sizes."""


class DiameterTrial(NamedTuple):
    """The diameters that one rung found in one part of an image, and how well they suit it."""

    rung: float
    score: float
    diameters: Doubles


def trials(
    image: Reals, shape: Sequence[int], spacing: Sequence[float], split: float, pixels: int
) -> list[DiameterTrial]:
    """Try each rung on up to `pixels` reduced pixels of a part of an image of `shape`."""
    results = []
    for scale in _ladder(image.shape, shape, spacing):
        reduced = reduce(image, ~np.isnan(image), scale.factors)
        floor = noise_floor([noise_cells(reduced, scale, False)])
        parts, share = busy_windows(reduced, pixels)
        found = ContrastSample.pooled(examine(part, scale, False, floor, split) for part in parts)
        kept = found.contrasts > threshold([found])
        scores, diameters = _scores(found.sizes[kept], found.contrasts[kept], scale)
        results.append(DiameterTrial(scale.diameter, scores.sum() / share, diameters))
    return results


def best_diameter(tried: Sequence[DiameterTrial]) -> float | None:
    """The median diameter at the best rung, unless nothing was found.

    Real objects keep their size on the next rung up, while texture and clumps grow with it.
    """
    rungs = sorted({trial.rung for trial in tried})
    by_rung = [[trial for trial in tried if trial.rung == rung] for rung in rungs]
    scores = np.array([sum(trial.score for trial in group) for group in by_rung])
    if not scores.any():
        return None
    found = (np.concatenate([trial.diameters for trial in group]) for group in by_rung)
    medians = [np.median(diameters) if len(diameters) else np.nan for diameters in found]
    drift = np.fmin(np.abs(np.diff(np.log2(medians), append=np.nan)), 1)
    return max(round(float(medians[np.argmax(scores * np.exp(-3 * drift))]), 1), 1.0)


def diameter_around(
    image: Reals, shape: Sequence[int], spacing: Sequence[float], at: Indices, split: float
) -> float | None:
    """The diameter of the object that covers the pixel `at`, if there is one."""
    tried = []
    for scale in _ladder(image.shape, shape, spacing):
        reach = np.ceil((scale.pixels(REACH) + 1) * scale.factors).astype(int)
        start = np.maximum(at - reach, 0)
        part = image[tuple(map(slice, start, at + reach))]
        reduced = reduce(part, ~np.isnan(part), scale.factors)
        floor = noise_floor([noise_cells(reduced, scale, False)])
        found = find_candidates(reduced, scale, False, floor, split)
        label = found.labels[tuple((at - start) // scale.factors)]
        if found.contrasts[label] > floor:
            score, width = _scores(found.sizes[label], found.contrasts[label], scale)
            # This is one object, not a field of them, so take out most of the vote for size.
            score /= scale.typical_pixels * found.sizes[label] / np.sqrt(width)
            tried.append(DiameterTrial(scale.diameter, score, np.array([width])))
        else:
            tried.append(DiameterTrial(scale.diameter, 0, np.empty(0)))
    return best_diameter(tried)


def busy_windows(image: Reals, pixels: int) -> tuple[list[Reals], float]:
    """Windows that hold about `pixels` in all, and their share of the image's variance.

    Those that vary more are likelier to be chosen, as empty ones say nothing about the objects.
    """
    if image.size <= pixels:
        return [image], 1.0
    side = 64 if min(image.shape) > 8 else 320
    windows = [image]
    for axis, length in enumerate(image.shape):
        cuts = max(round(length / side), 1)
        windows = [part for window in windows for part in np.array_split(window, cuts, axis)]
    values = (window[~np.isnan(window)] for window in windows)
    weights = np.array([v.var(dtype=np.float64) * v.size if v.size else 0 for v in values])
    if not weights.any():
        return [], 1.0
    order = np.argsort(-weights, kind="stable")
    count = max(pixels // windows[0].size, 1)
    steps = np.arange(count) / count * weights.sum()
    drawn = np.unique(order[np.searchsorted(np.cumsum(weights[order]), steps)])
    return [windows[i] for i in drawn], float(weights[drawn].sum() / weights.sum())


def _ladder(part: Sequence[int], shape: Sequence[int], spacing: Sequence[float]) -> Iterator[Scale]:
    rung = _FIRST_RUNG
    while rung == _FIRST_RUNG or rung <= np.multiply(part, spacing).max():
        yield Scale.of(rung, shape, spacing, _TRIAL_WIDTH)
        rung *= 2


def _scores(sizes: Sizes, contrasts: Sizes, scale: Scale) -> tuple[Sizes, Sizes]:
    """Each object's vote for the rung, and its diameter.

    The vote grows with the object's contrast, and falls as its width departs from the rung. It
    also grows with size: faster than the outline, which would favour fine texture, but slower than
    the area, which would favour clumps.
    """
    widths = sizes ** (1 / scale.dimensions)
    suits = np.exp(-0.5 * (np.log(widths) / 0.45) ** 2)
    diameters = widths * scale.diameter
    return suits * contrasts * sizes * scale.typical_pixels / diameters**0.7, diameters
