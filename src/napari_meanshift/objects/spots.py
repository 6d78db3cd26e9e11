"""*Spots*: objects so small that the lens alone shapes them."""

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Indices, Singles
from napari_meanshift.objects.basins import basins
from napari_meanshift.objects.candidates import REACH, Candidates
from napari_meanshift.objects.filters import dilate, smooth
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import Terrain

_SPOT, INNER, _OUTER = 0.33, 0.22, 0.3
"""The σ of a spot and of the two blurs, in diameters. Narrow blurs part close spots."""
_OUTLINE = 0.2
"""The share of the local peak at which a spot ends."""
_POINTED = 1.35
"""A peak counts for at most this many times its least fall. The edge of a cell has none."""


def find_spots(terrain: Terrain, level: float, split: float) -> Candidates:
    """`level` is the height that they will have to beat."""
    scale, response = terrain.scale, spot_response(terrain)
    peak: Singles = np.maximum(dilate(response, scale.pixels(0.4)), level)
    inside = (response > _OUTLINE * peak) & terrain.usable
    runs = basins(response * inside, scale, split)
    labels, sizes = runs.painted(), runs.areas(1) * scale.pixel_share
    peaks = runs.maxima(response, len(sizes)).astype(float)
    tops = np.nonzero(inside & (response == peaks[labels]))
    peaks[labels[tops]] = np.minimum(response[tops], _POINTED * _least_fall(response, tops, scale))
    return Candidates(runs, sizes, peaks, peaks, np.abs(response))


def spot_response(terrain: Terrain) -> Singles:
    """A difference of Gaussians, scaled to the height of a spot of the right size."""
    heights, scale = terrain.heights, terrain.scale
    detail = (heights - smooth(heights, scale.pixels(_OUTER))) * terrain.known
    variances = _SPOT**2 + INNER**2 + np.array([0, _OUTER**2])
    left = (_SPOT**2 / variances) ** (scale.dimensions / 2)
    # Mirrored noise would add up at the image's edges, and pass for spots.
    return smooth(detail, scale.pixels(INNER), edge="constant") / float(left[0] - left[1])


def impulse(scale: Scale) -> Singles:
    """One pixel of height 1, whose response tells how much noise the filters pass."""
    field = np.zeros([2 * radius + 1 for radius in scale.reach(REACH / 1.5)], np.float32)
    field.flat[field.size // 2] = 1
    return field


def impulse_response(scale: Scale) -> Doubles:
    return spot_response(Terrain.of(impulse(scale), scale)).astype(np.float64)


def _least_fall(response: Singles, tops: tuple[Indices, ...], scale: Scale) -> Singles:
    """How far each top lies above the two points 0.75 diameters to either side, at least."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.stack([0 * angles, np.sin(angles), np.cos(angles)]) * scale.pixels(0.75)[:, None]
    points = np.array(tops)[:, None] + ring[..., None]
    around = ndimage.map_coordinates(response, points, order=1, mode="constant")
    return (response[tops] - ((around[:12] + around[12:]) / 2).max(axis=0)).clip(0)
