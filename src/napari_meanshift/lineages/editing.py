"""Correcting tracks by hand, with undo.

A correction only says which cell comes from which. The numbers of the tracks follow from that:
a track keeps its number for as long as its first cell begins a track.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.core.errors import InputError
from napari_meanshift.lineages.pedigree import NO_CELL, NO_TRACK, Pedigree

_CERTAIN, _UNEXPLAINED = 1.0, 0.0
"""The confidence of what a person decided, and of a cell that lost its link as a side effect."""


class _Change(NamedTuple):
    """New values for a few cells. The history holds these, and no whole table."""

    cells: Indices
    track: Indices
    previous: Indices
    confidence: Doubles


class TrackEditor:
    """Corrects a table of `track_objects`. `pedigree` is its present state, and names the cells.

    A request that cannot be met raises an `InputError`, and changes nothing.
    """

    def __init__(self, tracks: pd.DataFrame) -> None:
        self.pedigree = Pedigree.of(tracks)
        self._undoable: list[_Change] = []
        self._redoable: list[_Change] = []
        self._highest_id = int(self.pedigree.track.max(initial=NO_TRACK))

    @property
    def can_undo(self) -> bool:
        return bool(self._undoable)

    @property
    def can_redo(self) -> bool:
        return bool(self._redoable)

    def accept(self, cell: int) -> None:
        """Confirm the link that leads to a cell, or that it has none."""
        self._check(cell)
        if self.pedigree.confidence[cell] >= _CERTAIN:
            raise InputError("That link is certain already.")
        cells, now = np.array([cell]), self.pedigree
        self._commit(_Change(cells, now.track[cells], now.previous[cells], np.array([_CERTAIN])))

    def cut(self, cell: int) -> None:
        """Remove the link that leads to a cell, from the same track or from its mother."""
        self._check(cell)
        if self.pedigree.previous[cell] == NO_CELL:
            raise InputError(
                f"Track {self.pedigree.track[cell]} begins here and has no mother, so there is "
                "no link to cut."
            )
        self._relink({cell: NO_CELL})

    def join(self, one: int, other: int) -> int:
        """Make two cells one track, in place of the links in the way; return the later end."""
        self._check(one, other)
        now = self.pedigree
        earlier, later = sorted((one, other), key=now.frame.__getitem__)
        if now.track[earlier] == now.track[later]:
            raise InputError(f"Both cells are in track {now.track[later]} already.")
        if now.frame[earlier] == now.frame[later]:
            raise InputError("Two cells of the same frame cannot be one track.")
        later = self._start_after(later, earlier)
        earlier = self._end_before(earlier, later)
        self._relink({later: earlier}, orphans=now.following(earlier))
        return later

    def divide(self, *cells: int) -> int:
        """Make the earliest of three cells the mother of the others; return her last cell."""
        self._check(*cells)
        now = self.pedigree
        mother, *daughters = sorted(cells, key=now.frame.__getitem__)
        if len(daughters) != 2 or now.frame[mother] == now.frame[daughters[0]]:
            raise InputError("A division needs a mother in one frame, and two daughters later on.")
        if now.track[daughters[0]] == now.track[daughters[1]]:
            raise InputError(f"Both daughters are track {now.track[daughters[0]]}: pick two cells.")
        daughters = [self._start_after(daughter, mother) for daughter in daughters]
        mother = self._end_before(mother, min(daughters, key=now.frame.__getitem__))
        following = now.following(mother)
        # The tracker often takes one daughter for the mother going on.
        daughters = [
            int(following[0]) if now.track[cell] == now.track[mother] else cell
            for cell in daughters
        ]
        if set(daughters) == set(following.tolist()):
            raise InputError("That division is marked already.")
        self._relink(dict.fromkeys(daughters, mother), orphans=following)
        return mother

    def delete(self, cell: int) -> None:
        """Remove a cell's whole track. Its daughters stay, without a mother."""
        self._check(cell)
        now = self.pedigree
        if len(now.track_ids) == 1:
            raise InputError("That is the only track, so nothing would be left.")
        cells = now.cells_of(now.track[cell])
        self._relink({cells[0]: NO_CELL}, now.following(cells[-1]), now.track[cell])

    def undo(self) -> None:
        if not self._undoable:
            raise InputError("There is nothing to undo.")
        self._redoable.append(self._apply(self._undoable.pop(), self.can_undo))

    def redo(self) -> None:
        if not self._redoable:
            raise InputError("There is nothing to redo.")
        self._undoable.append(self._apply(self._redoable.pop(), True))

    def _check(self, *cells: int) -> None:
        track = self.pedigree.track
        if not all(0 <= cell < len(track) and track[cell] != NO_TRACK for cell in cells):
            raise InputError("That cell is in no track.")

    def _start_after(self, cell: int, earlier: int) -> int:
        """Any cell stands for the start of its track, if that comes after the `earlier` cell."""
        now = self.pedigree
        first = int(now.cells_of(now.track[cell])[0])
        return first if now.frame[first] > now.frame[earlier] else cell

    def _end_before(self, cell: int, later: int) -> int:
        """The last cell of the same track that comes before the `later` one."""
        now = self.pedigree
        cells = now.cells_of(now.track[cell])
        return int(cells[now.frame[cells] < now.frame[later]][-1])

    def _relink(
        self, links: Mapping[int, int], orphans: Iterable[int] = (), deleted: int = NO_TRACK
    ) -> None:
        """Give cells the predecessors in `links`, and the other `orphans` none."""
        now = self.pedigree
        previous, confidence = now.previous.copy(), now.confidence.copy()
        orphans, linked = list(orphans), list(links)
        previous[orphans], confidence[orphans] = NO_CELL, _UNEXPLAINED
        previous[linked], confidence[linked] = list(links.values()), _CERTAIN
        previous[now.track == deleted] = NO_CELL

        # A sister is involved too: left alone with her mother, she continues that track.
        moved = orphans + linked
        sources = np.setdiff1d([now.previous[moved], previous[moved]], NO_CELL)
        involved = np.concatenate([moved, sources, *map(now.following, sources)])
        cells = now.cells_of(*now.track[involved])
        track = self._numbers(cells, previous, deleted)
        self._commit(_Change(cells, track, previous[cells], confidence[cells]))

    def _numbers(self, cells: Indices, previous: Indices, deleted: int) -> Indices:
        """The tracks of the `cells`, which are whole tracks in the order of their frames."""
        n_following = np.bincount(previous[previous != NO_CELL], minlength=len(previous))
        numbers: dict[int, int] = {}
        begun: set[int] = set()
        for cell in cells.tolist():
            old, source = int(self.pedigree.track[cell]), int(previous[cell])
            if old == deleted:
                numbers[cell] = NO_TRACK
            elif source in numbers and n_following[source] == 1:
                numbers[cell] = numbers[source]
            elif old not in begun:
                numbers[cell] = old
            else:
                numbers[cell] = self._highest_id = self._highest_id + 1
            begun.add(old)
        return np.array(list(numbers.values()))

    def _commit(self, change: _Change) -> None:
        self._undoable.append(self._apply(change, True))
        self._redoable.clear()

    def _apply(self, change: _Change, is_corrected: bool) -> _Change:
        """Returns the change that takes this one back."""
        now, cells = self.pedigree, change.cells
        track, previous, confidence = now.track.copy(), now.previous.copy(), now.confidence.copy()
        track[cells], previous[cells], confidence[cells] = change[1:]
        self.pedigree = replace(
            now, track=track, previous=previous, confidence=confidence, is_corrected=is_corrected
        )
        return _Change(cells, now.track[cells], now.previous[cells], now.confidence[cells])
