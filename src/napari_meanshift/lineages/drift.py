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
_FEWEST_VOTERS, _BY_CHANCE = 3, 5
_CONVINCING, _PLAUSIBLE, _BETTER = 0.6, 0.35, 1.5
"""A shift needs the first share of the voters; or the second, and this many times the support of
any other. Otherwise the objects go their own ways, and the stage is taken to stand still."""
_UNLIKE = 0.3
"""The difference in the logarithm of size or brightness at which a vote counts half."""


def find_drift(objects: Detections) -> tuple[Doubles, Doubles]:
    """For each frame, how far the objects have moved together, and their change in brightness."""
    shifts, gains = np.zeros((objects.n_frames, len(objects.axes))), np.zeros(objects.n_frames)
    filled = np.flatnonzero((objects.clear_counts >= _FEWEST_VOTERS) & ~objects.is_blank)
    for before, after in pairwise(filled.tolist()):
        old, new = objects.clear_in(before), objects.clear_in(after)
        voters, tree = old[:: -(-len(old) // _VOTERS)], KDTree(objects.places[new])
        old, new = _counterparts(objects, voters, new, tree)
        if len(old) < _FEWEST_VOTERS:
            continue
        shift = np.median(objects.places[new] - objects.places[old], axis=0)
        moved = objects.places[voters] + shift
        stay = moved[((moved >= 0) & (moved <= objects.extent)).all(axis=1)]
        shifts[after] = shift * _outweighs(np.linalg.norm(shift), tree.query(stay)[0])
        changes = objects.brightness[new] - objects.brightness[old]
        gain = np.median(changes)
        gains[after] = gain * _outweighs(abs(gain), np.abs(changes - gain))
    return shifts.cumsum(axis=0), gains.cumsum()


def _outweighs(shared: np.floating, own: Doubles) -> bool:
    """Whether a change is clearly more than what it leaves to each object. A lesser one does no
    harm, and may only be a majority that happens to go the same way."""
    if len(own) < _FEWEST_VOTERS:
        return False
    return bool(shared > np.quantile(own, 0.75) * max(1.5, 3 / np.sqrt(len(own) - 2)))


def _counterparts(
    objects: Detections, old: Indices, new: Indices, tree: KDTree
) -> tuple[Indices, Indices]:
    """The `old` objects that agree on a shift, and the `new` ones that it lays them on."""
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
    agrees = support.any(axis=1)
    if agrees.mean() < _CONVINCING:
        others, votes, weights = ballot(_FAR)
        starts = [np.zeros(len(objects.axes)), *_crowds(votes, weights, reach)]
        modes = sorted((_support(votes, weights, x, reach) for x in starts), key=_strength)
        support, agrees = modes[-1], modes[-1].any(axis=1)
        rival = max((_strength(x) for x in modes if not (x * support).any()), default=0)
        stands_out = _strength(support) > max(_BETTER * rival, _BY_CHANCE)
        agrees &= agrees.mean() >= (_PLAUSIBLE if stands_out else _CONVINCING)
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
    return bins[firsts[np.argsort(-totals, kind="stable")[:8]]].astype(float) * reach
