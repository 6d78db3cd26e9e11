"""Turning a call for each tile into the array that a user gets back."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import DTypeLike, NDArray

from napari_meanshift.progress import Progress, silent
from napari_meanshift.tiling.calls import Call, to_tasks
from napari_meanshift.tiling.grid import Box, Grid
from napari_meanshift.tiling.running import run, shares_memory
from napari_meanshift.tiling.stack import GRID_AXES, arrange
from napari_meanshift.tiling.storing import store

Array = NDArray[Any] | da.Array


class TiledResult:
    """An array given by `tile_call(box)` for each box of a (T, Z, Y, X) grid.

    Each call gives (Z, Y, X), or (channels, Z, Y, X) if `channels` is a count. The array comes
    out with the axes `axes`.
    """

    def __init__(
        self,
        grid: Grid,
        tile_call: Callable[[Box], Call],
        axes: str,
        dtype: DTypeLike,
        channels: int | None = None,
    ) -> None:
        self._grid, self._tile_call, self.axes, self.dtype = grid, tile_call, axes, np.dtype(dtype)
        self._tile_axes = "ZYX" if channels is None else "CZYX"
        edges = dict(zip(GRID_AXES, grid.edges, strict=True), C=(0, channels or 1))
        self.grid = Grid(tuple(edges[letter] for letter in axes))

    def deliver(
        self,
        stage: str,
        lazy: bool,
        progress: Progress = silent,
        out: str | Path | None = None,
        record: dict[str, Any] | None = None,
    ) -> Array:
        """The array, as dask if `lazy`; stored with its record in the zarr `out`, if given."""
        if out is None:
            return self.as_dask(stage) if lazy else self.as_numpy(stage, progress)
        stored = store(self, Path(out), stage, record, progress)
        return da.from_zarr(stored, name=f"{stage}-{uuid4().hex}") if lazy else stored[...]

    def calls(self) -> dict[tuple[int, ...], Call]:
        """The call for each tile of `self.grid`, which has the result's own axes."""
        calls = {}
        for index in self._grid.indices():
            position = dict(zip(GRID_AXES, index, strict=True), C=0)
            call = self._tile_call(self._grid.box(index))
            own_index = tuple(position[letter] for letter in self.axes)
            calls[own_index] = Call(arrange, call, self._tile_axes, self.axes)
        return calls

    def as_dask(self, stage: str) -> da.Array:
        name = f"{stage}-{uuid4().hex}"
        tasks, sources = to_tasks({(name, *index): call for index, call in self.calls().items()})
        graph = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
        meta = np.empty((0,) * len(self.axes), self.dtype)
        return da.Array(graph, name, self.grid.chunks, meta=meta)

    def as_numpy(self, stage: str, progress: Progress = silent) -> NDArray[Any]:
        result = np.empty(self.grid.shape, self.dtype)
        calls = {index: (self.grid.box(index), call) for index, call in self.calls().items()}
        if shares_memory():
            run(stage, (Call(result.__setitem__, *pair) for pair in calls.values()), progress)
            return result
        tiles = run(stage, (call for _, call in calls.values()), progress)
        for (box, _), tile in zip(calls.values(), tiles, strict=True):
            result[box] = tile
        return result
