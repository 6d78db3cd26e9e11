"""Microscope makers' formats, through bioio and its readers."""

import threading
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import dask.array as da

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Box
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.io.calibration import calibrated, names_or_none


def scene_names(path: Path) -> list[str]:
    return list(_open(path).scenes)


def read_levels(path: Path, scene: int) -> list[Image]:
    image = _open(path)
    image.set_scene(scene)
    lengths = dict(zip(image.dims.order, image.shape, strict=True))
    axes = "".join(a for a, length in lengths.items() if length > 1 or a in "YX")
    kind, steps = path.suffix.lower(), image.physical_pixel_sizes._asdict()
    if kind == ".nd2" and steps["X"] == steps["Y"] == 1:
        steps = {}  # What its reader gives for a camera that nobody calibrated.
    sizes = {a: (abs(size or 0), "micrometer") for a, size in steps.items()}
    interval = image.time_interval if "T" in axes else None
    geometry = replace(
        calibrated(axes, sizes),
        time_step=interval.total_seconds() if interval else None,
        channel_names=names_or_none(image.channel_names or ()) if "S" not in axes else None,
    )
    pixels = image.get_image_dask_data(axes)
    if "S" in axes and kind in (".czi", ".nd2"):
        pixels = pixels[..., [2, 1, 0, 3][: lengths["S"]]]  # Zeiss and Nikon store blue first.
    return [Image.whole(_BioioArray(pixels), geometry)]


class _BioioArray:
    """A reader's dask array, computed inside our own tasks and one box at a time."""

    def __init__(self, pixels: da.Array) -> None:
        self._pixels, self._lock = pixels, threading.Lock()
        self.shape, self.chunks, self.dtype = pixels.shape, pixels.chunksize, pixels.dtype

    def __getitem__(self, box: Box) -> Pixels:
        with self._lock:
            return self._pixels[box].compute(scheduler="synchronous")


def _open(path: Path) -> Any:
    kind = path.suffix.lower()[1:]
    try:
        bioio, plugin = import_module("bioio"), import_module(f"bioio_{kind}")
    except ImportError:
        raise InputError(
            f"To read {kind.upper()} files such as {path.name}, install their reader: "
            f"pip install bioio bioio-{kind}"
        ) from None
    return bioio.BioImage(path, reader=plugin.Reader)
