"""A result as one plain zarr array, which keeps any order of axes, and can be painted on."""

import os
from pathlib import Path

import zarr

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.io.annotation import annotation_of
from napari_meanshift.io.formats import WRITTEN
from napari_meanshift.io.outputs import check_output, staged
from napari_meanshift.tiling.pyramid import store_levels
from napari_meanshift.tiling.workspace import Workspace


def check_out(out: object) -> None:
    """Refuse, before any long work, an `out` that is not a free path."""
    if out is None:
        return
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a new zarr store, not a {type(out).__name__}.")
    if WRITTEN.get(Path(out).suffix.lower()) == "tiff":
        raise InputError(f"out makes a zarr store, not a TIFF: end {out} in .zarr.")
    if os.path.lexists(out):
        raise InputError(f"{out} already exists: choose another path for out.")
    check_output(out)


def write_array(out: Path, image: Image, stage: str, progress: Progress) -> zarr.Array:
    """Write to `out`, which appears once it is whole, and open that for reading."""
    check_out(out)
    with staged(out) as draft:
        array = zarr.create_array(
            draft,
            shape=image.shape,
            chunks=image.tile,
            dtype=image.dtype.name,
            dimension_names=list(image.axes.replace("S", "C").lower()),
            attributes=annotation_of(image, is_ome=False),
        )
        store_levels(image, image.tile, lambda *_: array, Workspace(), stage, progress)
    return zarr.open_array(out.absolute(), mode="r")
