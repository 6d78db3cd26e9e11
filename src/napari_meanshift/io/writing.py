"""Writing an array of any size as OME-TIFF or OME-Zarr, in passes that can resume.

Each pyramid level is one pass. OME-Zarr levels go straight into the store. A TIFF is one file in
plane order, so its levels go into the workspace first and are then streamed out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.system import CPU_COUNT
from numpy.typing import NDArray

from napari_meanshift.core.axes import checked_axes
from napari_meanshift.core.boxes import Box, Grid, Index
from napari_meanshift.core.calls import Call, Read
from napari_meanshift.core.image import arrange
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.core.units import unit_name
from napari_meanshift.io import ome_zarr_writer, tiff_writer
from napari_meanshift.io.calibration import SPACE, Metadata
from napari_meanshift.io.outputs import StrPath, image_format, staged
from napari_meanshift.tiling.pyramid import reduce, reductions, source_box
from napari_meanshift.tiling.workspace import Tiles, Workspace

SMALLEST_TILE = 2**16
LARGEST_CHUNK = 2**21
"""In pixels: fewer make too many files, and more are slow to browse."""
DEEPEST_CHUNK = 64
"""In planes, all of which a viewer decodes to show one."""


def write_image(
    path: StrPath,
    data: Any,
    metadata: Metadata,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> None:
    """Write a NumPy or dask array with a pyramid; the suffix of `path` picks the format."""
    kind = image_format(Path(path))
    with staged(path, overwrite) as draft:
        write_draft(draft, kind, data, metadata, Workspace(draft.parent / "levels"), progress)


def write_draft(
    draft: Path,
    kind: str,
    data: Any,
    metadata: Metadata,
    workspace: Workspace,
    progress: Progress = silent,
    stage: str = "writing",
) -> None:
    """Write in place, skipping the tiles that `workspace` knows to be done."""
    is_zarr = kind == "zarr"
    have = checked_axes(metadata.axes, data.shape)
    axes = "".join(
        a for a in (ome_zarr_writer if is_zarr else tiff_writer).AXES if a in have + "YX"
    )
    metadata = replace(metadata, axes=have, units=unit_name(metadata.units)).with_axes(axes)
    data = arrange(data if isinstance(data, np.ndarray) else da.asarray(data), have, axes)
    # By name, which makes it native, and turns a C long long into the int64 that zarr knows.
    dtype = np.dtype("uint8" if data.dtype == bool else data.dtype.name)
    tile = _tile_for(data, axes, for_planes=not is_zarr and data.size > 2**26)
    chunk = _chunk_for(tile, data.shape, axes) if is_zarr else _slab_for(data.shape, axes)
    levels: list[Any] = []

    def add_level(name: str, grid: Grid, content: Any) -> None:
        if is_zarr:
            sides = np.minimum(chunk, grid.shape).tolist()
            level = ome_zarr_writer.level_array(draft, len(levels), grid.shape, sides, dtype)
        else:
            level = workspace.tiles(name, grid, dtype)
        boxes = {index: grid.box(index) for index in grid.indices()}
        calls = (Call(_put, level, index, box, content(box)) for index, box in boxes.items())
        workspace.run(name, calls, progress)
        levels.append(level)

    def reduced(factors: Sequence[int], box: Box) -> Call:
        block = Read(levels[-1], source_box(box, factors, levels[-1].shape))
        return Call(reduce, block, factors, metadata.is_labels)

    add_level(stage, Grid.regular(data.shape, tile), partial(Read, data))
    steps = list(reductions(data.shape, metadata, may_halve_z=is_zarr))
    for number, step in enumerate(steps, 1):
        grid = Grid.regular(step.shape, chunk)
        add_level(f"{stage}, pyramid level {number}", grid, partial(reduced, step.factors))
    if is_zarr:
        described = [metadata, *(step.metadata for step in steps)]
        ome_zarr_writer.finish_store(draft, described, _middle(levels[-1], axes))
    else:
        threads = dask.config.get("num_workers", None) or CPU_COUNT
        tiff_writer.write_tiff(
            draft, levels, metadata, threads, partial(progress, f"{stage}, TIFF")
        )


def _put(level: Any, index: Index, box: Box, tile: NDArray[Any]) -> None:
    tile = tile.astype(level.dtype, copy=False)
    if isinstance(level, Tiles):
        level.put(index, np.ascontiguousarray(tile))
    else:
        level[box] = tile


def _tile_for(data: Any, axes: str, for_planes: bool) -> list[int]:
    """What one task writes: whole chunks of a dask array, so that none waits in memory.

    Tiles that are read back a plane at a time are made wide, as each reading costs the same.
    """
    if isinstance(data, np.ndarray):
        return _chunk_for(data.shape, data.shape, axes)
    tile = [n if a == "S" else s for a, n, s in zip(axes, data.shape, data.chunksize, strict=True)]
    counted = [i for i, letter in enumerate(axes) if letter in ("YX" if for_planes else SPACE)]
    while math.prod(tile[i] for i in counted) < SMALLEST_TILE:
        short = [i for i in counted if tile[i] < data.shape[i]]
        if not short:
            break
        tile[min(short, key=tile.__getitem__)] *= 2
    return np.minimum(tile, data.shape).tolist()


def _chunk_for(tile: Sequence[int], shape: Sequence[int], axes: str) -> list[int]:
    """A storage chunk that divides the tile, so that no two tasks write to the same one."""
    chunk = [1 if letter in "TC" else side for letter, side in zip(axes, tile, strict=True)]

    def halve_one(letters: str) -> bool:
        is_whole = [n <= side for n, side in zip(shape, tile, strict=True)]
        is_cuttable = [side % 2 == 0 or (side > 1 and is_whole[i]) for i, side in enumerate(chunk)]
        cuttable = [i for i, letter in enumerate(axes) if letter in letters and is_cuttable[i]]
        if cuttable:
            axis = max(cuttable, key=chunk.__getitem__)
            chunk[axis] = -(-chunk[axis] // 2)
        return bool(cuttable)

    while "Z" in axes and chunk[axes.index("Z")] > DEEPEST_CHUNK and halve_one("Z"):
        pass
    while math.prod(chunk) > LARGEST_CHUNK and halve_one(SPACE):
        pass
    return chunk


def _slab_for(shape: Sequence[int], axes: str) -> list[int]:
    """A few TIFF tiles, one behind another."""
    sides = {"T": 1, "C": 1, "Z": 8, "S": 4}
    return [min(sides.get(a, tiff_writer.TILE_SIDE), n) for a, n in zip(axes, shape, strict=True)]


def _middle(level: Any, axes: str) -> NDArray[Any]:
    """The middle plane of the middle frame, with every axis kept."""
    lengths = zip(axes, level.shape, strict=True)
    return level[tuple(slice(n // 2, n // 2 + 1) if a in "TZ" else slice(0, n) for a, n in lengths)]
