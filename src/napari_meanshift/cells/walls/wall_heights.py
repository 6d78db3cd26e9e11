"""From a membrane stain to heights: about 0 inside cells, and 1 or 2 on walls, bright or faint."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from napari_meanshift.core.arrays import Doubles, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.objects.filters import box_mean, erode, smooth
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import Terrain

REACH = 1.25
"""In diameters: pixels farther away have next to no effect on a height."""
_WIDTHS = 28, 24
"""About how many reduced pixels a cell is wide, in 2D and in 3D."""
_WALL, _WALL_IN_3D = 0.06, 0.05
"""In diameters: the σ that takes out noise. In a volume, a narrower blur takes out as much."""
_SURROUND, _NEIGHBOURHOOD, _DARKEST = 0.28, 0.4, 0.5
"""In diameters: the σ of two wider blurs, and the radius in which the darkest level is sought."""
_LEAST_BLUR = 0.5
"""In pixels."""
_RIDGE, _BLOB = 2.0, 0.7
"""The weight of the sharpest curvature, and the share of the next that is taken off it."""
_KNEE = 3.2
"""In wall contrasts: brighter than this, values count by their logarithm."""
FAINT = 0.27
"""The share of the wall contrast under which detail is no longer raised to a wall's height."""
_HIGHEST = 3.5
"""Heights level off here, so that one bright dot does not make a wall."""
_GAIN_IN_3D = 1.45
"""Walls fill more of a volume than of a plane, and so stand out less from their neighbourhood."""
_POWER = 1.5
"""Of the mean by which a neighbourhood's contrast is taken."""


def wall_scale(
    diameter: float, shape: Sequence[int], spacing: Sequence[float], widths: Sequence[int] = _WIDTHS
) -> Scale:
    is_volume = Scale.of(diameter, shape, spacing).dimensions == 3
    return Scale.of(diameter, shape, spacing, widths[is_volume])


def wall_heights(terrain: Terrain, blurred: Singles, wall_contrast: float) -> Singles:
    """`blurred` is the terrain's heights, `denoised`."""
    scale, contrast = terrain.scale, terrain.height_of(wall_contrast)
    radii = scale.pixels(_DARKEST)
    # Beside a bright wall or a speck, a faint wall would otherwise be lost.
    above = (blurred - box_mean(erode(blurred, radii), radii)).clip(0)
    response = _response(_KNEE * np.log1p(above / (_KNEE * contrast)), scale)
    power = smooth(np.abs(response) ** np.float32(_POWER), scale.pixels(_NEIGHBOURHOOD))
    heights = response / (power + FAINT**_POWER) ** (1 / _POWER)
    return _HIGHEST * np.tanh(heights / _HIGHEST) * (_GAIN_IN_3D if scale.dimensions == 3 else 1)


def local_contrast(terrain: Terrain, blurred: Singles) -> Singles:
    """The strength of the walls around each pixel, in the image's units."""
    response = _response(blurred, terrain.scale)
    return smooth(np.abs(response), terrain.scale.pixels(_NEIGHBOURHOOD)) * terrain.unit


@cache
def noise_gain(scale: Scale) -> float:
    """The local contrast of noise of σ 1."""
    shape = [2 * radius + 1 for radius in scale.reach(1.0 if scale.dimensions == 3 else 3.0)]
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    return float(np.abs(_response(denoised(noise, scale), scale)).mean())


def _sigmas(scale: Scale) -> Doubles:
    wall = _WALL_IN_3D if scale.dimensions == 3 else _WALL
    return np.hypot(scale.pixels(wall), _LEAST_BLUR * np.sign(scale.steps))


def denoised(field: Singles, scale: Scale) -> Singles:
    return smooth(field, _sigmas(scale))


def _response(blurred: Singles, scale: Scale) -> Singles:
    """How far each pixel stands above its surround, and the more so where it lies on a ridge."""
    # A pixel's own width blurs too, which matters along a coarse axis.
    widths = np.sqrt(_sigmas(scale) ** 2 + 0.5) * np.sign(scale.steps)
    ridges = np.empty_like(blurred)
    _ridges(np.pad(blurred, 1, "symmetric"), widths, _BLOB, ridges)
    sharpened = blurred + _RIDGE * ridges
    return sharpened - smooth(sharpened, scale.pixels(_SURROUND))


@kernel
def _ridges(padded: Singles, widths: Doubles, blob: float, ridges: Singles) -> None:
    """The sharpest downward curvature less `blob` times the next: high on a wall, low on a dot.

    The curvatures are the eigenvalues of the negated Hessian, in lengths of `widths` pixels.
    """
    a, b, c = widths
    for z in range(ridges.shape[0]):
        for y in range(ridges.shape[1]):
            above, here, below = padded[z, y : y + 3], padded[z + 1, y : y + 3], padded[z + 2, y:]
            for x in range(ridges.shape[2]):
                twice = 2.0 * here[1, x + 1]
                yy = (twice - here[0, x + 1] - here[2, x + 1]) * b * b
                xx = (twice - here[1, x] - here[1, x + 2]) * c * c
                yx = (here[0, x + 2] + here[2, x] - here[0, x] - here[2, x + 2]) * b * c / 4
                if a:
                    zz = (twice - above[1, x + 1] - below[1, x + 1]) * a * a
                    zx = (above[1, x + 2] + below[1, x] - above[1, x] - below[1, x + 2]) * a * c / 4
                    zy = above[2, x + 1] + below[0, x + 1] - above[0, x + 1] - below[2, x + 1]
                    first, second = _two_largest(zz, yy, xx, zy * a * b / 4, zx, yx)
                else:
                    spread = np.sqrt((yy - xx) ** 2 / 4 + yx**2)
                    first, second = (yy + xx) / 2 + spread, (yy + xx) / 2 - spread
                ridges[z, y, x] = max(first, 0) - blob * max(second, 0)


@kernel(inline="always")
def _two_largest(
    zz: float, yy: float, xx: float, zy: float, zx: float, yx: float
) -> tuple[float, float]:
    """Eigenvalues of a symmetric 3 × 3 matrix, by the trigonometric roots of its cubic."""
    mean = (zz + yy + xx) / 3
    zz, yy, xx = zz - mean, yy - mean, xx - mean
    spread = np.sqrt((zz * zz + yy * yy + xx * xx + 2 * (zy * zy + zx * zx + yx * yx)) / 6) + 1e-30
    determinant = zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
    cosine = np.cos(np.arccos(min(max(determinant / (2 * spread**3), -1.0), 1.0)) / 3)
    return mean + 2 * spread * cosine, mean + spread * (np.sqrt(3 - 3 * cosine**2) - cosine)
