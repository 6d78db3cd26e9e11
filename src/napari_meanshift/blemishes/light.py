"""Uneven light: a ramp or a vignette across the whole field."""

import numpy as np
from numpy.polynomial.polynomial import polygrid2d, polyvander2d

from napari_meanshift.core.arrays import Indices, Reals

_CELLS, _SAMPLES, _DEGREE = 12, 5, 4


def evened(planes: Reals, most_misfit: float) -> Reals:
    """(N, Y, X) floats less the smooth surface that their background follows, if there is one.

    A surface that leaves more than the share `most_misfit` of the variation was fitted to objects,
    not to light. Then `planes` itself is returned.
    """
    if min(planes.shape[1:]) < 2 * _CELLS:
        return planes
    y, x = (np.linspace(-1, 1, length) for length in planes.shape[1:])
    rows, columns = (_samples(length) for length in planes.shape[1:])
    sample = planes[:: -(-len(planes) // 8)][:, rows[:, None, :, None], columns[None, :, None, :]]
    cells = np.moveaxis(sample, 0, 2).reshape(_CELLS**2, -1).astype(np.float64)
    is_known = ~np.isnan(cells).any(axis=1)
    if is_known.sum() < _CELLS**2 / 3:
        return planes
    levels = np.median(cells[is_known], axis=1)
    levels -= levels.mean()
    at = np.meshgrid(y[rows[:, _SAMPLES // 2]], x[columns[:, _SAMPLES // 2]], indexing="ij")
    is_term = np.add.outer(np.arange(_DEGREE + 1), np.arange(_DEGREE + 1)) <= _DEGREE
    terms = polyvander2d(at[0].ravel(), at[1].ravel(), [_DEGREE] * 2)[is_known][:, is_term.ravel()]
    is_background = np.ones(len(levels), bool)
    for _ in range(4):  # Cells that objects fill lie above the surface.
        fit = np.linalg.lstsq(terms[is_background], levels[is_background])[0]
        misfit = levels - terms @ fit
        is_background = misfit <= np.quantile(misfit, 0.75)
    if not np.abs(misfit[is_background]).max() < most_misfit * np.std((terms @ fit)[is_background]):
        return planes
    coefficients = np.zeros(is_term.shape)
    coefficients[is_term] = fit
    return planes - polygrid2d(y, x, coefficients).astype(planes.dtype)


def _samples(length: int) -> Indices:
    """For each cell along an axis, a few indices spread evenly around its middle."""
    step = max(length // (_CELLS * _SAMPLES), 1)
    reach = step * (_SAMPLES // 2)
    middles = np.linspace(reach, length - 1 - reach, _CELLS).round().astype(int)
    return middles[:, None] + np.arange(-reach, reach + 1, step)
