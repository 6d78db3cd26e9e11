"""The borders that an image shows between touching cells. Lengths are in nucleus diameters."""

import numpy as np

from napari_meanshift.cells.growth.growth_signal import steepness
from napari_meanshift.core.arrays import Mask, Singles
from napari_meanshift.objects.filters import slope, smooth
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import ROUNDING

_BORDER_BLUR, _TROUGH, _NEIGHBOURHOOD = 0.08, 0.75, 1.5
_DARK_IN_PHASE, _DARK_IN_STAIN, _STEP_IN_STAIN = 1.75, 0.75, 2.0
"""What a dark line, and a step in brightness, add to the cost of a path."""
_CLEAR_HALOS = 0.1
"""Transmitted light shows dark lines between cells, or bright halos. Brighter than this halfway
between the nuclei, it is the second."""


def crossing_costs(
    brightness: Singles, is_near: Mask, is_midway: Mask, scale: Scale, is_phase: bool
) -> Singles:
    """Fronts slow down where the image shows a border, and so they meet there.

    `is_near` marks cytoplasm beside the nuclei, and `is_midway` that halfway between two.
    """
    if not is_near.any():
        return np.ones_like(brightness)
    fine = smooth(brightness, scale.pixels(_BORDER_BLUR))
    troughs = _prominence(smooth(brightness, scale.pixels(_TROUGH)) - fine, is_near, scale)
    if is_phase and troughs[is_midway].sum() < -_CLEAR_HALOS * is_midway.sum():
        fine, troughs = -fine, -troughs
    darkness = troughs + _prominence(_valleys(fine, scale), is_near, scale)
    costs = 1 + (_DARK_IN_PHASE if is_phase else _DARK_IN_STAIN) * darkness.clip(0)
    if not is_phase:  # Neighbours differ in brightness, or a bright cortex parts them.
        costs += _STEP_IN_STAIN * _prominence(steepness(brightness, scale), is_near, scale)
    return costs


def _valleys(brightness: Singles, scale: Scale) -> Singles:
    """The largest curvature within each plane."""
    dy, dx = slope(brightness, 1), slope(brightness, 2)
    y, x = scale.pixels(1)[1:].tolist()
    yy, xx, xy = slope(dy, 1) * y**2, slope(dx, 2) * x**2, slope(dy, 2) * (x * y)
    return (yy + xx) / 2 + np.hypot((yy - xx) / 2, xy)


def _prominence(values: Singles, is_near: Mask, scale: Scale) -> Singles:
    """The values over their own root mean square nearby, or in the cytoplasm if that is flat."""
    usual = max(np.median(np.abs(values[is_near])), ROUNDING * np.abs(values).max()) or 1
    values = values / np.float32(usual)
    return values / np.sqrt(smooth(values**2, scale.pixels(_NEIGHBOURHOOD)) + 0.2)
