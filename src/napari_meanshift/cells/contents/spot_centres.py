"""The centre of each spot to a fraction of a pixel, by mean shift under a Gaussian window."""

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Pixels
from napari_meanshift.core.kernels import kernel

_SIGMA = 0.33
"""Of a spot and of its window, in diameters."""
_NARROWEST = 0.7
"""In pixels. A narrower window would draw every centre to that of a pixel."""
_STEPS, _SETTLED = 50, 1e-4
_FARTHEST = 1.5
"""How far a centre may move from that of its spot's pixels, in σ."""


def window_of(diameter: float, shape: tuple[int, ...], steps: tuple[float, ...]) -> Doubles:
    """The window's σ in pixels along Z, Y and X; 0 along an axis of length 1."""
    return np.maximum(_SIGMA * diameter / np.array(steps), _NARROWEST) * (np.array(shape) > 1)


def reach_of(sigmas: Doubles) -> Indices:
    """How far from its start a spot's pixels are read."""
    return np.ceil(3 * sigmas).astype(np.int64)


def refined(values: Pixels, starts: Doubles, sigmas: Doubles) -> tuple[Doubles, Doubles]:
    """The centres in (Z, Y, X) `values`, and how high each spot rises above its surroundings."""
    centres, heights = starts.copy(), np.zeros(len(starts))
    _refine(values.astype(np.float64), centres, heights, sigmas, reach_of(sigmas))
    return centres, heights


@kernel
def _refine(
    values: Doubles, centres: Doubles, heights: Doubles, sigmas: Doubles, reach: Indices
) -> None:
    low, high = np.empty((2, 3), np.int64)
    for i in range(len(centres)):
        for axis in range(3):
            middle = int(np.floor(centres[i, axis] + 0.5))
            low[axis] = max(middle - reach[axis], 0)
            high[axis] = min(middle + reach[axis] + 1, values.shape[axis])
        near = values[low[0] : high[0], low[1] : high[1], low[2] : high[2]]
        light = near - _rim_level(near)
        centre = _climb(light, centres[i] - low, sigmas)
        centres[i], heights[i] = centre + low, _window(light, centre, sigmas)[1]


@kernel(is_entry=False)
def _rim_level(near: Doubles) -> float:
    """The median of the pixels at the sides of a box."""
    rim, count = np.empty(near.size), 0
    for z, y, x in np.ndindex(near.shape):
        is_side = near.shape[1] > 1 and y in (0, near.shape[1] - 1)
        is_side |= near.shape[2] > 1 and x in (0, near.shape[2] - 1)
        if is_side and np.isfinite(near[z, y, x]):
            rim[count] = near[z, y, x]
            count += 1
    return np.median(rim[:count]) if count else np.nan


@kernel(is_entry=False)
def _climb(light: Doubles, start: Doubles, sigmas: Doubles) -> Doubles:
    """Where the window settles. If it is drawn away, to something brighter, the start stands."""
    centre = start
    for _ in range(_STEPS):
        former, centre = centre, _window(light, centre, sigmas)[0]
        if (np.abs(centre - start) > _FARTHEST * sigmas).any():
            return start
        if np.abs(centre - former).max() < _SETTLED:
            break
    return centre


@kernel(is_entry=False)
def _window(light: Doubles, centre: Doubles, sigmas: Doubles) -> tuple[Doubles, float]:
    """The mean position of the light in a window, and the height of the Gaussian that fits it."""
    along_z = _weights(light.shape[0], centre[0], sigmas[0])
    along_y = _weights(light.shape[1], centre[1], sigmas[1])
    along_x = _weights(light.shape[2], centre[2], sigmas[2])
    total, squares, moments = 0.0, 0.0, np.zeros(3)
    for z, y, x in np.ndindex(light.shape):
        if np.isfinite(light[z, y, x]):
            weight = along_z[z] * along_y[y] * along_x[x]
            share = weight * light[z, y, x]
            total, squares = total + share, squares + weight**2
            moments[0] += share * z
            moments[1] += share * y
            moments[2] += share * x
    return (moments / total, total / squares) if total > 0 else (centre, 0.0)


@kernel(is_entry=False)
def _weights(length: int, centre: float, sigma: float) -> Doubles:
    return np.exp(-0.5 * ((np.arange(length) - centre) / sigma) ** 2) if sigma else np.ones(length)
