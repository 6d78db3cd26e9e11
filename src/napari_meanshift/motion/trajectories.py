"""Tracks of any lifetimes, stored end to end with one row a frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask


@dataclass(frozen=True)
class Trajectories:
    """Track i starts in frame `start[i]` and has the rows `offsets[i]:offsets[i + 1]`."""

    positions: Doubles
    seen: Mask
    """False for a row that bridges a gap."""
    start: Indices
    offsets: Indices
    n_frames: int

    @classmethod
    def of(cls, track: Indices, frame: Indices, positions: Doubles) -> Self:
        """From observations sorted by track, numbered from 0, and by frame."""
        counts = np.bincount(track)
        last = np.cumsum(counts) - 1
        start = frame[last - counts + 1]
        offsets = np.concatenate([[0], np.cumsum(frame[last] - start + 1)])
        rows = offsets[track] + frame - start[track]
        seen = np.zeros(offsets[-1], bool)
        seen[rows] = True
        return cls(_bridged(positions, seen), seen, start, offsets, int(frame.max()) + 1)

    def __len__(self) -> int:
        return len(self.start)

    @property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    @cached_property
    def track(self) -> Indices:
        """Each row's track."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def frame(self) -> Indices:
        """Each row's frame."""
        return np.arange(len(self.seen)) + (self.start - self.offsets[:-1])[self.track]

    @cached_property
    def step_rows(self) -> Indices:
        """The rows from which a step leads to the next."""
        return np.delete(np.arange(len(self.seen)), self.offsets[1:] - 1)

    @cached_property
    def density(self) -> float:
        """The mean number of tracks in a frame that has any."""
        return len(self.frame) / int(np.count_nonzero(np.bincount(self.frame)))

    def steps(self) -> Doubles:
        return self.positions[self.step_rows + 1] - self.positions[self.step_rows]

    def velocities(self) -> Doubles:
        """Each track's displacement from end to end, per frame."""
        first, last = self.positions[self.offsets[:-1]], self.positions[self.offsets[1:] - 1]
        return (last - first) / (self.lengths - 1)[:, None]

    def centres(self) -> Doubles:
        return np.add.reduceat(self.positions, self.offsets[:-1]) / self.lengths[:, None]

    def take(self, tracks: Indices) -> "Trajectories":
        lengths = self.lengths[tracks]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[tracks] - offsets[:-1], lengths)
        return Trajectories(
            self.positions[rows], self.seen[rows], self.start[tracks], offsets, self.n_frames
        )

    def spanning(self, first: int, length: int) -> Indices:
        """The tracks that live through `length` frames from `first`."""
        return np.flatnonzero((self.start <= first) & (self.start + self.lengths >= first + length))

    def window(self, tracks: Indices, first: int, length: int) -> Doubles:
        """Tracks × frames × coordinates, for tracks that span the window."""
        rows = self.offsets[tracks] + first - self.start[tracks]
        return self.positions[rows[:, None] + np.arange(length)]

    def normalised(self) -> Self:
        return replace(self, positions=normalise(self.positions))

    def without_drift(self) -> Self:
        """Less the mean step of each frame, so that a drift of the whole scene changes nothing."""
        whole = self.seen[self.step_rows] & self.seen[self.step_rows + 1]
        frame = self.frame[self.step_rows[whole]] + 1
        total = [np.bincount(frame, step, self.n_frames) for step in self.steps()[whole].T]
        count = np.maximum(np.bincount(frame, minlength=self.n_frames), 1)
        drift = np.cumsum(np.transpose(total) / count[:, None], axis=0)
        observed = (self.positions - drift[self.frame])[self.seen]
        return replace(self, positions=_bridged(observed, self.seen))


def normalise(positions: Doubles) -> Doubles:
    """Centred, and scaled to an rms of 0.5; coordinates lie along the last axis."""
    centred = positions - positions.reshape(-1, positions.shape[-1]).mean(axis=0)
    return centred / (2 * np.sqrt(np.mean(centred**2)) or 1)


def _bridged(observed: Doubles, seen: Mask) -> Doubles:
    """Fill the unseen rows linearly. Each track's ends are seen, so none borrows from another."""
    rows = np.arange(len(seen))
    return np.column_stack([np.interp(rows, rows[seen], values) for values in observed.T])
