"""The passes that grow cells: reduce the image, survey its background, grow in blocks, and join."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_meanshift.cells.cell_inputs import stain_of
from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.cells.growth.growth_background import (
    BACKGROUND_REACH,
    coarse_scale,
    survey_background,
)
from napari_meanshift.cells.growth.growth_extents import Surroundings, grown
from napari_meanshift.cells.growth.growth_pieces import note_pieces, rooted_cells
from napari_meanshift.cells.growth.growth_rings import ring_tiles
from napari_meanshift.cells.growth.growth_signal import SIGNAL_REACH, Signal
from napari_meanshift.cells.nucleus_seeds import largest_in_bins, read_nuclei
from napari_meanshift.core.arrays import Mask, Pixels, Singles
from napari_meanshift.core.boxes import Box, Grid, Index, grow, shape_of, within
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.result import Tiles
from napari_meanshift.objects.object_passes import block_lattice
from napari_meanshift.objects.reading import HALO, Brightness
from napari_meanshift.objects.resampling import enlarged, reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.tiling.chunks import tile_grid
from napari_meanshift.tiling.workspace import Note, TileStore, Workspace

_WIDTH_IN_2D, _WIDTH_IN_3D = 24, 10
"""About how many reduced pixels a nucleus is wide."""
_BLOCK_IN_3D = 96, 192


def growth_scale(image: Image, nucleus: float) -> Scale:
    width = _WIDTH_IN_3D if image.is_volume else _WIDTH_IN_2D
    return Scale.of(nucleus, image.grid_shape[1:], image.steps, width)


def stain_reading(parameters: CellParameters) -> Brightness:
    return Brightness(None, parameters.dark and parameters.stain == "cytoplasm")


def grow_cells(image: Image, parameters: CellParameters, context: Context) -> Tiles:
    """The image has labels as `beside["nuclei"]`, and nothing that the stain needs is unset."""
    assert parameters.distance is not None
    if parameters.stain == "none":
        return ring_tiles(image, parameters.distance)
    assert parameters.nucleus_diameter is not None
    image, progress = stain_of(image), context.progress
    grid, workspace = tile_grid(image, context, HALO), Workspace.choose(image, context)
    scale = growth_scale(image, parameters.nucleus_diameter)
    coarse = coarse_scale(scale)
    reduced, how = stain_reading(parameters).reduced(image, scale, grid, workspace, progress)
    coarse_bin = np.multiply(scale.factors, coarse.factors).tolist()
    lattice = block_lattice(image, scale, _BLOCK_IN_3D).snapped((1, *coarse_bin))
    bins, coarse_bins = lattice.binned((1, *scale.factors)), lattice.binned((1, *coarse_bin))
    surveyed = _survey_lattice(coarse_bins.shape, image)
    blocks = _Blocks(
        parameters,
        scale,
        coarse,
        reduced,
        seeds=workspace.tiles("seeds", bins, np.uint32),
        coarse_signal=workspace.tiles("coarse signal", coarse_bins, np.float64),
        coarse_seeds=workspace.tiles("coarse seeds", coarse_bins, bool),
        surveys=[workspace.tiles(name, surveyed, np.float64) for name in Surroundings._fields],
        pieces=workspace.tiles("cells", lattice, np.uint32),
    )
    boxes = list(zip(lattice.indices(), lattice.boxes(), strict=True))
    calls = (Call(blocks.coarsen, index, read_nuclei(image, box)) for index, box in boxes)
    workspace.run("reading the nuclei", calls, progress)
    calls = (Call(blocks.survey, index) for index in surveyed.indices())
    workspace.run("finding the background", calls, progress)
    calls = (
        Call(blocks.fill, index, read_nuclei(image, box), how.usable(image, box))
        for index, box in boxes
    )
    return rooted_cells(blocks.pieces, workspace.run("growing cells", calls, progress))


def _survey_lattice(shape: Sequence[int], image: Image) -> Grid:
    return Grid.even(shape, (1, *[96 if image.is_volume else 1024] * 3))


@dataclass(frozen=True)
class _Blocks:
    """The work on one block in each pass, with the stores that the passes share."""

    parameters: CellParameters
    scale: Scale
    coarse: Scale
    reduced: TileStore
    seeds: TileStore
    coarse_signal: TileStore
    coarse_seeds: TileStore
    surveys: Sequence[TileStore]
    """One for each field of `Surroundings`."""
    pieces: TileStore

    def coarsen(self, index: Index, nuclei: Pixels) -> None:
        box, factors = self.seeds.grid.box(index), self.coarse.factors
        seen = grow(box, (0, *self.scale.reach(SIGNAL_REACH)), self.seeds.shape)
        signal, own = self._signal(seen), within(box, seen)[1:]
        seeds = largest_in_bins(nuclei, self.scale.factors)
        outside = np.where(signal.known[own] & (seeds == 0), signal.values[own], np.nan)
        self.seeds.put(index, seeds[None])
        self.coarse_signal.put(index, reduce(outside.astype(float), factors)[None] + signal.zero)
        self.coarse_seeds.put(index, reduce((seeds > 0).astype(np.float32), factors)[None] > 0.25)

    def survey(self, index: Index) -> None:
        box = self.surveys[0].grid.box(index)
        seen = grow(box, (0, *self.coarse.reach(BACKGROUND_REACH)), self.coarse_seeds.shape)
        given = self.coarse_signal[seen][0], self.coarse_seeds[seen][0]
        found = survey_background(*given, self.coarse)
        for store, values in zip(self.surveys, found, strict=True):
            store.put(index, np.asarray(values)[None][within(box, seen)])

    def fill(self, index: Index, nuclei: Pixels, usable: Mask | bool) -> Note:
        # A cell that reaches the block must be seen with a good part of its nucleus.
        margin = self.scale.reach((self.parameters.distance or 0) / self.scale.diameter + 0.5)
        seen = grow(self.seeds.grid.box(index), (0, *margin), self.seeds.shape)
        cells = self.seeds[seen][0]
        if cells.any():
            signal = self._signal(seen)
            around = self._surroundings(seen, signal.zero)
            cells = grown(signal, cells, around, self.scale, self.parameters)
        rimmed = grow(self.seeds.grid.box(index), (0, 1, 1, 1), self.seeds.shape)
        pixels = self.scale.in_pixels(rimmed)
        cells = enlarged(cells[within(rimmed, seen)[1:]], self.scale.factors, shape_of(pixels)[1:])
        cells = cells[within(self.pieces.grid.box(index), pixels)[1:]]
        return note_pieces(np.where(nuclei > 0, nuclei, cells * usable), nuclei, self.pieces, index)

    def _signal(self, box: Box) -> Signal:
        return Signal.of(self.reduced[box][0], self.scale, self.parameters.stain == "phase")

    def _surroundings(self, box: Box, zero: float) -> Surroundings:
        background, typical, confluent = self.surveys
        is_confluent = self._refined(confluent, box) > 0.5
        return Surroundings(
            self._refined(background, box, zero), self._refined(typical, box), is_confluent
        )

    def _refined(self, store: TileStore, box: Box, zero: float = 0) -> Singles:
        """A coarse field less `zero`, interpolated at the reduced pixels of `box`."""
        sides = zip(box[1:], self.coarse.factors, store.shape[1:], strict=True)
        places = [((np.r_[side] + 0.5) / n - 0.5).clip(0, length - 1) for side, n, length in sides]
        read = [slice(int(at[0]), int(np.ceil(at[-1])) + 1) for at in places]
        values = (store[(box[0], *read)][0] - zero).astype(np.float32)
        for axis, (at, side) in enumerate(zip(places, read, strict=True)):
            below, above = (
                values.take(f(at).astype(int) - side.start, axis) for f in (np.floor, np.ceil)
            )
            values = below + (above - below) * (at % 1).astype(np.float32).reshape(
                -1, *[1] * (2 - axis)
            )
        return values
