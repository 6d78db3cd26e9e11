"""The matching of greatest gain in a sparse graph, in which anything may stay unmatched.

This is the shortest augmenting path method of Jonker and Volgenant (1987). SciPy's version takes
time in the square of the size. Here a search ends as soon as giving up a row is cheapest, so it
stays among the near neighbours, and a whole movie is solved at once.
"""

from heapq import heappop, heappush

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask
from napari_meanshift.core.kernels import kernel


def best_matching(rows: Indices, columns: Indices, gains: Doubles) -> Mask:
    """The edges to choose, of which no two share a row or a column."""
    is_chosen = np.zeros(len(gains), bool)
    useful = np.flatnonzero(gains > 0)
    if len(useful):
        useful = useful[np.argsort(rows[useful], kind="stable")]
        firsts = np.append(0, np.cumsum(np.bincount(rows[useful])))
        ends, worth = columns[useful].astype(np.int64), gains[useful].astype(float)
        edges = _augment(firsts, ends, worth, int(ends.max()) + 1)
        is_chosen[useful[edges[edges >= 0]]] = True
    return is_chosen


@kernel
def _augment(firsts: Indices, columns: Indices, gains: Doubles, n_columns: int) -> Indices:
    """Each row's edge, or -1. The edges of a row run from its entry in `firsts` to the next."""
    edge_of = np.full(len(firsts) - 1, -1)
    owner, came_from = np.full(n_columns, -1), np.full(n_columns, -1)
    came_by, is_settled = np.full(n_columns, -1), np.zeros(n_columns, np.bool_)
    prices, losses = np.zeros(n_columns), np.full(n_columns, np.inf)
    touched = np.empty(n_columns, np.int64)
    for start in range(len(edge_of)):
        heap, n_touched = [(0.0, 0)], 0
        heap.pop()
        # `loss` is what a path has lost by the time that `row` is left with no column.
        row, loss, least, quitter, free = start, 0.0, np.inf, start, -1
        while True:
            if loss < least:
                least, quitter = loss, row
            for edge in range(firsts[row], firsts[row + 1]):
                column = columns[edge]
                further = loss - gains[edge] + prices[column]
                if further < min(losses[column], least) and not is_settled[column]:
                    if losses[column] == np.inf:
                        touched[n_touched] = column
                        n_touched += 1
                    losses[column], came_from[column], came_by[column] = further, row, edge
                    heappush(heap, (further, column))
            while len(heap) and is_settled[heap[0][1]]:
                heappop(heap)
            if not len(heap) or heap[0][0] >= least:
                break
            loss, column = heappop(heap)
            if owner[column] < 0:
                least, free = loss, column
                break
            is_settled[column], row = True, owner[column]
            loss += gains[edge_of[row]] - prices[column]

        for column in touched[:n_touched]:
            if is_settled[column]:
                prices[column] += least - losses[column]
            losses[column], is_settled[column] = np.inf, False
        if free < 0 and quitter != start:
            free, edge_of[quitter] = columns[edge_of[quitter]], -1
        while free >= 0:
            row = came_from[free]
            left = columns[edge_of[row]] if edge_of[row] >= 0 else -1
            owner[free], edge_of[row], free = row, came_by[free], left
    return edge_of
