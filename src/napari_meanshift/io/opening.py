"""Opening an image file lazily, with its axes and its calibration."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.io.addresses import located
from napari_meanshift.io.file_array import FileArray, FileLevel, reading, stamp_of
from napari_meanshift.io.file_sets import set_named
from napari_meanshift.io.formats import format_of, input_format
from napari_meanshift.io.joined_files import joined_levels
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.io.remembering import remembered, remembering

_NOT_AN_IMAGE = "is damaged, or cannot be read as an image"


def open_image(path: StrPath, *, scene: int | str | None = None, level: int = 0) -> Image:
    """Open an image file without reading its pixels.

    Parameters
    ----------
    path : str or path
        A TIFF (plain, ImageJ, OME, Micro-Manager, SVS, NDPI, QPTIFF), an OME-Zarr or plain zarr
        store, a PNG or a JPEG; or a CZI, ND2 or LIF file, if its bioio reader is installed. Or a
        pattern, in which ``{C}``, ``{Z}`` and ``{T}`` stand for what differs between the files of
        one image's channels, slices and frames, and ``*`` for any text: ``"A01_s1_w{C}.tif"``.
        Or the ``http://``, ``https://`` or ``s3://`` address of a zarr store.
    scene : int or str, optional
        Which image of a file that holds several, by index or by name. In a plate, a name is a
        well and a field, as in ``"B/3/0"``. A file with several scenes is refused without it.
    level : int, optional
        Which level of a pyramid; 0 is the finest. The spacing is that level's own.

    Returns
    -------
    image : Image
        ``data`` is a dask array with the axes ``axes``. ``spacing`` and ``origin`` (the centre of
        the first pixel) have one number for each spatial axis, in ``units``. These, ``time_step``
        (in seconds), ``channel_names`` and ``record`` (how a result of napari-meanshift was made)
        are None where the file does not say. ``first_frame`` is 0, unless the image was cut from a
        later frame of a movie.

    Raises
    ------
    InputError
        If the file is missing, damaged or of an unknown format, if it has several scenes and none
        is picked, or if it has no such scene or level. If no file fits a pattern, or one of an
        image's files is missing.
    OSError
        If a server refuses, fails or does not answer, now or when pixels are read.

    See Also
    --------
    write_image : Writes an array with the geometry of an opened image.

    Notes
    -----
    Every function that takes an image takes the result, and then uses the file's axes, pixel size
    and channel names. An address's credentials and query are sent, but never shown or saved.

    Examples
    --------
    >>> import napari_meanshift as ms
    >>> from skimage import data
    >>> ms.write_image("cell.ome.tif", data.cell(), spacing="0.107,0.107um")
    >>> image = ms.open_image("cell.ome.tif")
    >>> image.axes, image.shape, image.spacing, image.units
    ('YX', (660, 550), (0.107, 0.107), 'micrometer')
    >>> image.data[:100, :50].compute().shape  # Only now are pixels read.
    (100, 50)
    """
    levels = open_levels(path, scene)
    if not isinstance(level, Integral) or not 0 <= level < len(levels):
        shapes = ", ".join(f"{i} {image.shape}" for i, image in enumerate(levels))
        raise InputError(f"{located(path)} has no level {level!r}: its levels are {shapes}.")
    return levels[level]


def open_levels(path: StrPath, scene: int | str | None = None) -> list[Image]:
    """Every pyramid level of one scene, from the finest."""
    if found := set_named(path):
        return joined_levels(found, partial(open_levels, scene=scene))
    with remembering():
        return [*_levels(place := located(path), _scene_index(place, list_scenes(place), scene))]


@remembered
def _levels(path: Path, index: int) -> list[Image]:
    names = _scene_names(path)
    read_levels, place = input_format(path).read_levels, path.absolute()
    with reading(path, _NOT_AN_IMAGE):
        stamp, levels = stamp_of(place), read_levels(place, index)
    return [
        replace(
            image,
            pixels=FileArray.of(
                FileLevel(read_levels, place, index, level, stamp, _token(place)), image.pixels
            ),
            path=path,
            files=image.files or (place,),
            scene=names[index] if len(names) > 1 else None,
            level=level,
            n_levels=len(levels),
        )
        for level, image in enumerate(levels)
    ]


@remembered
def _token(path: Path) -> str:
    return uuid4().hex


def list_scenes(path: StrPath) -> list[str]:
    """A distinct name for each image in the file: its own, or else its index."""
    return [*_scene_names(found.files[0] if (found := set_named(path)) else located(path))]


@remembered
def _scene_names(path: Path) -> list[str]:
    with reading(path, _NOT_AN_IMAGE):
        names = input_format(path).scene_names(path)
    return names if all(names) and len(set(names)) == len(names) else [*map(str, range(len(names)))]


def check_typed_scene(path: StrPath, text: str | None) -> None:
    """On a command line, unlike in Python, a number does not say whether it is a name."""
    names = list_scenes(path) if text and text.isdecimal() else []
    if text and text in names and int(text) < len(names) and names[int(text)] != text:
        raise InputError(
            f"{text} is the name of one scene and the index of another, which is called "
            f"{names[int(text)]}: write --scene name:{text} or --scene index:{text}."
        )


def scene_spelling(name: str | None) -> str | None:
    """What picks the scene of this name on a command line."""
    return f"name:{name}" if name and name.isdecimal() else name


class PlaceInSet(NamedTuple):
    identity: Hashable
    """The same for all the files of a TIFF set, each of which opens as this whole scene."""
    files: Sequence[Path] = ()
    is_listed_whole: bool = False
    """Whether those files have no scene that the one which was asked lacks."""


def place_in_set(path: Path, scene: str | None) -> PlaceInSet:
    if format_of(path) == "tiff":
        from napari_meanshift.io.ome_sets import IncompleteSet
        from napari_meanshift.io.tiff import lists_whole_set

        try:
            image = open_image(path, scene=scene)
        except InputError as error:  # Whoever opens it next is told.
            return PlaceInSet((error.missing if isinstance(error, IncompleteSet) else path, scene))
        identity = image.files, image.scene or list_scenes(path)[0]
        return PlaceInSet(identity, image.files, lists_whole_set(path))
    return PlaceInSet((path, scene))


def _scene_index(path: Path, names: list[str], scene: int | str | None) -> int:
    if scene is None and len(names) == 1:
        return 0
    if isinstance(scene, str):
        if scene in names:
            return names.index(scene)
        if scene.removeprefix("name:") in names:
            return names.index(scene.removeprefix("name:"))
        # A well's name is enough where it has one field, and B3 may stand for B/3.
        wells = [name.rpartition("/")[0].replace("/", "").casefold() for name in names]
        if scene and wells.count(well := scene.replace("/", "").casefold()) == 1:
            return wells.index(well)
    if (number := str(scene).removeprefix("index:")).isdecimal() and int(number) < len(names):
        return int(number)
    listed = ", ".join(f"{i} ({name})" if name != str(i) else name for i, name in enumerate(names))
    listed = listed if len(listed) < 400 else f"{listed[:400].rpartition(', ')[0]}, ..."
    problem = f"holds {len(names)} scenes" if scene is None else f"has no scene {scene!r}"
    hint = " (a well and its field)" if "/" in names[0] and path.is_dir() else ""
    raise InputError(f"{path} {problem}: choose a scene{hint} from {listed}.")
