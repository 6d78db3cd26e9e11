"""The parts of a slide from which its stains are estimated, and which of their pixels count."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Mask, Reals
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.progress import Progress
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.sampling import sample_size, spread_boxes

_SAMPLE_PIXELS = 2**22
_MOST_ROUNDS = 16
"""A sample that is mostly glass is added to, up to this many times."""
_MOST_PLANES = 8
_BLACK, _PALEST_INK = 0.02, 0.5
_INK_WIDTH = 21
"""Tissue has a gap or some texture within so many pixels."""


def sample_fields(images: Sequence[Image], white: float, progress: Progress) -> list[Reals]:
    """Planes of (3, Y, X) shares of white, from places that depend on no chunks.

    They are NaN where the pixels are masked, or are ink or black fill.
    """
    fields = []
    for image in images:
        wanted = sample_size(image.grid_shape, _SAMPLE_PIXELS // len(images))
        boxes = spread_boxes(image.grid_shape)
        tissue: list[list[Reals]] = []
        bare: list[list[Reals]] = []
        for _ in range(_MOST_ROUNDS):
            calls = [Call(_planes, image.read(box), white) for box in islice(boxes, wanted)]
            if not calls:
                break
            for planes in run("sampling the stains", calls, progress):
                (tissue if any(map(_shows_tissue, planes)) else bare).append(planes)
            del bare[max(wanted // 4, 1) :]
            if 2 * len(tissue) >= wanted:
                break
        fields += [plane for planes in tissue + bare for plane in planes]
    return fields


def block_means(light: Reals, side: int) -> Reals:
    """(3, rows, columns) of whole squares of that side. NaN where a square holds one."""
    rows, columns = (length // side for length in light.shape[1:])
    whole = light[:, : rows * side, : columns * side]
    return np.asarray(sum(whole[:, y::side, x::side] for y, x in np.ndindex(side, side))) / side**2


def _planes(patch: Patch, white: float) -> list[Reals]:
    depth, usable = patch.values.shape[1], patch.usable()
    planes = []
    for z in range(0, depth, -(-depth // _MOST_PLANES)):
        light = np.where(usable[z], patch.values[:, z] / white, 0).astype(np.float32)
        is_black = ndimage.maximum_filter(light.max(axis=0) < _BLACK, 3)
        planes.append(np.where(is_black | _is_ink(light), np.float32(np.nan), light))
    return planes


def _is_ink(light: Reals) -> Mask:
    """Wide dark areas that are flat, or that are blue or green, as no stain is without a gap."""
    if light.min() >= _PALEST_INK:
        return np.zeros(light.shape[1:], bool)
    smooth = ndimage.uniform_filter(light, (1, 3, 3))
    darkest = smooth.min(axis=0)
    highest = ndimage.maximum_filter(darkest, _INK_WIDTH)
    is_flat = highest - ndimage.minimum_filter(darkest, _INK_WIDTH) < 0.04
    is_cold = ndimage.minimum_filter(smooth[0] < 0.85 * smooth[1], _INK_WIDTH)
    is_core = (highest < _PALEST_INK) & (is_flat | is_cold)
    return np.asarray(ndimage.maximum_filter(is_core, 2 * _INK_WIDTH))


def _shows_tissue(light: Reals) -> bool:
    darkest = light.min(axis=0)[::2, ::2]
    darkest = darkest[~np.isnan(darkest)]
    return bool(darkest.size and np.quantile(darkest, 0.005) < 0.8 * np.quantile(darkest, 0.99))
