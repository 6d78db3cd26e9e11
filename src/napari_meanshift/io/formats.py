"""The image formats, each with its reader and its writer."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.io import ome_zarr, ome_zarr_writer, pictures, tiff, tiff_writer, vendors
from napari_meanshift.io.addresses import Address
from napari_meanshift.io.outputs import is_geff, is_zarr
from napari_meanshift.tiling.workspace import Workspace

Writer = Callable[[Path, Image, Workspace, str, Progress], None]
"""Writes in place, skipping the tiles that the workspace knows to be done. The text is a stage."""


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    scene_names: Callable[[Path], list[str]]
    read_levels: Callable[[Path, int], list[Image]]
    """The pyramid of one scene, from the finest level."""
    write: Writer | None = None
    written_suffixes: tuple[str, ...] = ()
    written_axes: str = ""
    """Their order in a file."""


_TIFFS = (".tif", ".tiff", ".btf")
FORMATS = {
    "tiff": Format(
        (*_TIFFS, ".tf2", ".tf8", ".svs", ".ndpi", ".qptiff", ".lsm", ".stk"),
        tiff.scene_names,
        tiff.read_levels,
        tiff_writer.write_tiff,
        _TIFFS,
        tiff_writer.AXES,
    ),
    "picture": Format((".png", ".jpg", ".jpeg"), pictures.scene_names, pictures.read_levels),
    "vendor": Format((".czi", ".nd2", ".lif"), vendors.scene_names, vendors.read_levels),
    "zarr": Format(
        (".zarr",),
        ome_zarr.scene_names,
        ome_zarr.read_levels,
        ome_zarr_writer.write_store,
        (".zarr",),
        ome_zarr_writer.AXES,
    ),
}
WRITTEN = {suffix: name for name, kind in FORMATS.items() for suffix in kind.written_suffixes}
"""The name of the format that each suffix of an output asks for."""
_READ = {suffix: name for name, kind in FORMATS.items() for suffix in kind.suffixes}


def format_of(path: Path) -> str | None:
    """The name of the format that `path` is read as. A store may have any name."""
    if isinstance(path, Address):
        return "zarr"
    if path.is_dir():
        return "zarr" if is_zarr(path) and not is_geff(path) else None
    return None if path.suffix.lower() == ".zarr" else _READ.get(path.suffix.lower())


def is_image(path: Path) -> bool:
    return format_of(path) is not None


def input_format(path: Path) -> Format:
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path} is a link that leads to no file, or round in a loop.")
    if not path.exists():
        hint = " Here * needs a named part beside it, as in {name}_*.tif." * ("*" in path.name)
        raise InputError(f"{path} does not exist.{hint}")
    if (name := format_of(path)) is None:
        if is_geff(path):
            raise InputError(f"{path} holds tracks, not an image: open it with Load Tracks.")
        if path.suffix.lower() == ".ome":
            raise InputError(f"{path} only describes a set of files: open one of its TIFFs.")
        if path.is_dir():
            raise InputError(f"{path} is a folder, not an image: open a file or an array in it.")
        raise InputError(
            f"{path} is not of a known image format: the formats are {', '.join(_READ)}."
        )
    return FORMATS[name]


def writer_for(path: Path) -> Writer:
    write = FORMATS[WRITTEN[path.suffix.lower()]].write if path.suffix.lower() in WRITTEN else None
    if write is None:
        raise InputError(
            f"Cannot write {path}: end its name in .tif (OME-TIFF) or .zarr (OME-Zarr)."
        )
    return write
