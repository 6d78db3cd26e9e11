"""Range radii, noise and contrast, estimated from the stencils of a sample."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import Doubles, Mask, Pixels
from napari_meanshift.core.colour import srgb_to_luv
from napari_meanshift.filtering.filter_parameters import NoiseModel
from napari_meanshift.filtering.noise import NoiseFit, fit_noise, noise_lag, roughness
from napari_meanshift.filtering.space import per_channel, subtract_exactly
from napari_meanshift.filtering.stencils import CENTRE, LAGS, Stencils

_STEPS_IN_RADIUS = 2.0
_SIGMAS_IN_RADIUS = 4.0
_GROWTH_WORTH_MODELLING, _MOST_GROWTH = 1.2, 3.0
"""Ratios of the brightest pixels' radius to the darkest's. Beyond the second, it is not noise that
grows but the objects' texture, and following that would flatten them into their background."""
_FEWEST_COUNTS = 30
_DUST_CONTRASTS = 3.0
_MOST_DUST = 0.15
"""The share of the pixels that may be dust, or beside it."""


class PixelStatistics:
    """Pooled stencils, as `origin + scale × values`, so that no estimate can overflow."""

    def __init__(self, parts: Sequence[Stencils], white: float | None) -> None:
        def convert(values: Pixels) -> Pixels:
            return srgb_to_luv(values, white) if white else values

        self.is_colour = white is not None
        self.usable = np.concatenate([part.usable for part in parts], axis=-1)
        values = np.concatenate([part.values for part in parts], axis=-1)
        self.centres, values = values[:, :1, CENTRE, None].copy(), convert(values)
        extremes = np.concatenate([convert(part.extremes) for part in parts], axis=1).astype(float)
        self.origin = per_channel(np.sort(values[:, 0, CENTRE])[:, values.shape[-1] // 2])
        half_span = per_channel(np.ptp(extremes / 2, axis=1))
        self.scale = np.where(half_span > 0, half_span, 1.0)
        if values.dtype.kind == "f":
            self.values = (values.astype(float) / 2 - self.origin / 2) / self.scale * 2
        else:
            self.values = subtract_exactly(values, self.origin) / self.scale

    @cached_property
    def lags(self) -> list[int]:
        """For each channel, the distance at which pixels have noise of their own."""
        return [noise_lag(channel, self.usable) for channel in self.values]

    @cached_property
    def _independent(self) -> list[Doubles]:
        """Each channel's whole stencils at its lag."""
        rows = zip(self.values, map(LAGS.index, self.lags), strict=True)
        return [channel[i][:, self.usable[i].all(axis=0)] for channel, i in rows]

    @cached_property
    def _fits(self) -> list[NoiseFit | None]:
        return [*map(fit_noise, self._independent)]

    @cached_property
    def sigmas(self) -> Doubles:
        """Each channel's mean noise, in the image's units."""
        pairs = zip(self._fits, self.values[:, 0, CENTRE], strict=True)
        return (
            np.array([fit.sigmas(x).mean() if fit else 0 for fit, x in pairs]) * self.scale.ravel()
        )

    @cached_property
    def grains(self) -> Doubles:
        """`sigmas`, but at least the step between two values if single counts make the noise."""
        near = self.values[:, 0][..., self.usable[0].all(axis=0)]
        least = np.abs(np.delete(near, CENTRE, axis=1) - near[:, CENTRE, None]).min(axis=1)
        counts = [x[x > 0].min() if np.count_nonzero(x) > _FEWEST_COUNTS else 0 for x in least]
        return np.maximum(self.sigmas, counts * self.scale.ravel())

    @cached_property
    def _stands_out(self) -> Mask:
        """(channels, pixels): whether a pixel differs from its surroundings, on any slope."""
        around = np.median(np.delete(self.values[:, -1], CENTRE, axis=1), axis=1)
        heights = np.abs(self.values[:, 0].mean(axis=1) - around)
        # These averages keep about half of the noise, unless neighbours share it.
        rows = zip(self._independent, self.lags, strict=True)
        noise = np.array([roughness(x) * min(0.55 * lag, 1) for x, lag in rows])
        steps = np.abs(self.values[:, 0, 1] - self.values[:, 0, CENTRE])
        rounding = steps.min(axis=1, where=steps > 0, initial=np.inf)
        floor = np.maximum(4 * noise, 1.7 * rounding)
        return (heights > floor[:, None]) & self.usable[-1].all(axis=0)

    @property
    def contrasts(self) -> Doubles:
        """For each channel, how far from the median the pixels lie that make up its variance."""
        return (
            np.array([_contrasts(x)[-1] for x in np.abs(self.values[:, 0, CENTRE])])
            * self.scale.ravel()
        )

    def dust_limits(self) -> tuple[tuple[float, float], ...]:
        """For each channel, the values beyond which a few pixels would outweigh all the others."""
        reaches = [*map(_dust_distance, np.abs(self.values), self._stands_out)]
        with np.errstate(over="ignore"):
            low, high = self.origin.ravel() + np.outer((-1, 1), reaches) * self.scale.ravel()
        return tuple(zip(low.tolist(), high.tolist(), strict=True))

    def step_radius(self) -> float | tuple[float, ...]:
        """Twice the mean step between neighbours: more than noise or texture, less than an edge.

        Where neighbours share their noise, its σ is the larger step.
        """
        near, sides = self.values[:, 0], np.s_[1::2]
        steps = (near[:, sides] - near[:, CENTRE, None])[:, self.usable[0, sides]]
        count, scale = max(steps.shape[1], 1), self.scale.ravel()
        noise = np.array([*map(roughness, self._independent)])
        if self.is_colour:
            mean = np.linalg.norm(steps * scale[:, None], axis=0).sum() / count
            mean = max(mean, np.linalg.norm(noise * scale))
            return float(_STEPS_IN_RADIUS * mean) or float(scale.max() / 2)
        factors = np.maximum(np.abs(steps).sum(axis=1) / count, noise)
        # The squares of independent channels' steps add up, so each channel's radius must grow.
        factors *= _STEPS_IN_RADIUS * np.sqrt(np.count_nonzero(factors))
        radii = np.minimum(np.where(factors > 0, factors, 0.5) * scale, np.finfo(float).max / 2)
        return float(radii[0]) if len(radii) == 1 else tuple(radii.tolist())

    def adaptive_step_radius(self) -> float | tuple[float, ...] | NoiseModel:
        """`step_radius` on average, but growing with the noise, so that dim objects count."""
        steps, noise = self.step_radius(), self.noise_radius()
        if noise is None:
            return steps
        scale = self.scale.ravel()
        level = (np.array(noise.level) - self.origin.ravel()) / scale
        above = np.maximum(self.values[:, 0, CENTRE] - level[:, None], 0)
        brightest = np.quantile(above, 0.995, axis=1)
        rate = np.divide(noise.growth, noise.radius) * (scale / noise.radius)
        if np.all(1 + rate * brightest < _GROWTH_WORTH_MODELLING**2):
            return steps
        rate /= np.maximum(rate * brightest / (_MOST_GROWTH**2 - 1), 1)
        radius = steps / np.sqrt(1 + rate[:, None] * above).mean(axis=1)
        return _model(noise.level, radius, rate * radius * (radius / scale)) or steps

    def noise_radius(self) -> NoiseModel | None:
        """Four σ of the noise at each brightness, or None if some channel shows no noise."""
        if None in (fits := self._fits):
            return None
        level, variance, slope = np.array(fits).T
        scale, squared = self.scale.ravel(), _SIGMAS_IN_RADIUS**2 * len(fits)
        with np.errstate(over="ignore"):
            radius, growth = np.sqrt(squared * variance) * scale, squared * slope * scale
        return _model(self.origin.ravel() + level * scale, radius, growth)


def _contrasts(distances: Doubles) -> Doubles:
    """The running mean of distances from the median, each weighed as it adds to the variance."""
    return np.cumsum(distances**3) / (np.cumsum(distances**2) + 1e-300)


def _dust_distance(distances: Doubles, stands_out: Mask) -> float:
    """How far from the median dust begins, given each stencil's (lags, 9, pixels) distances.

    Dust lies several times as far out as the rest does, and the rest has more to show. So the
    only objects of an image are no dust, however bright.
    """
    nearby = distances[0].max(axis=0)
    order = np.argsort(nearby, kind="stable")
    own = distances[0, CENTRE, order]
    contrasts = _contrasts(own)[:-1]
    is_gap = nearby[order[1:]] > _DUST_CONTRASTS * contrasts
    is_gap[: round((1 - _MOST_DUST) * len(own))] = False
    limits = _DUST_CONTRASTS * contrasts[is_gap]
    within = np.sort(distances[..., stands_out].max(axis=(0, 1))).searchsorted(limits)
    own = np.sort(own)
    beyond = len(own) - own.searchsorted(limits)
    excess = np.minimum(own[-1 - beyond // 2] / (limits + 1e-300), 20)
    # The bright tail of a specimen lies just past the limit. Dust further out may be larger.
    is_dust = (excess > 1.4) & (beyond < within * (excess + 1) ** 2 / 50)
    is_dust &= within > len(own) / 1000
    return float(limits[is_dust].min(initial=np.inf))


def _model(level: ArrayLike, radius: Doubles, growth: Doubles) -> NoiseModel | None:
    numbers = np.array([level, radius, growth])
    # No model, if floats cannot hold it or place its level to a small part of its radius.
    if not np.isfinite(numbers).all() or np.any(np.spacing(np.abs(numbers[0])) > numbers[1] / 100):
        return None
    return NoiseModel(**dict(zip(("level", "radius", "growth"), numbers.tolist(), strict=True)))
