"""Masks and labels as their few *runs* of equal pixels along X, which are quick to work on."""

from typing import NamedTuple, Self

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask, Pixels, Singles
from napari_meanshift.core.kernels import kernel


def places_of(mask: Mask) -> Indices:
    """`numpy.flatnonzero`, several times as fast where the pixels are few or come in clumps."""
    flags = np.require(mask, requirements=["C", "W", "O"]).ravel().view(np.uint8)
    places = np.empty(np.count_nonzero(flags) + 1, np.int64)
    _note_places(flags, flags[: len(flags) // 8 * 8].view(np.uint64), places)
    return places[:-1]


class Runs(NamedTuple):
    """In raster order. None goes on into the next row, and pixels that are in none are 0."""

    starts: Indices
    """Flat indices."""
    lengths: Indices
    values: Pixels
    shape: tuple[int, ...]

    @classmethod
    def of(cls, array: Pixels) -> Self:
        array, is_first = np.ascontiguousarray(array), np.empty(array.shape, bool)
        np.not_equal(array.ravel()[1:], array.ravel()[:-1], out=is_first.ravel()[1:])
        is_first[..., 0] = True
        starts = places_of(is_first)
        lengths, values = np.diff(starts, append=array.size), array.take(starts)
        return cls(starts, lengths, values, array.shape).looked_up()

    def looked_up(self, table: Pixels | None = None) -> Self:
        """With `table[value]` for each value."""
        values = self.values if table is None else table.take(self.values)
        kept = places_of(values != 0)
        return type(self)(self.starts[kept], self.lengths[kept], values[kept], self.shape)

    def painted(self, onto: Pixels | None = None) -> Pixels:
        """As an array; or written into `onto`, which must be contiguous."""
        array = np.zeros(self.shape, self.values.dtype) if onto is None else onto
        _paint_runs(self.starts, self.lengths, self.values, array.reshape(-1))
        return array

    def areas(self, count: int = 0) -> Doubles:
        """The number of pixels of each label."""
        return np.bincount(self.values, self.lengths, count).astype(float)

    def maxima(self, field: Singles, count: int) -> Singles:
        """The greatest of `field` on each label below `count`, and at least 0."""
        maxima = np.zeros(count, np.float32)
        _raise_maxima(self.starts, self.lengths, self.values, field.ravel(), maxima)
        return maxima


@kernel(_nrt=False)
def _note_places(flags: Pixels, words: Pixels, places: Indices) -> None:
    """Skips eight flags at once. Each other one is noted, and stays only if it is set."""
    count = 0
    for word in range(len(words)):
        if words[word]:
            for bit in range(8):
                places[np.uint64(count)] = 8 * word + bit
                count += flags[np.uint64(8 * word + bit)] != 0
    for place in range(8 * len(words), len(flags)):
        places[count] = place
        count += flags[place] != 0


@kernel(_nrt=False)
def _paint_runs(starts: Indices, lengths: Indices, values: Pixels, array: Pixels) -> None:
    for run in range(len(starts)):
        start, value = starts[run], values[run]
        for step in range(lengths[run]):
            array[np.uint64(start + step)] = value


@kernel(_nrt=False)
def _raise_maxima(
    starts: Indices, lengths: Indices, labels: Pixels, field: Singles, maxima: Singles
) -> None:
    for run in range(len(starts)):
        most = maxima[labels[run]]
        for step in range(lengths[run]):
            most = max(most, field[np.uint64(starts[run] + step)])
        maxima[labels[run]] = most
