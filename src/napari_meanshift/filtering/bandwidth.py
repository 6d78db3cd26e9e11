"""Range radii, noise and contrast, estimated from the stencils of a sample."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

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
    """Pooled stencils, as `origin + scale × values`, so that no estimate can overflow.

    Most estimates need only a few of the lags, so each is converted when it is first asked for.
    """

    def __init__(self, parts: Sequence[Stencils], white: float | None) -> None:
        self._white, self.is_colour = white, white is not None
        self.usable = np.concatenate([part.usable for part in parts], axis=-1)
        self._stencils = np.concatenate([part.values for part in parts], axis=-1)
        self._scaled_lags: dict[int, Doubles] = {}
        self.centres = self._stencils[:, :1, CENTRE, None].copy()
        centres = self._converted(self._stencils[:, 0, CENTRE])
        self.origin = per_channel(np.sort(centres)[:, centres.shape[-1] // 2])
        extremes = np.concatenate([self._converted(part.extremes) for part in parts], axis=1)
        half_span = per_channel(np.ptp(extremes.astype(float) / 2, axis=1))
        self.scale = np.where(half_span > 0, half_span, 1.0)

    def _converted(self, values: Pixels) -> Pixels:
        return srgb_to_luv(values, self._white) if self._white else values

    def _at_lag(self, lag: int) -> Doubles:
        """(channels, 9, pixels)."""
        if lag not in self._scaled_lags:
            values = self._converted(self._stencils[:, LAGS.index(lag)])
            origin, scale = self.origin[:, 0], self.scale[:, 0]
            if values.dtype.kind == "f":  # Halved, as the difference may overflow.
                values, origin, scale = np.divide(values, 2, dtype=float), origin / 2, scale / 2
            scaled = subtract_exactly(values, origin)
            self._scaled_lags[lag] = np.divide(scaled, scale, out=scaled)
        return self._scaled_lags[lag]

    def _of_channel(self, channel: int, lag: int) -> Doubles:
        return self._at_lag(lag)[channel]

    @cached_property
    def lags(self) -> list[int]:
        """For each channel, the distance at which pixels have noise of their own."""
        is_whole, channels = np.asarray(self.usable.all(axis=(0, 1))), range(len(self.origin))
        return [noise_lag(partial(self._of_channel, channel), is_whole) for channel in channels]

    @cached_property
    def _independent(self) -> list[Doubles]:
        """Each channel's whole stencils at its lag."""
        return [
            self._of_channel(channel, lag).compress(self.usable[LAGS.index(lag)].all(axis=0), 1)
            for channel, lag in enumerate(self.lags)
        ]

    @cached_property
    def _fits(self) -> list[NoiseFit | None]:
        return [*map(fit_noise, self._independent)]

    @cached_property
    def sigmas(self) -> Doubles:
        """Each channel's mean noise, in the image's units."""
        pairs = zip(self._fits, self._at_lag(1)[:, CENTRE], strict=True)
        return (
            np.array([fit.sigmas(x).mean() if fit else 0 for fit, x in pairs]) * self.scale.ravel()
        )

    @cached_property
    def grains(self) -> Doubles:
        """`sigmas`, but at least the step between two values if single counts make the noise."""
        near = self._at_lag(1).compress(self.usable[0].all(axis=0), axis=-1)
        least = np.abs(np.delete(near, CENTRE, axis=1) - near[:, CENTRE, None]).min(axis=1)
        counts = [x[x > 0].min() if np.count_nonzero(x) > _FEWEST_COUNTS else 0 for x in least]
        return np.maximum(self.sigmas, counts * self.scale.ravel())

    @cached_property
    def _stands_out(self) -> Mask:
        """(channels, pixels): whether a pixel differs from its surroundings, on any slope."""
        around = np.median(np.delete(self._at_lag(LAGS[-1]), CENTRE, axis=1), axis=1)
        heights = np.abs(self._at_lag(1).mean(axis=1) - around)
        # These averages keep about half of the noise, unless neighbours share it.
        rows = zip(self._independent, self.lags, strict=True)
        noise = np.array([roughness(x) * min(0.55 * lag, 1) for x, lag in rows])
        steps = np.abs(self._at_lag(1)[:, 1] - self._at_lag(1)[:, CENTRE])
        rounding = steps.min(axis=1, where=steps > 0, initial=np.inf)
        floor = np.maximum(4 * noise, 1.7 * rounding)
        return (heights > floor[:, None]) & self.usable[-1].all(axis=0)

    def _reaches_of_features(self, channel: int) -> Doubles:
        """For each pixel that stands out, how far from the median its stencils get."""
        reaches = [np.abs(self._of_channel(channel, lag)).max(axis=0) for lag in LAGS]
        return np.max(reaches, axis=0)[self._stands_out[channel]]

    @property
    def contrasts(self) -> Doubles:
        """For each channel, how far from the median the pixels lie that make up its variance."""
        return (
            np.array([_contrasts(x)[-1] for x in np.abs(self._at_lag(1)[:, CENTRE])])
            * self.scale.ravel()
        )

    def dust_limits(self) -> tuple[tuple[float, float], ...]:
        """For each channel, the values beyond which a few pixels would outweigh all the others."""
        reaches = [
            _dust_distance(np.abs(near), partial(self._reaches_of_features, channel))
            for channel, near in enumerate(self._at_lag(1))
        ]
        with np.errstate(over="ignore"):
            low, high = self.origin.ravel() + np.outer((-1, 1), reaches) * self.scale.ravel()
        return tuple(zip(low.tolist(), high.tolist(), strict=True))

    def step_radius(self) -> float | tuple[float, ...]:
        """Twice the mean step between neighbours: more than noise or texture, less than an edge.

        Where neighbours share their noise, its σ is the larger step.
        """
        near, sides = self._at_lag(1), np.s_[1::2]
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
        above = np.maximum(self._at_lag(1)[:, CENTRE] - level[:, None], 0)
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
    return np.cumsum(distances**2 * distances) / (np.cumsum(distances**2) + 1e-300)


def _dust_distance(distances: Doubles, features: Callable[[], Doubles]) -> float:
    """How far from the median dust begins, given the (9, pixels) distances of the stencils.

    Dust lies several times as far out as the rest does, and the rest has more to show. So the
    only objects of an image are no dust, however bright.
    """
    nearby = distances.max(axis=0)
    order = np.argsort(nearby, kind="stable")
    own = distances[CENTRE, order]
    contrasts = _contrasts(own)[:-1]
    is_gap = nearby[order[1:]] > _DUST_CONTRASTS * contrasts
    is_gap[: round((1 - _MOST_DUST) * len(own))] = False
    limits = _DUST_CONTRASTS * contrasts[is_gap]
    own = np.sort(own)
    beyond = len(own) - own.searchsorted(limits)
    excess = np.minimum(own[-1 - beyond // 2] / (limits + 1e-300), 20)
    # The bright tail of a specimen lies just past the limit. Dust further out may be larger.
    if (is_dust := excess > 1.4).any():
        within = np.sort(features()).searchsorted(limits)
        is_dust &= (beyond < within * (excess + 1) ** 2 / 50) & (within > len(own) / 1000)
    return float(limits[is_dust].min(initial=np.inf))


def _model(level: ArrayLike, radius: Doubles, growth: Doubles) -> NoiseModel | None:
    numbers = np.array([level, radius, growth])
    # No model, if floats cannot hold it or place its level to a small part of its radius.
    if not np.isfinite(numbers).all() or np.any(np.spacing(np.abs(numbers[0])) > numbers[1] / 100):
        return None
    return NoiseModel(**dict(zip(("level", "radius", "growth"), numbers.tolist(), strict=True)))
