"""Work described now and done later: a function of boxes read from arrays.

A box of a zarr array or a file is read inside the task that needs it, so no halo waits in
memory for its neighbours. A box of a dask array depends on the chunks that it touches, so each
of those is computed once.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import DataNode, List, Task, TaskRef
from numpy.typing import DTypeLike, NDArray

from napari_meanshift.core.boxes import Box, Grid, overlap, shape_of, within


@dataclass(frozen=True)
class Read:
    """`source[box]` as a NumPy array. The source is NumPy, dask, or any picklable array."""

    source: Any
    box: Box


class Call:
    """`function(*arguments)`, where each argument may itself be a `Call` or a `Read`."""

    __slots__ = ("arguments", "function")

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function = function
        self.arguments = arguments


def evaluate(work: Any) -> Any:
    """Do a `Call` or a `Read` here and now."""
    if isinstance(work, Call):
        return work.function(*map(evaluate, work.arguments))
    if isinstance(work, Read):
        return _read(work.source, work.box)
    return work


def to_tasks(calls: Mapping[Any, Call]) -> tuple[dict[Hashable, Task], list[da.Array]]:
    """A dask task for each key, and the dask arrays whose chunks those tasks depend on."""
    sources: dict[int, tuple[da.Array, Grid]] = {}

    def node(work: Any, key: Any = None) -> Any:
        if isinstance(work, Call):
            return Task(key, work.function, *map(node, work.arguments))
        if not isinstance(work, Read):
            return DataNode(None, work)
        source, box = work.source, work.box
        if isinstance(source, np.ndarray):
            return DataNode(None, source[box])  # A cluster is then sent this view alone.
        if not isinstance(source, da.Array):
            return Task(key, _read, source, box)
        if id(source) not in sources:
            sources[id(source)] = source, Grid.from_chunks(source.chunks)
        grid = sources[id(source)][1]
        chunks = List(*(TaskRef((source.name, *index)) for index in grid.touching(box)))
        return Task(key, assemble, grid, box, chunks, source.dtype)

    tasks = {key: node(call, key) for key, call in calls.items()}
    return tasks, [source for source, _ in sources.values()]


def assemble(grid: Grid, box: Box, tiles: Iterable[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Copy `box` together from the tiles of `grid` that touch it, given in raster order."""
    result = np.empty(shape_of(box), dtype)
    for index, tile in zip(grid.touching(box), tiles, strict=True):
        tile_box = grid.box(index)
        shared = overlap(box, tile_box)
        result[within(shared, box)] = tile[within(shared, tile_box)]
    return result


def _read(source: Any, box: Box) -> NDArray[Any]:
    return np.asarray(source[box])
