"""Candidate objects in a reduced image, each with the contrast that decides whether it is kept."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Mask, Singles
from napari_meanshift.core.runs import Runs

REACH = 2.5
"""In diameters: pixels farther away have next to no effect on an object."""
SMALLEST_SIZE = 0.08
"""The default `min_size`, as a share of a typical object's size."""


class Candidates(NamedTuple):
    """Contrasts are in the unit of the field in which they were found.

    `sizes`, `contrasts` and `merits` have an entry for each label, and 0 for the background.
    """

    labels: Runs
    sizes: Doubles
    """In typical objects."""
    contrasts: Doubles
    """What must pass the noise floor."""
    merits: Doubles
    """What must pass the threshold: the contrast, lowered for an unlikely shape."""
    response: Singles
    """The contrast at each pixel."""

    @property
    def shapes(self) -> Doubles:
        """The share of each contrast that its merit keeps."""
        return ratio(self.merits, self.contrasts).clip(max=1)

    def only(self, is_kept: Mask) -> Runs:
        return self.labels.looked_up(np.arange(len(is_kept), dtype=np.int32) * is_kept)

    def painted(self, values: Doubles | Mask) -> Singles:
        """Each candidate's entry at its pixels."""
        return self.labels.looked_up(values.astype(np.float32)).painted()

    def passing(self, floor: float, threshold: float) -> Mask:
        return (self.contrasts > floor) & (self.merits > threshold)


def label_means(labels: Ids | Indices, values: ArrayLike, count: int) -> Doubles:
    """The mean of the `values` of each label below `count`, or 0 if it has none."""
    return np.bincount(labels, values, count) / np.bincount(labels, None, count).clip(1)


def ratio(top: Doubles | Indices | float, bottom: Doubles | Indices) -> Doubles:
    return top / np.maximum(bottom, 1e-30)


def weighted_median(values: Doubles, weights: Doubles) -> float:
    """As `numpy.quantile` with "inverted_cdf", whose checks take ten times as long as this."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(totals, totals[-1] / 2)]])
