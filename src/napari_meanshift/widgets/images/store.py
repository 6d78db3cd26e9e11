"""Keeping a lazy result on disk in a form that napari can slice at once."""

from __future__ import annotations

import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.calls import Call, Read
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import Progress
from napari_meanshift.tiling.pyramid import reduce, source_box
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.workspace import Workspace
from napari_meanshift.widgets.images.source import Source

LARGEST_PLANE = 4096**2
"""napari reads a whole plane at each move of a slider, unless the layer is a pyramid."""
_COARSEST_SIDE = 512
_IMAGE_COMPRESSION, _LABEL_COMPRESSION = 3, 200
"""The best that can be hoped for."""


class _TemporaryStore(LocalStore):
    """Its folder lasts as long as any array that reads from it."""

    workspace: Workspace


def keep(
    result: Any,
    axes: str,
    stage: str,
    folder: Path | None,
    progress: Progress,
    as_pyramid: bool = False,
    is_labels: bool = False,
) -> list[Any]:
    """The levels of a layer. A dask array is computed into a store; NumPy stays as it is.

    The store's chunks are one slice thick, so that showing a slice decodes nothing else.
    """
    if isinstance(result, np.ndarray):
        return [result]
    workspace = Workspace.temporary(folder)
    assert workspace.folder is not None
    needed = result.nbytes / (_LABEL_COMPRESSION if is_labels else _IMAGE_COMPRESSION)
    free = shutil.disk_usage(workspace.folder).free
    if needed > free:
        raise InputError(
            f"The result needs at least {needed / 1e9:,.0f} GB, and {workspace.folder.parent} has "
            f"{free / 1e9:,.0f} GB free: under Input, pick a region or another scratch folder."
        )
    store = _TemporaryStore(workspace.folder)
    store.workspace = workspace
    levels: list[Any] = []

    def add_level(finer: Any, steps: tuple[int, ...], tile: tuple[int, ...], stage: str) -> None:
        shape = tuple(-(-n // step) for n, step in zip(finer.shape, steps, strict=True))
        chunks = tuple(n if letter in "YXS" else 1 for n, letter in zip(tile, axes, strict=True))
        name = str(len(levels))
        level = zarr.create_array(store, name=name, shape=shape, chunks=chunks, dtype=finer.dtype)
        writes = []
        for box in Grid.regular(shape, tile).boxes():
            pixels = Call(
                reduce, Read(finer, source_box(box, steps, finer.shape)), steps, is_labels
            )
            writes.append(Call(level.__setitem__, box, pixels))
        run(stage, writes, progress)
        levels.append(level)

    add_level(result, (1,) * result.ndim, result.chunksize, stage)
    plane = math.prod(n for n, letter in zip(result.shape, axes, strict=True) if letter in "YX")
    tile = tuple({"Y": 1024, "X": 1024, "S": 4}.get(letter, 1) for letter in axes)
    while (as_pyramid or plane > LARGEST_PLANE) and max(steps := _halving(levels[-1], axes)) > 1:
        add_level(levels[-1], steps, tile, f"making pyramid level {len(levels)}")
    return levels


def keep_labels(labels: Any, source: Source, folder: Path | None, progress: Progress) -> list[Any]:
    """The levels of a Labels layer on `source`; just one wherever possible, for the brush."""
    shown, axes = source.as_shown(labels), source.shown_label_axes
    return keep(shown, axes, "storing", folder, progress, is_labels=True)


def write_zarr(path: Path, array: Any, progress: Progress) -> None:
    """As a plain zarr array, which keeps any order of axes."""
    stored = zarr.create_array(path, shape=array.shape, chunks=array.chunksize, dtype=array.dtype)
    boxes = Grid.regular(array.shape, array.chunksize).boxes()
    run("saving", (Call(stored.__setitem__, box, Read(array, box)) for box in boxes), progress)


def _halving(level: Any, axes: str) -> tuple[int, ...]:
    sides = zip(level.shape, axes, strict=True)
    return tuple(2 if letter in SPACE and n > _COARSEST_SIDE else 1 for n, letter in sides)
