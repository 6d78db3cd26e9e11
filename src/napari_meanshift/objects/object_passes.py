"""The passes of `segment_objects`: reduce the image, find objects in blocks, and join those."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Mask, Reals
from napari_meanshift.core.boxes import Box, Grid, Index, grow, within
from napari_meanshift.core.calls import Call, Read
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.result import Tiles
from napari_meanshift.core.runs import Runs
from napari_meanshift.objects.candidates import REACH
from napari_meanshift.objects.choosing import choose_objects
from napari_meanshift.objects.object_parameters import ObjectParameters
from napari_meanshift.objects.outlines import outlined
from napari_meanshift.objects.reading import HALO, Brightness
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.terrain import Terrain
from napari_meanshift.tiling.chunks import tile_grid
from napari_meanshift.tiling.components import connected_components, group_pairs
from napari_meanshift.tiling.numbering import Pieces, put_pieces, raster_ranks, raster_strides
from napari_meanshift.tiling.seams import inner_faces, seams
from napari_meanshift.tiling.workspace import Note, Notes, TileStore, Workspace


def scale_of(image: Image, diameter: float) -> Scale:
    return Scale.of(diameter, image.grid_shape[1:], image.steps)


def widened(block: Sequence[int], image: Image) -> tuple[int, ...]:
    """A (Z, Y, X) block that gains in width the voxels that a thin image denies it in depth."""
    gain = max(block[0] / image.grid_shape[1], 1) ** 0.5
    return (block[0], *(round(side * gain) for side in block[1:]))


def label_objects(
    image: Image, parameters: ObjectParameters, context: Context
) -> tuple[Tiles, Doubles]:
    """The labels, and the merit of each from 1 on. Nothing may be unset."""
    grid, workspace = tile_grid(image, context, HALO), Workspace.choose(image, context)
    progress = context.progress
    assert parameters.diameter is not None
    scale = scale_of(image, parameters.diameter)
    how = Brightness.of(image, parameters)
    reduced, how = how.reduced(image, scale, grid, workspace, progress)
    lattice = block_lattice(image, scale)
    tiles = workspace.tiles("objects", lattice, np.uint32)
    strides = raster_strides(image)

    def block_call(index: Index) -> Call:
        box = lattice.box(index)
        rimmed = grow(box, (0, 1, 1, 1), image.grid_shape)
        seen = grow(scale.in_bins(rimmed), (0, *scale.reach(REACH)), reduced.shape)
        usable = how.usable(image, rimmed)
        inner = within(rimmed, scale.in_pixels(seen))[1:]
        labels = Call(_block_labels, Read(reduced, seen), usable, inner, scale, parameters)
        return Call(_keep_pieces, labels, within(box, rimmed)[1:], tiles, index, strides)

    notes = workspace.run("finding objects", map(block_call, lattice.indices()), progress)
    names = "first", "sizes", "merits"
    blocks = list(notes.only(*names))
    counts = [len(block["first"]) for block in blocks]
    first, sizes, merits = (np.concatenate([b[name] for b in blocks]) for name in names)
    pairs = np.hstack([np.empty((2, 0), int), *_joins(notes, lattice, np.cumsum([0, *counts]))])
    objects, count = group_pairs(len(first), *pairs)

    is_kept = np.bincount(objects, sizes, count) >= (parameters.min_size or 0)
    # Dropped objects are ranked last, so that they leave no gaps.
    ranks = raster_ranks(np.where(is_kept[objects], first, image.n_pixels), objects, count)
    numbers = ((ranks + 1) * is_kept)[objects]
    totals, areas = (np.bincount(numbers, values)[1:] for values in (merits * sizes, sizes))
    return Pieces(tiles, counts).painted(numbers), totals / areas


def block_lattice(image: Image, scale: Scale, in_3d: tuple[int, int] = (96, 160)) -> Grid:
    """Blocks that follow from the shape and the diameter alone, so that chunks never show.

    `in_3d` is the longest side of a volume's block, in reduced pixels and in the image's own.
    """
    reduced_side, side = in_3d if image.is_volume else (1024, 2048)
    block = [min(reduced_side * factor, side) for factor in scale.factors]
    return Grid.even(image.grid_shape, (1, *(widened(block, image) if image.is_volume else block)))


def _block_labels(
    reduced: Reals, usable: Mask | bool, inner: Box, scale: Scale, parameters: ObjectParameters
) -> tuple[Ids, Doubles]:
    terrain, spots = Terrain.of(reduced[0], scale), bool(parameters.spots)
    floor, threshold = (
        terrain.height_of(limit or 0) for limit in (parameters.noise_floor, parameters.threshold)
    )
    labels, merits = choose_objects(terrain, spots, floor, threshold, parameters.split)
    drawn = outlined(labels, scale, inner, spots, parameters.tightness)
    return drawn * usable, merits * terrain.unit


def _keep_pieces(
    found: tuple[Ids, Doubles], core: Box, tiles: TileStore, index: Index, strides: Indices
) -> Note:
    """Keep the connected pieces in `core`. For each face that has a pixel beyond it, note where
    pieces touch it, which they are, and whether this block saw them go on."""
    labels, merits = found
    pieces, count = connected_components(labels[core] - 1)
    runs, of_pieces = Runs.of(pieces + 1), np.zeros(count)
    of_pieces[runs.values - 1] = merits[labels[core][np.unravel_index(runs.starts, runs.shape)]]
    note = {
        "first": put_pieces(tiles, index, pieces, count, strides),
        "sizes": runs.areas(1)[1:],
        "merits": of_pieces,
    }
    for face in inner_faces(tiles.grid, index):
        axis, side = face.axis, core[face.axis]
        edge, beyond = (side.stop - 1, side.stop) if face.end else (side.start, side.start - 1)
        sheets = np.moveaxis(labels[(*core[:axis], slice(None), *core[axis + 1 :])], axis, 0)
        on_face = pieces.take(face.end, axis).ravel()
        at = np.flatnonzero(on_face >= 0)
        goes_on = (sheets[edge] == sheets[beyond]).ravel()[at]
        note[face.key("pieces")] = np.array([at, on_face[at], goes_on], np.int32)
    return note


def _joins(notes: Notes, lattice: Grid, offsets: Indices) -> Iterator[Indices]:
    """The pairs of pieces that both their blocks saw as one, over most of their contact."""
    for blocks, here, there in seams(notes, lattice, "pieces"):
        _, i, j = np.intersect1d(here[0], there[0], assume_unique=True, return_indices=True)
        width = offsets[blocks[1] + 1] - offsets[blocks[1]]
        pairs, pair_of = np.unique(here[1, i] * width + there[1, j], return_inverse=True)
        votes = np.bincount(pair_of, (here[2, i] & there[2, j]) - 0.5)
        yield np.array(np.divmod(pairs[votes > 0], width)) + offsets[blocks, None]
