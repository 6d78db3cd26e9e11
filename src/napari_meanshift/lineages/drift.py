"""How the stage moves, and the light changes, from frame to frame.

Each object votes for its displacement to each of its neighbours in the next frame. The true shift
gets a vote from nearly all of them, and is found as a mode of the votes, by mean shift.
"""

from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.lineages.detections import Detections

_VOTERS, _NEAR, _FAR = 128, 6, 1024
"""How many objects vote; and for how many neighbours, at first and in looking for a jump."""
_FEWEST_VOTERS = 3
_CONVINCING = 0.6
"""With this share of the voters for a shift close to none, no jump is looked for."""
_BETTER = 1.5
"""A jump needs this many times the support of standing still."""
_UNLIKE = 0.3
"""The difference in the logarithm of size or brightness at which a vote counts half."""


def find_drift(objects: Detections) -> tuple[Doubles, Doubles]:
    """For each frame, how far the objects have moved together, and their change in brightness."""
    shifts, gains = np.zeros((objects.n_frames, len(objects.axes))), np.zeros(objects.n_frames)
    counts = np.bincount(objects.frames[objects.is_clear], minlength=objects.n_frames)
    filled = np.flatnonzero((counts >= _FEWEST_VOTERS) & ~objects.is_blank)
    for before, after in pairwise(filled.tolist()):
        old, new = _counterparts(objects, objects.clear_in(before), objects.clear_in(after))
        shifts[after] = _shared(objects.places[new] - objects.places[old])
        gains[after] = _shared((objects.brightness[new] - objects.brightness[old])[:, None])[0]
    return shifts.cumsum(axis=0), gains.cumsum()


def _shared(changes: Doubles) -> Doubles:
    """The median row, if it is more than the objects' own changes would give by chance."""
    if len(changes) < _FEWEST_VOTERS:
        return np.zeros(changes.shape[1])
    median = np.median(changes, axis=0)
    scatter = np.median(np.linalg.norm(changes - median, axis=1)) + 1e-9
    return median * (np.linalg.norm(median) > 3 * scatter / np.sqrt(len(changes) - 2))


def _counterparts(objects: Detections, old: Indices, new: Indices) -> tuple[Indices, Indices]:
    """Some `old` objects, and the `new` ones that the best shift lays them on."""
    old = old[:: -(-len(old) // _VOTERS)]
    tree = KDTree(objects.places[new])
    spacing = np.median(tree.query(tree.data[:: -(-len(new) // _VOTERS)], [2])[0])
    reach = float(np.clip(spacing / 3, 0.1, None))

    def ballot(neighbours: int) -> tuple[Indices, Doubles, Doubles]:
        ranks = np.arange(min(neighbours, len(new))) + 1
        others = new[tree.query(objects.places[old], ranks)[1]]
        unlike = np.hypot(*(x[others] - x[old, None] for x in (objects.sizes, objects.brightness)))
        votes = objects.places[others] - objects.places[old, None]
        return others, votes, 1 / (1 + (unlike / _UNLIKE) ** 2)

    others, votes, weights = ballot(_NEAR)
    support = _support(votes, weights, np.zeros(len(objects.axes)), reach)
    if support.any(axis=1).mean() < _CONVINCING:
        far_others, votes, weights = ballot(_FAR)
        jumps = (_support(votes, weights, start, reach) for start in _crowds(votes, weights, reach))
        best = max(jumps, key=_strength)
        needed = max(_BETTER * _strength(support), len(old) / 5, _FEWEST_VOTERS - 1)
        if _strength(best) > needed:
            others, support = far_others, best
    agrees = support.any(axis=1)
    return old[agrees], others[agrees, support[agrees].argmax(axis=1)]


def _support(votes: Doubles, weights: Doubles, shift: Doubles, reach: float) -> Doubles:
    """The weights of the votes around the mode that `shift` climbs to, and 0 for the others."""
    for _ in range(4):
        near = weights * (np.linalg.norm(votes - shift, axis=2) < reach)
        if not near.any():
            break
        shift = np.average(votes[near > 0], axis=0, weights=near[near > 0])
    return near


def _strength(support: Doubles) -> float:
    return float(support.max(axis=1).sum())


def _crowds(votes: Doubles, weights: Doubles, reach: float) -> Doubles:
    """The centres of the few bins with the most votes."""
    bins = np.rint(votes.reshape(weights.size, -1) / reach).astype(np.int64)
    bins = bins.clip(-(2**19), 2**19)
    keys = np.ravel_multi_index((bins - bins.min(axis=0)).T, np.ptp(bins, axis=0) + 1)
    _, firsts, bin_of = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(bin_of, weights.ravel())
    return bins[firsts[np.argsort(-totals, kind="stable")[:5]]].astype(float) * reach
