"""Trackers' exports as track tables."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.units import time_unit_name, unit_name
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.io.tables import numeric_column, read_table
from napari_meanshift.io.tracks_columns import (
    ID_KEYS,
    KNOWN_KEYS,
    NAMES,
    column,
    find_columns,
    parse_ids,
    unit_of,
)
from napari_meanshift.io.tracks_lineage import links_between, split_lineages, with_parents
from napari_meanshift.io.tracks_table import (
    checked_tracks,
    frames_of,
    known_times,
    position_columns,
)
from napari_meanshift.io.tracks_trackmate import edges_beside, read_edges, read_xml

_TIME_UNIT = re.compile(r"(?i)(m|milli)?s(ec(ond)?s?)?|min(ute)?s?|h|h(ou)?rs?|d|days?")
_LINEAGE = ["lineage_id", "parent_track_id"]


def read_tracks(
    path: StrPath, *, columns: Mapping[str, str] | None = None, edges: StrPath | None = None
) -> pd.DataFrame:
    r"""Read the tracks that a tracker exported.

    TrackMate (XML or spots CSV), Imaris, trackpy, motile, btrack and napari Points tables are
    recognised, and so is any table with columns like track_id, t, (z), y and x.

    Parameters
    ----------
    path : str or os.PathLike
        A TrackMate `.xml`, or a table with any separator, in UTF-8, UTF-16 or Windows-1252.
    columns : mapping of str to str, optional
        The file's names for any of `track_id`, `t`, `z`, `y` and `x`, where they are unusual or
        ambiguous: ``{"track_id": "cell"}``.
    edges : str or os.PathLike, optional
        TrackMate's edges CSV, which a spots CSV with divisions needs. By default, the file beside
        it with `edges` for `spots` in its name.

    Returns
    -------
    tracks : pandas.DataFrame
        `track_id`, `t` (frames from 0), (`z`), `y`, `x`, `lineage_id`, `parent_track_id` and the
        file's other columns, sorted by track and frame. Each branch of a lineage is a track.
        Positions keep the file's units. `attrs` holds `units` (None if the file does not say),
        `pixel_size` in those units, `time_step` and its `time_units` (each None if unknown), and
        `skipped_rows`, the number of rows that had no track id or no position, or were a summary.

    Raises
    ------
    InputError
        If the file cannot be read, a column is missing or ambiguous, a position is not a number,
        or a track has two positions in one frame that no lineage explains.

    See Also
    --------
    cluster_tracks : Groups the tracks by their motion.

    Notes
    -----
    Evenly spaced times, such as seconds, become frame numbers, and their interval `time_step`.
    Frames that Imaris and ImageJ's Manual Tracking count from 1 are counted from 0. A z column
    that is all 0 is dropped, as many trackers write one for a flat movie.

    Examples
    --------
    >>> from pathlib import Path
    >>> from napari_meanshift import read_tracks
    >>> rows = ["cell,frame,x (um),y (um)", "7,0,1.5,4.0", "7,1,2.5,4.5", "9,0,8.0,3.0"]
    >>> _ = Path("cells.csv").write_text("\n".join(rows))
    >>> tracks = read_tracks("cells.csv", columns={"track_id": "cell"})
    >>> tracks[["track_id", "t", "y", "x"]]
       track_id  t    y    x
    0         7  0  4.0  1.5
    1         7  1  4.5  2.5
    2         9  0  3.0  8.0
    >>> tracks.attrs["units"]
    'micrometer'
    """
    path, named = Path(path), dict(columns or {})
    if path.suffix.lower() == ".xml":
        source, edge_table = read_xml(path)
    else:
        text = [*ID_KEYS, named.get("track_id", "id")]
        source = read_table(path, expected=[*KNOWN_KEYS, *named.values()], text=text)
        edge_table = None if edges is None else read_edges(Path(edges))
    found = find_columns(source, named)
    rows = _without_foot(source, found["track_id"])
    table = _standard_columns(rows, found).dropna(subset="track_id")
    if table.empty:
        raise InputError(f"No row of {path.name} has a track id: link the detections first.")
    table["t"], time_step = _frames(source.loc[table.index], found["t"])
    time_unit = unit_of(source, found["t"])
    if time_step is None:
        time_step, time_unit = _interval_beside(source.loc[table.index], table["t"], found["t"])

    is_trackmate = column(source, "positionx") and column(source, "frame") and column(table, "id")
    if edge_table is None and is_trackmate and _divides(table):
        edge_table = _find_edges(path)
    table = _with_lineage(table, edge_table)
    positions = position_columns(table)
    leading = ["track_id", "t", *positions, *_LINEAGE]
    table = table[[*leading, *table.columns.drop(leading)]].dropna(subset=positions)
    for name in ("track_id", "lineage_id"):
        table[name] = table[name].astype(np.int64 if table[name].dtype == "Int64" else str)
    table = checked_tracks(table)
    pixel_size = source.attrs.get("pixel_size")
    table.attrs = {
        "units": _length_unit(source, found["x"]),
        "pixel_size": pixel_size and pixel_size[-len(positions) :],
        "time_step": time_step,
        "time_units": time_unit_name(time_unit) if time_step else None,
        "skipped_rows": len(source) - len(table) + source.attrs.get("summary_rows", 0),
    }
    return table


def _without_foot(source: pd.DataFrame, ids: str) -> pd.DataFrame:
    """Below tracks that all have numbers, single rows with words sum them up, in any language."""
    cells = source[ids].dropna().astype(str)
    is_word = ~cells.str.contains(r"\d")
    words = cells[is_word]
    is_foot = is_word.is_monotonic_increasing and words.is_unique and not is_word.all()
    return source.drop(words.index) if is_foot and cells[~is_word].str.isdecimal().all() else source


def _standard_columns(source: pd.DataFrame, found: dict[str, str]) -> pd.DataFrame:
    table = source.drop(columns=list(found.values()))
    table = table.rename(columns={name: f"{name}_in_file" for name in NAMES})
    table["track_id"] = parse_ids(source[found["track_id"]])
    for axis in found.keys() & set("zyx"):
        values = numeric_column(source, found[axis])
        if axis != "z" or values.fillna(0).any():  # 2D exports often carry a z of 0
            table[axis] = values
    for key in ID_KEYS:
        if (name := column(table, key)) and name != "track_id":
            table[name] = parse_ids(table[name])
    return table


def _frames(source: pd.DataFrame, name: str) -> tuple[Doubles | Indices, float | None]:
    """Frames from 0, and their interval if the column holds times."""
    times = known_times(source, name)
    if _TIME_UNIT.fullmatch(unit_of(source, name) or "") or (times != times.round()).any():
        return frames_of(times)
    is_imaris = column(source, "positionx") and name == column(source[[name]], "time", "timeindex")
    counts_from_one = is_imaris or column(source[[name]], "slicen")
    return (times - 1 if counts_from_one and times.min() >= 1 else times), None


def _interval_beside(
    source: pd.DataFrame, frames: pd.Series, taken: str
) -> tuple[float | None, str | None]:
    """The frames' interval and its unit, as the file states it or a column of times implies it."""
    if stated := source.attrs.get("interval"):
        return stated
    for name in source.columns.drop(taken):
        unit = unit_of(source, name)
        if column(source[[name]], "positiont", "time", "t") and time_unit_name(unit):
            times = pd.to_numeric(source[name], errors="coerce")
            if times.notna().all() and np.ptp(frames) > 0:
                step = np.ptp(times) / np.ptp(frames)
                if np.ptp(times - step * frames) < step / 2:
                    return float(f"{step:.12g}"), unit
    return None, None


def _length_unit(source: pd.DataFrame, name: str) -> str | None:
    unit = unit_of(source, name)
    if unit is None and (listed := column(source, "unit")):
        unit = next(iter(source[listed].dropna().astype(str)), None)
    return (unit_name(unit) or unit.strip() or None) if unit else None


def _divides(table: pd.DataFrame) -> bool:
    return bool(table.duplicated(["track_id", "t"]).any())


def _find_edges(spots: Path) -> pd.DataFrame:
    if not edges_beside(spots).is_file():
        raise InputError(
            f"A track in {spots.name} has two positions in one frame, as after a division: add "
            f"TrackMate's edges table as {edges_beside(spots).name} (or name it as edges), or "
            "open the XML file."
        )
    return read_edges(edges_beside(spots))


def _with_lineage(table: pd.DataFrame, edges: pd.DataFrame | None) -> pd.DataFrame:
    """Lineages come as TrackMate's edges, as each spot's parent, or as each track's parent."""
    spot, parent_spot = column(table, "id"), column(table, "parentid")
    if edges is not None:
        if spot is None:
            raise InputError("The spots have no ID column for the edges to refer to.")
        return split_lineages(table, links_between(table[spot], *(edges[end] for end in edges)))
    if spot and parent_spot and table[spot].is_unique:
        links = links_between(table[spot], table[parent_spot], table[spot])
        return (split_lineages if _divides(table) else with_parents)(table, links)

    links = np.zeros((2, 0), np.intp)
    if parent := column(table, "parenttrackid") or column(table, "parent"):
        rows = np.flatnonzero(~table["track_id"].duplicated())
        ids = table["track_id"].iloc[rows]
        links = rows[links_between(ids, table[parent].iloc[rows], ids)]
    given = table.get("lineage_id")
    table = with_parents(table, links)
    return table if given is None or given.isna().any() else table.assign(lineage_id=given)
