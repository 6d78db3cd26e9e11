"""*Blobs*: objects with an inside and an edge, such as nuclei."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Mask, Singles
from napari_meanshift.core.runs import Runs
from napari_meanshift.objects.basins import basins
from napari_meanshift.objects.filters import box_mean, depth, dilate, opened, smooth
from napari_meanshift.objects.holes import gaps_in
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.slopes import steepness_of
from napari_meanshift.objects.terrain import Terrain


@dataclass(frozen=True)
class BlobRules:
    """What shapes a blob. Lengths are in diameters, and sizes in typical objects."""

    blur: float = 0.07
    """The σ that outlines are drawn at."""
    background: float = 0.9
    """The radius of the opening that takes objects off the background."""
    neighbourhood: float = 0.3
    """How far from a pixel its local peak is sought."""
    outline: float = 0.47
    """The share of the local peak at which an object ends."""
    sharpen: float = 0.8
    """How much of an unsharp mask deepens the valleys between objects."""
    crease: float = 0.75
    """The same for the density, in which a faint dark line then parts two objects."""
    hole: float = 0.3
    """Smaller holes, such as nucleoli, are filled."""
    crowd: float = 0.75
    """Holes at least this far inside the foreground stay open. It is at most 1."""
    in_hole: float = 0.65
    """The relative brightness that a filled hole counts for, so that it parts no nucleus."""
    bandwidth: float = 0.11
    """The σ of the mean shift's kernel."""


RULES = BlobRules()


class Blobs(NamedTuple):
    labels: Runs
    background: Singles
    contrast: Singles
    """The image above its background."""
    steepness: Singles
    depth: Singles
    """The distance to the background in diameters, up to 1."""


def find_blobs(terrain: Terrain, level: float, split: float) -> Blobs:
    """`level` is the height that they will have to beat."""
    heights, scale = terrain.heights, terrain.scale
    coarse, wide = smooth(heights, scale.pixels(2 * RULES.blur)), scale.pixels(RULES.background)
    background = box_mean(opened(coarse, wide), wide / 2)
    contrast = blurred(heights, scale) - background
    near = scale.pixels(RULES.neighbourhood)
    peak = _clipped(smooth(dilate(coarse - background, near), near / 3), 0, np.inf)
    del coarse
    # As shares of their own peaks, dim and bright objects are cut alike.
    share = _clipped(contrast / (peak + level / 2), 0, 1)
    is_bright = _sharpened(share, near, RULES.sharpen) > RULES.outline
    del share

    deep = _filled_depth(is_bright, terrain)
    relative = _clipped((contrast + level) / (peak + level), 0.1, 1)
    weights = _clipped(_sharpened(relative, near / 2, RULES.crease), 0.1, 1)
    np.maximum(weights, np.float32(RULES.in_hole) * ~is_bright, out=weights)
    del relative, peak
    # Objects that the border cuts would otherwise run together along it.
    weights *= np.minimum(deep, _to_border(terrain) + 0.15)
    density = smooth(weights, scale.pixels(RULES.bandwidth))
    density *= deep > 0
    labels = basins(density, scale, split)
    return Blobs(labels, background, contrast, steepness_of(contrast, scale), deep)


def blurred(heights: Singles, scale: Scale) -> Singles:
    # In 3D the same blur averages more pixels, so a narrower one will do.
    blur = RULES.blur * (0.85 if scale.dimensions == 3 else 1)
    return smooth(heights, scale.pixels(max(blur, 0.7 / scale.diameter)))


def _clipped(values: Singles, low: float, high: float) -> Singles:
    """In place, as each new array of this size costs more than the work on it."""
    return values.clip(low, high, out=values)


def _sharpened(values: Singles, sigmas: Doubles, amount: float) -> Singles:
    """An unsharp mask."""
    detail = values - smooth(values, sigmas)
    detail *= amount
    detail += values
    return detail


def _filled_depth(is_bright: Mask, terrain: Terrain) -> Singles:
    """Small holes are filled, but for those deep in a crowd, which lie between objects."""
    gaps, scale = gaps_in(is_bright), terrain.scale

    def depth_with(holes: Runs) -> Singles:
        inside = holes._replace(values=holes.values > 0).painted(is_bright | ~terrain.usable)
        return depth(inside, scale.pixels(1))

    sizes = gaps.areas() * scale.pixel_share
    numbers = np.arange(len(sizes), dtype=np.int32)
    holes = gaps.looked_up(numbers * (sizes < RULES.hole))
    deep = depth_with(holes)
    if (is_deep := holes.maxima(deep, len(sizes)) >= RULES.crowd).any():
        deep = depth_with(holes.looked_up(numbers * ~is_deep))
    return deep if terrain.usable.all() else deep * terrain.usable


def _to_border(terrain: Terrain) -> Singles:
    """The distance to the end of the image or of its usable part, in diameters up to 1."""
    usable, scale = terrain.usable, terrain.scale
    distance = np.ones((1, 1, 1), np.float32) if usable.all() else depth(usable, scale.pixels(1))
    for axis in scale.axes:
        pixels = np.arange(usable.shape[axis], dtype=np.float32)
        to_end = (np.minimum(pixels, pixels[::-1]) + 1) * scale.steps[axis]
        distance = np.minimum(distance, to_end.reshape(-1, *[1] * (2 - axis)))
    return distance
