"""Sums over a window's points, and the little linear algebra that the kernels need."""

import numpy as np

from napari_meanshift.core.arrays import Doubles, Singles
from napari_meanshift.follow.compiling import helper

TINY = 1e-12


@helper
def dot(first: Singles, second: Singles) -> float:
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return np.float64(total)


@helper
def multiply(first: Singles, second: Singles, product: Singles) -> None:
    for i in range(len(product)):
        product[i] = first[i] * second[i]


@helper
def mean(values: Singles, weights: Singles, mask: Singles) -> float:
    """The mean under the product of two weights; 0 if they leave nothing."""
    total = mass = np.float32(0)
    for i in range(len(values)):
        total += values[i] * weights[i] * mask[i]
        mass += weights[i] * mask[i]
    return np.float64(total) / (mass + TINY)


@helper
def deviation(values: Singles, weights: Singles, mask: Singles) -> float:
    """The standard deviation under the product of two weights."""
    centre = np.float32(mean(values, weights, mask))
    total = mass = np.float32(0)
    for i in range(len(values)):
        total += (values[i] - centre) ** 2 * weights[i] * mask[i]
        mass += weights[i] * mask[i]
    return np.sqrt(total / (mass + TINY))


@helper
def copy_matrix(source: Doubles, result: Doubles) -> None:
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            result[row, column] = source[row, column]


@helper
def solve(system: Doubles, solution: Doubles) -> None:
    """Solve a positive definite system, given as its upper triangle and its right-hand side."""
    size = len(solution)
    for k in range(size):
        inverse = 1 / system[k, k]
        for row in range(k + 1, size):
            factor = system[k, row] * inverse
            for column in range(np.uint64(row), np.uint64(size + 1)):
                system[row, column] -= factor * system[k, column]
    for k in range(size - 1, -1, -1):
        rest = system[k, size]
        for column in range(k + 1, size):
            rest -= system[k, column] * solution[column]
        solution[k] = rest / system[k, k]
