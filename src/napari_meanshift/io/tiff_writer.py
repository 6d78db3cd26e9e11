"""Streaming a pyramid into an OME-TIFF file, a strip or a tile at a time.

A TIFF is one file in plane order, so its levels go into the workspace first.
"""

import io
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from napari_meanshift import __version__
from napari_meanshift.core.arrays import DType, Pixels
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.units import UNITS, convert
from napari_meanshift.io.annotation import LAYOUT_KEY, annotation_of
from napari_meanshift.io.for_imagej import imagej_description, needs_reordering, portable_dtype
from napari_meanshift.io.storage_tiles import in_order, stored_dtype, tile_for
from napari_meanshift.tiling.pyramid import reductions, store_levels
from napari_meanshift.tiling.resources import thread_count
from napari_meanshift.tiling.workspace import TileStore, Workspace

AXES = "TCZYXS"
TILE_SIDE = 512
_SLAB = {"T": 1, "C": 1, "Z": 8, "S": 4}
"""What one task makes of a coarser level: a few TIFF tiles, one behind another."""
_SLAB_BYTES = 2**24
_STRIP_BYTES = 2**18
LARGEST_IN_STRIPS = 2**31
"""In bytes. Plain ImageJ reads only strips and no BigTIFF, and larger files need tiles."""
_NOT_IN_XML = re.compile("[^\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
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
    dtype = portable_dtype(levels[0], Grid.regular(image.shape, tile), image.is_labels)
    _stream(path, levels, image, dtype, lambda done, total: progress(f"{stage}, TIFF", done, total))


def _stream(
    path: Path,
    levels: Sequence[TileStore],
    image: Image,
    dtype: DType,
    report: Callable[[int, int], object],
) -> None:
    """OME has no 64-bit integers: these get the same metadata in a plain TIFF."""
    axes, rows = image.axes, image.axes.index("Y")
    is_big = math.prod(image.shape) * dtype.itemsize > LARGEST_IN_STRIPS
    # Deflate shrinks labels a hundredfold, but slowly saves a fifth of an image. ImageJ needs it
    # for stacks of channels, since it ignores the order of planes that lie raw and end to end.
    is_deflated = image.is_labels or (not is_big and needs_reordering(image))
    pieces = [_piece_shape(level.shape[rows:], dtype, is_big) for level in levels]
    done = 0
    total = sum(
        math.prod(level.shape[:rows])
        * math.prod(-(-n // s) for n, s in zip(level.shape[rows:], piece, strict=False))
        for level, piece in zip(levels, pieces, strict=True)
    )

    def contents(level: TileStore, piece: Sequence[int]) -> Iterator[Any]:
        """tifffile compresses tiles, but would take strips only a whole plane at a time."""
        nonlocal done
        for part in _tiles(level, rows, piece):
            pixels = np.ascontiguousarray(part, dtype)
            if is_big:
                yield pixels
            elif image.is_labels:  # This library is ten times as fast on long runs.
                yield imagecodecs.zlibng_encode(pixels.tobytes(), level=2)
            elif is_deflated:
                yield imagecodecs.deflate_encode(pixels.tobytes(), level=1)
            else:
                yield pixels.tobytes()
            done += 1
            if done % 16 == 0 and done < total:
                report(done, total)

    report(0, total)
    with (
        _File(io.FileIO(path, "w+")) as file,
        tifffile.TiffWriter(file, bigtiff=is_big, ome=dtype.name in _OME_DTYPES) as writer,
    ):
        for number, (level, piece) in enumerate(zip(levels, pieces, strict=True)):
            first: Any = {"subifds": len(levels) - 1, "metadata": _ome_fields(image, dtype)}
            if not is_big:
                # As in Micro-Manager's files: OME's readers take the first description, and
                # ImageJ the last. tifffile writes a second one only if the tag goes by its name.
                description = imagej_description(image, dtype)
                first["extratags"] = [("ImageDescription", "s", 0, description, True)]
            later: Any = {"subfiletype": tifffile.FILETYPE.REDUCEDIMAGE, "metadata": {"axes": axes}}
            writer.write(
                contents(level, piece),
                shape=level.shape,
                dtype=dtype,
                tile=piece if is_big else None,
                rowsperstrip=None if is_big else piece[0],
                photometric="rgb" if "S" in axes else "minisblack",
                planarconfig="contig" if "S" in axes else "separate",
                extrasamples=None if "S" in axes else (),  # Keeps a width of 1 from being dropped.
                compression="zlib" if is_deflated else None,
                compressionargs={"level": 1},
                software=f"napari-meanshift {__version__}",
                maxworkers=thread_count(),
                buffersize=2**24,
                **_resolution(image.geometry, 2**number),
                **(later if number else first),
            )
    report(total, total)


def _piece_shape(plane: Sequence[int], dtype: DType, is_tiled: bool) -> list[int]:
    """The rows and columns of a tile, or of a strip."""
    if is_tiled:
        return [min(TILE_SIDE, -(-n // 16) * 16) for n in plane[:2]]
    rows = _STRIP_BYTES // (math.prod(plane[1:]) * dtype.itemsize)
    return [min(max(rows, 1), plane[0]), plane[1]]


def _tiles(level: TileStore, rows: int, tile: Sequence[int]) -> Iterator[Pixels]:
    """In the file's order. Planes that are small are read many at a time, which is quicker."""
    shape = level.shape
    depth = _SLAB_BYTES // (math.prod(shape[rows:]) * level.dtype.itemsize)
    band = [tile[0] * max(TILE_SIDE // tile[0], 1), tile[1]]  # Strips, too, are read in bulk.
    sides = [*[1] * rows, *(shape[rows : rows + 2] if depth else band), *shape[rows + 2 :]]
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


def _ome_fields(image: Image, dtype: DType) -> dict[str, Any]:
    geometry, shape, annotation = image.geometry, image.shape, annotation_of(image)
    names = tuple(_NOT_IN_XML.sub(" ", name) for name in geometry.channel_names or ())
    if names and names != geometry.channel_names:
        annotation[LAYOUT_KEY]["channel_names"] = geometry.channel_names
    if dtype != stored_dtype(image):
        annotation[LAYOUT_KEY]["dtype"] = image.dtype.name
    fields: dict[str, Any] = {"axes": image.axes, "Description": json.dumps(annotation)}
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
    if names:
        fields["Channel"] = {"Name": list(names)}
    return fields


def _resolution(geometry: Geometry, factor: int) -> dict[str, Any]:
    """The pixel size once more, for programs that do not read OME."""
    sizes, units = [geometry.pixel_size(a) * factor for a in "XY"], geometry.units
    sizes = [convert(size, units, "centimeter") for size in sizes] if units else sizes
    if not (geometry.spacing and all(2**-32 < size < 2**32 for size in sizes)):  # A tag's range.
        return {}
    unit = "CENTIMETER" if units else "NONE"
    return {"resolution": [1 / size for size in sizes], "resolutionunit": unit}
