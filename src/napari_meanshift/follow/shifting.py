"""Kernel-based tracking (Comaniciu, Ramesh and Meer 2003), and CamShift's moments (Bradski 1998).

Each channel has a histogram of its own, as a window has too few samples to fill a joint one.
"""

import numpy as np

from napari_meanshift.core.arrays import Singles
from napari_meanshift.follow.algebra import TINY, deviation, dot, mean, multiply
from napari_meanshift.follow.compiling import helper
from napari_meanshift.follow.lattice import Lattice
from napari_meanshift.follow.patches import sample_window
from napari_meanshift.follow.state import BINS, Scratch, Target

_MOST_STEPS = 8
_SHORTEST_STEP = 0.08
"""In window radii. The template takes over from here."""


@helper
def model_histograms(target: Target, lattice: Lattice, scratch: Scratch) -> None:
    """Take the template's kernel-weighted histograms, less what its surroundings share."""
    for c in range(len(target.channels)):
        channel, template = target.channels[c], target.template[c]
        width = 6 * deviation(template, lattice.kernel, target.support) + TINY
        channel.first_edge = mean(template, lattice.kernel, target.support) - 0.47 * width
        channel.bins_per_unit = BINS / width
        _count(template, channel, lattice.kernel, target.seen, scratch)
        for b in range(BINS):
            channel.histogram[b] = scratch.histogram[b]
        _count(template, channel, lattice.surround, target.seen, scratch)
        for b in range(BINS):
            share = channel.histogram[b] / (channel.histogram[b] + scratch.histogram[b] + TINY)
            channel.histogram[b] *= share * share
    _shift(target.template, target.seen, target, lattice, scratch)
    for a in range(3):
        target.track.resting_shift[a] = scratch.shift[a]


@helper
def mean_shift(
    values: Singles, patch: np.record, target: Target, lattice: Lattice, scratch: Scratch
) -> None:
    """Move `scratch.pose` up the Bhattacharyya coefficient between the window and the model."""
    pose = scratch.pose
    for _ in range(_MOST_STEPS):
        sample_window(values, patch, pose, target.channels, lattice, scratch)
        _shift(scratch.samples, scratch.valid, target, lattice, scratch)
        length = 0.0
        for b in range(3):
            # Background weighting would otherwise draw the window off a lopsided target.
            scratch.shift[b] -= target.track.resting_shift[b]
            length += scratch.shift[b] ** 2
        if length < _SHORTEST_STEP**2:
            return
        for a in range(3):
            for b in range(3):
                pose[a, 3] += pose[a, b] * scratch.shift[b]


@helper
def _count(
    samples: Singles, channel: np.record, weights: Singles, valid: Singles, scratch: Scratch
) -> None:
    """Put each sample's bin in `scratch.bins`, and the weighted counts in `scratch.histogram`."""
    bins, histogram = scratch.bins, scratch.histogram
    first_edge, bins_per_unit = channel.first_edge, channel.bins_per_unit
    for i in range(len(samples)):
        place = (samples[i] - first_edge) * bins_per_unit
        place = place if place > 0 else np.float32(0)
        bins[i] = np.int32(place if place < np.float32(BINS - 1) else np.float32(BINS - 1))
    for b in range(BINS):
        total, number = np.float32(0), np.uint32(b)
        for i in range(len(samples)):
            total += weights[i] * valid[i] * np.float32(bins[i] == number)
        histogram[b] = total


@helper
def _shift(
    samples: Singles, valid: Singles, target: Target, lattice: Lattice, scratch: Scratch
) -> None:
    """Put one mean-shift step in `scratch.shift`: the centroid of the weighted visible samples.

    A sample weighs sqrt(model / window) of its bin, so values that the window lacks pull hardest.
    """
    weights, ratios = scratch.weights, scratch.histogram
    for i in range(len(weights)):
        weights[i] = 0
    for c in range(len(samples)):
        channel = target.channels[c]
        _count(samples[c], channel, lattice.kernel, valid, scratch)
        importance = np.float32(channel.direction**2)
        for b in range(BINS):
            ratios[b] = importance * np.sqrt(channel.histogram[b] / (ratios[b] + np.float32(TINY)))
        for i in range(len(weights)):
            weights[i] += ratios[scratch.bins[i]]
    for a in range(lattice.first_axis, 3):
        scratch.shift[a] = mean(lattice.points[a], weights, valid)


@helper
def project(samples: Singles, target: Target, heights: Singles) -> None:
    """Reduce the channels to the one direction in which the target stands out."""
    for i in range(len(heights)):
        heights[i] = 0
    for c in range(len(samples)):
        direction = np.float32(target.channels[c].direction)
        for i in range(len(heights)):
            heights[i] += direction * samples[c, i]


@helper
def measure_spread(target: Target, lattice: Lattice, scratch: Scratch) -> None:
    """The covariance of the target's back-projection in the window last sampled.

    A sample's weight runs from 0 at the background's level to 1 at the core's. Outside the core it
    may only fall with distance from the centre, which leaves neighbouring targets out.
    """
    track, shares = target.track, scratch.heights
    project(scratch.samples, target, shares)
    floor = track.background + min(0.05 * track.contrast + 1.5, 0.3 * track.contrast)
    top = track.background + 0.9 * track.contrast
    for i in range(len(shares)):
        share = min(max((shares[i] - floor) / (top - floor + TINY), 0.0), 1.0)
        shares[i] = share if lattice.core[i] else min(share, shares[lattice.inward[i]])
    multiply(shares, scratch.valid, shares)
    mass = dot(shares, scratch.valid)
    if mass < 1:
        return
    for a in range(lattice.first_axis, 3):
        multiply(shares, lattice.points[a], scratch.spare)
        for b in range(lattice.first_axis, 3):
            centres = dot(shares, lattice.points[a]) * dot(shares, lattice.points[b]) / mass
            track.spread[a, b] = (dot(scratch.spare, lattice.points[b]) - centres) / mass
