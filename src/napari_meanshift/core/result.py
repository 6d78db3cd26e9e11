"""Turning a call for each tile into the array that a user gets back."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_meanshift.core.boxes import Box, Grid, Index
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import GRID_AXES, arrange
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.io.zarr_arrays import store
from napari_meanshift.tiling.lazy import lazy_array
from napari_meanshift.tiling.running import run, shares_memory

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
        self._channels = channels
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

    def retiled(self, sides: dict[str, int]) -> TiledResult:
        """In regular tiles with these sides, for a `tile_call` that takes any box."""
        grid = Grid.regular(self._grid.shape, [sides.get(letter, 1) for letter in GRID_AXES])
        return TiledResult(grid, self._tile_call, self.axes, self.dtype, self._channels)

    def call_at(self, index: Index) -> Call:
        """The call for a tile of `self.grid`, which has the result's own axes."""
        position = dict(zip(self.axes, index, strict=True))
        box = self._grid.box(tuple(position.get(letter, 0) for letter in GRID_AXES))
        return Call(arrange, self._tile_call(box), self._tile_axes, self.axes)

    def calls(self) -> list[tuple[Box, Call]]:
        return [(self.grid.box(index), self.call_at(index)) for index in self.grid.indices()]

    def as_dask(self, stage: str) -> da.Array:
        return lazy_array(stage, self.grid, self.call_at, self.dtype)

    def as_numpy(self, stage: str, progress: Progress = silent) -> NDArray[Any]:
        result = np.empty(self.grid.shape, self.dtype)
        calls = self.calls()
        if shares_memory():
            run(stage, (Call(result.__setitem__, box, call) for box, call in calls), progress)
            return result
        tiles = run(stage, (call for _, call in calls), progress)
        for (box, _), tile in zip(calls, tiles, strict=True):
            result[box] = tile
        return result
