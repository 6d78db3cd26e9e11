"""What it costs to link two objects, and to begin or end a track.

A cost is about the logarithm of how unlikely something is. Changes are measured against those that
are usual in the movie itself, with heavy tails, as cells leap and condense when they divide.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from napari_meanshift.core.arrays import Doubles, Indices, Mask
from napari_meanshift.lineages.detections import Detections
from napari_meanshift.lineages.drift import find_drift

START, END, AT_BORDER = 12.0, 10.0, 3.0
"""The cost of a track's start and of its end inside the field, and of either at its border."""
_STEP, _SIZE, _BRIGHTNESS = 1.5, 0.4, 0.6
"""The weight of each change in a link's cost."""
_LONGEST_STEP, _GAP = 16.0, 6.0
"""What the longest step costs on top, and what one missed frame does."""
_NEIGHBOURS, _NEIGHBOURS_ACROSS_GAP = 6, 2
_PLAIN = 4.5
"""Two objects with a cheaper link, and none better, need no far-fetched ones."""
_SAMPLED_FRAMES = 100


class Changes(NamedTuple):
    """The upper quartiles of what changes from a frame to the next, or the least to assume."""

    step: float = 0.03
    size: float = 0.03
    brightness: float = 0.02


_RESTLESS, _RESTLESSNESS = Changes(0.3, 0.4, 0.4), 4.5
"""What a cell does around a division, however calm the movie is otherwise, and the cost of that."""


class Links(NamedTuple):
    """Possible links, sorted by their sources."""

    sources: Indices
    targets: Indices
    missed: Indices
    """The frames between the two, not counting blank ones."""
    costs: Doubles

    def only(self, chosen: Indices | Mask) -> "Links":
        return Links._make(column[chosen] for column in self)


def surprise(deviations: Doubles) -> Doubles:
    """Of deviations in units of the usual, by Cauchy's distribution."""
    return np.log1p(deviations**2)


@dataclass(frozen=True, eq=False)
class LinkModel:
    """Build one with `LinkModel.learned`."""

    objects: Detections
    """With the stage's drift and the light's changes taken out."""
    usual: Changes
    max_step: float
    """In pixels."""
    starts: Doubles
    ends: Doubles
    """The cost of a track's starting, and ending, at each object."""

    @classmethod
    def learned(cls, seen: Detections, max_step: float | None) -> Self:
        shifts, gains = find_drift(seen)
        places, brightness = seen.places - shifts[seen.frames], seen.brightness - gains[seen.frames]
        objects = replace(seen, places=places, brightness=brightness)
        usual = _usual_changes(objects)
        max_step = max_step or float(f"{3 * (1 + 2 * usual.step) * seen.diameter:.3g}")
        filmed = np.flatnonzero(~seen.is_blank)

        def cost(inside: float, toward: int) -> Doubles:
            # What counts is where an object would lie in the frame before, or after.
            beside = seen.frames + toward
            there = places + shifts[beside.clip(0, seen.n_frames - 1)]
            depth = np.min([x.min(axis=1) for x in (there, seen.extent - there)], axis=0)
            share = ((depth - 0.3 - usual.step) / (0.7 + usual.step)).clip(0, 1)
            is_filmed = (beside >= filmed[0]) & (beside <= filmed[-1])
            return (AT_BORDER + (inside - AT_BORDER) * share) * is_filmed

        return cls(objects, usual, max_step, cost(START, -1), cost(END, 1))

    def links(self, max_gap: int) -> Links:
        """Those between near neighbours that could be worth their cost."""
        has_exit, has_entry = np.zeros((2, len(self.objects)), bool)
        parts = [Links._make([*np.empty((3, 0), np.int64), np.empty(0)])]
        for old, new, _ in self._frames_apart(0):
            links = self._between(old, new, 0)
            is_plain = _is_cheapest(links.sources, links.costs) & (links.costs < _PLAIN)
            plain = links.only(is_plain & _is_cheapest(links.targets, links.costs))
            has_exit[plain.sources] = has_entry[plain.targets] = True
            is_needless = has_exit[links.sources] & has_entry[links.targets]
            parts.append(links.only(~is_needless | (links.costs < 2 * _PLAIN)))
        for old, new, missed in self._frames_apart(max_gap):
            old, new = old[~has_exit[old]], new[~has_entry[new]]
            if missed and len(old) and len(new):
                parts.append(self._between(old, new, missed))
        links = Links(*map(np.concatenate, zip(*parts, strict=True)))
        return links.only(np.argsort(links.sources, kind="stable"))

    def costs(self, sources: Indices, targets: Indices) -> Doubles:
        objects, steps = self.objects, self.steps(sources, targets)
        growth, fading = (x[targets] - x[sources] for x in (objects.sizes, objects.brightness))

        def against(usual: Changes) -> Doubles:
            looks = _SIZE * surprise(growth / usual.size)
            looks += _BRIGHTNESS * surprise(fading / usual.brightness)
            return step_costs(steps, usual.step) + looks

        costs = np.minimum(against(self.usual), against(_RESTLESS) + _RESTLESSNESS)
        reached = steps * objects.diameter / self.max_step
        costs += _LONGEST_STEP * ((3 * reached - 1).clip(0) / 2) ** 2
        return np.where(reached > 1, np.inf, costs)

    def steps(self, sources: Indices, targets: Indices) -> Doubles:
        """For one frame. A random walk goes as far as the square root of its time."""
        places, frames = self.objects.places, self.objects.frames
        distances = np.linalg.norm(places[targets] - places[sources], axis=1)
        return distances / np.sqrt(frames[targets] - frames[sources])

    def _frames_apart(self, max_gap: int) -> Iterator[tuple[Indices, Indices, int]]:
        """The rows of two frames, and how many frames that are not blank lie between them."""
        objects = self.objects
        for before in np.unique(objects.frames).tolist():
            missed, after = 0, before + 1
            while missed <= max_gap and after < objects.n_frames:
                if len(new := objects.rows_in(after)):
                    yield objects.rows_in(before), new, missed
                missed, after = missed + int(not objects.is_blank[after]), after + 1

    def _between(self, old: Indices, new: Indices, missed: int) -> Links:
        objects = self.objects
        elapsed = objects.frames[new[0]] - objects.frames[old[0]]
        reach = self.max_step / objects.diameter * np.sqrt(elapsed - missed)
        before, after = KDTree(objects.places[old]), KDTree(objects.places[new])
        count = _NEIGHBOURS_ACROSS_GAP if missed else _NEIGHBOURS
        on, back = _nearest(before, after, count, reach), _nearest(after, before, count, reach)
        keys = np.union1d(on[0] * len(new) + on[1], back[1] * len(new) + back[0])
        sources, targets = old[keys // len(new)], new[keys % len(new)]
        costs = self.costs(sources, targets) + _GAP * np.log2(1 + missed)
        links = Links(sources, targets, np.full(len(costs), missed), costs)
        return links.only(costs < START + END + 4)


def step_costs(steps: Doubles, usual: float) -> Doubles:
    return _STEP * surprise(steps / usual)


def _is_cheapest(rows: Indices, costs: Doubles) -> Mask:
    """Of the links of the same object."""
    rows = rows - rows.min(initial=np.iinfo(np.int64).max)
    least = np.full(rows.max(initial=0) + 1, np.inf)
    np.minimum.at(least, rows, costs)
    return costs == least[rows]


def _nearest(points: KDTree, others: KDTree, count: int, reach: float) -> tuple[Indices, Indices]:
    """Each of the points with its nearest others, as two arrays of indices."""
    found = others.query(points.data, np.arange(count) + 1, distance_upper_bound=reach)[1]
    rows, ranks = np.nonzero(found < others.n)
    return rows, found[rows, ranks]


def _usual_changes(objects: Detections) -> Changes:
    """From the pairs that are each other's nearest, with the next nearest clearly farther."""
    frames = list(pairwise(np.unique(objects.frames[objects.is_clear]).tolist()))
    pairs = [np.empty((2, 0), np.int64)]
    for before, after in frames[:: max(-(-len(frames) // _SAMPLED_FRAMES), 1)]:
        old, new = objects.clear_in(before), objects.clear_in(after)
        onward, on = KDTree(objects.places[new]).query(objects.places[old], 2)
        backward, back = KDTree(objects.places[old]).query(objects.places[new], 2)
        on = on[:, 0]
        is_sure = np.minimum(onward[:, 1], backward[on, 1]) > 1.5 * onward[:, 0]
        is_sure &= back[on, 0] == np.arange(len(old))
        pairs.append(np.array([old, new[on]])[:, is_sure])
    old, new = np.hstack(pairs)
    if not len(old):
        return Changes()
    steps = np.linalg.norm(objects.places[new] - objects.places[old], axis=1)
    changes = [steps, *(np.abs(x[new] - x[old]) for x in (objects.sizes, objects.brightness))]
    return Changes(*np.maximum(np.quantile(changes, 0.75, axis=1), Changes()).tolist())
