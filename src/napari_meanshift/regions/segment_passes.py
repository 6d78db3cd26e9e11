"""The passes from an image to a graph of regions. Only that graph is ever held whole."""

from dataclasses import dataclass

import numpy as np

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Pixels, Singles
from napari_meanshift.core.boxes import Box, Grid, Index, grow, within
from napari_meanshift.core.calls import Call, Read
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.result import Tiles
from napari_meanshift.filtering.search import Search
from napari_meanshift.regions.blocks import Grouping, face_names, segment_block, stitch
from napari_meanshift.regions.fragments import absorb_small
from napari_meanshift.regions.graph import Graph, contract
from napari_meanshift.tiling.components import group_pairs
from napari_meanshift.tiling.halos import read_with_halo
from napari_meanshift.tiling.numbering import Pieces, put_pieces, raster_ranks, raster_strides
from napari_meanshift.tiling.workspace import Note, Notes, TileStore, Workspace

Origin = Doubles | None

MOST_BORDERS = 2**30
"""The merging kernel numbers the two ends of each border in 32 bits."""


@dataclass(frozen=True)
class Leaves:
    """The regions from which a tree grows, numbered in raster order."""

    pieces: Pieces
    of_piece: Ids
    sizes: Indices

    def painted(self, lookup: Pixels) -> Tiles:
        """The array in which leaf i has the label `lookup[i + 1]`."""
        return self.pieces.painted(lookup[1:].take(self.of_piece))


def find_leaves(
    image: Image,
    search: Search,
    origin: Origin,
    grid: Grid,
    grouping: Grouping,
    workspace: Workspace,
    progress: Progress,
) -> tuple[Leaves, Graph, float]:
    """The leaves, their graph, and the energy of the fragments that they were made from."""
    has_positions = grouping.method == "modes"
    channels = slice(0, len(image.channels) + 3 * has_positions)
    modes = workspace.tiles("modes", Grid((*grid.edges, (0, channels.stop))), np.float32)

    def search_call(index: Index) -> Call:
        box = grid.box(index)
        patch = read_with_halo(image, box, search.halo)
        return Call(
            _put_modes, modes, index, Call(modes_of, patch, search, box, origin, has_positions)
        )

    workspace.run("searching", map(search_call, grid.indices()), progress)

    lattice = Grid.regular(image.grid_shape, (1, *[grouping.block_side] * 3))
    pieces, strides = workspace.tiles("pieces", lattice, np.uint32), raster_strides(image)

    def block_call(index: Index) -> Call:
        box = lattice.box(index)
        wide = grow(box, (0, *[grouping.margin] * 3), image.grid_shape)
        block, core = Read(modes, (*wide, channels)), within(box, wide)[1:]
        return Call(_put_pieces, pieces, index, block, core, grouping, strides)

    blocks = workspace.run("grouping", map(block_call, lattice.indices()), progress)
    modes.discard()
    graph, joins, counts = _gather(blocks, lattice, grouping, workspace, progress)

    groups, count = group_pairs(len(graph.totals), *joins.T)
    graph = contract(graph, groups, count)
    absorbed, graph = absorb_small(graph, grouping.min_size, by_mean=not grouping.is_tree)
    groups, count = absorbed.take(groups), len(graph.totals)
    ranks = raster_ranks(
        np.concatenate([note["first"] for note in blocks.only("first")]), groups, count
    )
    graph = Graph(graph.totals[np.argsort(ranks)], ranks.take(graph.ends), graph.borders)
    leaves = Leaves(Pieces(pieces, counts), ranks.take(groups), graph.sizes.astype(np.int64))
    energy = sum(float(note["energy"]) for note in blocks.only("energy")) if grouping.is_tree else 0
    return leaves, graph, energy


def modes_of(patch: Patch, search: Search, box: Box, origin: Origin, positions: bool) -> Singles:
    """(Z, Y, X, channels) of the modes in range radii from `origin`, and NaN where excluded."""
    usable, own = patch.usable(), within(box, patch.box)[1:]
    modes = search.shifts(patch.values, usable, patch.box[1:], box[1:], origin, positions)
    modes[: len(patch.values)] += search.space.in_radii(patch.values[:, *own], origin)
    if not usable[own].all():
        modes[:, ~usable[own]] = np.nan
    return np.ascontiguousarray(np.moveaxis(modes, 0, -1))


def _put_modes(tiles: TileStore, index: Index, modes: Singles) -> None:
    tiles.put((*index, 0), modes[None])


def _put_pieces(
    tiles: TileStore, index: Index, block: Singles, core: Box, grouping: Grouping, strides: Indices
) -> Note:
    pieces, notes = segment_block(block[0], core, grouping)
    return {**notes, "first": put_pieces(tiles, index, pieces, len(notes["totals"]), strides)}


def _gather(
    blocks: Notes, lattice: Grid, grouping: Grouping, workspace: Workspace, progress: Progress
) -> tuple[Graph, Ids, list[int]]:
    """The graph of all the pieces, the pairs that stitching joins, and each block's count."""
    numbers = np.arange(len(blocks)).reshape(lattice.counts)
    faces = [
        (int(lower), int(upper), axis)
        for axis in range(3)
        for lower, upper in zip(
            np.delete(numbers, -1, axis + 1).flat, np.delete(numbers, 0, axis + 1).flat, strict=True
        )
    ]

    def stitch_call(lower: int, upper: int, axis: int) -> Call:
        below, above = face_names(axis)
        return Call(
            stitch, blocks.later(lower, *below), blocks.later(upper, *above), axis, grouping
        )

    seams = workspace.run("stitching", (stitch_call(*face) for face in faces), progress)

    totals = [note["totals"] for note in blocks.only("totals")]
    counts = [len(rows) for rows in totals]
    starts = np.cumsum([0, *counts])
    ends, borders, joins = [], [], [np.empty((0, 2), np.int32)]
    for start, note in zip(starts, blocks.only("ends", "borders"), strict=False):
        ends.append((note["ends"] + start).astype(np.int32))
        borders.append(note["borders"])
    for (lower, upper, _), note in zip(faces, seams, strict=True):
        ends.append((note["ends"] + starts[[lower, upper]]).astype(np.int32))
        borders.append(note["borders"])
        joins.append(ends[-1][note["joins"]])
    if max(starts[-1], sum(map(len, ends))) >= MOST_BORDERS:
        raise InputError(
            f"The regions have over {MOST_BORDERS:,} borders: raise min_size, or finest and merge."
        )
    return Graph(*map(np.concatenate, (totals, ends, borders))), np.concatenate(joins), counts
