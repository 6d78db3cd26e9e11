"""Passes over labels: summing each region, and painting each with a value."""

from operator import getitem

import numpy as np

from napari_meanshift.core.arrays import Indices, Pixels
from napari_meanshift.core.boxes import Box, Grid, Index, corner_of, within
from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.operation import Context
from napari_meanshift.core.result import Tiles
from napari_meanshift.measure.moments import RegionSums, block_parts, combined, joined
from napari_meanshift.stains.unmixing import Unmixing
from napari_meanshift.tiling.chunks import checked_grid
from napari_meanshift.tiling.running import run


def summing_lattice(image: Image) -> Grid:
    """The blocks over which sums are taken, whatever the chunks, so that they round alike."""
    block = (1, 32, 256, 256) if image.is_volume else (1, 1024, 1024, 1024)
    return Grid.regular(image.grid_shape, block)


def painting_grid(image: Image, context: Context) -> Grid:
    return summing_lattice(image) if context.chunks is None else checked_grid(image, context.chunks)


def summing_grid(image: Image, context: Context) -> Grid:
    """The tiles that are read at a time, each made of whole blocks of the lattice."""
    return painting_grid(image, context).snapped([cuts[1] for cuts in summing_lattice(image).edges])


def sum_regions(
    labels: Image, image: Image | None, context: Context, unmixing: Unmixing | None = None
) -> RegionSums:
    """The sums of each frame's labels, over the picked channels of `image` and then its stains."""
    lattice, grid = summing_lattice(labels), summing_grid(image or labels, context)
    calls = (
        Call(_sum_tile, labels.read(box), image and image.read(box), lattice, unmixing)
        for box in grid.boxes()
    )
    blocks = {}
    for tile in run("measuring", calls, context.progress):
        blocks.update(tile)
    return combined(joined([blocks.pop(index) for index in lattice.indices()]))


class Palette:
    """A row of values for each frame and label of a label `image`. Any other label is painted 0."""

    def __init__(self, frames: Pixels, labels: Pixels, values: Pixels, image: Image) -> None:
        order = np.lexsort((labels, frames))
        self._frames, self._values = frames[order], values[order]
        self._labels, self._image = labels[order].astype(np.int64), image

    def paint(self, box: Box) -> Call:
        """A call that gives the (channels, Z, Y, X) values in `box`."""
        rows = slice(*np.searchsorted(self._frames, [box[0].start, box[0].stop]))
        return Call(_paint_tile, self._image.read(box), self._labels[rows], self._values[rows])

    def label_tiles(self, grid: Grid) -> Tiles:
        """The first value of each row, as new labels."""
        return Tiles(grid, lambda box: Call(getitem, self.paint(box), 0), self._values.dtype)


def _sum_tile(
    labels: Patch, image: Patch | None, lattice: Grid, unmixing: Unmixing | None
) -> dict[Index, RegionSums]:
    numbers = label_numbers(labels)
    values = labels.values[:0] if image is None else image.values
    blocks = {}
    for index in lattice.touching(labels.box):
        block = lattice.box(index)
        part = within(block, labels.box)[1:]
        own = with_densities(values[:, *part], unmixing)
        blocks[index] = block_parts(numbers[part], own, corner_of(block))
        blocks[index]["label"] = blocks[index]["label"].astype(np.int64)
    return blocks


def with_densities(values: Pixels, unmixing: Unmixing | None) -> Pixels:
    """The channels of (channels, Z, Y, X) `values`, and then any stains."""
    if unmixing is None:
        return values
    stains = np.where(np.isfinite(values).all(axis=0), unmixing.densities(values), np.nan)
    return np.concatenate([values, stains])


def _paint_tile(labels: Patch, known: Indices, values: Pixels) -> Pixels:
    numbers = label_numbers(labels).astype(np.int64)
    rows = np.searchsorted(known, numbers)
    rows[np.append(known, 0)[rows] != numbers] = len(known)
    return np.pad(values, ((0, 1), (0, 0))).T[:, rows]


def label_numbers(labels: Patch) -> Pixels:
    numbers = labels.values[0]
    if labels.mask is not None:
        numbers = np.where(labels.mask, numbers, 0)
    is_whole = numbers.dtype.kind != "f" or np.array_equal(numbers, np.floor(numbers))
    if not is_whole or numbers.min() < 0 or numbers.max().item() >= 2**63:
        raise InputError("Labels must be whole numbers from 0 up: is this an image instead?")
    return numbers
