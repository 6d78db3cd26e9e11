"""The scenes and pyramid levels of an OME-Zarr store (0.4 and 0.5), or a plain zarr array."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_meanshift.core.axes import guess_axes
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.io.annotation import LAYOUT_KEY, Attributes, annotated, layout_of
from napari_meanshift.io.calibration import calibrated, in_seconds, names_or_none

_LABELLING = ("segment", "segment_objects", "paint_classes")
_LETTERS = {"time": "T", "channel": "C"}


def scene_names(path: Path) -> list[str]:
    """The path of each image in the store: `A/1/0` is a plate's row, column and field."""
    names = list(_image_paths(path.resolve(), path.stat().st_ctime_ns))
    if not names:
        raise InputError(f"{path} is a zarr group but not an OME-Zarr image: open an array in it.")
    return names


def read_levels(path: Path, scene: int) -> list[Image]:
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        return [_plain_array(root)]
    name = scene_names(path)[scene]
    group: Any = root[name] if name else root
    ome = _ome(group)
    pyramid = ome["multiscales"][0]
    # Before 0.4 an axis was a bare name, and before 0.3 there were always these five.
    axes = [a if isinstance(a, Mapping) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    letters = _letters(axes)
    if "S" in layout_of(group.attrs).get("axes", ""):
        letters = letters.replace("C", "S")
    names = [channel.get("label") for channel in ome.get("omero", {}).get("channels", ())]
    levels = []
    for dataset in pyramid["datasets"]:
        array = group[dataset["path"]]
        steps = [
            step for p in (dataset, pyramid) for step in p.get("coordinateTransformations", ())
        ]
        count = dict(zip(letters, array.shape, strict=True)).get("C", 1)
        geometry = replace(
            _calibration(letters, [axis.get("unit") for axis in axes], steps),
            channel_names=names_or_none(names) if len(names) == count else None,
        )
        level = Image.whole(array, geometry)
        level = replace(level, is_labels="image-label" in ome, files=(path / array.path,))
        levels.append(annotated(level, group.attrs))
    return levels


def _ome(node: Any) -> Attributes:
    """Version 0.5 moved the metadata under a key of its own."""
    return node.attrs.get("ome", node.attrs)


@lru_cache(maxsize=4)
def _image_paths(path: Path, version: int) -> tuple[str, ...]:
    """Remembered, since a batch opens a plate once for each of thousands of fields."""
    return tuple(_images(zarr.open(path, mode="r")))


def _images(node: Any, prefix: str = "") -> Iterator[str]:
    ome = _ome(node)
    if isinstance(node, zarr.Array) or "multiscales" in ome:
        yield prefix.rstrip("/")
        return
    children = []
    if "plate" in ome:
        children = [well["path"] for well in ome["plate"]["wells"]]
    elif "well" in ome:
        yield from (prefix + field["path"] for field in ome["well"]["images"])
    elif "bioformats2raw.layout" in ome:
        children = sorted(filter(str.isdigit, node.group_keys()), key=int)
    for child in children:
        yield from _images(node[child], f"{prefix}{child}/")


def _letters(axes: Sequence[Attributes]) -> str:
    """By type or by name; spatial axes with other names are Z, Y and X in their order."""
    letters = [_LETTERS.get(axis.get("type", ""), str(axis["name"]).upper()) for axis in axes]
    spatial = [i for i, axis in enumerate(axes) if axis.get("type") == "space"]
    if not {letters[i] for i in spatial} <= set("ZYX"):
        for i, letter in zip(reversed(spatial), "XYZ", strict=False):
            letters[i] = letter
    return "".join(letter if letter in set("TCZYXS") else "Q" for letter in letters)


def _calibration(letters: str, units: list[object], steps: list[Attributes]) -> Geometry:
    scale, shift = np.ones(len(letters)), np.zeros(len(letters))
    for step in steps:
        scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1)
        shift += step.get("translation", 0)
    sizes = dict(zip(letters, zip(scale, units, strict=True), strict=True))
    positions = dict(zip(letters, zip(shift, units, strict=True), strict=True))
    time_step = in_seconds(*sizes["T"]) if "T" in sizes else None
    return replace(calibrated(letters, sizes, positions), time_step=time_step)


def _plain_array(array: zarr.Array) -> Image:
    """By the names of its dimensions, or as `out=` described it."""
    attributes: Attributes = array.attrs
    names = getattr(array.metadata, "dimension_names", None) or attributes.get("_ARRAY_DIMENSIONS")
    axes = layout_of(attributes).get("axes") or _letters([{"name": name} for name in names or ()])
    is_named = bool(axes) and "Q" not in axes
    axes = axes if is_named else guess_axes(array.shape)
    geometry = Geometry(axes, is_z_guessed="Z" in axes and not is_named)
    image = annotated(Image.whole(array, geometry), attributes)
    return _as_its_record_says(image) if image.record and LAYOUT_KEY not in attributes else image


def _as_its_record_says(image: Image) -> Image:
    """Version 0.1 kept the calibration of `out=` in the record alone."""
    record = image.record or {}
    source = record.get("source", {})
    axes = image.axes.replace("C", "S") if "S" in source.get("axes", "") else image.axes
    sizes = zip(image.geometry.spatial_axes, source.get("spacing") or (), strict=False)
    geometry = calibrated(axes, {letter: (size, source.get("units")) for letter, size in sizes})
    return replace(image, geometry=geometry, is_labels=record.get("operation") in _LABELLING)
