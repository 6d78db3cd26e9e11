"""Estimating the objects' diameter.

The image is segmented at a *ladder* of trial diameters, each *rung* twice the last. The best rung
is the one whose objects turn out to be about as wide as it assumed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_meanshift.blemishes.light import evened
from napari_meanshift.core.arrays import Doubles, Indices, Reals
from napari_meanshift.core.balls import Sizes
from napari_meanshift.objects.candidates import REACH, weighted_median
from napari_meanshift.objects.choosing import find_candidates
from napari_meanshift.objects.noise_levels import noise_cells, noise_floor
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import ROOMY, SURELY_LIGHT, Terrain
from napari_meanshift.objects.thresholds import ContrastSample, examine, threshold

_FIRST_RUNG, LAST_FOR_SPOTS = 5.0, 20.0
_TRIAL_WIDTH = 10
"""Reduced pixels across an object: coarse outlines are enough to tell sizes."""
_BRIGHTEST = 5
"""No object votes with more than this many times the typical merit."""
_RIPPLE = 0.06
"""The share of the light's departure from its mean that a fitted surface may miss."""
_RAGGED = 0.93
"""Whole nuclei keep more than this share of their contrast as merit."""
_MANY, _CLEAR, _DUST = 25, 2.0, 15
"""Beside so many objects of that clarity, what is so many times as bright is dust."""


class DiameterTrial(NamedTuple):
    """The objects that one rung found in one part of an image."""

    rung: float
    diameters: Doubles
    votes: Doubles
    """For the rung, by size alone; 0 for noise."""
    merits: Doubles
    clarities: Doubles
    shapes: Doubles


def trials(
    image: Reals,
    shape: Sequence[int],
    spacing: Sequence[float],
    split: float,
    pixels: int,
    spots: bool,
    is_stain: bool = False,
) -> list[DiameterTrial]:
    """Try each rung on up to `pixels` reduced pixels of a part of an image of `shape`."""
    given, image = image, evened(image, SURELY_LIGHT)
    # What is left of uneven light would pass for a few wide objects, and for some faint ones.
    width, light = _width(image, spacing), 0.0 if image is given else np.nanmax(abs(given - image))
    widest = LAST_FOR_SPOTS if spots else width / ROOMY if light else np.inf
    results = []
    for scale in _ladder(image.shape, shape, spacing):
        if scale.diameter > 2 * widest:
            break
        found = one_trial(image, scale, spacing, split, pixels, is_stain)
        # Spots are many and small, and the cells that hold them are not.
        votes = found.votes / (found.diameters**scale.dimensions if spots else 1)
        is_ripple = (found.merits < _RIPPLE * light) & (found.diameters > width / 20)
        is_possible = (found.diameters <= widest) & (scale.diameter <= widest) & ~is_ripple
        results.append(found._replace(votes=votes * is_possible))
    return results


def one_trial(
    image: Reals,
    scale: Scale,
    spacing: Sequence[float],
    split: float,
    pixels: int,
    is_stain: bool = False,
) -> DiameterTrial:
    reduced, width = reduce(image, scale.factors), _width(image, spacing)
    floor = noise_floor([noise_cells(reduced, scale, False)])
    parts, share = busy_windows(reduced, pixels)
    found = ContrastSample.pooled(
        examine(part, scale, False, floor, split, is_stain) for part in parts
    )
    # Noise has no vote, but its size still shows whether the rung below found real objects.
    kept = found.merits > (threshold([found], is_stain=is_stain) if found.weight else 0)
    votes, diameters = _votes(found.sizes[kept], scale)
    votes *= (found.clarities[kept] > 0) / share
    # Uneven light makes one huge object, with a soft edge.
    votes[(diameters > max(width / 3, 100)) & (found.shapes[kept] < 0.85)] = 0
    votes[diameters > max(width / 2, 128)] /= 100
    looks = found.merits[kept], found.clarities[kept], found.shapes[kept]
    return DiameterTrial(scale.diameter, diameters, votes, *looks)


def are_ragged(parts: Sequence[DiameterTrial]) -> bool:
    """Whether the objects may be pieces, into which speckled ones fall at too small a diameter."""
    return 0 < _mean_shape(parts) < _RAGGED


def joins_pieces(wider: Sequence[DiameterTrial], parts: Sequence[DiameterTrial]) -> bool:
    """Whether a wider trial finds as much in clearly fewer objects, which have no worse shapes."""
    now, before = _voting_areas(wider), _voting_areas(parts)
    is_joined = (
        np.count_nonzero(now) < 0.85 * np.count_nonzero(before) and now.sum() > 0.9 * before.sum()
    )
    return bool(is_joined) and _mean_shape(wider) > _mean_shape(parts) - 0.025


def _voting_areas(parts: Sequence[DiameterTrial]) -> Doubles:
    return np.concatenate([one.diameters**2 * (one.votes > 0) for one in parts])


def _mean_shape(parts: Sequence[DiameterTrial]) -> float:
    """0 for too few objects to tell by."""
    areas, shapes = _voting_areas(parts), np.concatenate([one.shapes for one in parts])
    return float(np.average(shapes, weights=areas)) if np.count_nonzero(areas) >= _MANY else 0.0


def checked_diameter(parts: Sequence[DiameterTrial]) -> float:
    """From a last trial in each part, at the diameter that the ladder gave."""
    assumed = parts[0].rung
    sizes = np.array([_usual_diameter([part], assumed) for part in parts])
    votes = np.array([part.votes.sum() for part in parts])
    if not votes.any():
        return assumed
    found = _known_median(
        sizes, votes.clip(max=np.quantile(votes[votes > 0], 0.75, method="lower"))
    )
    return round(float(np.clip(found, assumed / 1.3, assumed * 1.3)), 1)


def best_diameter(parts: Sequence[Sequence[DiameterTrial]]) -> float | None:
    """The median diameter at the best rung of the parts' trials, unless nothing was found.

    Real objects keep their size on the next rung up, while texture and clumps grow with it.
    """
    rungs = sorted({one.rung for part in parts for one in part})
    parts = [_without_dust(part) for part in parts if any(one.votes.any() for one in part)]
    if not parts:
        return None
    scores = np.array([_scores(part, rungs) for part in parts])
    # However bright or busy, one odd part counts for no more than a usual one.
    totals = scores.sum(axis=1, keepdims=True)
    scores *= (np.quantile(totals, 0.75, method="lower") / totals).clip(max=1)
    usual = np.array([[_usual_diameter(part, rung) for rung in rungs] for part in parts])
    sizes = np.log2(list(map(_known_median, usual.T, scores.T)))
    growth = np.diff(sizes, append=np.nan)
    best = np.argmax(scores.sum(axis=0) * np.exp(-3 * np.fmin(np.abs(growth), 1)))
    # Objects come out a little like the rung. Find the diameter at which the two would agree.
    assumed = np.log2(rungs[best])
    # Less so upwards, where growth may also be the merging of neighbours.
    side, most = (best, 0.25) if sizes[best] > assumed else (best - 1, 0.5)
    pull = np.nan_to_num(growth[side]).clip(0, most)
    return max(round(float(2 ** (assumed + (sizes[best] - assumed) / (1 - pull))), 1), 1.0)


def _usual_diameter(part: Sequence[DiameterTrial], rung: float) -> float:
    """The median, in which faint objects count for little; NaN if there are none."""
    for one in part:
        if one.rung == rung and len(one.merits):
            typical = weighted_median(one.merits, one.diameters**2 * (one.clarities + 1e-6))
            return weighted_median(one.diameters, (one.merits / typical).clip(max=1) ** 1.5)
    return np.nan


def _known_median(diameters: Doubles, scores: Doubles) -> float:
    is_known = ~np.isnan(diameters)
    if not is_known.any():
        return np.nan
    return weighted_median(diameters[is_known], scores[is_known] + 1e-9)


def diameter_around(
    image: Reals, shape: Sequence[int], spacing: Sequence[float], at: Indices, split: float
) -> float | None:
    """The diameter of the object that covers the pixel `at`, if there is one."""
    tried = []
    for scale in _ladder(image.shape, shape, spacing):
        reach = np.ceil((scale.pixels(REACH) + 1) * scale.factors).astype(int)
        start = np.maximum(at - reach, 0)
        reduced = reduce(image[tuple(map(slice, start, at + reach))], scale.factors)
        terrain = Terrain.of(reduced, scale)
        floor = terrain.height_of(noise_floor([noise_cells(reduced, scale, False)]))
        found = find_candidates(terrain, False, floor, split)
        label = found.labels.painted()[tuple((at - start) // scale.factors)]
        own = [label] if found.passing(floor, 0)[label] else []
        votes, widths = _votes(found.sizes[own], scale)
        # This is one object, not a field of them, so take out most of the vote for size.
        votes /= scale.typical_pixels * found.sizes[own] / np.sqrt(widths)
        merits = found.merits[own] * terrain.unit
        tried.append(
            DiameterTrial(scale.diameter, widths, votes, merits, merits, found.shapes[own])
        )
    return best_diameter([tried])


def busy_windows(image: Reals, pixels: int) -> tuple[list[Reals], float]:
    """Windows that hold about `pixels` in all, and their share of the image's variation.

    Those that vary more are likelier to be chosen, as empty ones say nothing about the objects.
    """
    if image.size <= pixels:
        return [image], 1.0
    side = 64 if min(image.shape) > 8 else 320
    windows = [image]
    for axis, length in enumerate(image.shape):
        cuts = max(round(length / side), 1)
        windows = [part for window in windows for part in np.array_split(window, cuts, axis)]
    sizes, variances = np.transpose(list(map(_count_and_variance, windows)))
    if not variances.any():
        return [], 1.0
    # By the logarithm, so that a window with a bright speck is only one of the busy ones.
    weights = np.log(1 + variances / variances[variances > 0].min()) * sizes
    order = np.argsort(-weights, kind="stable")
    count = max(pixels // windows[0].size, 1)
    steps = np.arange(count) / count * weights.sum()
    drawn = np.unique(order[np.searchsorted(np.cumsum(weights[order]), steps)])
    return [windows[i] for i in drawn], float(weights[drawn].sum() / weights.sum())


def _count_and_variance(window: Reals) -> tuple[int, float]:
    """Of the known pixels."""
    values = window.astype(np.float64).ravel()
    if np.isnan(values.sum()):
        values = values[~np.isnan(values)]
    values -= values.sum() / max(len(values), 1)
    return len(values), float(values @ values) / max(len(values), 1)


def _width(image: Reals, spacing: Sequence[float]) -> float:
    """The shorter side of a plane."""
    return float(np.multiply(image.shape, spacing)[1:].min())


def _ladder(part: Sequence[int], shape: Sequence[int], spacing: Sequence[float]) -> Iterator[Scale]:
    rung = _FIRST_RUNG
    while rung == _FIRST_RUNG or rung <= np.multiply(part, spacing).max():
        yield Scale.of(rung, shape, spacing, _TRIAL_WIDTH)
        rung *= 2


def _votes(sizes: Sizes, scale: Scale) -> tuple[Sizes, Sizes]:
    """Each object's vote for the rung, and its diameter.

    The vote falls as the object's width departs from the rung. It grows with size: faster than the
    outline, which would favour fine texture, but slower than the area, which would favour clumps.
    """
    widths = sizes ** (1 / scale.dimensions)
    suits = np.exp(-0.5 * (np.log(widths) / 0.45) ** 2)
    diameters = widths * scale.diameter
    return suits * sizes * scale.typical_pixels / diameters**0.85, diameters


def _typical(part: Sequence[DiameterTrial]) -> float:
    """A typical merit, over all the rungs."""
    merits = np.concatenate([one.merits for one in part])
    return weighted_median(merits, np.concatenate([one.votes * one.clarities for one in part]))


def _without_dust(part: Sequence[DiameterTrial]) -> Sequence[DiameterTrial]:
    """Beside many clear objects, a few that are far brighter say nothing about their size."""
    clear = max((one.merits[one.clarities > _CLEAR] for one in part), key=len)
    if len(clear) < _MANY:
        return part
    limit = _DUST * np.quantile(clear, 0.75)
    kept = [DiameterTrial(one.rung, *(x[one.merits < limit] for x in one[1:])) for one in part]
    # Fine rungs cut one grain into many pieces.
    is_rare = all(np.sum(one.merits >= limit) <= 3 for one in part[2:])
    return kept if is_rare and any(one.votes.any() for one in kept) else part


def _scores(part: Sequence[DiameterTrial], rungs: list[float]) -> Doubles:
    """For each rung, the votes times the merits, as shares of the part's typical merit."""
    scores, typical = np.zeros(len(rungs)), _typical(part)
    for one in part:
        scores[rungs.index(one.rung)] = one.votes @ (one.merits / typical).clip(0, _BRIGHTEST)
    return scores
