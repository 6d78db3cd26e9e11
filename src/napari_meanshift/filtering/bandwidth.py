"""Range radii and noise, estimated from 3 × 3 neighbourhoods of sampled pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import Doubles, Mask, Pixels
from napari_meanshift.core.colour import srgb_to_luv
from napari_meanshift.filtering.filter_parameters import NoiseModel
from napari_meanshift.filtering.space import per_channel, subtract_exactly

_STEPS_IN_RADIUS = 2.0
_SIGMAS_IN_RADIUS = 4.0
_GROWTH_WORTH_MODELLING, _MOST_GROWTH = 1.2, 3.0
"""Ratios of the brightest pixels' radius to the darkest's. Beyond the second, it is not noise that
grows but the objects' texture, and following that would flatten them into their background."""
# This filter gives 0 on ramps and on edges along rows or columns, and leaves noise with its own σ.
_CURVATURE = np.outer([1, -2, 1], [1, -2, 1]) / 6
_GOLDEN = (np.sqrt(5) - 1) / 2


class Neighbourhoods(NamedTuple):
    values: Pixels
    """(channels, pixels, 3, 3), in the image's dtype."""
    usable: Mask
    """(pixels, 3, 3); true at every centre."""
    extremes: Pixels
    """(channels, 2): the least and greatest of all the pixels from which these were drawn."""


def draw_neighbourhoods(values: Pixels, usable: Mask, share: float) -> Neighbourhoods:
    """Sample a `share` of the usable pixels of (channels, Z, Y, X), each with its 8 neighbours."""
    # Axes of length 1 go first, so that the neighbours lie along axes that have some.
    order = np.argsort(np.array(usable.shape) > 1, kind="stable")
    values, usable = values.transpose(0, *order + 1), usable.transpose(order)
    candidates = np.flatnonzero(usable)
    count = min(max(round(share * len(candidates)), 256), len(candidates))
    # One pixel from each of equal stretches, at places that no regular pattern shares.
    each = np.arange(count)
    picks = (
        each if count == len(candidates) else (each + each * _GOLDEN % 1) * len(candidates) / count
    )
    centres, (_, height, width) = candidates[picks.astype(int)], usable.shape
    y, x = (i[:, None] + (-1, 0, 1) for i in (centres // width % height, centres % width))
    is_inside = ((y >= 0) & (y < height))[:, :, None] & ((x >= 0) & (x < width))[:, None, :]
    centres = centres[:, None, None]
    around = centres + np.add.outer((-width, 0, width), (-1, 0, 1))
    is_usable = is_inside & usable.ravel().take(around, mode="clip")
    values = np.ascontiguousarray(values).reshape(len(values), -1)
    known = values if usable.all() else values.take(candidates, axis=1)
    extremes = np.stack([known.min(axis=1), known.max(axis=1)], axis=1) if count else known
    drawn = values.take(np.where(is_usable, around, centres), axis=1)
    return Neighbourhoods(drawn, is_usable, extremes)


class PixelStatistics:
    """Pooled neighbourhoods, as `origin + scale × values`, so that no estimate can overflow."""

    def __init__(self, parts: Sequence[Neighbourhoods], white: float | None) -> None:
        def convert(values: Pixels) -> Pixels:
            return srgb_to_luv(values, white) if white else values

        self.is_colour = white is not None
        self.usable = np.concatenate([part.usable for part in parts])
        self.centres = np.concatenate([part.values[..., 1:2, 1:2] for part in parts], axis=1)
        values = np.concatenate([convert(part.values) for part in parts], axis=1)
        extremes = np.concatenate([convert(part.extremes) for part in parts], axis=1).astype(float)
        self.origin = per_channel(np.sort(values[..., 1, 1], axis=1)[:, values.shape[1] // 2])
        half_span = per_channel(np.ptp(extremes / 2, axis=1))
        self.scale = np.where(half_span > 0, half_span, 1.0)
        if values.dtype.kind == "f":
            self.values = (values.astype(float) / 2 - self.origin / 2) / self.scale * 2
        else:
            self.values = subtract_exactly(values, self.origin) / self.scale

    def step_radius(self) -> float | tuple[float, ...]:
        """Twice the mean step between neighbours: more than noise or texture, less than an edge."""
        centres = self.values[..., 1, 1]
        steps = np.concatenate(
            [
                (self.values[..., y, x] - centres)[:, self.usable[:, y, x]]
                for y, x in ((1, 2), (2, 1), (1, 0), (0, 1))
            ],
            axis=1,
        )
        count, scale = max(steps.shape[1], 1), self.scale.ravel()
        if self.is_colour:
            mean = np.linalg.norm(steps * scale[:, None], axis=0).sum() / count
            return float(_STEPS_IN_RADIUS * mean) or float(scale.max() / 2)
        # The squares of independent channels' steps add up, so each channel's radius must grow.
        factors = _STEPS_IN_RADIUS * np.abs(steps).sum(axis=1) / count
        factors = np.where(factors > 0, factors * np.sqrt(np.count_nonzero(factors)), 0.5)
        radii = np.minimum(factors * scale, np.finfo(float).max / 2).tolist()
        return radii[0] if len(radii) == 1 else tuple(radii)

    def adaptive_step_radius(self) -> float | tuple[float, ...] | NoiseModel:
        """`step_radius` on average, but growing with the noise, so that dim objects count."""
        steps, noise = self.step_radius(), self.noise_radius()
        if noise is None:
            return steps
        scale = self.scale.ravel()
        level = (np.array(noise.level) - self.origin.ravel()) / scale
        above = np.maximum(self.values[..., 1, 1] - level[:, None], 0)
        brightest = np.quantile(above, 0.995, axis=1)
        rate = np.divide(noise.growth, noise.radius) * (scale / noise.radius)
        if np.all(1 + rate * brightest < _GROWTH_WORTH_MODELLING**2):
            return steps
        rate /= np.maximum(rate * brightest / (_MOST_GROWTH**2 - 1), 1)
        radius = steps / np.sqrt(1 + rate[:, None] * above).mean(axis=1)
        return _model(noise.level, radius, rate * radius * (radius / scale)) or steps

    def noise_radius(self) -> NoiseModel | None:
        """Four σ of the noise at each brightness, or None if some channel shows no noise."""
        is_whole = self.usable.all(axis=(1, 2))
        fits = [_fit_noise(channel[is_whole]) for channel in self.values]
        if None in fits:
            return None
        level, variance, slope = np.array(fits).T
        scale, squared = self.scale.ravel(), _SIGMAS_IN_RADIUS**2 * len(fits)
        with np.errstate(over="ignore"):
            radius, growth = np.sqrt(squared * variance) * scale, squared * slope * scale
        return _model(self.origin.ravel() + level * scale, radius, growth)


def _model(level: ArrayLike, radius: Doubles, growth: Doubles) -> NoiseModel | None:
    numbers = np.array([level, radius, growth])
    # No model, if floats cannot hold it or place its level to a small part of its radius.
    if not np.isfinite(numbers).all() or np.any(np.spacing(np.abs(numbers[0])) > numbers[1] / 100):
        return None
    return NoiseModel(**dict(zip(("level", "radius", "growth"), numbers.tolist(), strict=True)))


def _fit_noise(around: Doubles) -> tuple[float, float, float] | None:
    """The dark level, the noise's variance there, and how fast that grows with brightness.

    The line is fitted to the neighbourhoods' squared curvatures, which are mostly noise.
    """
    squares = np.square((around * _CURVATURE).sum(axis=(1, 2)))
    if np.count_nonzero(squares > 1e-20) < max(100, len(squares) / 20):
        return None
    means = around.mean(axis=(1, 2))
    level = np.quantile(means, 0.02)
    above = np.maximum(means - level, 0)
    least = 0.01 * squares.mean()
    variance, slope = squares.mean(), 0.0
    for _ in range(12):
        expected = variance + slope * above
        # A square's spread is in proportion to its mean. Past 4 σ it is an edge, not noise.
        weights, clipped = expected**-2.0, np.minimum(squares, 16 * expected)
        centre, mean = (np.average(x, weights=weights) for x in (above, clipped))
        spread = np.average((above - centre) ** 2, weights=weights)
        covariance = np.average((above - centre) * clipped, weights=weights)
        slope = max(covariance / spread, 0.0) if spread > 0 else 0.0
        variance = max(mean - slope * centre, least)
    return float(level), float(variance), float(slope)
