"""Arrays that let napari's brush paint on labels that are not in memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike
from scipy import ndimage

from napari_meanshift.core.arrays import Pixels, Sliceable, Writable
from napari_meanshift.core.boxes import Box

_UNPAINTED = -1
_EDIT_CHUNK = 256


class _LayerArray:
    """What napari asks of a layer's data, beside indexing."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.ndim, self.size = len(shape), math.prod(shape)

    def __getitem__(self, key: Any) -> Pixels:
        raise NotImplementedError

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Pixels:
        return np.asarray(self[...], dtype)


class Paintable(_LayerArray):
    """Keeps the strokes of the brush apart, and leaves the labels under them as they are."""

    def __init__(self, labels: Sliceable) -> None:
        super().__init__(labels.shape, labels.dtype)
        self.chunks = getattr(labels, "chunks", None)
        self._labels = labels
        self._edits: Writable | None = None

    @property
    def is_painted(self) -> bool:
        return self._edits is not None

    def __getitem__(self, key: Any) -> Pixels:
        labels = self._unpainted(key)
        if self._edits is None:
            return labels
        edits = self._edits[key]
        return np.where(edits == _UNPAINTED, labels, edits).astype(self.dtype)[()]

    def __setitem__(self, key: Any, labels: Pixels) -> None:
        if self._edits is None:
            chunks = (1,) * (self.ndim - 2) + (_EDIT_CHUNK,) * 2
            self._edits = zarr.create_array(
                {}, shape=self.shape, chunks=chunks, dtype=np.int64, fill_value=_UNPAINTED
            )
        self._edits[key] = labels

    def _unpainted(self, key: Any) -> Pixels:
        return self._labels[key]


class Relabelled(Paintable):
    """`lookup[pieces]`, worked out for what is read, so that a new cut costs nothing."""

    def __init__(self, pieces: Sliceable, lookup: Pixels) -> None:
        super().__init__(pieces)
        self.dtype, self._lookup = lookup.dtype, lookup

    def _unpainted(self, key: Any) -> Pixels:
        return self._lookup[self._labels[key]]


class Locked(_LayerArray):
    """Labels that take no paint. A duplicate of their layer does, and copies no pixel."""

    def __init__(self, labels: Sliceable) -> None:
        super().__init__(labels.shape, labels.dtype)
        self.chunks = getattr(labels, "chunks", None)
        self._labels = labels

    def __getitem__(self, key: Any) -> Pixels:
        return self._labels[key]

    def __deepcopy__(self, memo: object) -> Paintable:
        return Paintable(self._labels)


class PyramidWindow(_LayerArray):
    """A box of a pyramid of labels, which napari cannot paint on; strokes reach every level."""

    def __init__(self, levels: Sequence[Writable], box: Box) -> None:
        self._levels, self._box = levels, box
        self._labels = np.array(levels[0][box])
        super().__init__(self._labels.shape, self._labels.dtype)

    def __getitem__(self, key: Any) -> Pixels:
        return self._labels[key].copy()

    def __setitem__(self, key: Any, labels: Pixels) -> None:
        changed = np.zeros(self.shape, np.uint8)
        changed[key] = self._labels[key] != labels
        self._labels[key] = labels
        for stroke in ndimage.find_objects(changed):
            steps, finer = np.ones(self.ndim, int), self._levels[0]
            for level in self._levels:
                steps, finer = steps * (1 + np.not_equal(level.shape, finer.shape)), level
                self._copy_to(level, steps.tolist(), stroke)

    def _copy_to(self, level: Writable, steps: Sequence[int], stroke: Box) -> None:
        taken, target = [], []
        for side, outer, step, coarse in zip(stroke, self._box, steps, level.shape, strict=True):
            first, stop = (-(-(outer.start + end) // step) for end in (side.start, side.stop))
            if first >= min(stop, coarse):
                return
            target.append(slice(first, min(stop, coarse)))
            taken.append(np.arange(first, min(stop, coarse)) * step - outer.start)
        level[tuple(target)] = self._labels[np.ix_(*taken)]
