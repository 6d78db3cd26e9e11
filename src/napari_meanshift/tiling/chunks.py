"""The tiles in which a pass is run: the user's chunks, or a default."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from dask.array.core import normalize_chunks

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.axes import GRID_AXES, SPACE
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Chunks, Context

_TILE_TESTS = 2**27
"""Pixels × window × channels in a default tile: a few tenths of a second, so Cancel is prompt."""
_LONG_TASK, _LONG_TASKS_FROM = 8, 2**26
"""With nobody to cancel, a large image gets tasks this many times as long, which read less halo."""
_SMALLEST_TILE, _USUAL_TILE, _LARGEST_TILE = 2**17, 2**21, 2**25
_FEWEST_TILES, _MANY_TILES = 8, 50_000
_CACHED_WHOLE = 2**24
"""An opened image of no more values keeps its decoded chunks, so their shape does not matter."""
_TASK_IN_PIXELS = 2**16
_MOST_WASTE = 20
"""A tile is made larger than usual if each pixel would be prepared and decoded more often."""
MOST_TILES = 2_000_000
"""dask needs a few kilobytes for each."""


def tile_grid(
    image: Image, context: Context, halo: Sequence[int] = (0, 0, 0), work: int = 1
) -> Grid:
    """The (T, Z, Y, X) grid for a pass with that halo, and that many tests for each pixel."""
    if context.chunks is not None:
        return checked_grid(image, context.chunks)
    if not context.is_attended and image.n_pixels >= _LONG_TASKS_FROM:
        work = max(work // _LONG_TASK, 1)
    total, lengths, stored = image.n_pixels, image.grid_shape[1:], _storage_chunks(image)
    shared_out = max(total // _FEWEST_TILES, _SMALLEST_TILE)
    wanted = min(_TILE_TESTS // (work * len(image.channels)), _USUAL_TILE, shared_out)
    wanted = max(wanted, total // _MANY_TILES, prod(max(2 * margin, 1) for margin in halo) // 8)
    largest = min(_LARGEST_TILE // image.length("C"), max(2 * shared_out, wanted))

    # Try every tile whose sides are powers of two, on which storage chunks usually fall.
    sides = [np.minimum(2.0 ** np.arange((n - 1).bit_length() + 1), n) for n in lengths]
    pixels = reduce(np.multiply.outer, sides)
    waste = _TASK_IN_PIXELS / pixels
    for chunk in ([1, 1, 1], stored):  # A pixel is prepared for each tile, and decoded for each.
        waste += reduce(np.multiply.outer, map(_rereading, sides, halo, chunk, lengths))
    allowed = max(min(wanted, largest), 1)
    while waste[pixels <= allowed].min() > _MOST_WASTE and 2 * allowed <= largest:
        allowed *= 2
    best = np.unravel_index(np.where(pixels <= allowed, waste, np.inf).argmin(), waste.shape)
    tile = [int(choices[i]) for choices, i in zip(sides, best, strict=True)]
    grid = Grid.regular(image.grid_shape, (1, *tile))
    if prod(grid.counts) > MOST_TILES:
        raise InputError(f"The image needs over {MOST_TILES:,} tiles: process it in parts.")
    return grid


def _rereading(sides: Doubles, halo: int, stored: int, length: int) -> Doubles:
    """How often a pixel is read along one axis, on average, for tiles of each of these sides."""
    part = np.minimum(sides, stored)
    span = np.maximum(sides, stored) + 2 * part * np.ceil(halo / part)
    # A whole axis is given a halo too: favouring it would make needles, which store badly.
    return np.minimum(span, length + 2 * halo) / sides


def check_chunks(image: Image, chunks: Chunks | None) -> None:
    """Refuse bad `chunks` before the parameters that a default would need are estimated."""
    if chunks is not None:
        checked_grid(image, chunks)


def checked_grid(image: Image, chunks: Any) -> Grid:
    """The (T, Z, Y, X) grid for a user's `chunks`.

    Those are one number, or dask's chunks for every axis, every axis but the channels, or the
    spatial axes. A tile always holds one frame and all its channels.
    """
    spatial = image.geometry.spatial_axes
    by_count = {len(axes): axes for axes in (spatial, image.label_axes, image.axes)}
    try:
        chunks = chunks.tolist() if isinstance(chunks, np.ndarray | np.generic) else chunks
        axes = by_count[len(chunks)] if isinstance(chunks, tuple | list) else spatial
        sizes = dict(zip(axes, chunks, strict=True)) if isinstance(chunks, tuple | list) else None
        wanted = chunks if sizes is None else tuple(sizes[letter] for letter in spatial)
        shape = tuple(map(image.length, spatial))
        if np.any(np.hstack(wanted if sizes else [wanted]) == 0):
            raise ValueError("an empty chunk")
        cuts = dict(zip(spatial, normalize_chunks(wanted, shape, dtype=image.dtype), strict=True))
        if any(size < 1 or size % 1 for sizes in cuts.values() for size in sizes):
            raise ValueError("not a size")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"chunks must be one positive whole number, or one for each of the axes "
            f"{', '.join(spatial)} or {', '.join(image.axes)}, not {chunks!r}."
        ) from error
    grid = Grid.from_chunks([cuts.get(letter, (1,) * image.length(letter)) for letter in GRID_AXES])
    if prod(grid.counts) > MOST_TILES:
        raise InputError(
            f"chunks {chunks!r} makes {prod(grid.counts):,} tiles; the limit is {MOST_TILES:,}."
        )
    return grid


def _storage_chunks(image: Image) -> list[int]:
    """Along Z, Y and X: what must be decoded whole. dask computes each of its chunks only once."""
    chunks = getattr(image.pixels, "chunks", ())
    is_regular = chunks and all(isinstance(size, int) for size in chunks)
    if not is_regular or prod(image.shape) <= _CACHED_WHOLE:
        return [1, 1, 1]
    by_letter = dict(zip(image.axes, chunks, strict=True))
    return [by_letter.get(letter, 1) for letter in SPACE]
