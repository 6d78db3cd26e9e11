"""From each block's own labels to one array, numbered in raster order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.boxes import Box, Index, corner_of
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import GRID_AXES, Stack
from napari_meanshift.core.result import TiledResult
from napari_meanshift.tiling.components import Ids, first_pixels
from napari_meanshift.tiling.workspace import Tiles


def raster_strides(stack: Stack) -> NDArray[np.int64]:
    """Of T, Z, Y and X in the labels, whose axes are in the user's order."""
    axes = stack.label_axes
    after = {letter: prod(map(stack.length, axes[i + 1 :])) for i, letter in enumerate(axes)}
    return np.array([after.get(letter, 0) for letter in GRID_AXES])


def put_pieces(
    tiles: Tiles, index: Index, pieces: Ids, count: int, strides: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Keep one block's (Z, Y, X) pieces, and return the raster position at which each starts."""
    tiles.put(index, (pieces + 1).astype(np.min_scalar_type(count))[None])
    return first_pixels(pieces, count, strides[1:]) + strides @ corner_of(tiles.grid.box(index))


def raster_ranks(first: NDArray[np.int64], groups: Ids, count: int) -> Ids:
    """Each group's place, from 0, in the order of its pieces' `first` positions."""
    earliest = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(earliest, groups, first)
    ranks = np.empty(count, np.int32)
    ranks[np.argsort(earliest)] = np.arange(count)
    return ranks


@dataclass(frozen=True)
class Pieces:
    """The blocks that `put_pieces` kept. Their pieces count on from block to block."""

    tiles: Tiles
    counts: Sequence[int]
    """Of each block's pieces, in the grid's order."""
    axes: str

    def painted(self, labels: NDArray[np.integer[Any]], dtype: Any = np.uint32) -> TiledResult:
        """The array in which each piece has its entry in `labels`, and the rest is 0."""
        grid = self.tiles.grid
        tables = dict(
            zip(
                grid.indices(),
                np.split(labels, np.cumsum(self.counts[:-1], dtype=int)),
                strict=True,
            )
        )

        def tile_call(box: Box) -> Call:
            index = next(grid.touching(box))
            return Call(_paint, self.tiles, index, tables[index], dtype)

        return TiledResult(grid, tile_call, self.axes, dtype)


def _paint(tiles: Tiles, index: Index, table: NDArray[Any], dtype: Any) -> NDArray[Any]:
    return np.insert(table.astype(dtype), 0, 0).take(tiles.tile(index)[0])
