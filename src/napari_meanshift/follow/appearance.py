"""Learning what a target looks like, and keeping that up to date."""

import numpy as np

from napari_meanshift.core.arrays import Doubles, Singles
from napari_meanshift.follow.algebra import TINY, deviation, mean, multiply
from napari_meanshift.follow.compiling import helper
from napari_meanshift.follow.fitting import agreement
from napari_meanshift.follow.lattice import Lattice
from napari_meanshift.follow.patches import sample_window
from napari_meanshift.follow.shifting import model_histograms, project
from napari_meanshift.follow.state import Scratch, Target

_SLOWEST_LEARNING = 0.1
"""A frame's least share in the template. More follows faster changes of shape, and drifts more."""


@helper
def learn(
    values: Singles, patch: np.record, target: Target, lattice: Lattice, scratch: Scratch
) -> None:
    """Take the first template, with each channel in units of its own noise."""
    track, channels, valid = target.track, target.channels, scratch.valid
    for c in range(len(channels)):
        channels[c].level, channels[c].scale = 0.0, 1 / _largest(values[c, patch.start :], patch)
    sample_window(values, patch, track.pose, channels, lattice, scratch)
    variance = length = noisy = 0.0
    for c in range(len(channels)):
        samples, template = scratch.samples[c], target.template[c]
        level = mean(samples, lattice.kernel, valid)
        spread = deviation(samples, lattice.kernel, valid)
        scale = 0.0
        if spread > 1e-6:
            noise = _noise(values[c, patch.start :], patch) * channels[c].scale
            scale = 1 / max(noise, 0.02 * spread)
            noisy += 1
        for i in range(len(valid)):
            template[i] = (samples[i] - level) * scale * valid[i]
            target.seen[i] = valid[i]
        channels[c].level = level / channels[c].scale
        channels[c].scale *= scale
        channels[c].direction = mean(template, lattice.core, valid) - _median(
            template, lattice.surround, scratch
        )
        variance += (spread * scale) ** 2
        length += channels[c].direction ** 2
    for c in range(len(channels)):
        channels[c].direction /= np.sqrt(length) + TINY
    track.brightness = 1.0
    track.usual_misfit = min(noisy / variance, 0.3) if noisy else 0.3
    visible = mean(valid, lattice.kernel, lattice.kernel)
    track.chance = _chance_similarity(patch, track.pose, lattice.first_axis, visible)
    describe(target, lattice, scratch)


@helper
def _largest(cells: Singles, patch: np.record) -> float:
    largest = np.float32(1e-37)
    for i in range(patch.volume):
        size = abs(cells[i])
        largest = size if (size > largest) & (size < np.float32(np.inf)) else largest
    return np.float64(largest)


@helper
def _noise(cells: Singles, patch: np.record) -> float:
    """The noise's standard deviation in a smoothed patch, from its second differences.

    Each round leaves out those over three times the last round's mean, as they are edges.
    """
    stride = 2 * patch.sides[2]
    middle, after, limit = cells[stride:], cells[2 * stride :], np.float32(np.inf)
    for _ in range(3):
        total = count = np.float32(0)
        for i in range(patch.volume - 2 * stride):
            size = abs(cells[i] + after[i] - middle[i] - middle[i])
            total += size if size < limit else np.float32(0)
            count += np.float32(size < limit)
        limit = np.float32(3 * total / (count + TINY))
    return np.float64(limit) / 5


@helper
def _chance_similarity(patch: np.record, pose: Doubles, first_axis: int, visible: float) -> float:
    """A correlation that noise rarely reaches: the fewer pixels a window has, the higher."""
    independent = visible + TINY
    for a in range(first_axis, 3):
        reach = np.sqrt(pose[a, 0] ** 2 + pose[a, 1] ** 2 + pose[a, 2] ** 2)
        independent *= max(reach / patch.cell[a] / 2, 1.0)
    return np.tanh(5 / np.sqrt(independent))


@helper
def _median(samples: Singles, mask: Singles, scratch: Scratch) -> float:
    """The median under `mask`, roughly, by Weiszfeld's reweighted means, which need no sorting."""
    centre = np.float32(mean(samples, mask, scratch.valid))
    for _ in range(6):
        for i in range(len(samples)):
            scratch.spare[i] = mask[i] / (abs(samples[i] - centre) + np.float32(0.1))
        centre = np.float32(mean(samples, scratch.spare, scratch.valid))
    return np.float64(centre)


@helper
def describe(target: Target, lattice: Lattice, scratch: Scratch) -> None:
    """Find the template's background, contrast, support and histograms."""
    track, heights, floor = target.track, scratch.heights, scratch.spare
    project(target.template, target, heights)
    # Going outwards a target only fades. Whatever rises again belongs to a neighbour.
    for i in range(len(heights)):
        inward = lattice.inward[i]
        is_free = lattice.core[i] > 0 or target.seen[inward] == 0
        floor[i] = heights[i] if is_free else min(heights[i], floor[inward])
    track.background = mean(floor, lattice.surround, target.seen)
    track.contrast = max(mean(heights, lattice.core, target.seen) - track.background, 0.0)
    tolerance = np.float32(0.25 * track.contrast + 2)
    for i in range(len(heights)):
        rise = (heights[i] - floor[i]) / tolerance
        target.support[i] = np.float32(1) / (np.float32(1) + rise * rise) ** 2
    multiply(target.support, target.seen, target.support)
    model_histograms(target, lattice, scratch)


@helper
def update(target: Target, lattice: Lattice, scratch: Scratch) -> None:
    """Take the fitted brightness as the new normal, and blend the window into the template."""
    track, valid, seen, residual = target.track, scratch.valid, target.seen, scratch.spare
    channels, solution, rates = len(target.channels), scratch.solution, scratch.heights
    rate = np.float32(max(1 / (track.age + 1), _SLOWEST_LEARNING))
    track.brightness *= solution[-1]
    agreement(target, scratch)
    for i in range(len(valid)):
        # What disagrees may be passing by, and is learnt slowly.
        trust = np.float32(0.3) + np.float32(0.7) * scratch.spare[i]
        rates[i] = valid[i] * (rate * trust if seen[i] > 0 else np.float32(1))
    for c in range(channels):
        channel, template = target.channels[c], target.template[c]
        if channel.scale > 0:
            channel.level += solution[c - channels - 1] / channel.scale
            channel.scale /= solution[-1]
        # Only what the fit leaves unexplained is learnt, so the template cannot creep.
        for i in range(len(valid)):
            residual[i] = scratch.samples[c, i]
        for k in range(len(solution)):
            amount, term = np.float32(solution[k]), scratch.basis[k, c]
            for i in range(len(valid)):
                residual[i] -= amount * term[i]
        factor = np.float32(1 / solution[-1])
        for i in range(len(valid)):
            template[i] += rates[i] * residual[i] * factor
    for i in range(len(valid)):
        seen[i] = max(seen[i], valid[i])
    if track.age % 10 == 3:
        describe(target, lattice, scratch)
