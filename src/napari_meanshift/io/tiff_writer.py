"""Streaming a pyramid into an OME-TIFF file, a tile at a time."""

import io
import json
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from napari_meanshift import __version__
from napari_meanshift.core.units import UNITS, convert
from napari_meanshift.io.calibration import Metadata

AXES = "TCZYXS"
TILE_SIDE = 512
_SLAB_BYTES = 2**24
_OME_DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")


class _File(io.BufferedRandom):
    """Hides its descriptor, with which NumPy would report a full disk without the cause."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


def write_tiff(
    path: Path,
    levels: Sequence[Any],
    metadata: Metadata,
    threads: int,
    report: Callable[[int, int], object],
) -> None:
    """Write arrays that give `array[box]`, finest first, with their axes in the order of `AXES`.

    OME has no 64-bit integers or 16-bit floats: these get the same metadata in a plain TIFF.
    """
    axes, dtype = metadata.axes, levels[0].dtype
    rows = axes.index("Y")
    tile = [min(TILE_SIDE, -(-n // 16) * 16) for n in levels[0].shape[rows : rows + 2]]
    done = 0
    total = sum(
        math.prod(level.shape[:rows])
        * math.prod(-(-n // s) for n, s in zip(level.shape[rows:], tile, strict=False))
        for level in levels
    )

    def tiles(level: Any) -> Iterator[NDArray[Any]]:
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
            first: Any = {
                "subifds": len(levels) - 1,
                "metadata": _ome_fields(metadata, level.shape),
            }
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
                compression="zlib" if metadata.is_labels else None,
                compressionargs={"level": 1},
                software=f"napari-meanshift {__version__}",
                maxworkers=threads,
                buffersize=2**24,
                **_resolution(metadata, 2**number),
                **(later if number else first),
            )
    report(total, total)


def _tiles(level: Any, rows: int, tile: Sequence[int]) -> Iterator[NDArray[Any]]:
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


def _ome_fields(metadata: Metadata, shape: Sequence[int]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "axes": metadata.axes,
        "Description": json.dumps(metadata.annotation()),
    }
    unit = UNITS[metadata.units].symbol if metadata.units else "pixel"
    planes = math.prod(shape[: metadata.axes.index("Y")])
    for letter in metadata.spatial_axes:
        if metadata.spacing:
            fields[f"PhysicalSize{letter}"] = metadata.pixel_size(letter)
            fields[f"PhysicalSize{letter}Unit"] = unit
        if any(metadata.origin or ()):
            positions = np.full(planes, metadata.position(letter))
            if letter == "Z":
                slices = np.arange(planes) % shape[metadata.axes.index("Z")]
                positions += slices * metadata.pixel_size("Z")
            plane = fields.setdefault("Plane", {})
            plane[f"Position{letter}"] = positions.tolist()
            plane[f"Position{letter}Unit"] = [unit] * planes
    if metadata.time_step and "T" in metadata.axes:
        fields |= {"TimeIncrement": metadata.time_step, "TimeIncrementUnit": "s"}
    if metadata.channel_names:
        fields["Channel"] = {"Name": list(metadata.channel_names)}
    return fields


def _resolution(metadata: Metadata, factor: int) -> dict[str, Any]:
    """The pixel size once more, for programs that do not read OME."""
    if not (metadata.spacing and metadata.units):
        return {}
    sizes = [convert(metadata.pixel_size(a) * factor, metadata.units, "centimeter") for a in "XY"]
    return {"resolution": [1 / size for size in sizes], "resolutionunit": "CENTIMETER"}
