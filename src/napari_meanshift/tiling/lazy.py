"""A dask array whose tasks are made only for the tiles that are asked for.

A terabyte image has tens of thousands of tiles, each with 27 neighbours. Listing them all would
take longer than computing the one tile that a viewer shows.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from math import prod
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer

from napari_meanshift.core.boxes import Grid, Index
from napari_meanshift.core.calls import Call, to_tasks


def lazy_array(
    stage: str, grid: Grid, call_at: Callable[[Index], Call], dtype: np.dtype[Any]
) -> da.Array:
    """The array with `call_at(index)` for each tile. All the calls read the same dask arrays."""
    name = f"{stage}-{uuid4().hex}"
    sources: Any = to_tasks({name: call_at(next(grid.indices()))})[1]
    graph = HighLevelGraph.from_collections(name, _TileLayer(name, grid, call_at), sources)
    return da.Array(graph, name, grid.chunks, meta=np.empty((0,) * len(grid.shape), dtype))


class _TileLayer(Layer):
    def __init__(self, name: str, grid: Grid, call_at: Callable[[Index], Call]) -> None:
        super().__init__()
        self._name, self._grid, self._call_at = name, grid, call_at

    @property
    def has_legacy_tasks(self) -> bool:
        return False

    def is_materialized(self) -> bool:
        return False

    def __len__(self) -> int:
        return prod(self._grid.counts)

    def __iter__(self) -> Iterator[Any]:
        return ((self._name, *index) for index in self._grid.indices())

    def __contains__(self, key: object) -> bool:
        return isinstance(key, tuple) and key[0] == self._name

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        return self._tasks([key])[key]

    def get_output_keys(self) -> set[Any]:
        return set(self)

    def cull(self, keys: set[Any], all_hlg_keys: Collection[Any]) -> tuple[Layer, Any]:
        tasks = self._tasks([key for key in keys if key in self])
        dependencies = {key: set(task.dependencies) for key, task in tasks.items()}
        return MaterializedLayer(tasks, annotations=self.annotations), dependencies

    def _tasks(self, keys: list[Any]) -> dict[Any, Any]:
        return to_tasks({key: self._call_at(key[1:]) for key in sorted(keys)})[0]
