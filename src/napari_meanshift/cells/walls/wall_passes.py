"""The passes that find cells within membranes: reduce, search in blocks, and join their graphs."""

from collections.abc import Iterator

import numpy as np

from napari_meanshift.cells.cell_inputs import stain_of
from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.cells.nucleus_seeds import read_nuclei
from napari_meanshift.cells.walls.wall_blocks import RING, BlockPlace, WallBlock, search_block
from napari_meanshift.cells.walls.wall_graph import CUT, borders_of
from napari_meanshift.cells.walls.wall_heights import REACH, wall_scale
from napari_meanshift.cells.walls.wall_tree import WallPieces, WallTree
from napari_meanshift.core.arrays import Ids, Indices, Mask, Singles
from napari_meanshift.core.boxes import Grid, Index, grow, overlap, shape_of, whole
from napari_meanshift.core.calls import Call, Read
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.objects.object_passes import block_lattice
from napari_meanshift.objects.reading import HALO, Brightness
from napari_meanshift.regions.graph import Graph, contract
from napari_meanshift.tiling.chunks import tile_grid
from napari_meanshift.tiling.components import group_pairs, relabel
from napari_meanshift.tiling.numbering import Pieces, put_pieces, raster_strides
from napari_meanshift.tiling.seams import inner_faces, seams
from napari_meanshift.tiling.workspace import Note, Notes, TileStore, Workspace

_BLOCK_IN_3D = 128, 224


def wall_reading(parameters: CellParameters) -> Brightness:
    return Brightness(None, parameters.dark, has_walls=True)


def search_walls(
    image: Image, seeded: Image, parameters: CellParameters, context: Context
) -> WallTree:
    """`seeded` is the image with the labels of its nuclei, if any. Nothing needed is unset."""
    assert parameters.diameter is not None
    stain = stain_of(image)
    scale = wall_scale(parameters.diameter, image.grid_shape[1:], image.steps)
    grid, workspace = tile_grid(stain, context, HALO), Workspace.choose(image, context)
    reduced, how = wall_reading(parameters).reduced(stain, scale, grid, workspace, context.progress)
    lattice = block_lattice(image, scale, _BLOCK_IN_3D).snapped((1, *scale.factors))
    strides = raster_strides(image)
    tiles = workspace.tiles("pieces", lattice, np.uint32)

    def block_call(index: Index) -> Call:
        box = lattice.box(index)
        core = scale.in_bins(box)
        ringed, seen = (grow(core, (0, *scale.reach(x)), reduced.shape) for x in (RING, REACH))
        place = BlockPlace(core[1:], ringed[1:], seen[1:], shape_of(box)[1:])
        around = overlap(scale.in_pixels(ringed), whole(image.grid_shape))
        nuclei = read_nuclei(seeded, around) if "nuclei" in seeded.beside else None
        contrast = parameters.wall_contrast or 0
        block = Call(search_block, Read(reduced, seen), nuclei, place, scale, contrast)
        return Call(_keep_block, block, how.usable(stain, box), tiles, index, strides)

    notes = workspace.run("finding walls", map(block_call, lattice.indices()), context.progress)
    return WallTree(image, seeded, parameters, *_joined(notes, tiles))


def _keep_block(
    block: WallBlock, usable: Mask | bool, tiles: TileStore, index: Index, strides: Indices
) -> Note:
    pieces = block.pieces if usable is True else np.where(usable, block.pieces, -1)
    count = len(block.piece_regions)
    note = {
        **block.graph._asdict(),
        "region_nuclei": block.region_nuclei,
        "piece_regions": block.piece_regions,
        "piece_nuclei": block.piece_nuclei,
        "first": put_pieces(tiles, index, pieces, count, strides),
        "sizes": np.bincount(pieces.ravel() + 1, minlength=count + 1)[1:],
    }
    for face in inner_faces(tiles.grid, index):
        for name, values in ("regions", block.regions), ("heights", block.heights):
            note[face.key(name)] = values.take(face.end, face.axis).ravel()
    return note


def _joined(notes: Notes, tiles: TileStore) -> tuple[Graph, Indices, WallPieces]:
    """The graph of all the blocks, the label of the nucleus in each region, and the pieces."""

    def columns(name: str) -> list[np.ndarray]:
        return [note[name] for note in notes.only(name)]

    totals, piece_regions = columns("totals"), columns("piece_regions")
    offsets = np.cumsum([0, *map(len, totals)], dtype=np.int32)
    borders = [
        (note["ends"] + offset, note["borders"])
        for note, offset in zip(notes.only("ends", "borders"), offsets, strict=False)
    ]
    borders += _seam_borders(notes, tiles.grid, offsets)
    graph = Graph(np.concatenate(totals), *map(np.concatenate, zip(*borders, strict=True)))
    graph.totals[:, CUT] = 0

    # Tracked nuclei keep their labels from frame to frame, so each is known by both.
    frames, counts = [index[0] for index in tiles.grid.indices()], list(map(len, piece_regions))
    nuclei, piece_nuclei = (np.concatenate(columns(x)) for x in ("region_nuclei", "piece_nuclei"))
    keys = np.repeat(frames, np.diff(offsets)) << 32 | nuclei
    holders = np.flatnonzero(nuclei)
    known, first, which = np.unique(keys[holders], return_index=True, return_inverse=True)
    groups, count = group_pairs(len(nuclei), holders, holders[first][which])
    region_nuclei = np.zeros(count, np.int64)
    region_nuclei[groups[holders]] = nuclei[holders]

    piece_keys = np.repeat(frames, counts) << 32 | piece_nuclei
    places = np.searchsorted(known, piece_keys)
    is_held = np.append(known, -1)[places] == piece_keys
    owners = np.where(is_held, np.append(groups[holders[first]], -1)[places], -1)
    own = np.concatenate(piece_regions)
    regions = relabel(np.where(own >= 0, own + np.repeat(offsets[:-1], counts), -1), groups)
    first, sizes = (np.concatenate(columns(name)) for name in ("first", "sizes"))
    pieces = WallPieces(Pieces(tiles, counts), regions, piece_nuclei, owners, first, sizes)
    return contract(graph, groups, count), region_nuclei, pieces


def _seam_borders(notes: Notes, lattice: Grid, offsets: Ids) -> Iterator[tuple[Ids, Singles]]:
    """The borders between the regions of neighbouring blocks."""
    both = zip(seams(notes, lattice, "regions"), seams(notes, lattice, "heights"), strict=True)
    for (blocks, *sides), (_, *heights) in both:
        regions = np.column_stack(sides)
        is_usable = (regions >= 0).all(axis=1)
        # Counted within the pair, as the work grows with the number of regions.
        known, faces = np.unique(regions[is_usable] + offsets[blocks], return_inverse=True)
        ends, borders = borders_of(faces, np.column_stack(heights)[is_usable], len(known))
        yield known[ends], borders.copy()
