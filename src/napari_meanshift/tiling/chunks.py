"""The tiles in which the search is run: the user's chunks, or a default."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks

from napari_meanshift.errors import InputError
from napari_meanshift.tiling.axes import SPACE
from napari_meanshift.tiling.grid import Grid
from napari_meanshift.tiling.stack import GRID_AXES, Stack

_TILE_TESTS = 2**28
"""Pixels × window × channels in a default tile: a few tenths of a second, so Cancel is prompt."""
_LARGEST_TILE = 2**21
_LARGEST_READ = 2**25
"""Values in a tile that was grown to match the storage, so that chunks are not decoded often."""
MOST_TILES = 2_000_000
"""dask needs a few kilobytes for each."""


def search_grid(stack: Stack, chunks: Any, halo: Sequence[int], window_pixels: int) -> Grid:
    """The (T, Z, Y, X) grid for a search with that halo and window."""
    if chunks is not None:
        return checked_grid(stack, chunks)
    pixels = min(_TILE_TESTS // (window_pixels * len(stack.channels)), _LARGEST_TILE)
    if not stack.lazy:  # Leave every thread some tiles.
        pixels = min(pixels, max(prod(stack.shape) // 32, 2**17))
    lengths = stack.shape[1:]
    tile = list(lengths)
    # Halve the side that is longest beside its halo, as that adds the least reading.
    while prod(tile) > pixels:
        axis = max(range(3), key=lambda i: (tile[i] - 1) / (halo[i] + 0.01) / (1 + (i == 2)))
        if tile[axis] <= max(halo[axis] // 2, 1):
            break
        tile[axis] = 1 << (tile[axis] - 1).bit_length() - 1

    for axis, stored in sorted(enumerate(_storage_chunks(stack)), key=lambda pair: -pair[0]):
        grown = [*tile]
        grown[axis] = min(max(tile[axis] // stored, 1) * stored, lengths[axis])
        if prod(grown) * stack.length("C") <= _LARGEST_READ:
            tile = grown
    while prod(Grid.regular(stack.shape, (1, *tile)).counts) > MOST_TILES:
        if prod(tile) > _LARGEST_READ or tile == list(lengths):
            raise InputError(f"The image needs over {MOST_TILES:,} tiles: process it in parts.")
        tile = [min(2 * side, length) for side, length in zip(tile, lengths, strict=True)]
    return Grid.regular(stack.shape, (1, *tile))


def checked_grid(stack: Stack, chunks: Any) -> Grid:
    """The (T, Z, Y, X) grid for a user's `chunks`.

    Those are one number, or dask's chunks for every axis, every axis but the channels, or the
    spatial axes. A tile always holds one frame and all its channels.
    """
    spatial = "".join(letter for letter in stack.axes if letter in SPACE)
    by_count = {len(axes): axes for axes in (spatial, stack.label_axes, stack.axes)}
    try:
        chunks = chunks.tolist() if isinstance(chunks, np.ndarray | np.generic) else chunks
        axes = by_count[len(chunks)] if isinstance(chunks, tuple | list) else spatial
        sizes = dict(zip(axes, chunks, strict=True)) if isinstance(chunks, tuple | list) else None
        wanted = chunks if sizes is None else tuple(sizes[letter] for letter in spatial)
        shape = tuple(map(stack.length, spatial))
        if np.any(np.hstack(wanted if sizes else [wanted]) == 0):
            raise ValueError("an empty chunk")
        cuts = dict(zip(spatial, normalize_chunks(wanted, shape, dtype=stack.dtype), strict=True))
        if any(size < 1 or size % 1 for sizes in cuts.values() for size in sizes):
            raise ValueError("not a size")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"chunks must be one positive whole number, or one for each of the axes "
            f"{', '.join(spatial)} or {', '.join(stack.axes)}, not {chunks!r}."
        ) from error
    grid = Grid.from_chunks([cuts.get(letter, (1,) * stack.length(letter)) for letter in GRID_AXES])
    if prod(grid.counts) > MOST_TILES:
        raise InputError(
            f"chunks {chunks!r} makes {prod(grid.counts):,} tiles; the limit is {MOST_TILES:,}."
        )
    return grid


def _storage_chunks(stack: Stack) -> list[int]:
    """Along Z, Y and X; empty for an array that can be read anywhere at no extra cost."""
    source = stack.source
    chunks = source.chunksize if isinstance(source, da.Array) else getattr(source, "chunks", None)
    if not chunks or not all(isinstance(size, int) for size in chunks):
        return []
    by_letter = dict(zip(stack.axes, chunks, strict=True))
    return [by_letter.get(letter, 1) for letter in SPACE]
