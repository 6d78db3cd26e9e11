"""The noise floor and the threshold, from reduced parts of an image."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from napari_meanshift.core.arrays import Doubles, Reals
from napari_meanshift.objects.candidates import find_candidates, impulse_response
from napari_meanshift.objects.filters import dilate
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale

SMALLEST_SIZE = 0.08
"""The default `min_size`, as a share of a typical object's size."""
_BLOB_SIGMAS, _SPOT_SIGMAS = 2.2, 6.5
"""The noise floors, in standard deviations of the noise. A blob's can be lower, as its contrast
is a mean over its whole rim."""
_CLUTTER_STRIDE = 7


class ContrastSample(NamedTuple):
    """The candidates above the noise floor, and the `clutter`: the contrast found between them."""

    sizes: Doubles
    contrasts: Doubles
    clutter: Doubles

    @classmethod
    def pooled(cls, several: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip([[]] * len(cls._fields), *several, strict=True)))


def noise_cells(image: Reals, scale: Scale, spots: bool) -> Doubles:
    """The noise floor that each small cell suggests. Flat cells, such as padding, give none."""
    axes = [axis for axis in scale.axes if image.shape[axis] > 2][-2:]
    if not axes:
        return np.empty(0)
    detail = image.astype(np.float64)
    for axis in axes:
        detail = np.diff(detail, 2, axis)
    usable, cell = ~np.isnan(detail), [8 if axis in axes else 1 for axis in range(3)]
    squares = reduce(detail**2, usable, cell)
    varies = squares > 0
    response = impulse_response(scale, spots).astype(np.float64)
    power = np.sum(response**2)
    sigmas = np.sqrt(squares[varies] / 6 ** len(axes) * power)
    if not spots:
        return _BLOB_SIGMAS * sigmas
    # Noise from few photons has more high values than a Gaussian, which would pass for spots. The
    # Cornish-Fisher term raises the floor to allow for that skew.
    photons = (-1) ** len(axes) * reduce(detail**2 * detail, usable, cell)[varies] / squares[varies]
    return _SPOT_SIGMAS * sigmas + (_SPOT_SIGMAS**2 - 1) / 6 * photons * np.sum(response**3) / power


def noise_floor(cells: Sequence[Doubles]) -> float:
    pooled = np.concatenate([[], *cells])
    return max(float(np.median(pooled)), 0.0) if len(pooled) else 0.0


def examine(image: Reals, scale: Scale, spots: bool, floor: float, split: float) -> ContrastSample:
    found = find_candidates(image, scale, spots, floor, split)
    real = (found.contrasts > floor) & (found.sizes > SMALLEST_SIZE)
    if not real.any():
        return ContrastSample.pooled([])
    sizes, contrasts = found.sizes[real], found.contrasts[real]
    clear = (real & (found.contrasts > 0.3 * _typical(sizes, contrasts)))[found.labels]
    # Only the background near objects counts: empty glass says nothing of tissue.
    near = dilate(clear.astype(np.float32), scale.pixels(1)) > 0
    clutter = found.response[near & ~clear & ~np.isnan(image)][::_CLUTTER_STRIDE]
    return ContrastSample(sizes, contrasts, clutter.astype(np.float64) * found.unit)


def threshold(frames: Sequence[ContrastSample]) -> float:
    """The contrast that an object must exceed.

    It is a weighted geometric mean of the background's clutter and a typical object's contrast.
    The clutter weighs about twice as much, so that dim objects are kept.
    """
    found = ContrastSample.pooled(frames)
    if len(found.sizes) == 0:
        return 0.0
    typical = _typical(found.sizes, found.contrasts)
    clutter = float(np.median(found.clutter)) if len(found.clutter) else 0.0
    # One threshold must serve a bleached frame too, though not one that holds only debris.
    by_frame = (_typical(frame.sizes, frame.contrasts) for frame in frames if len(frame.sizes))
    typical = min(own for own in (typical, *by_frame) if own >= typical / 4)
    # Limit it: a crowd's clutter is too high, being the edges of objects, and a drawing has none.
    return float(np.clip(1.2 * (clutter / typical) ** 0.65, 0.03, 0.5) * typical)


def is_faint(frames: Sequence[ContrastSample], floor: float) -> bool:
    """Whether the noise floor hides much of what there is."""
    found = ContrastSample.pooled(frames)
    return len(found.sizes) == 0 or _typical(found.sizes, found.contrasts) < 2.5 * floor


def _typical(sizes: Doubles, contrasts: Doubles) -> float:
    """The median contrast, weighted by size × contrast so that many faint specks do not move it."""
    return float(np.quantile(contrasts, 0.5, weights=sizes * contrasts, method="inverted_cdf"))
