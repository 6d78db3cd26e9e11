"""How many cells each candidate holds: none, one, or two that have run together.

The whole movie is one matching of the objects' exits to their entries. An object that is matched
to itself holds no cell. Each plausible object also has a second *seat*, which a cell can take that
would otherwise vanish beside it. Seat `i` is the first of object `i`, and `n + i` its second.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask
from napari_meanshift.lineages.link_costs import AT_BORDER, END, START, LinkModel, Links
from napari_meanshift.lineages.matching import best_matching
from napari_meanshift.lineages.plausibility import FULL_WORTH

_SHARING, _RELIEF_BY_SIZE = 1.0, 2.0
"""The cost of a frame in a second seat, and how much less it is in a larger object."""
_MERGING = 2.0
"""The least cost of moving into a second seat, or out of one."""
_ROOM, _FOR_NO_ROOM = 0.5, 22.0
"""How much larger two cells are than one, as a logarithm."""
_PASSENGER = 0.5
"""The share of a link's cost that a second cell pays for going along."""
_BIRTH = 7.0
"""The most that a track's start costs here, where divisions are not yet known."""
_NEAR_THE_ENDS = 4
"""Within so many frames of the movie's ends, a track has had no time to earn its start or end."""

Edges = tuple[Indices, Indices, Doubles]
"""Exits, entries and gains."""


class Occupancy(NamedTuple):
    """With an entry for each seat."""

    is_taken: Mask
    earlier: Indices
    later: Indices
    """The seats that its cell has before and after; -1 for none."""


def find_occupancy(model: LinkModel, links: Links, worth: Doubles, min_frames: int) -> Occupancy:
    objects, count = model.objects, len(worth)
    starts = np.interp(model.starts, (0, AT_BORDER, START), (0, AT_BORDER, _BIRTH))
    starts *= ((objects.n_frames - objects.frames) / _NEAR_THE_ENDS).clip(max=1)
    ends = model.ends * ((objects.frames + 1) / _NEAR_THE_ENDS).clip(max=1)
    own, can_share = np.arange(count), worth > FULL_WORTH / 2
    # A track of the least length must be able to pay for itself.
    worth = worth * max(1.1 * (_BIRTH + END) / (FULL_WORTH * min_frames), 1)
    edges = [
        (links.sources, links.targets, ends[links.sources] + starts[links.targets] - links.costs),
        (own, own, starts + ends - worth),
        *_second_seats(model, links, can_share, starts, ends),
    ]
    exits, entries, gains = map(np.concatenate, zip(*edges, strict=True))
    is_chosen = best_matching(exits, entries, gains)
    exits, entries = exits[is_chosen], entries[is_chosen]
    is_link, is_taken = exits != entries, np.append(np.ones(count, bool), can_share)
    is_taken[exits[~is_link]] = False
    earlier, later = np.full((2, 2 * count), -1)
    earlier[entries[is_link]], later[exits[is_link]] = exits[is_link], entries[is_link]
    return Occupancy(is_taken, earlier, later)


def _second_seats(
    model: LinkModel, links: Links, can_share: Mask, starts: Doubles, ends: Doubles
) -> Iterator[Edges]:
    objects, count = model.objects, len(can_share)
    rows, quits = np.flatnonzero(can_share), END * (objects.frames < objects.n_frames - 1)
    sharing = _SHARING - _RELIEF_BY_SIZE * objects.sizes[rows].clip(-1, 0.6)
    yield count + rows, count + rows, _BIRTH + quits[rows] + sharing

    links = links.only((links.missed == 0) & can_share[links.sources] & can_share[links.targets])
    old, new, _, costs = links.only(model.steps(*links[:2]) < 2 + 3 * model.usual.step)
    for exits, entries, saved, cost in (
        (old, count + new, ends[old] + _BIRTH, _fitting_in(model, old, new)),
        (count + old, count + new, END + _BIRTH, _PASSENGER * costs),
        (count + old, new, END + starts[new], _fitting_in(model, new, old)),
    ):
        is_possible = cost < START
        yield exits[is_possible], entries[is_possible], (saved - cost)[is_possible]


def _fitting_in(model: LinkModel, guests: Indices, hosts: Indices) -> Doubles:
    """The cost of each guest's being a part of its host, a frame apart."""
    objects = model.objects
    offsets = objects.places[guests] - objects.places[hosts]
    spreads = objects.spreads[hosts] + model.usual.step**2 * np.eye(len(objects.axes))
    outside = (offsets * np.linalg.solve(spreads, offsets[..., None])[..., 0]).sum(axis=1)
    lacking = (_ROOM - (objects.sizes[hosts] - objects.sizes[guests])).clip(0)
    return _MERGING + (outside - 2).clip(0) + _FOR_NO_ROOM * lacking**2
