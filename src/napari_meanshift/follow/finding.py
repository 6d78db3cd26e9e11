"""Finding one target in a new frame: predict, mean shift, and refine with its template."""

import numpy as np

from napari_meanshift.core.arrays import Doubles, Singles
from napari_meanshift.follow.algebra import TINY, copy_matrix, mean, multiply
from napari_meanshift.follow.compiling import helper, pasted
from napari_meanshift.follow.fitting import agreement, fit_template, prepare_fit
from napari_meanshift.follow.lattice import REACH, Lattice
from napari_meanshift.follow.patches import sample_window
from napari_meanshift.follow.shifting import mean_shift, measure_spread
from napari_meanshift.follow.state import Scratch, Target

_RELAXATION = 0.1
"""How fast a window is drawn back, once it has strained far from the shape it should have."""


@pasted
def search(
    values: Singles, patch: np.record, target: Target, lattice: Lattice, scratch: Scratch
) -> float:
    """Leave the best fit in `scratch`, and return its similarity: 0 if there is none.

    Nearly always, mean shift and one plain fit match as well as usual. If not, robust fits are
    tried from the prediction, the last position and points around, and the best is taken up again.
    """
    track, pose = target.track, scratch.pose
    prepare_fit(target, lattice, scratch)
    starts = 3 + 2 * (3 - lattice.first_axis)
    best = surprise_before = 0.0
    for start in range(starts + 1):
        if start < starts:
            _place(track, start, pose)
        elif best > 0:
            copy_matrix(scratch.best_pose, pose)
        else:
            break
        if start == 0:
            mean_shift(values, patch, target, lattice, scratch)
        else:
            sample_window(values, patch, pose, target.channels, lattice, scratch)
        _expect_strain(target, lattice, scratch)
        similarity = fit_template(values, patch, target, lattice, scratch, start > 0)
        surprise = distance(track, pose, 1.0)
        is_usual = 1 - similarity < 1.5 * track.usual_misfit + 0.02
        # A poor match in an unlikely place is a neighbour.
        limit = 1.0 if is_usual else min(0.25 + 3 * np.sqrt(track.usual_surprise), 1.0)
        if not min(surprise, distance(track, pose, 0.0)) <= limit:
            continue
        # Two fits from different starts that meet beside the prediction need no third.
        is_confirmed = start == 1 and best > 0 and max(surprise, surprise_before) < 0.2
        surprise_before = surprise
        if start == starts or is_confirmed or (is_usual and surprise < 0.7):
            return similarity
        agreement(target, scratch)
        multiply(lattice.kernel, scratch.valid, scratch.heights)
        score = mean(scratch.spare, scratch.heights, target.support) * similarity
        score *= 1 - 0.15 * min(surprise, 1.0) ** 2
        if score > best:
            best = score
            copy_matrix(pose, scratch.best_pose)
    return 0.0


@helper
def distance(track: np.record, pose: Doubles, heading: float) -> float:
    """How far `pose` lies from the last position plus `heading` × velocity, in target radii."""
    total = 0.0
    for a in range(3):
        reach = track.pose[a, 0] ** 2 + track.pose[a, 1] ** 2 + track.pose[a, 2] ** 2
        gap = pose[a, 3] - track.pose[a, 3] - heading * track.velocity[a, 3]
        total += gap**2 / (reach + TINY)
    return np.sqrt(total) * REACH


@helper
def _place(track: np.record, start: int, pose: Doubles) -> None:
    """Set `pose` to the prediction (start 0, 1), the last position (2), or half a radius aside."""
    heading = 1.0 if start < 2 else 0.0 if start == 2 else 0.5
    for a in range(3):
        for b in range(4):
            pose[a, b] = track.pose[a, b] + heading * track.velocity[a, b]
        if start > 2:
            pose[a, 3] += pose[a, 2 - (start - 3) // 2] * (start % 2 - 0.5) / REACH


@helper
def _expect_strain(target: Target, lattice: Lattice, scratch: Scratch) -> None:
    """Pull the window towards the target's moments (CamShift), or back to its first shape.

    Small differences are left to the template, which neighbours disturb less than the moments.
    """
    track, pose, first = target.track, scratch.pose, lattice.first_axis
    if track.is_adaptive:
        measure_spread(target, lattice, scratch)
    size = TINY
    for a in range(first, 3):
        size += track.first_spread[a, a] / (3 - first)
    for a in range(first, 3):
        scratch.pull[a, 3] = 0
        for b in range(first, 3):
            if track.is_adaptive:
                stretch = (track.first_spread[a, b] - track.spread[a, b]) / size
                strain = min(max(stretch, -1.0), 0.6) - stretch
            else:
                stretch = -1.0 if a == b else 0.0
                for k in range(first, 3):
                    stretch += pose[k, a] * pose[k, b] / track.reach[k] ** 2
                strain = min(max(stretch, -0.3), 0.6) - stretch
            scratch.pull[a, b] = min(max(_RELAXATION * strain, -0.2), 0.2)
