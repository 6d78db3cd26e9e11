"""Telling spots from the glow of a cell, by what lies around each.

The noise floor and the threshold hold for a whole image, most of which may be dark glass. A cell
that glows has more noise than that, and a texture, and an edge whose corners look like spots. Where
many candidates are plainly such things, the two limits do not hold, and each must prove itself.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Mask, Singles
from napari_meanshift.core.runs import places_of
from napari_meanshift.objects.candidates import SMALLEST_SIZE, Candidates
from napari_meanshift.objects.filters import smooth
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.spots import INNER, impulse_response
from napari_meanshift.objects.terrain import ROUNDING, Terrain

_NEIGHBOURS, _MOSTLY_REAL = 25, 0.2
"""The limits hold where under this share of so many nearest candidates are plainly false."""
_OVER_FALSE = 1.5
"""Elsewhere, a spot is this many times as high as those false ones are on average."""
_LEAST_FALL, _LEAST_NEAR_FALL = 0.3, 0.2
"""In peaks, within two diameters and within one. A lone spot falls by 0.6, being smoothed."""
_NOISE, _TEXTURE = (4.0, 5.5), (1.5, 5.0)
"""In standard deviations of a candidate's surroundings: what is plainly false, and what is sure."""
_GLOW = 0.7
"""In peaks. Without so much light under it, a crowd of spots is not taken for a texture."""
_RAY, _RING = np.arange(0.5, 2.1, 0.25), np.arange(1.25, 2.4, 0.25)
"""In diameters: where the fall is looked for, and the texture."""
_TAIL = 1.0
"""In diameters from its top: what is farther, and under half as high, is no part of a spot."""
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_IN_PLANE = np.stack([0 * _ANGLES, np.sin(_ANGLES), np.cos(_ANGLES)])
_UP_AND_DOWN = np.array([[1.0, -1], [0, 0], [0, 0]])


def standing_out(found: Candidates, among: Mask, terrain: Terrain, floor: float) -> Mask:
    """Those `among` the candidates that stand out where they lie. A floor of 0 ignores noise."""
    labels, tops = _tops(found.only(among).painted(), found.response)
    if not len(labels):
        return among
    peaks, scale = found.contrasts[labels], terrain.scale
    fall, near_fall, glow = _relief(terrain, tops) / peaks
    is_false, is_sure = fall < 0, (fall > _LEAST_FALL) & (near_fall > _LEAST_NEAR_FALL)
    if floor > ROUNDING:
        ring = _along(found.response, tops, _IN_PLANE, _RING, scale, "mirror")
        texture = np.median(ring, axis=(0, 1)) / 0.6745 / peaks
        noise = _noise_at(terrain, tops) / peaks
        is_false |= (glow > _GLOW) & ((noise * _NOISE[0] > 1) | (texture * _TEXTURE[0] > 1))
        is_sure &= noise * _NOISE[1] < 1
        is_sure &= texture * np.minimum(_TEXTURE[0] + glow, _TEXTURE[1]) < 1
    nearest = _nearest(tops, found.sizes[labels] > SMALLEST_SIZE, scale)
    n_false = is_false[nearest].sum(axis=1)
    is_usual = n_false < _MOSTLY_REAL * nearest.shape[1]
    is_sure &= peaks * n_false >= _OVER_FALSE * (peaks * is_false)[nearest].sum(axis=1)
    kept = np.zeros_like(among)
    kept[labels[is_sure | (is_usual & (fall > -_LEAST_FALL))]] = True
    return kept


def without_tails(found: Candidates, kept: Mask, scale: Scale) -> Ids:
    """The labels that are `kept`. A basin runs on along a cell's edge, where it would break up."""
    labels = found.only(kept).painted()
    numbers, tops = _tops(labels, found.response)
    inside = np.nonzero(labels)
    own = tops[:, np.searchsorted(numbers, labels[inside])]
    is_far = np.linalg.norm((inside - own).T * scale.steps, axis=1) > _TAIL
    labels[inside] *= ~is_far | (found.response[inside] > found.response[*own] / 2)
    return labels


def _tops(labels: Ids, response: Singles) -> tuple[Ids, Indices]:
    """The labels that occur, and the (Z, Y, X) pixel at which each is highest."""
    places = places_of(labels > 0)
    places = places[np.argsort(-response.flat[places], kind="stable")]
    numbers, firsts = np.unique(labels.flat[places], return_index=True)
    return numbers, np.array(np.unravel_index(places[firsts], labels.shape))


def _relief(terrain: Terrain, tops: Indices) -> Doubles:
    """How far the image falls from each top on every side, the same nearby, and the glow under it.

    A ray from a top passes between neighbouring spots, or beyond them, but finds no end to a cell.
    """
    scale = terrain.scale
    heights = smooth(terrain.heights, scale.pixels(INNER))
    rays = _along(heights, tops, _IN_PLANE, _RAY, scale, "nearest")
    # The two highest rays may run along a row of spots.
    level, near = (np.sort(x.min(axis=1), axis=0)[-3] for x in (rays, rays[:, _RAY <= 1]))
    glow = level - np.quantile(heights, 0.02)
    if 0 in scale.axes:
        rays = _along(heights, tops, _UP_AND_DOWN, _RAY, scale, "constant")
        level = np.maximum(level, rays.min(axis=1).max(axis=0))
    return np.array([heights[*tops] - level, heights[*tops] - near, glow], float)


def _nearest(tops: Indices, counts: Mask, scale: Scale) -> Indices:
    """For each top, the nearest of those that count."""
    places = tops.T * scale.steps
    rows = np.flatnonzero(counts) if counts.any() else np.arange(len(places))
    ranks = np.arange(min(_NEIGHBOURS, len(rows))) + 1
    return rows[KDTree(places[rows]).query(places, ranks)[1]]


def _noise_at(terrain: Terrain, tops: Indices) -> Doubles:
    """The response's standard deviation, from the differences between nearby pixels."""
    scale, detail = terrain.scale, terrain.heights
    axes = [axis for axis in scale.axes if detail.shape[axis] > 2][-2:]
    for axis in axes:
        detail = ndimage.correlate1d(detail, [1, -2, 1], axis, mode="mirror")
    sigmas = [max(s, 3) if axis in axes else s / 2 for axis, s in enumerate(scale.pixels(0.75))]
    variances = smooth(detail**2, sigmas)[*tops] / 6 ** len(axes) * bool(axes)
    return np.sqrt(variances * np.sum(impulse_response(scale) ** 2))


def _along(
    field: Singles, tops: Indices, directions: Doubles, radii: Doubles, scale: Scale, mode: str
) -> Doubles:
    """The values on rays from each top, by direction, radius and top."""
    offsets = (directions * scale.pixels(1)[:, None])[..., None] * radii
    points = tops[:, None, None] + offsets[..., None]
    return ndimage.map_coordinates(field, points, order=1, mode=mode)
