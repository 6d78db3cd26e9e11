"""Keeping of each cell only what is connected to its nucleus, across blocks too."""

from collections.abc import Iterator
from math import prod

import numpy as np
from skimage.measure import label

from napari_meanshift.core.arrays import Indices, Pixels
from napari_meanshift.core.boxes import Grid, Index
from napari_meanshift.core.calls import evaluate
from napari_meanshift.core.result import Tiles
from napari_meanshift.tiling.components import group_pairs
from napari_meanshift.tiling.numbering import Pieces
from napari_meanshift.tiling.workspace import Note, Notes, TileStore


def note_pieces(cells: Pixels, nuclei: Pixels, tiles: TileStore, index: Index) -> Note:
    """Keep a block's connected pieces. Note their labels, which of them hold some nucleus, and
    where they touch each face beyond which there is another block."""
    pieces, count = label(cells, connectivity=1, return_num=True)
    tiles.put(index, pieces.astype(np.min_scalar_type(count))[None])
    labels, is_rooted = np.zeros(count + 1, np.uint32), np.zeros(count + 1, bool)
    labels[pieces], is_rooted[pieces[nuclei > 0]] = cells, True
    note = {"labels": labels[1:], "is_rooted": is_rooted[1:]}
    for axis, blocks in enumerate(tiles.grid.counts[1:]):
        for end in (0, -1) if blocks > 1 else ():
            face = pieces.take(end, axis).ravel()
            at = np.flatnonzero(face)
            note[f"face_{axis}_{end}"] = np.array([at, face[at] - 1], np.int32)
    return note


def rooted_cells(tiles: TileStore, notes: Notes) -> Tiles:
    """The labels, from what `note_pieces` kept of every block."""
    names = "labels", "is_rooted"
    blocks = list(notes.only(*names))
    counts = [len(block["labels"]) for block in blocks]
    labels, is_rooted = (np.concatenate([block[name] for block in blocks]) for name in names)
    contacts = _contacts(notes, tiles.grid, np.cumsum([0, *counts]))
    pairs = np.hstack([np.empty((2, 0), int), *contacts])
    groups, count = group_pairs(len(labels), *pairs[:, labels[pairs[0]] == labels[pairs[1]]])
    is_kept = np.bincount(groups, is_rooted, count) > 0
    return Pieces(tiles, counts).painted(labels * is_kept[groups])


def _contacts(notes: Notes, lattice: Grid, offsets: Indices) -> Iterator[Indices]:
    """The pairs of pieces that touch across a face."""
    for number, index in enumerate(lattice.indices()):
        for axis in range(3):
            if index[axis + 1] + 1 < lattice.counts[axis + 1]:
                neighbour = number + prod(lattice.counts[axis + 2 :])
                faces = (number, f"face_{axis}_-1"), (neighbour, f"face_{axis}_0")
                here, there = (evaluate(notes.later(block, name))[name] for block, name in faces)
                _, i, j = np.intersect1d(here[0], there[0], assume_unique=True, return_indices=True)
                pairs = np.unique([here[1, i], there[1, j]], axis=1)
                yield pairs + offsets[[number, neighbour], None]
