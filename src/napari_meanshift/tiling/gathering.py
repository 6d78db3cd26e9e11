"""A result as one array: computed into NumPy, or as dask.

The dask array makes tasks only for the tiles that are asked for. A terabyte image has tens of
thousands of tiles, each with 27 neighbours, and listing them all would take longer than computing
the one tile that a viewer shows.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from math import prod
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import Task
from dask.typing import Key

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.result import Result
from napari_meanshift.tiling.running import run, shares_memory
from napari_meanshift.tiling.tasks import to_tasks


def to_numpy(result: Result, stage: str, progress: Progress) -> Pixels:
    grid = result.grid
    array = np.empty(grid.shape, result.tiles.dtype)
    calls = zip(grid.boxes(), map(result.call_at, grid.indices()), strict=True)
    if shares_memory():
        run(stage, (Call(array.__setitem__, box, call) for box, call in calls), progress)
        return array
    tiles = run(stage, (call for _, call in calls), progress)
    for box, tile in zip(grid.boxes(), tiles, strict=True):
        array[box] = tile
    return array


def to_dask(result: Result) -> da.Array:
    name, grid = f"{result.record['operation']}-{uuid4().hex}", result.grid
    # All tiles read the same dask arrays.
    sources: Any = to_tasks({name: result.call_at(next(grid.indices()))})[1]
    graph = HighLevelGraph.from_collections(name, _TileLayer(name, result), sources)
    meta = np.empty((0,) * len(grid.shape), result.tiles.dtype)
    return da.Array(graph, name, grid.chunks, meta=meta)


def to_image(result: Result) -> Image:
    """A lazy image with the result's geometry and record, such as the writers take."""
    image = Image.whole(to_dask(result), result.geometry)
    return replace(image, is_labels=result.is_labels, record=result.record)


class _TileLayer(Layer):
    def __init__(self, name: str, result: Result) -> None:
        super().__init__()
        self._name, self._grid, self._call_at = name, result.grid, result.call_at

    @property
    def has_legacy_tasks(self) -> bool:
        return False

    def is_materialized(self) -> bool:
        return False

    def __len__(self) -> int:
        return prod(self._grid.counts)

    def __iter__(self) -> Iterator[Key]:
        return ((self._name, *index) for index in self._grid.indices())

    def __contains__(self, key: object) -> bool:
        return isinstance(key, tuple) and key[0] == self._name

    def __getitem__(self, key: Key) -> Task:
        return self._tasks([key])[key]

    def get_output_keys(self) -> set[Key]:
        return set(self)

    def cull(
        self, keys: set[Key], all_hlg_keys: Collection[Key]
    ) -> tuple[Layer, dict[Key, set[Key]]]:
        tasks = self._tasks(keys)
        dependencies = {key: set(task.dependencies) for key, task in tasks.items()}
        return MaterializedLayer(tasks, annotations=self.annotations), dependencies

    def _tasks(self, keys: Collection[object]) -> dict[Key, Task]:
        own = sorted(key for key in keys if isinstance(key, tuple) and key in self)
        return to_tasks({key: self._call_at(key[1:]) for key in own})[0]
