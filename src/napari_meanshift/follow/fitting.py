"""Placing a template to a fraction of a pixel, by Gauss-Newton steps.

The samples are modelled as gain × template(x + change(x)) + offset, where the change is affine.
The terms of the fit are, in order: the change's entries, each channel's offset, and the gain.
"""

import numpy as np

from napari_meanshift.core.arrays import Singles
from napari_meanshift.follow.algebra import TINY, dot, multiply, solve
from napari_meanshift.follow.compiling import helper
from napari_meanshift.follow.lattice import STEPS, Lattice
from napari_meanshift.follow.patches import sample_window
from napari_meanshift.follow.state import Scratch, Target

_MOST_STEPS = 7
_SHORTEST_STEP = 0.4
"""In pixels. A step this short is taken, and leaves an error several times smaller."""
_LONGEST_STEP = 0.25
"""In window radii."""
_EVIDENCE = 20.0
"""How many independent samples a window is worth. More trusts the fit over the expected pose."""
_USUAL_SHIFT = 0.3
_USUAL_STRAIN = 0.03


@helper
def prepare_fit(target: Target, lattice: Lattice, scratch: Scratch) -> None:
    """Fill in the terms of the fit, from the template's gradients."""
    basis, seen, slope = scratch.basis, target.seen, scratch.spare
    channels, first = len(target.channels), lattice.first_axis
    is_whole = dot(seen, seen) == len(seen)
    for c in range(channels):
        template = target.template[c]
        for a in range(first, 3):
            before, after = lattice.before[a], lattice.after[a]
            for i in range(len(seen)):
                slope[i] = (template[after[i]] - template[before[i]]) * np.float32(STEPS / 2)
            if not is_whole:
                for i in range(len(seen)):
                    slope[i] *= seen[after[i]] * seen[before[i]]
            for b in range(first, 4):
                multiply(slope, lattice.points[b], basis[_term(a, b, first), c])
        for i in range(len(seen)):
            basis[c - channels - 2, c, i] = 1
            basis[-2, c, i] = template[i]


@helper
def _term(row: int, column: int, first_axis: int) -> int:
    return (row - first_axis) * (4 - first_axis) + column - first_axis


@helper
def fit_template(
    values: Singles,
    patch: np.record,
    target: Target,
    lattice: Lattice,
    scratch: Scratch,
    is_robust: bool,
) -> float:
    """Refine `scratch.pose`, whose window is already sampled, and return the similarity.

    In a robust fit, samples that disagree with the template count for less.
    """
    solution, similarity, weighed = scratch.solution, 0.0, -1.0
    for k in range(len(solution)):
        solution[k] = 0
    solution[-1] = 1
    for step in range(_MOST_STEPS):
        if step:
            sample_window(values, patch, scratch.pose, target.channels, lattice, scratch)
        visible = dot(scratch.valid, lattice.kernel)
        is_stale = visible != weighed or is_robust
        if is_stale:
            _weigh(target, lattice, scratch, is_robust)
            weighed = visible
        _multiply_terms(scratch, 0 if is_stale else len(solution))
        similarity, gain = _solve_step(lattice.first_axis, target.track.is_adaptive, scratch)
        if not gain > 0:
            return 0.0
        moved = _move(lattice.first_axis, scratch, gain)
        if moved < _SHORTEST_STEP and (step > 1 or not is_robust):
            break
    return similarity


@helper
def _weigh(target: Target, lattice: Lattice, scratch: Scratch, is_robust: bool) -> None:
    weights = scratch.weights
    for i in range(len(weights)):
        weights[i] = lattice.kernel[i] * target.support[i] * scratch.valid[i]
    if is_robust:
        agreement(target, scratch)
        multiply(weights, scratch.spare, weights)


@helper
def agreement(target: Target, scratch: Scratch) -> None:
    """Put a Geman-McClure weight for each sample's residual in `scratch.spare`.

    An intruder adds to the picture, so an excess counts against a sample more than a shortfall.
    """
    channels, errors = len(target.channels), scratch.spare
    gain = np.float32(min(max(scratch.solution[-1], 0.8), 1.2))
    for i in range(len(errors)):
        errors[i] = 0
    for c in range(channels):
        offset = np.float32(scratch.solution[c - channels - 1])
        direction = np.float32(target.channels[c].direction)
        for i in range(len(errors)):
            error = scratch.samples[c, i] - offset - gain * target.template[c, i]
            errors[i] += error**2 * np.float32(1 if error * direction > 0 else 0.3)
    limit = np.float32((0.2 * target.track.contrast + 2) ** 2)
    for i in range(len(errors)):
        errors[i] = (limit / (limit + errors[i])) ** 2


@helper
def _multiply_terms(scratch: Scratch, first_column: int) -> None:
    """The weighted products of the terms and the samples, in the upper triangle of the `gram`."""
    basis, gram, weighted = scratch.basis, scratch.gram, scratch.spare
    for column in range(first_column, len(basis)):
        for c in range(basis.shape[1]):
            multiply(basis[column, c], scratch.weights, weighted)
            for row in range(column + 1):
                gram[row, column] = dot(basis[row, c], weighted) + (gram[row, column] if c else 0)


@helper
def _solve_step(first_axis: int, is_adaptive: bool, scratch: Scratch) -> tuple[float, float]:
    """Fill in `scratch.solution`; returns the correlation, and the ratio of the contrasts."""
    gram, system, terms = scratch.gram, scratch.system, len(scratch.solution)
    template, samples, both = gram[-2, -2], gram[-1, -1], gram[-2, -1]
    for k in range(terms - 1 - len(scratch.samples), terms - 1):
        mass = gram[k, k] + TINY
        template -= gram[k, -2] ** 2 / mass
        samples -= gram[k, -1] ** 2 / mass
        both -= gram[k, -2] * gram[k, -1] / mass
    if not (samples > 1e-5 * gram[-1, -1] and template > 1e-5 * gram[-2, -2]):
        return 0.0, 0.0
    correlation, gain = min(both / np.sqrt(template * samples), 1.0), np.sqrt(samples / template)
    for row in range(terms):
        for column in range(terms + 1):
            system[row, column] = gram[row, column]
        system[row, row] *= 1 + 1e-5
    # The worse the match, the more the pose keeps to what was expected of it.
    doubt = template * (2 * (1 - correlation) + 1e-3) / _EVIDENCE
    for a in range(first_axis, 3):
        for b in range(first_axis, 4):
            k = _term(a, b, first_axis)
            stiffness = doubt / (_USUAL_SHIFT if b == 3 else _USUAL_STRAIN) ** 2
            system[k, k] += stiffness
            system[k, terms] -= stiffness * gain * scratch.pull[a, b]
    if is_adaptive:
        # Give back most of the stiffness against growing evenly along all axes.
        slack = 0.9 * doubt / _USUAL_STRAIN**2 / (3 - first_axis)
        for a in range(first_axis, 3):
            for b in range(first_axis, 3):
                system[_term(a, a, first_axis), _term(b, b, first_axis)] -= slack
                system[_term(a, a, first_axis), terms] += slack * gain * scratch.pull[b, b]
    solve(system, scratch.solution)
    return correlation, gain


@helper
def _move(first_axis: int, scratch: Scratch, gain: float) -> float:
    """Undo the fitted change in `scratch.pose`; returns about how far that was, in pixels."""
    pose, solution = scratch.pose, scratch.solution
    length = 0.0
    for k in range(_term(2, 3, first_axis) + 1):
        length += solution[k] ** 2
    factor = -1 / max(gain, np.sqrt(length) / _LONGEST_STEP)
    moved = 0.0
    for row in range(first_axis, 3):
        old = pose[row, 0], pose[row, 1], pose[row, 2]
        for b in range(first_axis, 4):
            change = 0.0
            for a in range(first_axis, 3):
                change += old[a] * solution[_term(a, b, first_axis)] * factor
            pose[row, b] += change
            moved += change**2 * (1 if b == 3 else 0.05)
            scratch.pull[row, b] -= solution[_term(row, b, first_axis)] * factor
    return np.sqrt(moved)
