"""Keeping of each cell only what is connected to its nucleus, across blocks too."""

from collections.abc import Iterator

import numpy as np
from skimage.measure import label

from napari_meanshift.core.arrays import Indices, Pixels
from napari_meanshift.core.boxes import Grid, Index
from napari_meanshift.core.result import Tiles
from napari_meanshift.tiling.components import group_pairs
from napari_meanshift.tiling.numbering import Pieces
from napari_meanshift.tiling.seams import inner_faces, seams
from napari_meanshift.tiling.workspace import Note, Notes, TileStore


def note_pieces(cells: Pixels, nuclei: Pixels, tiles: TileStore, index: Index) -> Note:
    """Keep a block's connected pieces. Note their labels, which of them hold some nucleus, and
    where they touch each face beyond which there is another block."""
    pieces, count = label(cells, connectivity=1, return_num=True)
    tiles.put(index, pieces.astype(np.min_scalar_type(count))[None])
    labels, is_rooted = np.zeros(count + 1, np.uint32), np.zeros(count + 1, bool)
    labels[pieces], is_rooted[pieces[nuclei > 0]] = cells, True
    note = {"labels": labels[1:], "is_rooted": is_rooted[1:]}
    for face in inner_faces(tiles.grid, index):
        on_face = pieces.take(face.end, face.axis).ravel()
        at = np.flatnonzero(on_face)
        note[face.key("pieces")] = np.array([at, on_face[at] - 1], np.int32)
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
    for blocks, here, there in seams(notes, lattice, "pieces"):
        _, i, j = np.intersect1d(here[0], there[0], assume_unique=True, return_indices=True)
        yield np.unique([here[1, i], there[1, j]], axis=1) + offsets[blocks, None]
