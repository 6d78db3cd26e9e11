"""How far cytoplasm extends, and whose it is. Lengths are in nucleus diameters.

Each cell's edge is judged by its own cytoplasm, so that dim and bright cells come out alike.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.segmentation import find_boundaries

from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.cells.growth.growth_borders import crossing_costs
from napari_meanshift.cells.growth.growth_fronts import spread
from napari_meanshift.cells.growth.growth_signal import Signal
from napari_meanshift.cells.nucleus_seeds import nearest_seeds, numbered
from napari_meanshift.core.arrays import Ids, Mask, Pixels, Singles
from napari_meanshift.objects.filters import depth, dilate, smooth
from napari_meanshift.objects.scale import Scale

_NEAR = 0.25
"""A cell's own level is that of its cytoplasm this close to the nucleus."""
_DIMMEST = 0.3
"""No cell is taken to be dimmer than this share of those around it."""
_UNSTAINED = 2.0
"""Around a nucleus with no stain beside it, the threshold is this many times as high."""
_THIN_RING = 0.06
"""What a nucleus keeps where there is no stain."""
_SKIRT, _SKIRT_REACH = 0.38, 0.12
"""What is under this share of a brighter pixel within this reach is only that pixel's blur."""
_OUTLINE_BLUR = 0.08
_TEXTURE_SPILL = 0.3
"""How far the texture of a cell's edge spreads into the background."""
_CLEANEST_GLASS = 0.02
"""The least texture that a background is taken to have, as a share of the cell's."""
_HOLE_IN_STAIN, _HOLE_IN_PHASE = 0.5, 1.0
"""The largest that is filled, in nuclei."""


class Surroundings(NamedTuple):
    """What `survey_background` found, for each pixel of a block."""

    background: Singles
    typical: Singles
    is_confluent: Mask


def grown(
    signal: Signal, nuclei: Pixels, around: Surroundings, scale: Scale, parameters: CellParameters
) -> Pixels:
    """The cells of a reduced block, with the labels of their nuclei."""
    names, seeds = numbered(nuclei)
    nearest, distances = nearest_seeds(seeds, scale.steps)
    one_pixel = 1.01 * min(filter(None, scale.steps), default=1)
    is_near = (seeds == 0) & (distances <= max(_NEAR, one_pixel)) & signal.known
    stands_out = _standing_out(signal, nearest, is_near, around, scale, parameters)
    is_phase = parameters.stain == "phase"
    inside = _tidied(stands_out | (seeds > 0) | around.is_confluent, scale, is_phase)
    inside |= distances <= max(_THIN_RING, one_pixel)
    is_midway = inside & (seeds == 0) & find_boundaries(nearest)
    costs = crossing_costs(signal.brightness, is_near, is_midway, scale, is_phase)
    costs[~(inside & signal.usable)] = np.inf
    return names[spread(seeds, costs, scale.steps, (parameters.distance or 0) / scale.diameter)]


def _standing_out(
    signal: Signal,
    nearest: Ids,
    is_near: Mask,
    around: Surroundings,
    scale: Scale,
    parameters: CellParameters,
) -> Mask:
    """Where the signal passes the edge of the cell whose nucleus is `nearest`."""
    contrast = signal.values - around.background
    own = _medians(contrast[is_near], nearest[is_near], nearest.max() + 1)[nearest]
    threshold = np.float32(max(parameters.threshold or 0, signal.rounding))
    least = np.where(own > threshold / 2, threshold, _UNSTAINED * threshold)
    own = np.maximum(own, _DIMMEST * around.typical)
    share = parameters.edge_level or 0
    if parameters.stain == "phase":  # Texture spans decades, so the share is taken of a ratio.
        glass = np.maximum(around.background, _CLEANEST_GLASS * own + signal.rounding)
        edge = glass * ((1 + own / glass) ** share - 1)
    else:
        peak = dilate(np.minimum(contrast, own), scale.pixels(_SKIRT_REACH))
        edge = np.maximum(share * own, _SKIRT * peak)
    return contrast > np.maximum(edge, least)


def _tidied(inside: Mask, scale: Scale, is_phase: bool) -> Mask:
    inside = smooth(inside.astype(np.float32), scale.pixels(_OUTLINE_BLUR)) > 0.5
    holes = ndimage.label(~inside)[0]
    largest = _HOLE_IN_PHASE if is_phase else _HOLE_IN_STAIN
    inside |= (np.bincount(holes.ravel()) * scale.pixel_share < largest)[holes]
    return depth(inside, scale.pixels(_TEXTURE_SPILL)) >= 1 if is_phase else inside


def _medians(values: Singles, groups: Ids, count: int) -> Singles:
    """Of each group's values; 0 if it has none."""
    sizes = np.bincount(groups, minlength=count)
    ordered = np.append(values[np.lexsort((values, groups))], np.float32(0))
    return ordered[np.where(sizes, np.cumsum(sizes) - sizes + sizes // 2, -1)]
