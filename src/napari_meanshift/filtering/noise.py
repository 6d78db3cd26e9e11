"""Measuring noise, which neighbouring pixels may share, from the curvature of stencils."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Mask

# This filter gives 0 on ramps and on edges along rows or columns, and leaves noise with its own σ.
_CURVATURE = np.outer([1, -2, 1], [1, -2, 1]).ravel() / 6
_FEWEST = 100
_PLATEAUS = {1: 1.25, 2: 1.2, 3: 1.15, 4: 1.1}
"""By lag: how much rougher noise may be at twice that. The wider a grain, the surer must one be
that it is noise, since tightly packed cells look much like it."""


class NoiseFit(NamedTuple):
    """At the value v, the variance is variance + slope × max(v − level, 0)."""

    level: float
    variance: float
    slope: float

    def sigmas(self, values: Doubles) -> Doubles:
        return np.sqrt(self.variance + self.slope * np.maximum(values - self.level, 0))


def roughness(stencils: Doubles, among: Mask | slice = slice(None)) -> float:
    """The noise's σ in (9, pixels), from the quietest 70%."""
    sizes = np.abs(_curvatures(stencils))[among]
    kept = int(0.7 * len(sizes))
    return float(np.partition(sizes, kept)[:kept].mean() / 0.4733) if kept else 0.0


def noise_lag(at_lag: Callable[[int], Doubles], is_whole: Mask) -> int:
    """How far apart pixels must be to have noise of their own; `at_lag` gives their stencils.

    Enlarging, smoothing and JPEG make neighbours alike. Roughness then rises with the lag, until
    it levels off at the noise's σ. That of the specimen goes on rising.
    """
    if np.count_nonzero(is_whole) < _FEWEST:
        return 1
    rough = cache(lambda lag: roughness(at_lag(lag), is_whole))
    for lag, limit in _PLATEAUS.items():
        if 1e-10 < rough(2 * lag) < limit * rough(lag):
            return lag
    # In a crowded image the plateau is hidden, but shared noise still makes the rise slow down.
    return 2 if rough(2) ** 2 > rough(1) * rough(4) > 1e-20 else 1


def fit_noise(stencils: Doubles) -> NoiseFit | None:
    """Fit a line to the squared curvatures of (9, pixels). None if they show no noise."""
    squares, means = np.square(_curvatures(stencils)), stencils.mean(axis=0)
    if np.count_nonzero(squares > 1e-20) < max(_FEWEST, len(squares) / 20):
        return None
    level = np.quantile(means, 0.02)
    above = np.maximum(means - level, 0)
    least = 0.01 * squares.mean()
    variance, slope = squares.mean(), 0.0
    for _ in range(12):
        expected = variance + slope * above
        # A square's spread is in proportion to its mean. Past 4 σ it is an edge, not noise.
        weights, clipped = 1 / expected**2, np.minimum(squares, 16 * expected)
        weights /= weights.sum()
        centre, mean = _dot(weights, above), _dot(weights, clipped)
        weights *= (offsets := above - centre)
        spread, covariance = _dot(weights, offsets), _dot(weights, clipped)
        slope = max(covariance / spread, 0.0) if spread > 0 else 0.0
        variance = max(mean - slope * centre, least)
    return NoiseFit(float(level), float(variance), float(slope))


def _dot(first: Doubles, second: Doubles) -> float:
    """Not by BLAS, whose rounding depends on its threads."""
    return float(np.einsum("i,i", first, second))


def _curvatures(stencils: Doubles) -> Doubles:
    return np.einsum("i,ij->j", _CURVATURE, stencils)
