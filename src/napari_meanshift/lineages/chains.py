"""Links that never branch, and what it would lose to change them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask
from napari_meanshift.lineages.link_costs import Links
from napari_meanshift.lineages.matching import best_matching


@dataclass(frozen=True, eq=False)
class Chains:
    """The best of the `links`. Its arrays have a last entry that the index -1, for none, reads."""

    links: Links
    gains: Doubles
    """Of each link, over ending one track and starting another."""
    earlier: Indices
    later: Indices
    """Each object's neighbours in its chain."""

    @classmethod
    def best(cls, links: Links, gains: Doubles, count: int) -> Self:
        chosen = links.only(best_matching(links.sources, links.targets, gains))
        earlier, later = np.full((2, count + 1), -1)
        earlier[chosen.targets], later[chosen.sources] = chosen.sources, chosen.targets
        return cls(links, gains, earlier, later)

    def walked(self, rows: Indices, steps: int) -> Indices:
        """The objects so many links on, or back if negative; or else the chain's last that way."""
        beside = self.later if steps > 0 else self.earlier
        for _ in range(abs(steps)):
            rows = np.where(beside[rows] >= 0, beside[rows], rows)
        return rows

    def gain(self, sources: Indices, targets: Indices) -> Doubles:
        """0 where there is no such link, or it gains nothing."""
        keys, gains = self._by_key
        wanted = self._key(sources, targets)
        at = np.searchsorted(keys, wanted)
        return np.where(keys[at] == wanted, gains[at], 0)

    def loss_by_dividing(self, mothers: Indices, first: Indices, second: Indices) -> Doubles:
        """What the links lose if these objects are taken, and those left behind do their best."""
        later = self.later[mothers]
        left = np.where((later == first) | (later == second), -1, later)
        one, other = (
            np.where(self.earlier[x] == mothers, -1, self.earlier[x]) for x in (first, second)
        )
        lost = self.gain(mothers, later) + self.gain(one, first) + self.gain(other, second)
        onward, back = self._fallbacks
        mended = [
            onward[one] + onward[other] + back[left],
            self.gain(one, left) + onward[other],
            self.gain(other, left) + onward[one],
        ]
        return lost - np.max(mended, axis=0)

    def margins(self) -> Doubles:
        """For each object, what it would lose to cut its link from before, or to swap partners."""
        rows = np.arange(len(self.earlier))
        held = self.gain(self.earlier, rows)
        is_other = (self.later[self.links.sources] != self.links.targets) & (self.gains > 0)
        sources, targets = (ends[is_other] for ends in self.links[:2])
        left, rivals = self.later[sources], self.earlier[targets]
        losses = held[left] + held[targets] - self.gains[is_other] - self.gain(rivals, left)
        margins = held.copy()
        for changed in (left, targets):
            np.minimum.at(margins, changed, losses)
        return margins[:-1].clip(0)

    @cached_property
    def _fallbacks(self) -> tuple[Doubles, Doubles]:
        """The best gain of each object with a start that comes after it, and an end before it."""
        sources, targets = self.links[:2]
        onward, back = np.zeros((2, len(self.earlier)))
        is_start: Mask = self.earlier[targets] < 0
        np.maximum.at(onward, sources[is_start], self.gains[is_start])
        is_end: Mask = self.later[sources] < 0
        np.maximum.at(back, targets[is_end], self.gains[is_end])
        return onward, back

    @cached_property
    def _by_key(self) -> tuple[Indices, Doubles]:
        keys = self._key(*self.links[:2])
        order = np.argsort(keys, kind="stable")
        return np.append(keys[order], np.iinfo(np.int64).max), np.append(self.gains[order], 0).clip(
            0
        )

    def _key(self, sources: Indices, targets: Indices) -> Indices:
        return (sources + 1) * len(self.earlier) + targets + 1
