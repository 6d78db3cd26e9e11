"""From coefficients to a graph, and from the graph to groups."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from napari_meanshift.core.arrays import Doubles, Indices

Seed = int | np.random.RandomState | None


def affinity_of(coefficients: Doubles, keep: float = 0.7) -> Doubles:
    """Link each sample to those that carry the share `keep` of its coefficients' ℓ1 norm."""
    strength = np.abs(coefficients)
    for row in strength:
        used = np.flatnonzero(row)
        if len(used):
            used = used[np.argsort(-row[used], kind="stable")]
            carried = np.cumsum(row[used])
            row[used[1:][carried[:-1] > keep * carried[-1]]] = 0
            row /= row[used[0]]
    return strength + strength.T


class Spectrum(NamedTuple):
    """The smallest eigenvalues of a graph's normalised Laplacian, ascending, and their vectors."""

    values: Doubles
    vectors: Doubles

    @classmethod
    def of(cls, affinity: Doubles, count: int) -> Self:
        n = len(affinity)
        degree = affinity.sum(axis=1)
        scale = 1 / np.sqrt(np.where(degree > 0, degree, 1))
        values, vectors = eigh(
            affinity * scale * scale[:, None], subset_by_index=(max(n - count, 0), n - 1)
        )
        return cls(np.maximum(1 - values[::-1], 0), vectors[:, ::-1])

    def labels(self, n_clusters: int, random_state: Seed) -> Indices:
        """Groups by k-means on the first vectors' rows, scaled to unit length."""
        rows = normalize(self.vectors[:, :n_clusters])
        return k_means(rows, n_clusters, random_state, restarts=20)

    def gaps(self) -> Doubles:
        """Entry k − 1 is large where the graph falls into k parts."""
        return (self.values[1:] + 0.001) / (self.values[:-1] + 0.001)


def k_means(rows: Doubles, n_clusters: int, random_state: Seed, restarts: int) -> Indices:
    """Labels by k-means; with too few distinct rows, one label for each."""
    distinct, labels = np.unique(rows.round(12), axis=0, return_inverse=True)
    if len(distinct) > n_clusters:
        labels = KMeans(n_clusters, n_init=restarts, random_state=random_state).fit_predict(rows)
    return labels.astype(np.intp)
