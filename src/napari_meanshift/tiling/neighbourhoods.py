"""Reading one frame of a movie, only around given boxes."""

from collections.abc import Iterator
from math import prod

import numpy as np

from napari_meanshift.core.arrays import Indices
from napari_meanshift.core.boxes import shape_of, whole
from napari_meanshift.core.calls import Call, evaluate
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.tiling.running import run

_SHORTEST_TILE = 64
_TILE_WITHOUT_CHUNKS = 256
_BYTES_AT_ONCE = 2**27


def read_around(
    image: Image, frame: int, starts: Indices, stops: Indices
) -> Iterator[tuple[Indices, Patch]]:
    """Groups of the boxes (rows of z, y, x), each with a patch that holds the whole group.

    Boxes are grouped by storage chunk, so that a chunk is not decoded once for each of them.
    """
    time = slice(frame, frame + 1)
    if not image.is_lazy:
        yield np.arange(len(starts)), evaluate(image.read((time, *whole(image.grid_shape[1:]))))
        return
    starts, stops = np.maximum(starts, 0), np.minimum(stops, image.grid_shape[1:])
    _, height, width = image.grid_shape[1:]
    tiles = (starts + stops) // 2 // _tile(image) @ np.array([height * width, width, 1])
    order = np.argsort(tiles, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1)
    reads: list[Call] = []
    size = 0
    for done, rows in enumerate(groups, 1):
        box = tuple(map(slice, starts[rows].min(0).tolist(), stops[rows].max(0).tolist()))
        reads.append(image.read((time, *box)))
        size += prod(shape_of(box)) * image.length("C") * image.dtype.itemsize
        if size > _BYTES_AT_ONCE or done == len(groups):
            yield from zip(groups[done - len(reads) : done], run("reading", reads), strict=True)
            reads, size = [], 0


def _tile(image: Image) -> list[int]:
    chunks = getattr(image.pixels, "chunksize", None) or getattr(image.pixels, "chunks", None)
    sides = dict(zip(image.axes, chunks or (), strict=False))
    return [max(sides.get(letter, _TILE_WITHOUT_CHUNKS), _SHORTEST_TILE) for letter in "ZYX"]
