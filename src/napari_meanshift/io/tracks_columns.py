"""Which column of a tracker's export plays which part."""

import re
from collections.abc import Mapping
from decimal import Decimal

import pandas as pd

from napari_meanshift.core.errors import InputError
from napari_meanshift.io.tables import column_key

_UNITS = {"um": "um", "μm": "um", "nm": "nm", "mm": "mm", "px": "pixel", "s": "s", "min": "min"}
_UNIT_SUFFIX = re.compile(rf"[ _]({'|'.join(_UNITS)})$")
_WHOLE = re.compile(r"-?(0|[1-9]\d*)(\.0*|,0)?|-?\d(\.\d+[eE][-+]?|[eE][-+])\d\d?")

# For each part, the names that trackers give it. An earlier group wins over a later one.
NAMES = {
    "track_id": [
        ("trackid",),
        ("particle", "track", "trackn", "trackno", "trajectory", "trackletid", "particleid"),
    ],
    "t": [("frame", "timeindex", "timepoint", "slicen"), ("t",), ("time", "positiont")],
    **{
        axis: [(axis,), (f"position{axis}", f"pos{axis}", f"{axis}position", f"centroid{axis}")]
        for axis in "zyx"
    },
}
ID_KEYS = (
    *(name for group in NAMES["track_id"] for name in group),
    *("id", "parentid", "parent", "parenttrackid", "lineageid", "mergedinto"),
)
KNOWN_KEYS = (
    *ID_KEYS,
    *(name for groups in NAMES.values() for group in groups for name in group),
    *(f"axis{index}" for index in range(4)),
)


def find_columns(
    table: pd.DataFrame, named: Mapping[str, str], may_guess: bool = True
) -> dict[str, str]:
    """The column for each of track_id, t, (z), y, x; `named` overrules the recognised names."""
    found = {part: _named_column(table, part, name) for part, name in named.items()}
    if not may_guess:
        return found
    axes = sorted((n for n in table if re.fullmatch(r"axis\d", column_key(n))), key=column_key)
    by_position = {3: "tyx", 4: "tzyx"}.get(len(axes), "")
    for part, groups in NAMES.items():
        free = table.drop(columns=list(found.values()))
        matches = [column(free, *group) for group in groups if part not in found]
        matches += [n for p, n in zip(by_position, axes, strict=False) if p == part and n in free]
        if part not in found and (match := next(filter(None, matches), None)):
            found[part] = match
    # btrack's ID is a track; elsewhere it is a spot, and then it never repeats.
    spot = column(table, "id")
    if "track_id" not in found and spot and table[spot].dropna().duplicated().any():
        found["track_id"] = spot
    for part in ("x", "y", "t", "track_id"):
        if part not in found:
            listed = ", ".join(map(repr, table.columns[:12]))
            cause, remedy = f"No column for {part}", "name it"
            if part == "track_id":
                cause, remedy = "No track ids", "link the detections first, or name the column"
            raise InputError(f"{cause} among {listed}: {remedy} (columns {part}=NAME).")
    return {part: found[part] for part in NAMES if part in found}


def parse_columns(text: str) -> dict[str, str]:
    """The fronts' `track_id=cell, t=slice` as a mapping."""
    pairs = [item.partition("=") for item in text.split(",") if item.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"Name columns as PART=NAME, such as track_id=cell,t=slice; not {text!r}.")
    return {part.strip(): name.strip() for part, _, name in pairs}


def column(table: pd.DataFrame, *keys: str) -> str | None:
    """The column with one of the keys. Several may match only if they hold the same values."""
    matches = [n for n in table if column_key(_UNIT_SUFFIX.sub("", n.casefold())) in keys]
    for other in matches[1:]:
        if not table[other].equals(table[matches[0]]):
            raise InputError(
                f"The columns {matches[0]!r} and {other!r} could mean the same: name the one to "
                "use (columns PART=NAME, for the parts track_id, t, z, y, x)."
            )
    return matches[0] if matches else None


def unit_of(table: pd.DataFrame, name: str) -> str | None:
    """The unit in a column's name or below it."""
    suffix = _UNIT_SUFFIX.search(name.casefold())
    return _UNITS[suffix[1]] if suffix else table.attrs.get("units", {}).get(name)


def parse_ids(cells: pd.Series) -> pd.Series:
    """Integers if all ids are written as such, however large; otherwise the text, as `007`."""
    # Ids that look the same are the same, however their accents and spaces are encoded.
    cells = cells.astype("string").str.normalize("NFC").str.replace("\xa0", " ")
    distinct = cells.dropna().unique()
    if all(map(_WHOLE.fullmatch, distinct)):
        numbers = [Decimal(cell.replace(",", ".")) for cell in distinct]
        if all(abs(number) < 2**63 and number % 1 == 0 for number in numbers):
            values = pd.array([int(number) for number in numbers], "Int64")
            return pd.Series(values.take(cells.factorize()[0], allow_fill=True), cells.index)
    return cells


def _named_column(table: pd.DataFrame, part: str, name: str) -> str:
    if part not in NAMES:
        raise InputError(f"{part!r} is not a part of a track table: those are {', '.join(NAMES)}.")
    match = name if name in table else column(table, column_key(name))
    if match is None:
        raise InputError(f"There is no column {name!r}, only {', '.join(map(repr, table))}.")
    return match
