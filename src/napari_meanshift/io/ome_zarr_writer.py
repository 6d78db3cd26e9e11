"""Writing an OME-Zarr store, a pass for each level. Version 0.4 is the one most programs read."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.io.annotation import annotation_of
from napari_meanshift.io.storage_tiles import chunk_for, in_order, stored_dtype, tile_for
from napari_meanshift.tiling.pyramid import reductions, store_levels
from napari_meanshift.tiling.workspace import Workspace

AXES = "TCSZYX"
_COMPRESSOR = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1, "blocksize": 0}
_TYPES = {"T": "time", "C": "channel", "S": "channel"}
_RGBA = {"red": "FF0000", "green": "00FF00", "blue": "0000FF", "alpha": "FFFFFF"}
_CHANNEL_COLOURS = ("00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF")


def write_store(
    store: Path, image: Image, workspace: Workspace, stage: str, progress: Progress
) -> None:
    image = in_order(image, AXES)
    tile, coarser = tile_for(image), list(reductions(image))
    chunk = chunk_for(tile, image.shape, image.axes)

    def level_array(number: int, grid: Grid) -> zarr.Array:
        """With the chunks that an interrupted run has already written."""
        return zarr.open_array(
            store / str(number),
            mode="a",
            zarr_format=2,
            shape=grid.shape,
            chunks=tuple(map(min, chunk, grid.shape)),
            dtype=stored_dtype(image),
            fill_value=0,
            compressor=_COMPRESSOR,
            dimension_separator="/",
            config={"write_empty_chunks": True},  # Looking for them takes longer than writing them.
        )

    *_, coarsest = store_levels(
        image, tile, level_array, workspace, stage, progress, coarser, chunk
    )
    lengths = zip(image.axes, coarsest.shape, strict=True)
    middle = tuple(slice(n // 2, n // 2 + 1) if a in "TZ" else slice(0, n) for a, n in lengths)
    levels = [image.geometry, *(level.geometry for level in coarser)]
    _describe(store, image, levels, np.asarray(coarsest[middle]))


def _describe(store: Path, image: Image, levels: Sequence[Geometry], sample: Pixels) -> None:
    """Write the metadata that makes the arrays an image; `sample` sets the display range."""
    for leftover in list(store.rglob("*.partial")):  # Of chunks that a killed run was writing.
        leftover.unlink()
    finest = levels[0]
    pyramid = {
        "version": "0.4",
        "name": "labels" if image.is_labels else "image",
        "type": "nearest" if image.is_labels else "mean",
        "axes": [_axis(letter, finest) for letter in finest.axes],
        "datasets": [_dataset(number, level) for number, level in enumerate(levels)],
    }
    display: dict[str, object] = {"image-label": {"version": "0.4"}}
    if not image.is_labels:
        display = {"omero": {"channels": _channels(finest, sample)}}
    attributes: dict[str, Any] = {"multiscales": [pyramid], **display, **annotation_of(image)}
    zarr.open_group(store, mode="a", zarr_format=2).attrs.put(attributes)


def _axis(letter: str, geometry: Geometry) -> dict[str, str]:
    axis = {"name": letter.replace("S", "C").lower(), "type": _TYPES.get(letter, "space")}
    if letter in SPACE and geometry.units:
        return axis | {"unit": geometry.units}
    return axis | {"unit": "second"} if letter == "T" and geometry.time_step else axis


def _dataset(number: int, level: Geometry) -> dict[str, object]:
    steps = {"T": level.time_step or 1.0, "C": 1.0, "S": 1.0}
    scale = [steps.get(letter) or level.pixel_size(letter) for letter in level.axes]
    transforms = [{"type": "scale", "scale": scale}]
    if any(level.origin or ()):
        transforms.append(
            {"type": "translation", "translation": [*map(level.position, level.axes)]}
        )
    return {"path": str(number), "coordinateTransformations": transforms}


def _channels(geometry: Geometry, sample: Pixels) -> list[dict[str, object]]:
    axis = geometry.axes.replace("S", "C").find("C")
    planes = np.moveaxis(sample, axis, 0) if axis >= 0 else sample[np.newaxis]
    names: Iterable[str | None] = geometry.channel_names or [None] * len(planes)
    colours: Iterable[str] = cycle(_CHANNEL_COLOURS) if len(planes) > 1 else ["FFFFFF"]
    if "S" in geometry.axes:
        names, colours = _RGBA, _RGBA.values()
    channels = []
    for plane, name, colour in zip(planes, names, colours, strict=False):
        finite = (sample if "S" in geometry.axes else plane).astype(float)
        finite = finite[np.isfinite(finite)]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
        high = high if high > low else low + 1
        window = {"min": low, "max": high, "start": low, "end": high}
        channel = {"color": colour, "window": window, "active": name != "alpha"}
        channels.append(channel | ({"label": name} if name else {}))
    return channels
