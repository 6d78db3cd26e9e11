"""Taking fibres out of a 2D image, and sheets out of a 3D one.

Both are thinner than an object, and stay bright along a line or a disc far wider than one.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from napari_meanshift.core.arrays import Ids, Indices, Mask, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.objects.filters import dilate, opened, smooth
from napari_meanshift.objects.terrain import Terrain

_THIN, _WIDE = 0.15, 1.25
"""In diameters: half a sheet's greatest thickness, and half its least width."""
_LINES, _DISCS, _POINTS_IN_DISC = 48, 400, 120
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_MOSTLY_THIN, _LEAST_INSIDE = 0.6, 0.45
"""Shares of a probe's points. Objects may lie across a sheet, and the image may end."""


def without_sheets(terrain: Terrain, level: float) -> Terrain:
    """`level` is the height that objects have to beat."""
    scale = terrain.scale
    if len(scale.axes) < 2:
        return terrain
    terrain = _without_strokes(terrain, level)
    fine = smooth(terrain.heights, scale.pixels(max(0.05, 0.6 / scale.diameter)))
    thick = opened(fine, scale.pixels(_THIN))
    thin, contrast = fine - thick, fine - opened(thick, scale.pixels(0.9))
    is_thin = thin > contrast / 2
    seeds = np.column_stack(
        np.unravel_index(np.flatnonzero(is_thin & (thin > 2 * level)), thin.shape)
    )
    # Slender cells that lie end to end look like a fibre, but their thin crest is on a body.
    crests = thin * is_thin if len(scale.axes) == 2 else thin
    on_sheet = _probe(contrast, thin, crests, seeds, _probes(scale.steps))
    if not on_sheet.any():
        return terrain
    near = dilate(on_sheet, scale.pixels(_THIN)) > 0
    heights = np.where(near, np.minimum(terrain.heights, thick), terrain.heights)
    around = dilate(near, scale.pixels(_THIN)) > 0
    return replace(terrain, heights=heights, on_sheets=around)


def _without_strokes(terrain: Terrain, level: float) -> Terrain:
    """Less what is very bright and only a pixel or two wide in its plane, as text is."""
    radii = np.array([0, 1, 1]) * (terrain.scale.pixels(_THIN) >= 1.5)
    thick = opened(terrain.heights, radii)
    is_stroke = terrain.heights - thick > 5 * level
    if not is_stroke.any():
        return terrain
    return replace(terrain, heights=np.where(is_stroke, thick, terrain.heights))


@lru_cache(maxsize=8)
def _probes(steps: tuple[float, ...]) -> Ids:
    """(directions, points, 3) offsets on lines or discs. Outer ones fail soonest, and are first."""
    axes = np.flatnonzero(steps)
    if len(axes) == 2:
        angles = np.arange(_LINES) * np.pi / _LINES
        along = np.arange(_WIDE, 0, -min(np.take(steps, axes)))
        along = np.stack([along, -along], axis=1).ravel()
        points = np.zeros((_LINES, len(along), 3))
        points[..., axes] = np.stack([np.outer(f(angles), along) for f in (np.sin, np.cos)], -1)
    else:  # Sunflower spirals spread normals over a half sphere, and points over a disc.
        z = 1 - np.arange(_DISCS) / _DISCS
        level = np.sqrt(1 - z**2) * np.exp(1j * _GOLDEN_ANGLE * np.arange(_DISCS))
        normals = np.stack([z, level.real, level.imag], axis=1)
        first, second = np.linalg.svd(normals[:, None])[2][:, 1:].transpose(1, 0, 2)[:, :, None]
        radii = _WIDE * np.sqrt(np.linspace(1, 0, _POINTS_IN_DISC))
        disc = (radii * np.exp(1j * _GOLDEN_ANGLE * np.arange(_POINTS_IN_DISC)))[:, None]
        points = first * disc.real + second * disc.imag
    return np.rint(points / np.where(steps, steps, 1)).astype(np.int32)


@kernel
def _probe(contrast: Singles, thin: Singles, crests: Singles, seeds: Indices, probes: Ids) -> Mask:
    """The thin points of each probe that, laid on a seed, is bright all over and mostly thin."""
    on_sheet = np.zeros(thin.shape, np.bool_)
    depth, height, width = thin.shape
    hits = np.empty((probes.shape[1], 3), np.int64)
    last = 0
    for z0, y0, x0 in seeds:
        half = thin[z0, y0, x0] / 2
        for turn in range(len(probes)):
            probe = probes[(last + turn) % len(probes)]
            seen = dark = count = slim = 0
            for point in range(len(probe)):
                z, y, x = z0 + probe[point, 0], y0 + probe[point, 1], x0 + probe[point, 2]
                if 0 <= z < depth and 0 <= y < height and 0 <= x < width:
                    seen += 1
                    dark += contrast[z, y, x] < half
                    if dark > 1:
                        break
                    hits[count, 0], hits[count, 1], hits[count, 2] = z, y, x
                    count += thin[z, y, x] > half
                    slim += crests[z, y, x] > half
            if dark <= 1 and seen > _LEAST_INSIDE * len(probe) and slim > _MOSTLY_THIN * seen:
                for z, y, x in hits[:count]:
                    on_sheet[z, y, x] = True
                last = (last + turn) % len(probes)  # The next seed is likely on the same sheet.
                break
    return on_sheet
