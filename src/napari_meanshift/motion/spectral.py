"""From coefficients to a graph, and from the graph to groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

Floats = NDArray[np.float64]
Seed = int | np.random.RandomState | None


def affinity_of(coefficients: Floats, keep: float = 0.7) -> Floats:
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

    values: Floats
    vectors: Floats

    @classmethod
    def of(cls, affinity: Floats, count: int) -> "Spectrum":
        n = len(affinity)
        degree = affinity.sum(axis=1)
        scale = 1 / np.sqrt(np.where(degree > 0, degree, 1))
        values, vectors = eigh(
            affinity * scale * scale[:, None], subset_by_index=(max(n - count, 0), n - 1)
        )
        return cls(np.maximum(1 - values[::-1], 0), vectors[:, ::-1])

    def labels(self, n_clusters: int, random_state: Seed) -> NDArray[np.intp]:
        """Groups by k-means on the first vectors' rows, scaled to unit length."""
        rows = normalize(self.vectors[:, :n_clusters])
        return k_means(rows, n_clusters, random_state, restarts=20)

    def gaps(self) -> Floats:
        """Entry k − 1 is large where the graph falls into k parts."""
        return (self.values[1:] + 0.001) / (self.values[:-1] + 0.001)


def k_means(rows: Floats, n_clusters: int, random_state: Seed, restarts: int) -> NDArray[np.intp]:
    """Labels by k-means; with too few distinct rows, one label for each."""
    distinct, labels = np.unique(rows.round(12), axis=0, return_inverse=True)
    if len(distinct) > n_clusters:
        labels = KMeans(n_clusters, n_init=restarts, random_state=random_state).fit_predict(rows)
    return labels.astype(np.intp)
