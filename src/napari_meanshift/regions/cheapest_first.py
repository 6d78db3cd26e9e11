"""Merging the cheapest pair of regions in a graph, again and again, by any rule for the cost.

A merge changes the cost of every border of the new region, but costing them all again is nearly
quadratic, as the background touches everything. So a border is costed again only when it is
moved, or reaches the top of the heap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Ids, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.regions.graph import Graph


class _Heap(NamedTuple):
    """Borders, cheapest first."""

    costs: Singles
    borders: Ids
    places: Ids
    """Where each border stands in `costs` and `borders`."""


class _Lists(NamedTuple):
    """Linked lists in flat arrays; −1 ends a list."""

    heads: Ids
    following: Ids


class Agenda(NamedTuple):
    """Room for `merge_cheapest` to work in."""

    heap: _Heap
    by_region: _Lists
    """Each region's border ends, as 2 × border + side."""
    by_pair: _Lists
    """A hash table of the borders."""
    degrees: Ids


def agenda_for(graph: Graph) -> Agenda:
    regions, count = len(graph.totals), len(graph.ends)
    return Agenda(
        _Heap(np.empty(count, np.float32), np.empty(count, np.int32), np.empty(count, np.int32)),
        _Lists(np.full(regions, -1, np.int32), np.empty(2 * count, np.int32)),
        _Lists(np.full(count | 1, -1, np.int32), np.empty(count, np.int32)),
        np.zeros(regions, np.int32),
    )


@kernel(inline="always")
def merge_cheapest(
    graph: Graph,
    agenda: Agenda,
    until: float,
    cost_of: Callable[..., np.float32],
    note: Callable[..., None],
    notes: object,
) -> int:
    """Merge while the cost is at most `until`, and count the merges. This overwrites `graph`.

    `note` is called before each merge, to keep what it likes in `notes`. A border that is gone has
    no faces, and is dropped from the heap and from its regions' lists when met.
    """
    totals, ends, borders = graph
    heap, by_region, by_pair, degrees = agenda
    border: int | np.int64
    size, made, top = 0, 0, np.int64(0)  # A literal 0 would compile `_settle` once more.
    for border in range(len(ends)):
        for side in range(2):
            _push(by_region, ends[border, side], 2 * border + side)
            degrees[ends[border, side]] += 1
        _push(by_pair, _bucket(by_pair, ends[border, 0], ends[border, 1]), border)
        size += 1
        _settle(heap, size, size - 1, border, cost_of(totals, ends, borders, border))

    while size:
        border = np.int64(heap.borders[0])
        if borders[border, 0] == 0:
            size -= 1
            _settle(heap, size, top, np.int64(heap.borders[size]), heap.costs[size])
            continue
        cost = cost_of(totals, ends, borders, border)
        if cost > heap.costs[0]:
            _settle(heap, size, top, border, cost)
            continue
        if cost > until:
            break

        kept, gone = ends[border, 0], ends[border, 1]
        if degrees[gone] > degrees[kept]:
            kept, gone = gone, kept
        note(totals, borders, border, kept, gone, cost, notes, made)
        made += 1
        for column in range(totals.shape[1]):
            totals[kept, column] += totals[gone, column]

        next_end = by_region.heads[gone]
        while next_end >= 0:
            end, next_end = next_end, by_region.following[next_end]
            border, other = end // 2, ends[end // 2, 1 - end % 2]
            if borders[border, 0] == 0:
                continue
            _remove(by_pair, _bucket(by_pair, gone, other), border)
            if other == kept:
                borders[border, 0] = 0
                continue
            bucket = _bucket(by_pair, kept, other)
            twin = np.int64(by_pair.heads[bucket])
            while twin >= 0 and not _joins(ends, twin, kept, other):
                twin = by_pair.following[twin]
            if twin < 0:
                twin, ends[border, end % 2] = border, kept
                _push(by_pair, bucket, border)
                _push(by_region, kept, end)
                degrees[kept] += 1
            else:
                borders[twin, 0] += borders[border, 0]
                borders[twin, 1] += borders[border, 1]
                borders[border, 0] = 0
            _settle(
                heap, size, np.int64(heap.places[twin]), twin, cost_of(totals, ends, borders, twin)
            )
    return made


@kernel(is_entry=False, _nrt=False)
def _settle(heap: _Heap, size: int, place: int, border: int, cost: np.float32) -> None:
    """Put `border` in the heap at `place`, or as far up or down from there as its cost asks."""
    while True:
        parent, child = (place - 1) // 2, 2 * place + 1
        if child + 1 < size:
            child += heap.costs[child + 1] < heap.costs[child]
        if place > 0 and cost < heap.costs[parent]:
            source = parent
        elif child < size and heap.costs[child] < cost:
            source = child
        else:
            break
        heap.costs[place], heap.borders[place] = heap.costs[source], heap.borders[source]
        heap.places[heap.borders[place]] = place
        place = source
    heap.costs[place], heap.borders[place], heap.places[border] = cost, border, place


@kernel(inline="always")
def _joins(ends: Ids, border: int, first: int, second: int) -> bool:
    one, other = ends[border, 0], ends[border, 1]
    return (one == first and other == second) or (one == second and other == first)


@kernel(inline="always")
def _bucket(table: _Lists, first: int, second: int) -> int:
    return (min(first, second) * 2_654_435_761 + max(first, second)) % len(table.heads)


@kernel(inline="always")
def _push(lists: _Lists, which: int, item: int) -> None:
    lists.following[item], lists.heads[which] = lists.heads[which], item


@kernel(inline="always")
def _remove(lists: _Lists, which: int, item: int) -> None:
    before = lists.heads[which]
    if before == item:
        lists.heads[which] = lists.following[item]
        return
    while lists.following[before] != item:
        before = lists.following[before]
    lists.following[before] = lists.following[item]
