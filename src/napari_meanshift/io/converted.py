"""A file's pixels, turned as they are read into the values that they stand for."""

from collections.abc import Callable

import numpy as np

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Box
from napari_meanshift.io.chunk_cache import ChunkedArray

Conversion = Callable[[Pixels], Pixels]
"""Of each pixel on its own, with its samples along the last axis both before and after."""


class ConvertedArray:
    """The samples of `source` lie along `axis`, if it has several. The result's come last."""

    def __init__(self, source: ChunkedArray, convert: Conversion, axis: int | None = None) -> None:
        self._source, self._convert, self._axis = source, convert, axis
        self._count = 1 if axis is None else source.shape[axis]
        pixel = convert(np.zeros((1, self._count), source.dtype))[0]
        self._samples = pixel.shape if pixel.size > 1 else ()
        others = [i for i in range(len(source.shape)) if i != axis]
        self.shape = (*(source.shape[i] for i in others), *self._samples)
        self.chunks = (*(source.chunks[i] for i in others), *self._samples)
        self.dtype = pixel.dtype

    def __getitem__(self, box: Box) -> Pixels:
        sides, samples = ([*box[:-1]], box[-1]) if self._samples else ([*box], 0)
        if self._axis is None:
            stored = self._source[tuple(sides)][..., np.newaxis]
        else:
            sides.insert(self._axis, slice(0, self._count))
            stored = np.moveaxis(self._source[tuple(sides)], self._axis, -1)
        return self._convert(stored)[..., samples]
