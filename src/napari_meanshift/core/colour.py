"""sRGB and CIE L*u*v* (D65), in which equal distances look about equally different.

Each pixel is converted on its own, so its result is the same in an array of any shape.
"""

from functools import lru_cache

import numpy as np

from napari_meanshift.core.arrays import Doubles, Pixels
from napari_meanshift.core.kernels import kernel

_TO_XYZ = np.array(
    [
        [0.4124564, 0.3575761, 0.1804375],
        [0.2126729, 0.7151522, 0.0721750],
        [0.0193339, 0.1191920, 0.9503041],
    ]
)
_FROM_XYZ = np.linalg.inv(_TO_XYZ)
_WHITE_U, _WHITE_V = _TO_XYZ.sum(axis=1)[:2] * (4, 9) / (_TO_XYZ.sum(axis=1) @ (1, 15, 3))
_KAPPA = (29 / 3) ** 3  # The slope of L* near black, where it is a straight line up to 8.
_GAMMA_KNEE = 0.04045


def srgb_to_luv(values: Pixels, white: float) -> Doubles:
    """Channels first. Values over `white` are not clipped."""
    if values.dtype.kind == "u" and values.dtype.itemsize <= 2:
        light = _light_table(white, values.dtype.itemsize)[np.ascontiguousarray(values)]
    else:
        light = values.astype(np.float64, order="C") / white
        _remove_gamma(light.reshape(-1))
    _light_to_luv(light.reshape(3, -1))
    return light


def luv_to_srgb(luv: Doubles) -> Doubles:
    """Channels first; white is 1, and nothing is clipped."""
    colours = luv.copy(order="C")
    _luv_to_srgb(colours.reshape(3, -1))
    return colours


@lru_cache(maxsize=8)
def _light_table(white: float, itemsize: int) -> Doubles:
    table = np.arange(256**itemsize) / white
    _remove_gamma(table)
    return table


@kernel
def _remove_gamma(values: Doubles) -> None:
    for i, value in enumerate(values):
        values[i] = ((value + 0.055) / 1.055) ** 2.4 if value > _GAMMA_KNEE else value / 12.92


@kernel(inline="always")
def _transform(matrix: Doubles, row: int, a: float, b: float, c: float) -> float:
    return matrix[row, 0] * a + matrix[row, 1] * b + matrix[row, 2] * c


@kernel(error_model="numpy")
def _light_to_luv(pixels: Doubles) -> None:
    for i in range(pixels.shape[1]):
        red, green, blue = pixels[0, i], pixels[1, i], pixels[2, i]
        x = _transform(_TO_XYZ, 0, red, green, blue)
        y = _transform(_TO_XYZ, 1, red, green, blue)
        total = x + 15 * y + 3 * _transform(_TO_XYZ, 2, red, green, blue)
        lightness = 116 * y ** (1 / 3) - 16 if y * _KAPPA > 8 else y * _KAPPA
        pixels[0, i] = lightness
        pixels[1, i] = 13 * lightness * (4 * x / total - _WHITE_U) if total else 0.0
        pixels[2, i] = 13 * lightness * (9 * y / total - _WHITE_V) if total else 0.0


@kernel(error_model="numpy")
def _luv_to_srgb(pixels: Doubles) -> None:
    for i in range(pixels.shape[1]):
        lightness = pixels[0, i]
        y = ((lightness + 16) / 116) ** 3 if lightness > 8 else lightness / _KAPPA
        u = _WHITE_U + (pixels[1, i] / (13 * lightness) if lightness else 0.0)
        v = _WHITE_V + (pixels[2, i] / (13 * lightness) if lightness else 0.0)
        quarter = y / (4 * v) if v else 0.0
        x, z = 9 * u * quarter, (12 - 3 * u - 20 * v) * quarter
        for channel in range(3):
            light = _transform(_FROM_XYZ, channel, x, y, z)
            is_curved = light > _GAMMA_KNEE / 12.92
            pixels[channel, i] = 1.055 * light ** (1 / 2.4) - 0.055 if is_curved else light * 12.92
