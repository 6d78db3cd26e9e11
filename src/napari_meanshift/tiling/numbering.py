"""From each block's own labels to one array, numbered in raster order."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from napari_meanshift.core.arrays import Ids, Indices, Pixels
from napari_meanshift.core.axes import GRID_AXES
from napari_meanshift.core.boxes import Box, Index, corner_of
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.result import Tiles
from napari_meanshift.tiling.components import first_pixels
from napari_meanshift.tiling.workspace import TileStore


def raster_strides(image: Image) -> Indices:
    """Of T, Z, Y and X in the labels, whose axes are in the user's order."""
    axes = image.label_axes
    after = {letter: prod(map(image.length, axes[i + 1 :])) for i, letter in enumerate(axes)}
    return np.array([after.get(letter, 0) for letter in GRID_AXES])


def put_pieces(
    tiles: TileStore, index: Index, pieces: Ids, count: int, strides: Indices
) -> Indices:
    """Keep one block's (Z, Y, X) pieces, and return the raster position at which each starts."""
    tiles.put(index, (pieces + 1).astype(np.min_scalar_type(count))[None])
    return first_pixels(pieces, count, strides[1:]) + strides @ corner_of(tiles.grid.box(index))


def raster_ranks(first: Indices, groups: Ids, count: int) -> Ids:
    """Each group's place, from 0, in the order of its pieces' `first` positions."""
    earliest = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(earliest, groups, first)
    ranks = np.empty(count, np.int32)
    ranks[np.argsort(earliest)] = np.arange(count)
    return ranks


@dataclass(frozen=True)
class Pieces:
    """The blocks that `put_pieces` kept. Their pieces count on from block to block."""

    tiles: TileStore
    counts: Sequence[int]
    """Of each block's pieces, in the grid's order."""

    def painted(self, labels: Pixels) -> Tiles:
        """The array in which each piece has its entry in `labels`, and the rest is 0."""
        grid = self.tiles.grid
        own = np.split(labels, np.cumsum(self.counts[:-1], dtype=int))
        tables = dict(zip(grid.indices(), own, strict=True))

        def tile_call(box: Box) -> Call:
            index = next(grid.touching(box))
            return Call(_paint, self.tiles, index, tables[index])

        return Tiles(grid, tile_call, np.dtype(np.uint32))


def _paint(tiles: TileStore, index: Index, table: Pixels) -> Pixels:
    return np.insert(table.astype(np.uint32), 0, 0).take(tiles.tile(index)[0])
