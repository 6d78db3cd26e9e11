"""Opening an image file lazily, with its axes and its calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Any, Self
from uuid import uuid4

import dask.array as da
import numpy as np

from napari_meanshift.core.errors import InputError
from napari_meanshift.io import ome_zarr, pictures, tiff, vendors
from napari_meanshift.io.calibration import SPACE, Metadata
from napari_meanshift.io.file_array import Reader, Source, reading, stamp_of
from napari_meanshift.io.outputs import StrPath, is_zarr

_FORMATS = {suffix: module for module in (tiff, pictures, vendors) for suffix in module.SUFFIXES}
SUFFIXES = (*_FORMATS, ".zarr")
_NOT_AN_IMAGE = "is damaged, or cannot be read as an image"


@dataclass(frozen=True, kw_only=True)
class OpenedImage(Metadata):
    """An image in a file. `data` reads it lazily, and every public function takes it as it is."""

    reader: Reader
    path: Path
    files: tuple[Path, ...]
    """The files or folders that hold the pixels."""
    scene: str | None
    """Its name, if the file has several."""
    n_levels: int

    @cached_property
    def data(self) -> da.Array:
        """The pixels as a dask array, in whole storage chunks."""
        chunks = list(self.reader.chunks)
        if math.prod(chunks) < 2**20:  # Strips and small tiles would make too many tasks.
            for axis in (i for i, letter in enumerate(self.axes) if letter in "YXS"):
                chunks[axis] *= max(1024 // chunks[axis], 1)
        meta = np.empty((0,) * self.reader.ndim, self.reader.dtype)
        name = f"open-{uuid4().hex}"
        return da.from_array(self.reader, tuple(chunks), name, fancy=False, meta=meta)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.reader.shape

    @property
    def metadata(self) -> Metadata:
        return Metadata(**{field.name: getattr(self, field.name) for field in fields(Metadata)})

    def crop(self, box: Sequence[slice]) -> Self:
        """A part, with a slice for each axis, that keeps its position and its frame numbers."""
        spans = [range(n)[side] for n, side in zip(self.shape, box, strict=True)]
        if not all(span and span.step == 1 for span in spans):
            raise InputError(f"The crop is empty or has a step: the shape is {self.shape}.")
        along = dict(zip(self.axes, spans, strict=True))
        origin = [
            self.position(a) + along[a].start * self.pixel_size(a) for a in self.axes if a in SPACE
        ]
        names = self.channel_names
        if names and "C" in along:
            names = tuple(names[channel] for channel in along["C"])
        reader = self.reader.cropped([slice(span.start, span.stop) for span in spans])
        frame = self.first_frame + (along["T"].start if "T" in along else 0)
        return replace(
            self, reader=reader, origin=tuple(origin), channel_names=names, first_frame=frame
        )


def open_image(path: StrPath, *, scene: int | str | None = None, level: int = 0) -> OpenedImage:
    """Open an image file without reading its pixels.

    Parameters
    ----------
    path : str or path
        A TIFF (plain, ImageJ, OME, BigTIFF, SVS, NDPI), an OME-Zarr or plain zarr store, a PNG or
        a JPEG; or a CZI, ND2 or LIF file, if its bioio reader is installed.
    scene : int or str, optional
        Which image of a file that holds several, by index or by name. In a plate, a name is a
        well and a field, as in ``"B/3/0"``. A file with several scenes is refused without it.
    level : int
        Which level of a pyramid; 0 is the finest. The spacing is that level's own.

    Returns
    -------
    OpenedImage
        ``data`` is a dask array with the axes ``axes``. ``spacing`` and ``origin`` have one number
        for each spatial axis, in ``units``. These, ``channel_names`` and ``record`` (how a result
        of napari-meanshift was made) are None where the file does not say. ``first_frame``
        is 0, unless the image was cut from a later frame of a movie.
    """
    levels = open_levels(path, scene)
    if not isinstance(level, Integral) or not 0 <= level < len(levels):
        shapes = ", ".join(f"{i} {image.shape}" for i, image in enumerate(levels))
        raise InputError(f"{path} has no level {level!r}: its levels are {shapes}.")
    return levels[level]


def open_levels(path: StrPath, scene: int | str | None = None) -> list[OpenedImage]:
    """Every pyramid level of one scene, from the finest."""
    path, names = Path(path), list_scenes(path)
    index = _scene_index(path, names, scene)
    read_levels, place = _format_of(path).read_levels, path.absolute()
    with reading(path, _NOT_AN_IMAGE):
        stamp, levels = stamp_of(place), read_levels(place, index)
    shared: dict[str, Any] = {"path": path, "scene": names[index] if len(names) > 1 else None}
    return [
        OpenedImage(
            **vars(metadata),
            **shared,
            reader=Reader.of(Source(read_levels, place, index, level, stamp), array),
            files=tuple(files or [place]),
            n_levels=len(levels),
        )
        for level, (array, metadata, files) in enumerate(levels)
    ]


def list_scenes(path: StrPath) -> list[str]:
    """A distinct name for each image in the file: its own, or else its index."""
    path = Path(path)
    with reading(path, _NOT_AN_IMAGE):
        names = _format_of(path).scene_names(path)
    return names if all(names) and len(set(names)) == len(names) else [*map(str, range(len(names)))]


def is_image(path: Path) -> bool:
    return is_zarr(path) or (path.suffix.lower() in _FORMATS and not path.is_dir())


def _format_of(path: Path) -> ModuleType:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not is_image(path):
        what = "a folder, not an image" if path.is_dir() else "not of a known image format"
        raise InputError(f"{path} is {what}: the formats are {', '.join(SUFFIXES)}.")
    return ome_zarr if path.is_dir() else _FORMATS[path.suffix.lower()]


def _scene_index(path: Path, names: list[str], scene: int | str | None) -> int:
    if scene is None and len(names) == 1:
        return 0
    if isinstance(scene, str):
        if scene in names:
            return names.index(scene)
        # A well's name is enough where it has one field, and B3 may stand for B/3.
        wells = [name.rpartition("/")[0].replace("/", "").casefold() for name in names]
        if scene and wells.count(well := scene.replace("/", "").casefold()) == 1:
            return wells.index(well)
    if str(scene).isdecimal() and int(str(scene)) < len(names):
        return int(str(scene))
    listed = ", ".join(f"{i} ({name})" if name != str(i) else name for i, name in enumerate(names))
    listed = listed if len(listed) < 400 else f"{listed[:400].rpartition(', ')[0]}, ..."
    problem = f"holds {len(names)} scenes" if scene is None else f"has no scene {scene!r}"
    hint = " (a well and its field)" if "/" in names[0] and path.is_dir() else ""
    raise InputError(f"{path} {problem}: choose a scene{hint} from {listed}.")
