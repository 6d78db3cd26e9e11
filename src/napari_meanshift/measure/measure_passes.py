"""Passes over labels: summing each region, and painting each with a value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.boxes import Box, Grid, Index, corner_of, within
from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Patch, Stack
from napari_meanshift.core.progress import Progress
from napari_meanshift.measure.moments import Parts, block_parts, combined, joined
from napari_meanshift.tiling.chunks import checked_grid
from napari_meanshift.tiling.running import run


def lattice_of(stack: Stack) -> Grid:
    """The blocks over which sums are taken, whatever the chunks, so that they round alike."""
    block = (1, 32, 256, 256) if stack.is_volume else (1, 1024, 1024, 1024)
    return Grid.regular(stack.shape, block)


def snapped(grid: Grid, steps: Sequence[int]) -> Grid:
    """`grid` with each cut moved back to a multiple of its axis's step."""
    return Grid(
        tuple(
            (*sorted({cut // step * step for cut in cuts[:-1]}), cuts[-1])
            for cuts, step in zip(grid.edges, steps, strict=True)
        )
    )


def sum_regions(labels: Stack, image: Stack | None, chunks: Any, progress: Progress) -> Parts:
    """The sums of each frame's labels, over the picked channels of `image`."""
    grid = lattice = lattice_of(labels)
    if chunks is not None:
        grid = snapped(checked_grid(image or labels, chunks), [cuts[1] for cuts in lattice.edges])
    calls = (
        Call(_sum_tile, labels.read(box), image and image.read(box), lattice)
        for box in grid.boxes()
    )
    blocks = {i: parts for tile in run("measuring", calls, progress) for i, parts in tile.items()}
    return combined(joined([blocks.pop(index) for index in lattice.indices()]))


class Palette:
    """A row of values for each frame and label. Any other label is painted 0."""

    def __init__(self, frames: NDArray[Any], labels: NDArray[Any], values: NDArray[Any]) -> None:
        order = np.lexsort((labels, frames))
        self._frames, self._values = frames[order], values[order]
        self._labels = labels[order].astype(np.int64)

    def paint(self, labels: Stack, box: Box) -> Call:
        """A call that gives the (channels, Z, Y, X) values in `box`."""
        rows = slice(*np.searchsorted(self._frames, [box[0].start, box[0].stop]))
        return Call(_paint_tile, labels.read(box), self._labels[rows], self._values[rows])


def _sum_tile(labels: Patch, image: Patch | None, lattice: Grid) -> dict[Index, Parts]:
    numbers = _label_numbers(labels)
    values = labels.values[:0] if image is None else image.values
    blocks = {}
    for index in lattice.touching(labels.box):
        block = lattice.box(index)
        part = within(block, labels.box)[1:]
        blocks[index] = block_parts(numbers[part], values[:, *part], corner_of(block))
        blocks[index]["label"] = blocks[index]["label"].astype(np.int64)
    return blocks


def _paint_tile(labels: Patch, known: NDArray[np.int64], values: NDArray[Any]) -> NDArray[Any]:
    numbers = _label_numbers(labels).astype(np.int64)
    rows = np.searchsorted(known, numbers)
    rows[np.append(known, 0)[rows] != numbers] = len(known)
    return np.pad(values, ((0, 1), (0, 0))).T[:, rows]


def _label_numbers(labels: Patch) -> NDArray[Any]:
    numbers = labels.values[0]
    if labels.mask is not None:
        numbers = np.where(labels.mask, numbers, 0)
    is_whole = numbers.dtype.kind != "f" or np.array_equal(numbers, np.floor(numbers))
    if not is_whole or numbers.min() < 0 or numbers.max().item() >= 2**63:
        raise InputError("Labels must be whole numbers from 0 up: is this an image instead?")
    return numbers
