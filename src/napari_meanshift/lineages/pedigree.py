"""A track table as links between cells, which is the form in which it is looked up and corrected.

A cell is one object in one frame, and is named by its row in the table that the tracker gave.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.core.record import RECORD_KEY, with_source

NO_CELL = -1
NO_TRACK = 0


@dataclass(frozen=True, eq=False)
class Pedigree:
    """One state of the tracks. It never changes, so another thread may read it."""

    original: pd.DataFrame
    """As `track_objects` gave it."""
    frame: Indices
    track: Indices
    """Of each cell; `NO_TRACK` once it is deleted."""
    previous: Indices
    """The cell that each one comes from, in its own track or in its mother's."""
    confidence: Doubles
    is_corrected: bool = False

    @classmethod
    def of(cls, tracks: pd.DataFrame) -> Self:
        tracks = tracks.sort_values(["track_id", "t"], ignore_index=True)
        track, frame = (tracks[name].to_numpy(np.int64) for name in ("track_id", "t"))
        firsts = np.flatnonzero(np.diff(track, prepend=NO_TRACK))
        mothers = tracks["parent_track_id"].iloc[firsts].fillna(NO_TRACK).to_numpy(np.int64)
        previous = np.arange(len(track)) - 1
        # No track is numbered as low as NO_TRACK, so those without a mother get NO_CELL.
        previous[firsts] = np.searchsorted(track, mothers, side="right") - 1
        return cls(tracks, frame, track, previous, tracks["confidence"].to_numpy(float))

    @cached_property
    def mothers(self) -> Indices:
        """By track id; `NO_TRACK` for a founder, and for an id that is not in use."""
        before = np.where(self.previous == NO_CELL, self.track, self.track[self.previous])
        is_born = before != self.track
        mothers = np.full(self.track.max(initial=NO_TRACK) + 1, NO_TRACK)
        mothers[self.track[is_born]] = before[is_born]
        return mothers

    @cached_property
    def founders(self) -> Indices:
        """The `lineage_id`, by track id."""
        founders = np.where(self.mothers == NO_TRACK, np.arange(len(self.mothers)), self.mothers)
        while not np.array_equal(older := founders[founders], founders):
            founders = older
        return founders

    @cached_property
    def track_ids(self) -> Indices:
        return np.flatnonzero(np.bincount(self.track, minlength=1)[1:]) + 1

    def has_links_of(self, other: Self) -> bool:
        """Whether another state of the same tracks differs in its confidence at most."""
        is_alike = np.array_equal(self.track, other.track)
        return is_alike and np.array_equal(self.previous, other.previous)

    def cell_at(self, frame: int, track_id: int) -> int | None:
        found = np.flatnonzero((self.track == track_id) & (self.frame == frame))
        return int(found[0]) if len(found) and track_id != NO_TRACK else None

    def cells_of(self, *track_ids: int) -> Indices:
        """In the order of their frames."""
        is_wanted = np.zeros(len(self.mothers), bool)
        is_wanted[list(track_ids)] = True
        cells = np.flatnonzero(is_wanted[self.track])
        return cells[np.argsort(self.frame[cells], kind="stable")]

    def following(self, cell: int) -> Indices:
        """The next cell of its track, or the first cells of its daughters, or none."""
        return np.flatnonzero(self.previous == cell)

    def line_of(self, track_id: int) -> Indices:
        """The cells of a track's ancestors, and then its own."""
        line = [track_id]
        while (mother := int(self.mothers[line[-1]])) != NO_TRACK:
            line.append(mother)
        return self.cells_of(*line)

    def most_doubtful(self, count: int) -> Indices:
        """The cells whose links have the lowest confidence, lowest first. Certain ones are not."""
        cells = np.flatnonzero((self.confidence < 1) & (self.track != NO_TRACK))
        if len(cells) > count:
            limit = np.partition(self.confidence[cells], count)[count]
            cells = cells[self.confidence[cells] <= limit]
        return cells[np.argsort(self.confidence[cells], kind="stable")[:count]]

    def table(self) -> pd.DataFrame:
        """With the columns, the order and the record of `track_objects`."""
        if not self.is_corrected:
            return self.original.copy()
        cells = np.flatnonzero(self.track != NO_TRACK)
        cells = cells[np.lexsort((self.frame[cells], self.track[cells]))]
        track = self.track[cells]
        mothers = self.mothers[track]
        table = self.original.take(cells).reset_index(drop=True)
        table["track_id"], table["lineage_id"] = track, self.founders[track]
        table["parent_track_id"] = pd.arrays.IntegerArray(mothers, mothers == NO_TRACK)
        table["confidence"] = self.confidence[cells].astype(self.original["confidence"].dtype)
        if RECORD_KEY in table.attrs:
            table.attrs[RECORD_KEY] = with_source(table.attrs[RECORD_KEY], corrected=True)
        return table
