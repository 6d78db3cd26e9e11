"""One block of a membrane image: its basins, merged a little, and drawn as pieces at full size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_meanshift.cells.cell_parameters import FINEST_MERGE
from napari_meanshift.cells.nucleus_seeds import nearest_seeds, numbered
from napari_meanshift.cells.walls.wall_graph import (
    FLOOR,
    SIZE,
    SQUARED_FLOOR,
    merge_walls,
    wall_basins,
    wall_graph,
)
from napari_meanshift.cells.walls.wall_heights import denoised, wall_heights
from napari_meanshift.core.arrays import Ids, Indices, Mask, Pixels, Reals, Singles
from napari_meanshift.core.boxes import Box, shape_of, within
from napari_meanshift.objects.filters import smooth
from napari_meanshift.objects.resampling import enlarged
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import Terrain
from napari_meanshift.regions.graph import Graph, contract
from napari_meanshift.tiling.components import connected_components, relabel

RING = 0.12
"""In diameters: what a nucleus that no membrane encloses keeps around it."""
_SINKING, _SINKING_BLUR = 0.45, 0.06
"""How much a nucleus lowers the heights, so that its cell drains to it; and the σ in diameters."""


class BlockPlace(NamedTuple):
    """(Z, Y, X) boxes of the whole reduced image, and the block's shape in the image's pixels."""

    core: Box
    ringed: Box
    """With room for the rings of the nuclei around it."""
    seen: Box
    shape: tuple[int, ...]


class WallBlock(NamedTuple):
    """A *piece* is the part of a region that lies in one nucleus or its ring, or in none."""

    graph: Graph
    regions: Ids
    """At reduced size, as are the `heights`."""
    heights: Singles
    region_nuclei: Indices
    """The label of the nucleus in each region, or 0."""
    pieces: Ids
    piece_regions: Ids
    """−1 for a piece that is a nucleus, and so belongs to that one's region."""
    piece_nuclei: Indices


def search_block(
    reduced: Reals, nuclei: Pixels | None, place: BlockPlace, scale: Scale, wall_contrast: float
) -> WallBlock:
    """`reduced` covers `place.seen`, and `nuclei`, at full size, `place.ringed`."""
    terrain, core = Terrain.of(reduced[0], scale), within(place.core, place.seen)
    blurred, usable = denoised(terrain.heights, scale), terrain.usable[core]
    heights = wall_heights(terrain, blurred, wall_contrast)[core]
    labels, seeds = (np.zeros(1, np.uint32), None) if nuclei is None else numbered(nuclei)
    inner = within(place.core, place.ringed)
    coarse = np.zeros(shape_of(place.ringed), np.int32) if seeds is None else _binned(seeds, scale)
    if len(labels) > 1:
        sunk = smooth((coarse > 0).astype(np.float32), scale.pixels(_SINKING_BLUR))[inner]
        heights = heights - _SINKING * sunk
    own = coarse[inner] * usable

    basins = wall_basins(heights, usable, scale)
    basins, count = connected_components(np.where(own > 0, basins.max() + own, basins))
    graph = wall_graph(basins, count, heights, scale, own > 0, *_ends(terrain, core))
    _add_floors(graph, basins, blurred[core], terrain)
    groups, count = merge_walls(graph, FINEST_MERGE).groups(count, FINEST_MERGE)
    regions, region_nuclei = relabel(basins, groups), np.zeros(count, np.int64)
    region_nuclei[regions[own > 0]] = labels[own[own > 0]]

    nearest, distances = nearest_seeds(coarse, scale.steps)
    rings = (nearest * (distances <= RING))[inner].astype(np.int64)
    pieces, kinds = _pieces(regions, rings * (count + 1), scale, place.shape)
    piece_nuclei, piece_regions = np.divmod(kinds, count + 1)
    if seeds is not None:
        start = np.multiply([side.start for side in inner], scale.factors)
        fine = seeds[tuple(map(slice, start, start + place.shape))]
        pieces = np.where(fine > 0, fine + (len(kinds) - 1), pieces)
        piece_nuclei = np.append(piece_nuclei, np.arange(1, len(labels)))
        piece_regions = np.pad(piece_regions, (0, len(labels) - 1))
    graph = contract(graph, groups, count)
    piece_regions = (piece_regions - 1).astype(np.int32)
    piece_labels = labels[piece_nuclei].astype(np.int64)
    return WallBlock(graph, regions, heights, region_nuclei, pieces, piece_regions, piece_labels)


def _binned(seeds: Ids, scale: Scale) -> Ids:
    """The value in the middle of each bin. A seed too small for that takes one bin of its own."""
    sides = zip(seeds.shape, scale.factors, strict=True)
    coarse = seeds[np.ix_(*((np.arange(0, n, f) + f // 2).clip(max=n - 1) for n, f in sides))]
    is_missed = np.bincount(coarse.ravel(), minlength=seeds.max() + 1) == 0
    if is_missed[1:].any():
        at = np.argwhere(is_missed[seeds] & (seeds > 0))
        at = at[np.unique(seeds[*at.T], return_index=True)[1]]
        coarse[*(at // scale.factors).T] = seeds[*at.T]
    return coarse


def _add_floors(graph: Graph, basins: Ids, values: Singles, terrain: Terrain) -> None:
    lowest = np.full(len(graph.totals) + 1, np.inf, np.float32)
    np.minimum.at(lowest, basins.ravel(), values.ravel())
    sizes = graph.totals[:, SIZE]
    floors = terrain.lowest + terrain.unit * lowest[:-1].astype(np.float64)
    graph.totals[:, FLOOR], graph.totals[:, SQUARED_FLOOR] = sizes * floors, sizes * floors**2


def _ends(terrain: Terrain, core: Box) -> Iterator[Mask]:
    """The pixels of the core at which the usable image ends, and then those on a seam."""
    beyond = np.pad(~terrain.usable, 1, constant_values=True)
    elsewhere = np.pad(np.ones(terrain.usable.shape, bool), 1)
    inner = tuple(slice(side.start + 1, side.stop + 1) for side in core)
    elsewhere[inner] = False
    for outside in beyond, elsewhere:
        touches = np.zeros(shape_of(core), bool)
        for axis in terrain.scale.axes:
            for step in -1, 1:
                side = slice(inner[axis].start + step, inner[axis].stop + step)
                touches |= outside[(*inner[:axis], side, *inner[axis + 1 :])]
        yield touches


def _pieces(
    regions: Ids, offsets: Indices, scale: Scale, shape: tuple[int, ...]
) -> tuple[Ids, Indices]:
    """At full size; and for each piece its offset plus its region plus 1."""
    if offsets.any():
        known, places = np.unique((offsets + regions + 1) * (regions >= 0), return_inverse=True)
        return enlarged(places.astype(np.int32), scale.factors, shape), known
    return enlarged(regions + 1, scale.factors, shape), np.arange(regions.max() + 2)
