"""The arrays and the metadata of an OME-Zarr store. Version 0.4 is the one most programs read."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from napari_meanshift.io.calibration import SPACE, Metadata

AXES = "TCSZYX"
_COMPRESSOR = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1, "blocksize": 0}
_TYPES = {"T": "time", "C": "channel", "S": "channel"}
_RGBA = {"red": "FF0000", "green": "00FF00", "blue": "0000FF", "alpha": "FFFFFF"}
_CHANNEL_COLOURS = ("00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF")


def level_array(
    store: Path, number: int, shape: Sequence[int], chunks: Sequence[int], dtype: np.dtype[Any]
) -> Any:
    """The array of one level, with the chunks that an interrupted run has already written."""
    return zarr.open_array(
        store / str(number),
        mode="a",
        zarr_format=2,
        shape=tuple(shape),
        chunks=tuple(chunks),
        dtype=dtype,
        fill_value=0,
        compressor=_COMPRESSOR,
        dimension_separator="/",
        config={"write_empty_chunks": True},  # Looking for them takes longer than writing them.
    )


def finish_store(store: Path, levels: Sequence[Metadata], sample: NDArray[Any]) -> None:
    """Write the metadata that makes the arrays an image; `sample` sets the display range."""
    for leftover in list(store.rglob("*.partial")):  # Of chunks that a killed run was writing.
        leftover.unlink()
    finest = levels[0]
    pyramid = {
        "version": "0.4",
        "name": "labels" if finest.is_labels else "image",
        "type": "nearest" if finest.is_labels else "mean",
        "axes": [_axis(letter, finest) for letter in finest.axes],
        "datasets": [_dataset(number, level) for number, level in enumerate(levels)],
    }
    display: dict[str, Any] = {"image-label": {"version": "0.4"}}
    if not finest.is_labels:
        display = {"omero": {"channels": _channels(finest, sample)}}
    attributes = {"multiscales": [pyramid], **display, **finest.annotation()}
    zarr.open_group(store, mode="a", zarr_format=2).attrs.put(attributes)


def _axis(letter: str, metadata: Metadata) -> dict[str, str]:
    axis = {"name": letter.replace("S", "C").lower(), "type": _TYPES.get(letter, "space")}
    if letter in SPACE and metadata.units:
        return axis | {"unit": metadata.units}
    return axis | {"unit": "second"} if letter == "T" and metadata.time_step else axis


def _dataset(number: int, level: Metadata) -> dict[str, Any]:
    steps = {"T": level.time_step or 1.0, "C": 1.0, "S": 1.0}
    scale = [steps.get(letter) or level.pixel_size(letter) for letter in level.axes]
    transforms = [{"type": "scale", "scale": scale}]
    if any(level.origin or ()):
        transforms.append(
            {"type": "translation", "translation": [*map(level.position, level.axes)]}
        )
    return {"path": str(number), "coordinateTransformations": transforms}


def _channels(metadata: Metadata, sample: NDArray[Any]) -> list[dict[str, Any]]:
    axis = metadata.axes.replace("S", "C").find("C")
    planes = np.moveaxis(sample, axis, 0) if axis >= 0 else sample[np.newaxis]
    names: Any = metadata.channel_names or [None] * len(planes)
    colours: Any = cycle(_CHANNEL_COLOURS) if len(planes) > 1 else ["FFFFFF"]
    if "S" in metadata.axes:
        names, colours = _RGBA, _RGBA.values()
    channels = []
    for plane, name, colour in zip(planes, names, colours, strict=False):
        finite = (sample if "S" in metadata.axes else plane).astype(float)
        finite = finite[np.isfinite(finite)]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
        high = high if high > low else low + 1
        window = {"min": low, "max": high, "start": low, "end": high}
        channel = {"color": colour, "window": window, "active": name != "alpha"}
        channels.append(channel | ({"label": name} if name else {}))
    return channels
