"""The background under the cells, and where none is to be seen. It is found on a coarse grid.

Lengths are in nucleus diameters.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.polynomial import polygrid2d, polyvander2d
from scipy import ndimage

from napari_meanshift.cells.nucleus_seeds import nearest_seeds
from napari_meanshift.core.arrays import Doubles, Mask, Reals, Singles
from napari_meanshift.objects.filters import box_mean, opened, smooth
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import with_gaps_filled

BACKGROUND_REACH = 12.0
_BIN = 0.33
_UNDER_LIGHT = 0.05
_WIDEST_CELL = 6.0
_REMOTE = 1.5
"""Beyond this distance from a nucleus, a wide stretch of one level is taken for background."""
_SAGS, _SAG_BLUR = 30, 0.7
_BAND_LENGTH = 16.0
_WIDE, _NARROW = 10.0, 3.0
"""The radii within which cells are compared."""
_FADED = 0.75
"""Amid a large colony the background is too far away to follow, and the cells' contrast fades."""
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
    level = filled - _light(filled)
    heights = (level - level[known].min()).astype(np.float32)
    contrast = _without_bands(heights - _floor(heights, known, is_remote, scale), is_remote, scale)
    is_near = known & (distances <= 1.01 * max(scale.steps))
    wide, narrow = scale.pixels(_WIDE), scale.pixels(_NARROW)
    # The mean of square roots, in which a speck of dust counts for little.
    typical, nearby = (
        _local_mean(np.sqrt(contrast.clip(0)), is_near, r) ** 2 for r in (wide, narrow)
    )
    is_dark = contrast <= _DARK * typical

    def is_sheet(radii: Doubles) -> Mask:
        gaps = _local_mean(is_dark, known & ~is_near, radii) - _local_mean(is_dark, is_near, radii)
        return (gaps < _MOST_GAPS) & (_local_mean(distances > _VACANT, known, radii) < _MOST_VACANT)

    is_amid_colony = is_sheet(narrow) & (nearby < _FADED * typical)
    return filled - contrast, typical, is_sheet(wide) | is_amid_colony


def _light(values: Reals) -> Reals:
    """A ramp or vignette, which an opening would follow badly: the quadratic surface under all but
    a few of the values. Unlike a fit to the middle values, it holds where cells cover the most."""
    lowest = values.min(axis=0) - values.min()
    y, x = (np.linspace(-1, 1, length) for length in lowest.shape)
    rows, columns = (slice(None, None, -(-length // 48)) for length in lowest.shape)
    is_term = np.add.outer(range(3), range(3)) <= 2
    places = (at.ravel() for at in np.meshgrid(y[rows], x[columns], indexing="ij"))
    terms = polyvander2d(next(places), next(places), [2, 2])[:, is_term.ravel()]
    levels, coefficients = lowest[rows, columns].ravel(), np.zeros(is_term.shape)
    weights, least = np.ones(len(levels)), 0.01 * levels.mean() or 1
    for _ in range(30):  # Quantile regression, by reweighted least squares.
        coefficients[is_term] = np.linalg.lstsq(terms * weights[:, None], levels * weights)[0]
        misfit = levels - terms @ coefficients[is_term]
        weights = np.maximum(misfit / _UNDER_LIGHT, -misfit).clip(least) ** -0.5
    return polygrid2d(y, x, coefficients)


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


def _local_mean(values: Singles | Mask, where: Mask, radii: Doubles) -> Singles:
    """Over the pixels `where` in a window; 0 if it has none."""
    total, count = (box_mean(x.astype(np.float32), radii) for x in (values * where, where))
    return total / count.clip(1e-9)
