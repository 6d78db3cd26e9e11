"""Boxes, and grids that cut an array into them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product

Box = tuple[slice, ...]
"""One slice for each axis, with start and stop given and no step."""
Index = tuple[int, ...]


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, length) for length in shape)


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def corner_of(box: Box) -> tuple[int, ...]:
    return tuple(side.start for side in box)


def grow(box: Box, margin: Sequence[int], shape: Sequence[int]) -> Box:
    """`box` with a margin on every side, clipped to an array of `shape`."""
    return tuple(
        slice(max(side.start - extra, 0), min(side.stop + extra, length))
        for side, extra, length in zip(box, margin, shape, strict=True)
    )


def overlap(first: Box, second: Box) -> Box:
    """What two boxes that meet have in common."""
    return tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop))
        for a, b in zip(first, second, strict=True)
    )


def within(inner: Box, outer: Box) -> Box:
    """`inner`, counted from the corner of `outer`."""
    return tuple(
        slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True)
    )


def moved(box: Box, by: Sequence[int]) -> Box:
    return tuple(slice(side.start + n, side.stop + n) for side, n in zip(box, by, strict=True))


@dataclass(frozen=True)
class Grid:
    """Tiles that cover an array; `edges` holds each axis's cuts, from 0 to its length."""

    edges: tuple[tuple[int, ...], ...]

    @classmethod
    def regular(cls, shape: Sequence[int], tile: Sequence[int]) -> Grid:
        """Equal tiles from the array's origin; the last on each axis may be short."""
        return cls(tuple((*range(0, n, side), n) for n, side in zip(shape, tile, strict=True)))

    @classmethod
    def even(cls, shape: Sequence[int], tile: Sequence[int]) -> Grid:
        """Tiles of about the size `tile`, with no thin one at the end of an axis."""
        counts = (max(round(n / side), 1) for n, side in zip(shape, tile, strict=True))
        return cls.regular(shape, [-(-n // count) for n, count in zip(shape, counts, strict=True)])

    @classmethod
    def from_chunks(cls, chunks: Sequence[Sequence[int]]) -> Grid:
        return cls(tuple(tuple(accumulate(sizes, initial=0)) for sizes in chunks))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(cuts[-1] for cuts in self.edges)

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of tiles along each axis."""
        return tuple(len(cuts) - 1 for cuts in self.edges)

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(b - a for a, b in pairwise(cuts)) for cuts in self.edges)

    def snapped(self, steps: Sequence[int]) -> Grid:
        """With each cut moved back to a multiple of its axis's step."""
        pairs = zip(self.edges, steps, strict=True)
        starts = ((sorted({cut // n * n for cut in cuts[:-1]}), cuts[-1]) for cuts, n in pairs)
        return Grid(tuple((*cuts, end) for cuts, end in starts))

    def binned(self, factors: Sequence[int]) -> Grid:
        """The same tiles, counted in bins. Their cuts must be `snapped` to those."""
        pairs = zip(self.edges, factors, strict=True)
        return Grid(tuple(tuple(-(-cut // factor) for cut in cuts) for cuts, factor in pairs))

    def indices(self) -> Iterator[Index]:
        """Every tile's index, in raster order."""
        return product(*map(range, self.counts))

    def boxes(self) -> Iterator[Box]:
        return map(self.box, self.indices())

    def box(self, index: Index) -> Box:
        return tuple(slice(cuts[i], cuts[i + 1]) for cuts, i in zip(self.edges, index, strict=True))

    def touching(self, box: Box) -> Iterator[Index]:
        """The tiles that share a pixel with `box`, in raster order."""
        return product(
            *(
                range(bisect_right(cuts, side.start) - 1, bisect_left(cuts, side.stop))
                for cuts, side in zip(self.edges, box, strict=True)
            )
        )
