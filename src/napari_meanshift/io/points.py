"""A table of points to follow."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_meanshift.errors import InputError
from napari_meanshift.io.metadata import Metadata
from napari_meanshift.io.tables import numeric_column, read_table
from napari_meanshift.io.tracks_columns import KNOWN_KEYS, NAMES, column, unit_of
from napari_meanshift.params.units import convert, unit_name


def read_points(path: Path, movie: Metadata) -> NDArray[np.float64]:
    """Rows of t, (z), y, x in the movie's indices, from a CSV such as a Points layer saves.

    Positions are indices, unless their columns name a unit. Without a time column, t is 0.
    """
    table = read_table(path, expected=KNOWN_KEYS, allow_empty=True)
    space = "zyx" if "Z" in movie.axes else "yx"
    found = _find_columns(table, space, movie.axes.replace("S", "").lower())
    if missing := [part for part in space if part not in found]:
        raise InputError(
            f"{path.name} has no column for {missing[0]} among "
            f"{', '.join(map(repr, table.columns[:12]))}: name its columns t, {', '.join(space)}."
        )
    points = np.zeros((len(table), len(space) + 1))
    for index, part in enumerate("t" + space):
        if part in found:
            values = numeric_column(table, found[part])
            if values.isna().any():
                raise InputError(f"{path.name} has no {part} at line {values.isna().idxmax()}.")
            points[:, index] = values * _indices_per_unit(table, found[part], part, movie)
    return points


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


def _indices_per_unit(table: pd.DataFrame, name: str, part: str, movie: Metadata) -> float:
    written = unit_of(table, name)
    if part == "t":
        if written and written.casefold() not in ("frame", "frames"):
            raise InputError(f"Column {name!r} is in {written}, but points need frames, from 0.")
        return 1.0
    unit = unit_name(written)
    if unit is None:
        return 1.0
    if movie.units is None:
        raise InputError(
            f"Column {name!r} is in {written}, but the movie's pixel size is unknown: "
            "give --spacing, with a unit."
        )
    return convert(1.0, unit, movie.units) / movie.pixel_size(part.upper())
