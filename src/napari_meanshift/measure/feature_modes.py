"""Mean shift on the features of regions, and the grouping of its modes into classes."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from sklearn.cluster import MeanShift

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.core.errors import InputError

_DRAWS = 2000
_MOST_SEEDS = 100
_SMALLEST_SHARE = 0.005
"""A mode with a smaller share of the area around it is dropped, unless `n_classes` needs it."""
_MOST_CLASSES = 255
_ROUNDING = 1e-6


def area_sample(areas: Doubles) -> Indices:
    """Rows drawn in proportion to their area.

    A few more are drawn whatever their area, so that one huge region cannot fill the sample.
    """
    steps = (np.arange(_DRAWS) + 0.5) / _DRAWS
    by_area = np.searchsorted(np.cumsum(areas), steps * areas.sum())
    return np.append(by_area, np.unique((steps[:: _DRAWS // 50] * len(areas)).astype(int)))


def class_modes(
    points: Doubles, bandwidth: float | None, n_classes: int | None
) -> tuple[Doubles, Indices, float]:
    """The modes of features of unit variance, each one's group from 0, and their bandwidth.

    The bandwidth shrinks until there are modes enough for `n_classes`.
    """
    counts = np.unique(points, axis=0, return_counts=True)[1]
    wanted = n_classes or 1
    if len(counts) < wanted:
        raise InputError(f"Cannot make {wanted} classes of {len(counts)} different regions.")
    bandwidth = bandwidth or _default_bandwidth(points, counts)
    modes, shares = _modes(points, bandwidth, wanted)
    while len(modes) < wanted:
        bandwidth *= 0.7
        if bandwidth < _ROUNDING:
            raise InputError(f"The regions are too alike to make {wanted} classes of.")
        modes, shares = _modes(points, bandwidth, wanted)
    return modes, _ward_groups(modes, shares, n_classes or _MOST_CLASSES), bandwidth


def _default_bandwidth(points: Doubles, counts: Indices) -> float:
    """Silverman's rule of thumb, or a quarter of it if that finds a few well-separated classes."""
    dimensions = points.shape[1]
    regions = counts.sum() ** 2 / (counts**2).sum()
    wide = float(1.2 * np.sqrt(dimensions) * regions ** (-1 / (dimensions + 4)))
    modes = _modes(points, wide / 4, 1)[0]
    if not 1 < len(modes) <= len(counts) / 3:
        return wide
    spread = np.quantile(KDTree(modes).query(points)[0], 0.9)
    return wide / 4 if pdist(modes).min() > 4 * spread else wide


def _modes(points: Doubles, bandwidth: float, wanted: int) -> tuple[Doubles, Doubles]:
    """The modes, and the share of the points nearest to each."""
    _, firsts, counts = np.unique(
        np.round(points / bandwidth), axis=0, return_index=True, return_counts=True
    )
    seeds = points[firsts[np.argsort(-counts, kind="stable")[: _MOST_SEEDS + 2 * wanted]]]
    search = MeanShift(bandwidth=bandwidth, seeds=seeds, max_iter=10).fit(points)
    modes = _settled(search.cluster_centers_, points, 0.55 * bandwidth)
    support = np.mean(cdist(modes, points) < bandwidth, axis=1)
    count = max(np.sum(support > _SMALLEST_SHARE), wanted)
    modes = modes[np.argsort(-support, kind="stable")[:count]]
    modes = modes[_shares(modes, points) > 0]
    return modes, _shares(modes, points)


def _settled(modes: Doubles, points: Doubles, sigma: float) -> Doubles:
    """The modes that stay apart under a Gaussian kernel. A flat one stalls on any gentle slope."""
    for _ in range(50):
        weights = softmax(-0.5 * cdist(modes, points, "sqeuclidean") / sigma**2, axis=1)
        modes = weights @ points
        modes = modes[~np.tril(cdist(modes, modes) < 1.5 * sigma, -1).any(axis=1)]
    return modes


def _shares(modes: Doubles, points: Doubles) -> Doubles:
    return np.bincount(KDTree(modes).query(points)[1], minlength=len(modes)) / len(points)


def _ward_groups(modes: Doubles, shares: Doubles, count: int) -> Indices:
    """Join the pair that adds the least variance, until `count` groups are left."""
    groups: Indices = np.arange(len(modes))
    while groups.max() >= count:
        weights = np.bincount(groups, shares)
        centres = np.stack([np.bincount(groups, shares * m) / weights for m in modes.T], axis=1)
        costs = ((centres[:, None] - centres) ** 2).sum(axis=2) / (
            1 / weights[:, None] + 1 / weights
        )
        np.fill_diagonal(costs, np.inf)
        first, second = np.unravel_index(costs.argmin(), costs.shape)
        groups = np.unique(np.where(groups == second, first, groups), return_inverse=True)[1]
    return groups
