"""`out=`: a result as one zarr array, which napari can also paint on."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.io.outputs import IMAGE_FORMATS, check_output, staged
from napari_meanshift.tiling.running import run

if TYPE_CHECKING:
    from napari_meanshift.core.result import TiledResult


def check_out(out: object) -> None:
    """Refuse, before any long work, an `out` that is not a free path."""
    if out is None:
        return
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a new zarr store, not a {type(out).__name__}.")
    if IMAGE_FORMATS.get(Path(out).suffix.lower()) == "tiff":
        raise InputError(f"out makes a zarr store, not a TIFF: end {out} in .zarr.")
    if os.path.lexists(out):
        raise InputError(f"{out} already exists: choose another path for out.")
    check_output(out)


def store(
    result: TiledResult, out: Path, stage: str, record: dict[str, Any] | None, progress: Progress
) -> Any:
    """Write `result` to `out`, which appears once it is whole, and open it for reading."""
    import zarr

    check_out(out)
    # A zarr array's chunks are all alike, and two tiles must never write to one chunk.
    chunks = tuple(max(sizes) for sizes in result.grid.chunks)
    if Grid.regular(result.grid.shape, chunks) != result.grid:
        result = result.retiled(dict(zip(result.axes, chunks, strict=True)))
    with staged(out) as draft:
        array = zarr.create_array(
            draft,
            shape=result.grid.shape,
            chunks=chunks,
            dtype=result.dtype.name,
            dimension_names=list(result.axes.lower()),
            attributes={RECORD_KEY: record} if record else None,
        )
        run(stage, (Call(array.__setitem__, box, call) for box, call in result.calls()), progress)
    return zarr.open_array(out.absolute(), mode="r")
