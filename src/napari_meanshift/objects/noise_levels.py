"""How high noise reaches among the candidates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Mask, Reals
from napari_meanshift.objects.blobs import blurred
from napari_meanshift.objects.candidates import SMALLEST_SIZE, Candidates, weighted_median
from napari_meanshift.objects.choosing import find_candidates
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.slopes import steepness_of
from napari_meanshift.objects.spots import impulse, impulse_response
from napari_meanshift.objects.terrain import ROUNDING, Terrain

_BLOB_SIGMAS, _SPOT_SIGMAS = 2.2, 6.5
"""The noise floors, in standard deviations of the noise. A blob's can be lower, as its contrast
is a mean over its whole rim."""
_FEWEST_SIGMAS = 4.7
"""The lowest floor among many real spots."""
_FEW, _SMOOTHED_NOISE = 40, 1.45
"""So few blobs need only beat the typical one of smoothed noise, in roughnesses."""


class _Doubt(NamedTuple):
    """Where the typical candidate may be noise or a crowd, in roughnesses, and what settles it."""

    least: float
    most: float
    lopsidedness: float
    """How many times a crowd outnumbers what is found upside down."""


def noise_cells(image: Reals, scale: Scale, spots: bool) -> Doubles:
    """The noise floor that each small cell suggests, if neighbouring pixels are independent.

    Flat cells give none.
    """
    axes = [axis for axis in scale.axes if image.shape[axis] > 2][-2:]
    if not axes:
        return np.empty(0)
    detail = image / 16  # So that no difference overflows.
    for axis in axes:
        detail = np.diff(detail, 2, axis)
    detail = np.multiply(detail, 16, dtype=np.float64)
    cell = [8 if axis in axes else 1 for axis in range(3)]
    squares = reduce(detail**2, cell)
    varies = squares > 0
    response = _impulse_response(scale, spots)
    power = np.sum(response**2)
    sigmas = np.sqrt(squares[varies] / 6 ** len(axes) * power)
    if not spots:
        return _BLOB_SIGMAS * sigmas
    # Noise from few photons has more high values than a Gaussian, which would pass for spots. The
    # Cornish-Fisher term raises the floor to allow for that skew.
    photons = (-1) ** len(axes) * reduce(detail**2 * detail, cell)[varies] / squares[varies]
    return _SPOT_SIGMAS * sigmas + (_SPOT_SIGMAS**2 - 1) / 6 * photons * np.sum(response**3) / power


def noise_floor(cells: Sequence[Doubles]) -> float:
    pooled = np.concatenate([[], *cells])
    return max(float(np.median(pooled)), 0.0) if len(pooled) else 0.0


def floor_among_spots(floor: float, density: float) -> float:
    """The floor at which noise adds one spot in a hundred to real ones.

    `density` is how many pass the usual `floor` in the room of a typical one.
    """
    # Noise has about z exp(−z²/2) peaks over z standard deviations in that room.
    sigmas = np.linspace(_FEWEST_SIGMAS, _SPOT_SIGMAS, 19)
    is_rare = sigmas * np.exp(-(sigmas**2) / 2) < density / 100
    return floor * float(sigmas[is_rare].min(initial=_SPOT_SIGMAS)) / _SPOT_SIGMAS


def roughness(found: Candidates, terrain: Terrain) -> float:
    """The response in the quieter parts of a terrain, whatever its noise is like."""
    cell = np.maximum(terrain.scale.reach(1), 8)
    levels = np.sqrt(reduce(np.where(terrain.known, found.response**2, np.nan), cell.tolist()))
    levels = levels[levels > ROUNDING]
    return float(np.quantile(levels, 0.25)) if len(levels) else ROUNDING


def noise_ceiling(
    found: Candidates,
    real: Mask,
    rough: float,
    terrain: Terrain,
    spots: bool,
    floor: float,
    split: float,
) -> float:
    """The merit that noise reaches, if most of the `real` candidates are noise; otherwise 0.

    Smoothing, enlarging or compressing an image lifts its noise above the floor. Then the typical
    candidate hardly stands out from the roughness. Nor does it in a crowd, but noise looks the
    same upside down, and a crowd does not.
    """
    merits = found.merits[real]
    typical = weighted_median(merits, found.sizes[real] * np.log1p(merits / rough))
    doubt = _doubt(found.sizes[real], terrain, spots)
    if typical > doubt.most * rough:
        return 0.0
    if typical > doubt.least * rough:
        upside_down = replace(terrain, heights=1 - terrain.heights)
        bright, dark = (
            (each.sizes.clip(max=1) * each.shapes**2) @ each.passing(floor, 0.99 * typical)
            for each in (found, find_candidates(upside_down, spots, floor, split))
        )
        if bright > doubt.lopsidedness * (dark + 0.02):
            return 0.0
    even = _SPOT_SIGMAS * rough if spots else 4.2 * np.sqrt(typical * rough)
    # The noise of a JPEG is uneven, so its quiet parts say little about the rest.
    ceiling = max(even, 4 * np.median(found.merits[found.sizes > SMALLEST_SIZE]))
    # What only just passes is the noise's own tail, unless something else stands clear of it.
    highest = found.merits.max()
    return float(ceiling if highest > 1.7 * ceiling else max(ceiling, 1.1 * highest))


def _doubt(sizes: Doubles, terrain: Terrain, spots: bool) -> _Doubt:
    """For candidates of these sizes."""
    if not spots:
        return _Doubt(0.75, _SMOOTHED_NOISE if len(sizes) < _FEW else 4.5, 2.3)
    is_dense = sizes.sum() > 0.04 * terrain.known.sum() * terrain.scale.pixel_share
    return _Doubt(1.5, 15 if is_dense else 6, 12)


@lru_cache(maxsize=16)
def _impulse_response(scale: Scale, spots: bool) -> Doubles:
    """The contrast around one pixel of height 1, which tells how much noise the filters pass."""
    if spots:
        return impulse_response(scale)
    pixel = impulse(scale)
    return steepness_of(blurred(pixel, scale), scale).astype(np.float64)
