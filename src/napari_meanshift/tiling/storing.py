"""`out=`: a result as one zarr array, which napari can also paint on."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from napari_meanshift.errors import InputError
from napari_meanshift.io.outputs import check_output, staged
from napari_meanshift.params.record import RECORD_KEY
from napari_meanshift.progress import Progress
from napari_meanshift.tiling.calls import Call
from napari_meanshift.tiling.grid import Box
from napari_meanshift.tiling.running import run

if TYPE_CHECKING:
    from napari_meanshift.tiling.results import TiledResult


def check_out(out: object) -> None:
    """Refuse, before any long work, an `out` that is not a free path."""
    if out is None:
        return
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a new zarr store, not a {type(out).__name__}.")
    if os.path.lexists(out):
        raise InputError(f"{out} already exists: choose another path for out.")
    check_output(out)


def store(
    result: TiledResult, out: Path, stage: str, record: dict[str, Any] | None, progress: Progress
) -> Any:
    """Write `result` to `out`, which appears once it is whole, and open it for reading."""
    import zarr

    check_out(out)
    with staged(out) as draft:
        array = zarr.create_array(
            draft,
            shape=result.grid.shape,
            chunks=tuple(sizes[0] for sizes in result.grid.chunks),
            dtype=result.dtype.newbyteorder("="),
            dimension_names=list(result.axes.lower()),
            attributes={RECORD_KEY: record} if record else None,
        )
        calls = result.calls().items()
        run(stage, (Call(_write, array, result.grid.box(i), call) for i, call in calls), progress)
    return zarr.open_array(out.absolute(), mode="r")


def _write(array: Any, box: Box, tile: NDArray[Any]) -> None:
    array[box] = tile
