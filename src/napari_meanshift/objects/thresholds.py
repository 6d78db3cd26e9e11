"""The threshold, from the candidates in reduced parts of an image."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Reals
from napari_meanshift.objects.candidates import SMALLEST_SIZE, weighted_median
from napari_meanshift.objects.choosing import find_candidates
from napari_meanshift.objects.filters import dilate
from napari_meanshift.objects.noise_levels import noise_ceiling, roughness
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import ROUNDING, Terrain

_CLUTTER_STRIDE = 7
_SHARES, _SHARES_IN_STAIN = (0.005, 0.2), (0.2, 0.45)
"""The least and greatest threshold, as shares of a typical merit. A drawing has no clutter, and a
crowd's is the edges of objects. All of a slide takes up some stain, and its nuclei are alike."""
_NOISE_IN_STAIN = 0.03
"""An optical density, 7% of the light, over the noise of glass. Tissue can look like noise."""


class ContrastSample(NamedTuple):
    """The candidates above the noise floor, and what lies between them, in the image's units."""

    sizes: Doubles
    merits: Doubles
    shapes: Doubles
    clarities: Doubles
    """The logarithm of how far each stands out, so that brightness buys few votes; 0 for noise."""
    clutter: Doubles
    """Contrasts in the background near objects."""
    ceilings: Doubles
    """How high the noise reaches, in each part where it passes the floor."""

    @classmethod
    def pooled(cls, several: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip([[]] * len(cls._fields), *several, strict=True)))

    @property
    def weight(self) -> float:
        return float(self.sizes @ self.clarities)

    @property
    def typical(self) -> float:
        """A typical object's merit. There must be some weight."""
        return weighted_median(self.merits, self.sizes * self.clarities * self.shapes)


def examine(
    image: Reals, scale: Scale, spots: bool, floor: float, split: float, is_stain: bool = False
) -> ContrastSample:
    terrain = Terrain.of(image, scale)
    floor, unit = terrain.height_of(floor), terrain.unit
    found = find_candidates(terrain, spots, floor, split)
    real = found.passing(floor, ROUNDING) & (found.sizes > SMALLEST_SIZE)
    if not real.any():
        return ContrastSample.pooled([])
    rough = roughness(found, terrain)
    ceiling = noise_ceiling(found, real, rough, terrain, spots, floor, split)
    ceiling = min(ceiling, terrain.height_of(_NOISE_IN_STAIN)) if is_stain else ceiling
    sizes, merits, shapes = found.sizes[real], found.merits[real], found.shapes[real]
    clarities = np.log1p(merits / rough) * (merits > ceiling)
    clutter = np.empty(0)
    if clarities.any():
        least = max(0.3 * weighted_median(merits, sizes * clarities * shapes), ceiling)
        clear = found.painted(real & (found.merits > least))
        # Only the background near objects counts: empty glass says nothing of tissue.
        near = dilate(clear, scale.pixels(1)) > clear
        clutter = found.response[near & terrain.known][::_CLUTTER_STRIDE].astype(float)
    ceilings = np.array([ceiling] if ceiling else [])
    return ContrastSample(sizes, merits * unit, shapes, clarities, clutter * unit, ceilings * unit)


def threshold(
    frames: Sequence[ContrastSample], spots: bool = False, is_stain: bool = False
) -> float:
    """The merit that an object must exceed.

    For blobs it is a weighted geometric mean of the background's clutter and a typical object's
    merit. The clutter weighs four times as much, so that dim objects are kept beside bright ones.
    """
    found = ContrastSample.pooled(frames)
    most_noise = _NOISE_IN_STAIN if is_stain else np.inf
    if not found.weight:
        return min(float(found.ceilings.max(initial=0)), most_noise)
    # One threshold must serve a bleached frame too, though not one that holds only debris.
    frames = [frame for frame in frames if frame.weight]
    usual = np.median([frame.weight for frame in frames])
    typical = min(frame.typical for frame in frames if frame.weight >= usual / 4)
    typical = float(np.clip(typical, found.typical / 4, found.typical))
    clutter = _median([_median(frame.clutter) for frame in frames if len(frame.clutter)])
    # The noise of an empty frame is to be kept out too, but never at the price of typical objects.
    own = ContrastSample.pooled(frames).ceilings
    ceiling = min(_median(own) or min(_median(found.ceilings), typical / 2), most_noise)
    if spots:
        return max(float(np.clip(3 * clutter, typical / 200, typical / 2)), ceiling, _valley(found))
    share = np.clip(1.3 * (clutter / typical) ** 0.8, *(_SHARES_IN_STAIN if is_stain else _SHARES))
    return float(max(share * typical, ceiling))


def _valley(found: ContrastSample) -> float:
    """The merit that parts spots of one brightness from the background's many weaker peaks.

    It is 0 if the merits show no such valley, as then the faint peaks may be spots as well.
    """
    octaves = np.log2(found.merits[found.clarities > 0])
    octaves = octaves[octaves < octaves.min() + 7]
    edges = np.arange(octaves.min(), octaves.max() + 0.2, 0.1)
    density = ndimage.gaussian_filter1d(np.histogram(octaves, edges)[0].astype(float), 3)
    # A floor under the density keeps the gaps between a few bright spots from counting.
    depths = np.maximum.accumulate(density[::-1])[::-1] / (density + 0.3)
    depths *= density[0] > 2 * (density + 0.3)
    # The background's peaks end within a few octaves. Above a later gap lies only dust.
    above = len(octaves) - np.searchsorted(np.sort(octaves), edges[:-1])
    depths *= (edges[:-1] < octaves.min() + 3) & (above >= 20)
    return float(2 ** edges[depths.argmax()]) if depths.max() > 2.5 else 0.0


def _median(values: Sequence[float] | Doubles) -> float:
    return float(np.median(values)) if len(values) else 0.0
