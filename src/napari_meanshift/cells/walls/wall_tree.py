"""The cells within membranes at every value of `merge`, without searching again."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_meanshift.cells.cell_parameters import FINEST_MERGE, CellParameters
from napari_meanshift.cells.walls.enclosures import is_cell
from napari_meanshift.cells.walls.wall_graph import HIGHEST_COST, merge_walls
from napari_meanshift.core.arrays import Ids, Indices, Pixels
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.result import Result
from napari_meanshift.regions.graph import Graph, contract
from napari_meanshift.tiling.components import relabel
from napari_meanshift.tiling.numbering import Pieces, raster_ranks


class WallPieces(NamedTuple):
    """The stored pieces, and a row for each."""

    stored: Pieces
    regions: Ids
    """−1 for none, as in a nucleus."""
    nuclei: Indices
    """The label of the nucleus in which, or in whose ring, it lies; or 0."""
    owners: Ids
    """The region of that nucleus, or −1."""
    first: Indices
    sizes: Indices


class WallTree:
    """Regions between walls, and the level at which each wall dissolves."""

    finest = FINEST_MERGE

    def __init__(
        self,
        image: Image,
        seeded: Image,
        parameters: CellParameters,
        graph: Graph,
        region_nuclei: Indices,
        pieces: WallPieces,
    ) -> None:
        self._image, self._beside, self._pieces = image, seeded.beside, pieces
        self._graph, self._nuclei = graph, region_nuclei
        self._merges = merge_walls(graph, HIGHEST_COST)
        self.parameters, self.merge = parameters, parameters.merge or self.finest
        self.heights = self._merges.heights.clip(self.finest)
        self.sizes = np.insert(pieces.sizes, 0, 0)

    def lookup(self, merge: float | None = None) -> Pixels:
        """The label of each piece, after a 0 for the pixels that are in none."""
        merge, pieces = self.merge if merge is None else merge, self._pieces
        groups, count = self._merges.groups(len(self._nuclei), merge)
        regions, owners = relabel(pieces.regions, groups), relabel(pieces.owners, groups)
        # One entry more stands for no region, which is −1.
        is_kept = np.append(is_cell(contract(self._graph, groups, count), merge), False)
        labels = np.zeros(count + 1, np.int64)
        np.maximum.at(labels, groups, self._nuclei)

        is_bare = is_kept[regions] & (labels[regions] == 0) & (pieces.sizes > 0)
        bare, which = np.unique(regions[is_bare], return_inverse=True)
        after = int(pieces.nuclei.max(initial=0))
        if after + len(bare) > np.iinfo(np.uint32).max:
            raise InputError(
                f"The nuclei have the label {after:,}, which leaves no numbers for the cells "
                "without one: number them again from 1."
            )
        ranks = raster_ranks(pieces.first[is_bare], which.astype(np.int32), len(bare))
        labels[bare] = ranks + np.int64(after + 1)

        ringed = pieces.nuclei * ((regions < 0) | ~is_kept[owners])
        painted = np.where(is_kept[regions], labels[regions], ringed) * (pieces.sizes > 0)
        return np.insert(painted, 0, 0).astype(np.uint32)

    def result(self, merge: float | None = None, lookup: Pixels | None = None) -> Result:
        """The cells at a level, or else the pieces with the labels in `lookup`."""
        tiles = self._pieces.stored.painted((self.lookup(merge) if lookup is None else lookup)[1:])
        parameters = self.parameters if merge is None else self.parameters.replace(merge=merge)
        result = Result.on(self._image, "segment_cells", parameters, tiles)
        return replace(result, beside=self._beside)
