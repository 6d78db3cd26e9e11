"""The background under the cells, and where none is to be seen. It is found on a coarse grid.

Lengths are in nucleus diameters.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_meanshift.blemishes.light import evened
from napari_meanshift.cells.growth_seeds import nearest_seeds
from napari_meanshift.core.arrays import Doubles, Mask, Reals, Singles
from napari_meanshift.objects.filters import box_mean, opened, smooth
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import SURELY_LIGHT, with_gaps_filled

BACKGROUND_REACH = 12.0
_BIN = 0.33
_WIDEST_CELL = 6.0
_REMOTE = 1.5
"""Beyond this distance from a nucleus, a wide stretch of one level is taken for background."""
_SAGS, _SAG_BLUR = 30, 0.7
_BAND_LENGTH = 16.0
_WINDOW = 10.0
"""The radius within which cells are compared."""
_VACANT, _MOST_VACANT = 2.5, 0.03
"""In a confluent sheet, hardly any pixels are this far from a nucleus."""
_DARK, _MOST_GAPS = 0.05, 0.12
"""Nor do many more pixels between the cells than beside their nuclei fall to this share of the
typical cytoplasm."""


def coarse_scale(scale: Scale) -> Scale:
    """Its factors count the reduced pixels of `scale`."""
    factors = tuple(max(round(pixels), 1) for pixels in scale.pixels(_BIN))
    return replace(scale, factors=factors, steps=tuple(np.multiply(scale.steps, factors).tolist()))


def survey_background(
    values: Doubles, has_nucleus: Mask, scale: Scale
) -> tuple[Reals, Singles, Mask]:
    """The background, the typical cytoplasm's height above it, and where cells are confluent.

    `values` is the signal outside the nuclei, and NaN elsewhere.
    """
    known = ~np.isnan(values)
    if not known.any():
        return np.zeros(values.shape), np.zeros(values.shape, np.float32), has_nucleus
    distances = nearest_seeds(has_nucleus, scale.steps)[1]
    is_remote = known & (distances > _REMOTE)
    filled = with_gaps_filled(values, known)
    level = evened(filled, SURELY_LIGHT)
    heights = (level - level[known].min()).astype(np.float32)
    contrast = _without_bands(heights - _floor(heights, known, is_remote, scale), is_remote, scale)
    is_near = known & (distances <= 1.01 * max(scale.steps))
    # The mean of square roots, in which a speck of dust counts for little.
    typical = _local_mean(np.sqrt(contrast.clip(0)), is_near, scale) ** 2
    is_dark = contrast <= _DARK * typical
    gaps = _local_mean(is_dark, known & ~is_near, scale) - _local_mean(is_dark, is_near, scale)
    is_crowded = _local_mean(distances > _VACANT, known, scale) < _MOST_VACANT
    return filled - contrast, typical, is_crowded & (gaps < _MOST_GAPS)


def _floor(heights: Singles, known: Mask, is_remote: Mask, scale: Scale) -> Singles:
    """An opening, which follows a colony wider than its box. So near nuclei it is left to sag."""
    radii, blur = scale.pixels(_WIDEST_CELL / 2), scale.pixels(_SAG_BLUR)
    floor = opening = opened(np.where(known, heights, heights.max()), radii)
    for _ in range(_SAGS):
        floor = np.where(is_remote, opening, np.minimum(smooth(floor, blur), opening))
    return smooth(floor, blur)


def _without_bands(contrast: Singles, is_remote: Mask, scale: Scale) -> Singles:
    """Less what long stretches of a row or column share: a camera's bands, a glowing edge, and the
    amount by which an opening lies under the noise."""
    for axis in (2, 1):
        window = [1, 1, 1]
        window[axis] = 2 * round(scale.pixels(_BAND_LENGTH / 2)[axis]) + 1
        contrast = contrast - ndimage.median_filter(contrast * is_remote, window)
    return contrast


def _local_mean(values: Singles | Mask, where: Mask, scale: Scale) -> Singles:
    """Over the pixels `where` in a wide window; 0 if it has none."""
    radii = scale.pixels(_WINDOW)
    total, count = (box_mean(x.astype(np.float32), radii) for x in (values * where, where))
    return total / count.clip(1e-9)
