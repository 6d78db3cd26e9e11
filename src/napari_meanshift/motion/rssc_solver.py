"""The sparse self-representation behind SSC and RSSC, by ADMM.

The published iteration keeps dense N × N matrices Z, C and U, and solves an N × N system. Two
facts make it cheap here. With B = [√s·Y; 1ᵀ] = Q diag(σ) Vᵀ, the solve is Z = C − U + G, where
G = V r is a correction of low rank. And the next U is C + G − C_next, so Vᵀ(C − U) follows from
the sparse C alone. That leaves one thin matrix product and one pass over C for each iteration.
"""

from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.kernels import kernel

# Samples are updated in blocks whose correction stays in the cache.
_BLOCK = 64


class Representation(NamedTuple):
    coefficients: Doubles
    """Row i writes sample i as a combination of the others."""
    outliers: Doubles
    """The sparse errors E, shaped like the samples."""
    n_iter: int


def represent(
    samples: Doubles,
    *,
    reweight: bool = True,
    affine: bool = True,
    alpha: float = 800.0,
    fit_weight: float | None = None,
    outlier_alpha: float | None = None,
    epsilon: tuple[float, float] = (0.001, 0.02),
    max_iter: int = 199,
    tol: float = 2e-4,
) -> Representation:
    """Write each row of `samples` as a sparse combination of the other rows.

    `fit_weight` is s = λ/ρ, by default the published 1/μ. The other keywords are `RSSC`'s.
    """
    n, n_features = samples.shape
    root = np.sqrt(1 / _coherence(samples) if fit_weight is None else fit_weight)
    atoms = root * samples
    error_unit = 0.0
    if outlier_alpha is not None:
        # E enters as one more atom for each coordinate, scaled so that its weight is 1.
        error_unit = np.sort(np.abs(samples).sum(axis=1))[-2] / outlier_alpha
        atoms = np.vstack([atoms, root * error_unit * np.eye(n_features)])
    is_sample = (np.arange(len(atoms)) < n) * float(affine)
    basis, singular, rotation = np.linalg.svd(
        np.column_stack([atoms, is_sample]), full_matrices=False
    )
    basis = np.ascontiguousarray(basis)
    basis_t = np.ascontiguousarray(basis.T)
    gain = singular / (1 + singular**2)
    sum_axis = rotation[:, -1]  # the constraint's row of B, in the rotated coordinates

    target = basis[:n] * singular
    coefficients, dual = np.zeros((2, n, len(atoms)))
    projected, projected_dual = np.zeros((2, *target.shape))
    n_iter, unsettled = 0, 1
    while unsettled and n_iter < max_iter:
        start = projected - projected_dual
        step = gain * (target - singular * start)
        # A weight is a / (b·|c| + e), and 1 until there are coefficients to take it from.
        weight = (epsilon[1], 1.0, epsilon[0]) if reweight and n_iter else (1.0, 0.0, 1.0)
        moved = projected + step
        diagonal = np.einsum("ij,ij->i", step, basis[:n])
        moved -= diagonal[:, None] * basis[:n]  # diag Z = 0
        unsettled = 0
        for first in range(0, n, _BLOCK):
            correction = step[first : first + _BLOCK] @ basis_t
            unsettled += _shrink(
                correction, first, coefficients, dual, basis, projected, weight, 1 / alpha, tol
            )
        if affine:
            excess = (moved - projected_dual) @ (singular * sum_axis) - 1
            target -= excess[:, None] * sum_axis
            unsettled += int(np.abs(excess).max() > tol)
        projected_dual = moved - projected
        n_iter += 1

    outliers = np.zeros_like(samples) if outlier_alpha is None else error_unit * coefficients[:, n:]
    return Representation(coefficients[:, :n].copy(), outliers, n_iter)


def _coherence(samples: Doubles) -> float:
    """μ: the least, over the samples, of the largest inner product with another sample."""
    products = np.abs(samples @ samples.T)
    np.fill_diagonal(products, 0)
    largest = products.max(axis=1)
    return float(largest[largest > 0].min()) if largest.any() else 1.0


@kernel(error_model="numpy", fastmath={"contract", "nnan", "nsz"})
def _shrink(
    correction: Doubles,
    first: int,
    coefficients: Doubles,
    dual: Doubles,
    basis: Doubles,
    projected: Doubles,
    weight: tuple[float, float, float],
    threshold: float,
    tol: float,
) -> int:
    """Update a block's rows of C, U and C·V; return how many entries have |Z − C| above `tol`."""
    n, n_atoms = coefficients.shape
    unsettled = 0
    for row in range(len(correction)):
        i = first + row
        c, u, g, out = coefficients[i], dual[i], correction[row], projected[i]
        g[i] = 0.0
        for j in range(n_atoms):
            w = weight[0] / (weight[1] * abs(c[j]) + weight[2]) if j < n else 1.0
            value = c[j] + g[j]
            clipped = min(max(value, -w * threshold), w * threshold)
            unsettled += abs(clipped - u[j]) > tol
            u[j] = clipped
            c[j] = value - clipped
        for k in range(len(out)):
            out[k] = 0.0
        for j in range(n_atoms):
            value = c[j]
            if value != 0.0:
                for k in range(len(out)):
                    out[k] += value * basis[j, k]
    return unsettled
