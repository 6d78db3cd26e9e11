"""The labels of corrected tracks, worked out as they are read."""

from typing import Any

import numpy as np

from napari_meanshift.core.arrays import Pixels, Sliceable
from napari_meanshift.lineages.pedigree import Pedigree


class CorrectedLabels:
    """The tracker's `labels`, with each object under its number in `pedigree`.

    It holds only the corrected cells, and never writes to `labels`.
    """

    def __init__(self, labels: Sliceable, time_axis: int, pedigree: Pedigree) -> None:
        self.shape, self.dtype = tuple(labels.shape), np.dtype(labels.dtype)
        self._labels = labels
        frame = tuple(1 if axis == time_axis else n for axis, n in enumerate(self.shape))
        self.chunks = getattr(labels, "chunks", frame)
        along_time = [-1 if axis == time_axis else 1 for axis in range(len(self.shape))]
        frames = np.arange(self.shape[time_axis]).reshape(along_time)
        self._frames = np.broadcast_to(frames, self.shape)

        original = pedigree.original["track_id"].to_numpy()
        cells = np.flatnonzero(original != pedigree.track)
        self._is_affected = np.zeros(original.max(initial=0) + 1, bool)
        self._is_affected[original[cells]] = True
        # These ascend, as the original table is sorted by track and frame.
        self._keys = original[cells] * frames.size + pedigree.frame[cells]
        self._n_frames, self._numbers = frames.size, pedigree.track[cells]

    def __getitem__(self, box: Any) -> Pixels:
        labels = np.array(self._labels[box])
        if len(self._keys):
            is_affected = self._is_affected[labels]
            old = labels[is_affected]
            keys = old.astype(np.int64) * self._n_frames + self._frames[box][is_affected]
            found = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
            labels[is_affected] = np.where(self._keys[found] == keys, self._numbers[found], old)
        return labels[()]
