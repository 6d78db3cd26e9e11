"""One frame for each target: start it, or find it and judge whether it is still there."""

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Singles
from napari_meanshift.follow.algebra import copy_matrix, deviation, dot, mean
from napari_meanshift.follow.appearance import learn, update
from napari_meanshift.follow.compiling import entry, helper, pasted
from napari_meanshift.follow.finding import distance, search
from napari_meanshift.follow.lattice import REACH, Lattice
from napari_meanshift.follow.patches import sample_window
from napari_meanshift.follow.shifting import measure_spread, project
from napari_meanshift.follow.state import Records, Scratch, Target, Targets

_LEAST_CONTRAST = 0.4
"""A target that keeps less of its contrast from one frame to the next has gone."""
_FAINT = 0.1
"""A window is widened if noise is more of its variance than this: it may hold no edge yet."""
_WIDENING = 1.35
"""Adaptive windows are widened too: a soft edge shows its growth only against background."""
_STRAIN_MOMENTUM = 0.7
"""Under 1, since nothing would stop the spin of a window on a round target."""


@entry
def begin(
    values: Singles,
    patches: Records,
    rows: Indices,
    targets: Targets,
    lattice: Lattice,
    scratch: Scratch,
) -> None:
    """Settle the windows of the new targets in `rows`, and learn what they hold."""
    for n in range(len(rows)):
        target = _target(targets, rows[n])
        track = target.track
        for attempt in range(0 if track.is_adaptive else 2, 4):
            learn(values, patches[n], target, lattice, scratch)
            if track.is_adaptive:
                sample_window(values, patches[n], track.pose, target.channels, lattice, scratch)
                measure_spread(target, lattice, scratch)
            if attempt < 2:
                _reshape_window(track, lattice.first_axis)
            elif attempt == 2 and (track.is_adaptive or track.usual_misfit > _FAINT):
                for a in range(3):
                    track.reach[a] *= _WIDENING
                    for b in range(3):
                        track.pose[a, b] *= _WIDENING
            else:
                break
        copy_matrix(track.spread, track.first_spread)
        track.age, track.similarity, track.usual_surprise = 1, 1.0, 1.0


@entry
def advance(
    values: Singles,
    patches: Records,
    rows: Indices,
    targets: Targets,
    lattice: Lattice,
    scratch: Scratch,
    min_similarity: float,
) -> None:
    """Move the targets in `rows` to where their patches show them, or mark them as lost."""
    for n in range(len(rows)):
        target = _target(targets, rows[n])
        track = target.track
        track.similarity = search(values, patches[n], target, lattice, scratch)
        is_alike = track.similarity >= min_similarity and not _is_noise(target, lattice, scratch)
        if not (is_alike and _is_present(target, lattice, scratch)):
            track.is_lost = True
            continue
        _accept(track, scratch.pose)
        update(target, lattice, scratch)
        if track.is_adaptive:
            sample_window(values, patches[n], track.pose, target.channels, lattice, scratch)
            measure_spread(target, lattice, scratch)
        track.age += 1


@pasted
def _target(targets: Targets, row: int) -> Target:
    tracks, channels, templates, seen, support = targets
    return Target(tracks[row], channels[row], templates[row], seen[row], support[row])


@helper
def _reshape_window(track: np.record, first_axis: int) -> None:
    """A step of CamShift: stretch the window along the axes on which its target is too long."""
    pose, spread, usual = track.pose, track.spread, 1 / (REACH**2 * (5 - first_axis))
    for row in range(first_axis, 3):
        old = pose[row, 0], pose[row, 1], pose[row, 2]
        for a in range(first_axis, 3):
            for b in range(first_axis, 3):
                excess = max(spread[a, a] - usual, 0.0) * max(spread[b, b] - usual, 0.0)
                limit = min(np.sqrt(excess) / (2 * usual), 0.2)
                pose[row, b] += old[a] * min(max(spread[a, b] / (2 * usual), -limit), limit)


@helper
def _is_noise(target: Target, lattice: Lattice, scratch: Scratch) -> bool:
    """Whether the window varies little more than noise, and matches no better than noise can."""
    track = target.track
    if track.similarity >= track.chance:
        return False
    excess = 0.0
    for c in range(len(target.channels)):
        if target.channels[c].scale > 0:
            spread = deviation(scratch.samples[c], lattice.kernel, scratch.valid)
            excess += (spread * track.brightness) ** 2 - 3
    return excess < 0


@helper
def _is_present(target: Target, lattice: Lattice, scratch: Scratch) -> bool:
    """Whether the core still stands out: in a crowd, the neighbours alone can match well."""
    heights, valid, weights = scratch.heights, scratch.valid, scratch.weights
    gain = scratch.solution[-1]
    if not _LEAST_CONTRAST < gain < 1 / _LEAST_CONTRAST or dot(valid, lattice.core) == 0:
        return False
    project(scratch.samples, target, heights)
    now = mean(heights, lattice.core, valid) - mean(heights, lattice.surround, weights)
    project(target.template, target, heights)
    before = mean(heights, lattice.core, valid) - mean(heights, lattice.surround, weights)
    # A core that never stood out much has to fall by more than the noise, which is 1.
    return before - now < max((1 - _LEAST_CONTRAST) * before, 0.3 * target.track.contrast, 1.0)


@helper
def _accept(track: np.record, pose: Doubles) -> None:
    """Move to `pose`, and bring the running means up to date."""
    rate = max(1 / track.age, 0.2)
    track.usual_misfit += rate * (1 - track.similarity - track.usual_misfit)
    track.usual_surprise += rate * (distance(track, pose, 1.0) ** 2 - track.usual_surprise)
    for a in range(3):
        for b in range(3):
            strain = _STRAIN_MOMENTUM * (pose[a, b] - track.pose[a, b])
            track.velocity[a, b] += 0.3 * (strain - track.velocity[a, b])
        step = pose[a, 3] - track.pose[a, 3]
        track.velocity[a, 3] += max(rate, 0.6) * (step - track.velocity[a, 3])
    copy_matrix(pose, track.pose)
