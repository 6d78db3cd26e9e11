"""Streaming a pyramid into an OME-TIFF file, a tile at a time.

A TIFF is one file in plane order, so its levels go into the workspace first.
"""

import io
import json
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_meanshift import __version__
from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.units import UNITS, convert
from napari_meanshift.io.annotation import annotation_of
from napari_meanshift.io.storage_tiles import in_order, stored_dtype, tile_for
from napari_meanshift.tiling.pyramid import reductions, store_levels
from napari_meanshift.tiling.resources import thread_count
from napari_meanshift.tiling.workspace import TileStore, Workspace

AXES = "TCZYXS"
TILE_SIDE = 512
_SLAB = {"T": 1, "C": 1, "Z": 8, "S": 4}
"""What one task makes of a coarser level: a few TIFF tiles, one behind another."""
_SLAB_BYTES = 2**24
_OME_DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")


class _File(io.BufferedRandom):
    """Hides its descriptor, with which NumPy would report a full disk without the cause."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


def write_tiff(
    path: Path, image: Image, workspace: Workspace, stage: str, progress: Progress
) -> None:
    image = in_order(image, AXES)
    tile = tile_for(image, for_planes=math.prod(image.shape) > 2**26)
    slab = [_SLAB.get(letter, TILE_SIDE) for letter in image.axes]

    def level(number: int, grid: Grid) -> TileStore:
        return workspace.tiles(f"{stage} {number}", grid, stored_dtype(image))

    coarser = list(reductions(image, may_halve_z=False))
    levels = store_levels(image, tile, level, workspace, stage, progress, coarser, slab)
    _stream(path, levels, image, lambda done, total: progress(f"{stage}, TIFF", done, total))


def _stream(
    path: Path, levels: Sequence[TileStore], image: Image, report: Callable[[int, int], object]
) -> None:
    """OME has no 64-bit integers or 16-bit floats: these get the same metadata in a plain TIFF."""
    axes, dtype = image.axes, levels[0].dtype
    rows = axes.index("Y")
    tile = [min(TILE_SIDE, -(-n // 16) * 16) for n in levels[0].shape[rows : rows + 2]]
    done = 0
    total = sum(
        math.prod(level.shape[:rows])
        * math.prod(-(-n // s) for n, s in zip(level.shape[rows:], tile, strict=False))
        for level in levels
    )

    def tiles(level: TileStore) -> Iterator[Pixels]:
        nonlocal done
        for piece in _tiles(level, rows, tile):
            yield piece
            done += 1
            if done % 16 == 0 and done < total:
                report(done, total)

    report(0, total)
    is_big = math.prod(levels[0].shape) * dtype.itemsize > 2**31
    is_ome = dtype.name in _OME_DTYPES
    with (
        _File(io.FileIO(path, "w+")) as file,
        tifffile.TiffWriter(file, bigtiff=is_big, ome=is_ome) as writer,
    ):
        for number, level in enumerate(levels):
            first: Any = {"subifds": len(levels) - 1, "metadata": _ome_fields(image)}
            later: Any = {"subfiletype": tifffile.FILETYPE.REDUCEDIMAGE, "metadata": {"axes": axes}}
            writer.write(
                tiles(level),
                shape=level.shape,
                dtype=dtype,
                tile=tile,
                photometric="rgb" if "S" in axes else "minisblack",
                planarconfig="contig" if "S" in axes else "separate",
                extrasamples=None if "S" in axes else (),  # Keeps a width of 1 from being dropped.
                # Deflate shrinks labels a hundredfold, but slowly saves a fifth of an image.
                compression="zlib" if image.is_labels else None,
                compressionargs={"level": 1},
                software=f"napari-meanshift {__version__}",
                maxworkers=thread_count(),
                buffersize=2**24,
                **_resolution(image.geometry, 2**number),
                **(later if number else first),
            )
    report(total, total)


def _tiles(level: TileStore, rows: int, tile: Sequence[int]) -> Iterator[Pixels]:
    """In the file's order. Planes that are small are read many at a time, which is quicker."""
    shape = level.shape
    depth = _SLAB_BYTES // (math.prod(shape[rows:]) * level.dtype.itemsize)
    sides = [*[1] * rows, *(shape[rows : rows + 2] if depth else tile), *shape[rows + 2 :]]
    if rows and depth:
        sides[rows - 1] = depth
    for corner in product(*(range(0, n, side) for n, side in zip(shape, sides, strict=True))):
        spans = zip(corner, sides, shape, strict=True)
        slab = level[tuple(slice(start, min(start + side, n)) for start, side, n in spans)]
        for plane in slab.reshape(-1, *slab.shape[rows:]):
            for y, x in product(
                range(0, plane.shape[0], tile[0]), range(0, plane.shape[1], tile[1])
            ):
                yield plane[y : y + tile[0], x : x + tile[1]]


def _ome_fields(image: Image) -> dict[str, Any]:
    geometry, shape = image.geometry, image.shape
    fields: dict[str, Any] = {"axes": image.axes, "Description": json.dumps(annotation_of(image))}
    unit = UNITS[geometry.units].symbol if geometry.units else "pixel"
    planes = math.prod(shape[: geometry.axes.index("Y")])
    for letter in geometry.spatial_axes:
        if geometry.spacing:
            fields[f"PhysicalSize{letter}"] = geometry.pixel_size(letter)
            fields[f"PhysicalSize{letter}Unit"] = unit
        if any(geometry.origin or ()):
            positions = np.full(planes, geometry.position(letter))
            if letter == "Z":
                slices = np.arange(planes) % shape[geometry.axes.index("Z")]
                positions += slices * geometry.pixel_size("Z")
            plane = fields.setdefault("Plane", {})
            plane[f"Position{letter}"] = positions.tolist()
            plane[f"Position{letter}Unit"] = [unit] * planes
    if geometry.time_step and "T" in geometry.axes:
        fields |= {"TimeIncrement": geometry.time_step, "TimeIncrementUnit": "s"}
    if geometry.channel_names:
        fields["Channel"] = {"Name": list(geometry.channel_names)}
    return fields


def _resolution(geometry: Geometry, factor: int) -> dict[str, Any]:
    """The pixel size once more, for programs that do not read OME."""
    if not (geometry.spacing and geometry.units):
        return {}
    sizes = [convert(geometry.pixel_size(a) * factor, geometry.units, "centimeter") for a in "XY"]
    return {"resolution": [1 / size for size in sizes], "resolutionunit": "CENTIMETER"}
