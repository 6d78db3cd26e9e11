"""A table of points to follow."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.units import convert, unit_name
from napari_meanshift.io.tables import column_key, numeric_column, path_text, read_table
from napari_meanshift.io.tracks_columns import KNOWN_KEYS, NAMES, column, unit_of

log = logging.getLogger(__name__)

_CENTROIDS = ("centroid0", "centroid1", "centroid2")


def read_points(path: Path, movie: Image) -> tuple[Doubles, float | None]:
    """Rows of t, (z), y, x in the movie's indices, and a radius if the table has sizes.

    Positions are indices, unless their columns name a unit. Without a time column, t is 0.
    """
    table = read_table(path, expected=(*KNOWN_KEYS, *_CENTROIDS, "slice"), allow_empty=True)
    if count := table.attrs["summary_rows"]:
        log.info(f"Left out {count:,} summary row{'s' * (count > 1)} of {path.name}.")
    space = "zyx" if "Z" in movie.axes else "yx"
    if column(table, _CENTROIDS[0]):
        return _measured_objects(path, table, space, movie)
    found = _find_columns(table, space, movie.axes.replace("S", "").lower())
    slices = column(table, "slice")
    is_fiji = slices is not None or table.attrs["has_fiji_corner"]
    if slices:
        found.setdefault("z" if "z" in space else "t", slices)
    if missing := [part for part in space if part not in found]:
        raise InputError(
            f"{path.name} has no column for {missing[0]} among "
            f"{', '.join(map(repr, table.columns[:12]))}: name its columns t, {', '.join(space)}."
        )
    if is_fiji and movie.units and not all(unit_of(table, found[part]) for part in "yx"):
        raise InputError(
            f"Fiji does not say whether X and Y in {path.name} are pixels or lengths: "
            "name both columns with their unit, as in 'X (px)' or 'X (um)'."
        )
    points = np.zeros((len(table), len(space) + 1))
    for index, part in enumerate("t" + space):
        if name := found.get(part):
            key = column_key(name)
            first = key == "slicen" or (is_fiji and key in ("slice", "frame"))
            scale = _indices_per_unit(table, name, part, movie)
            points[:, index] = _filled(path, table, name) * scale - first
    return points, None


def _measured_objects(
    path: Path, table: pd.DataFrame, space: str, movie: Image
) -> tuple[Doubles, float | None]:
    """The objects of the first frame that has any, as for labels. Centroids are lengths."""
    centroids = [name for key in _CENTROIDS if (name := column(table, key))]
    if len(centroids) != len(space):
        raise InputError(
            f"{path.name} has centroids on {len(centroids)} axes, but the movie has {movie.axes}."
        )
    table = _rows_of(path, table, movie)
    frames = np.zeros(len(table))
    if name := column(table, "frame"):
        frames = _filled(path, table, name) - movie.first_frame
    is_first = frames == frames.min(initial=np.inf)
    table = table[is_first]
    sizes = _pixel_sizes(table, space, movie)
    positions = np.column_stack([_filled(path, table, name) for name in centroids]) / sizes
    for axis in range(len(space)):
        sides = [column(table, f"bbox{index}") for index in (axis, axis + len(space))]
        if all(sides):
            start, stop = (_filled(path, table, str(name)) for name in sides)
            if ((positions[:, axis] < start - 0.5) | (positions[:, axis] > stop)).any():
                raise InputError(
                    f"{path.name} was measured with another pixel size than the movie's: "
                    "give the same --spacing and --level, or the label image as --points."
                )
    radius = None
    if len(table) and (name := column(table, "equivalentdiameterarea")):
        radius = float(np.median(_filled(path, table, name)) / 2 / sizes.min())
    return np.column_stack([frames[is_first], positions]), radius


def _pixel_sizes(table: pd.DataFrame, space: str, movie: Image) -> Doubles:
    """The movie's, in the unit of a table of measurements."""
    sizes = np.array([*map(movie.geometry.pixel_size, space.upper())])
    written = next(iter(table.get("unit", ())), None)
    if movie.units and (unit := unit_name(written)):
        return sizes * convert(1.0, movie.units, unit)
    return np.ones(len(space)) if written == "pixel" else sizes


def _rows_of(path: Path, table: pd.DataFrame, movie: Image) -> pd.DataFrame:
    """Of a batch's table, the movie's own."""
    for key, own in (("file", movie.path and path_text(movie.path.name)), ("scene", movie.scene)):
        if (name := column(table, key)) and table[name].nunique() > 1:
            cells = table[name].map(lambda cell: Path(cell).name) if key == "file" else table[name]
            table = table[cells.astype(str) == own]
            if table.empty:
                raise InputError(f"{path.name} has objects of several {key}s, and none of {own}.")
    return table


def _filled(path: Path, table: pd.DataFrame, name: str) -> Doubles:
    values = numeric_column(table, name)
    if values.isna().any():
        raise InputError(f"{path.name} has no {name} at line {values.isna().idxmax()}.")
    return values.to_numpy()


def _find_columns(table: pd.DataFrame, space: str, layer_axes: str) -> dict[str, str]:
    """By their names, or as napari numbers the axes of a layer that lies on the movie."""
    numbered = [name for index in range(5) if (name := column(table, f"axis{index}"))]
    choices = (layer_axes, "t" + space, space)
    parts = next((axes for axes in choices if len(axes) == len(numbered)), "")
    found = dict(zip(parts, numbered, strict=False))
    for part in "t" + space:
        if name := next(filter(None, (column(table, *group) for group in NAMES[part])), None):
            found[part] = name
    return found


def _indices_per_unit(table: pd.DataFrame, name: str, part: str, movie: Image) -> float:
    written = unit_of(table, name)
    if part == "t":
        if written and written.casefold() not in ("frame", "frames"):
            raise InputError(f"Column {name!r} is in {written}, but points need frames, from 0.")
        return 1.0
    unit = unit_name(written)
    if unit is None:
        if written and not written.isascii():  # Such as µm in an encoding that is not read.
            raise InputError(f"Column {name!r} is in {written}, an unknown unit: write px or um.")
        return 1.0
    if movie.units is None:
        raise InputError(
            f"Column {name!r} is in {written}, but the movie's pixel size is unknown: "
            "give --spacing, with a unit."
        )
    return convert(1.0, unit, movie.units) / movie.geometry.pixel_size(part.upper())
