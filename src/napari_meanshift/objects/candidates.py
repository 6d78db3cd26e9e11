"""Candidate objects in a reduced image, each with the contrast that decides whether it is kept."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Ids, Mask, Reals, Singles
from napari_meanshift.objects.basins import basins
from napari_meanshift.objects.filters import box_mean, depth, dilate, erode, slope, smooth
from napari_meanshift.objects.scale import Scale

REACH = 2.5
"""In diameters: pixels farther away have next to no effect on an object."""
_ROUNDING = 1e-5
"""Of the range of values: contrast below this is an artefact of float32."""


@dataclass(frozen=True)
class CandidateRules:
    """What shapes a candidate. Lengths are in diameters, and sizes in typical objects."""

    blur: float = 0.07
    """The σ that outlines are drawn at."""
    background: float = 0.9
    """The radius of the opening that takes objects off the background."""
    neighbourhood: float = 0.3
    """How far from a pixel its local peak is sought."""
    outline: float = 0.45
    """The share of the local peak at which an object ends."""
    sharpen: float = 0.5
    """How much of an unsharp mask deepens the valleys between objects."""
    hole: float = 0.3
    """Smaller holes, such as nucleoli, are filled."""
    crowd: float = 0.75
    """Holes at least this far inside the foreground stay open."""
    bandwidth: float = 0.11
    """The σ of the mean shift's kernel."""


RULES = CandidateRules()


class Candidates(NamedTuple):
    labels: Ids
    margin: Singles
    """Crosses 0 at the outlines."""
    sizes: Doubles
    """For each label, in typical objects."""
    contrasts: Doubles
    """For each label, in the image's units; 0 for the background."""
    response: Singles
    """The contrast at each pixel, as a share of `unit`."""
    unit: float


def find_candidates(
    image: Reals, scale: Scale, spots: bool, level: float, split: float
) -> Candidates:
    """`image` is NaN where unusable; `level` is the contrast that candidates will have to beat."""
    usable = ~np.isnan(image)
    field, unit = _normalised(image, usable)
    level = float(np.clip(level / unit, _ROUNDING, 1e6))
    labels, margin, contrasts, response = (_spots if spots else _blobs)(
        field, usable, scale, level, split
    )
    sizes = np.bincount(labels.ravel()).astype(float) * scale.pixel_share
    sizes[0] = contrasts[0] = 0
    if not spots:  # Noise makes small blobs, so those need more contrast to be kept.
        contrasts *= sizes.clip(max=1) ** (1 / scale.dimensions)
    contrasts[contrasts < _ROUNDING] = 0
    return Candidates(labels, margin, sizes, contrasts * unit, response, unit)


def impulse_response(scale: Scale, spots: bool) -> Singles:
    """The contrast around one pixel of height 1, which tells how much noise the filters pass."""
    impulse = np.zeros([2 * radius + 1 for radius in scale.reach(REACH)], np.float32)
    impulse.flat[impulse.size // 2] = 1
    if spots:
        return _spot_response(impulse, np.ones(impulse.shape, bool), scale)
    return _steepness(_blurred(impulse, scale), scale)


def _normalised(image: Reals, usable: Mask) -> tuple[Singles, float]:
    """The image from 0 to 1, with each gap filled from its nearest pixel, and its range."""
    if not usable.any():
        return np.zeros(image.shape, np.float32), 1.0
    if not usable.all():
        nearest = ndimage.distance_transform_edt(
            ~usable, return_distances=False, return_indices=True
        )
        image = image[tuple(nearest)]
    low = image.min()
    unit = float(image.max() - low) or 1.0
    return ((image - low) / unit).astype(np.float32, order="C"), unit


def _blobs(
    field: Singles, usable: Mask, scale: Scale, level: float, split: float
) -> tuple[Ids, Singles, Doubles, Singles]:
    fine, coarse = _blurred(field, scale), smooth(field, scale.pixels(2 * RULES.blur))
    wide = scale.pixels(RULES.background)
    background = box_mean(dilate(erode(coarse, wide), wide), wide / 2)
    contrast = fine - background
    near = scale.pixels(RULES.neighbourhood)
    peak = smooth(dilate(coarse - background, near), near / 3).clip(0)
    # An outline follows its own object's peak, so dim and bright objects are cut alike.
    margin = contrast + RULES.sharpen * (fine - smooth(field, near))
    margin -= RULES.outline * peak + level / 4
    del field, fine, coarse, background

    inside = _filled(margin > 0, scale) & usable
    weights = _depth(inside, scale) * ((contrast + level) / (peak + level)).clip(0.1, 1)
    labels = basins(smooth(weights, scale.pixels(RULES.bandwidth)) * inside, scale, split)

    steepness = _steepness(contrast, scale)
    rim, count = _rim(inside, usable, scale), labels.max() + 1
    totals = np.bincount(labels[rim], steepness[rim], count)
    return labels, margin, totals / np.bincount(labels[rim], None, count).clip(1), steepness


def _spots(
    field: Singles, usable: Mask, scale: Scale, level: float, split: float
) -> tuple[Ids, Singles, Doubles, Singles]:
    response = _spot_response(field, usable, scale)
    peak: Singles = np.maximum(dilate(response, scale.pixels(0.5)), level)
    margin = response - RULES.outline * peak
    inside = (margin > 0) & usable
    labels = basins(response * inside, scale, split)
    peaks = np.zeros(labels.max() + 1)
    np.maximum.at(peaks, labels[inside], response[inside])
    return labels, margin, peaks, np.abs(response)


def _blurred(field: Singles, scale: Scale) -> Singles:
    return smooth(field, scale.pixels(max(RULES.blur, 0.7 / scale.diameter)))


def _spot_response(field: Singles, usable: Mask, scale: Scale) -> Singles:
    """A difference of Gaussians, scaled to about the height of a spot of the right size."""
    detail = (field - smooth(field, scale.pixels(0.9))) * usable
    # Mirrored noise would add up at the image's edges, and pass for spots.
    return 2**scale.dimensions / 1.6 * smooth(detail, scale.pixels(0.33), edge="constant")


def _steepness(field: Singles, scale: Scale) -> Singles:
    """The rise over a quarter of a diameter: about the height of an object's edge."""
    squares = np.zeros_like(field)
    for axis in scale.axes:
        squares += (slope(field, axis) / (4 * scale.steps[axis])) ** 2
    return np.sqrt(squares)


def _filled(inside: Mask, scale: Scale) -> Mask:
    """Small holes are filled, but for those deep in a crowd, which lie between objects."""
    gaps = ndimage.label(~inside)[0]
    is_hole = np.bincount(gaps.ravel()) * scale.pixel_share < RULES.hole
    is_hole[gaps[depth(inside | is_hole[gaps], scale.pixels(RULES.crowd)) >= 1]] = False
    return inside | is_hole[gaps]


def _depth(inside: Mask, scale: Scale) -> Singles:
    """The distance to the background in diameters, up to 1."""
    distance = depth(inside, scale.pixels(1))
    # Objects that the border cuts would otherwise run together along it.
    for axis in scale.axes:
        pixels = np.arange(inside.shape[axis], dtype=np.float32)
        to_border = (np.minimum(pixels, pixels[::-1]) + 1) * scale.steps[axis] + 0.15
        distance = np.minimum(distance, to_border.reshape(-1, *[1] * (2 - axis)))
    return distance


def _rim(inside: Mask, usable: Mask, scale: Scale) -> Mask:
    """The pixels beside the background, along the axes that are fine enough to show an edge."""
    outside, rim = ~inside & usable, np.zeros_like(inside)
    finest = min(filter(None, scale.steps), default=0)
    for axis in scale.axes:
        if scale.steps[axis] <= 3 * finest:
            beside, gap = np.moveaxis(rim, axis, 0), np.moveaxis(outside, axis, 0)
            beside[1:] |= gap[:-1]
            beside[:-1] |= gap[1:]
    return rim & inside
