"""Trackers' exports as track tables."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import Record
from napari_meanshift.core.units import time_unit_name, unit_name
from napari_meanshift.io.file_array import reading
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.io.tables import column_key, numeric_column, read_table, record_path
from napari_meanshift.io.tracks_columns import (
    ID_KEYS,
    KNOWN_KEYS,
    NAMES,
    column,
    find_columns,
    parse_ids,
    unit_of,
)
from napari_meanshift.io.tracks_ctc import ctc_list_in, read_ctc
from napari_meanshift.io.tracks_geff import geff_in, read_geff
from napari_meanshift.io.tracks_lineage import (
    links_between,
    split_lineages,
    with_lineage_kept,
    with_parents,
)
from napari_meanshift.io.tracks_record import checked_record, restore_record
from napari_meanshift.io.tracks_table import (
    checked_tracks,
    frames_of,
    known_times,
    position_columns,
)
from napari_meanshift.io.tracks_trackmate import (
    edges_beside,
    parse_xml,
    read_edges,
    read_own_session,
    read_xml,
)

_TIME_UNIT = re.compile(r"(?i)(m|milli)?s(ec(ond)?s?)?|min(ute)?s?|h|h(ou)?rs?|d|days?")
_LINEAGE = ["lineage_id", "parent_track_id"]


def read_tracks(
    path: StrPath, *, columns: Mapping[str, str] | None = None, edges: StrPath | None = None
) -> pd.DataFrame:
    r"""Read the tracks that a tracker exported.

    TrackMate (XML or spots CSV), GEFF, the Cell Tracking Challenge's layout, and Imaris, trackpy,
    motile, btrack and napari Points tables are recognised, and so is any table with columns like
    track_id, t, (z), y and x.

    Parameters
    ----------
    path : str or os.PathLike
        A TrackMate `.xml`, a `.geff` store, a challenge's folder or its `man_track.txt` or
        `res_track.txt`, or a table with any separator, in UTF-8, UTF-16 or Windows-1252.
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
        If the file says how large a pixel is, and its positions are pixels, `attrs` also holds
        that calibration in a record, as a table from `track_objects` does.

    Raises
    ------
    InputError
        If the file cannot be read, a column is missing or ambiguous, a position is not a number,
        or a track has two positions in one frame that no lineage explains.

    See Also
    --------
    cluster_tracks : Groups the tracks by their motion.
    write_tracks : Writes them in any of four formats.

    Notes
    -----
    Evenly spaced times, such as seconds, become frame numbers, and their interval `time_step`.
    Frames that Imaris and ImageJ's Manual Tracking count from 1 are counted from 0. A z column
    that is all 0 is dropped, as many trackers write one for a flat movie. In a challenge's folder,
    positions are the masks' centroids, and a parent with one child is one track with a gap.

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
    if path.is_dir() and (graph := geff_in(path)):
        return _finished(read_geff(graph))
    if listing := ctc_list_in(path):
        return _finished(read_ctc(listing))
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, but neither a GEFF store nor one with the Cell Tracking "
            "Challenge's res_track.txt or man_track.txt."
        )
    if path.suffix.lower() == ".xml":
        root = parse_xml(path)
        own = read_own_session(path, root)
        return _from_export(path, *read_xml(path, root), named) if own is None else _finished(own)
    return _read_table_of_tracks(path, named, edges)


def _read_table_of_tracks(path: Path, named: dict[str, str], edges: StrPath | None) -> pd.DataFrame:
    """Our own table gets its record back, unless other columns are named as its positions."""
    record = _record_beside(path)
    text = [*ID_KEYS, named.get("track_id", "id")]
    expected = [*KNOWN_KEYS, *named.values()]
    source = read_table(path, expected=expected, text=text, allow_empty=record is not None)
    if record is not None and not named:
        source = _in_own_spelling(source)
    is_renamed = any(named.get(part, part) != part for part in "tzyx")
    if record is None or is_renamed or not {"track_id", "t", "y", "x"} <= set(source):
        return _from_export(path, source, None if edges is None else read_edges(Path(edges)), named)
    if source.empty:
        table = source.reindex(columns=source.columns.union(_LINEAGE, sort=False))
        table = _finished(table.astype(dict.fromkeys(["track_id", *_LINEAGE], "Int64")), {})
    else:
        own = {name: name for name in NAMES if name in source}
        table = _from_export(path, source, None, own | named, is_own=True)
    restore_record(table, record)
    return table


def _in_own_spelling(source: pd.DataFrame) -> pd.DataFrame:
    """`Track ID` becomes `track_id` again. A name that has gained a unit is left as it is."""
    spellings = {name.casefold().replace(" ", "_"): name for name in source}
    lacking = {"track_id", *"tzyx", *_LINEAGE} - set(source)
    return source.rename(columns={spellings[own]: own for own in lacking & spellings.keys()})


def _record_beside(path: Path) -> Record | None:
    """That of a table which we wrote. Another program's JSON of the same name is none."""
    if not record_path(path).is_file():
        return None
    with reading(record_path(path), "is not valid JSON"):
        return checked_record(json.loads(record_path(path).read_bytes()), path.name)


def _from_export(
    path: Path,
    source: pd.DataFrame,
    edges: pd.DataFrame | None,
    named: Mapping[str, str],
    is_own: bool = False,
) -> pd.DataFrame:
    """In a table that `is_own`, no further column is taken for a hint."""
    found = find_columns(source, named, may_guess=not is_own)
    rows = _without_foot(source, found["track_id"])
    table = _standard_columns(rows, found, is_own).dropna(subset="track_id")
    if table.empty:
        raise InputError(f"No row of {path.name} has a track id: link the detections first.")
    table["t"], time_step = _frames(source.loc[table.index], found["t"])
    time_unit = unit_of(source, found["t"])
    if time_step is None:
        time_step, time_unit = _interval_beside(source.loc[table.index], table["t"], found["t"])

    if is_own:
        table = _with_parent_tracks(
            table, "parent_track_id" if "parent_track_id" in table else None
        )
    else:
        is_trackmate = (
            column(source, "positionx") and column(source, "frame") and column(table, "id")
        )
        if edges is None and is_trackmate and _divides(table):
            edges = _find_edges(path)
        table = _with_lineage(table, edges)
    attrs = {
        "units": _length_unit(source, found["x"]),
        "pixel_size": source.attrs.get("pixel_size"),
        "time_step": time_step,
        "time_units": time_unit_name(time_unit) if time_step else None,
    }
    return _finished(table, attrs, len(source) + source.attrs.get("summary_rows", 0))


def _finished(
    table: pd.DataFrame, attrs: Mapping[str, object] | None = None, n_rows: int | None = None
) -> pd.DataFrame:
    """Checked and in order, with all of its attrs. `n_rows` is the file's, if it had others."""
    known = dict.fromkeys(["units", "pixel_size", "time_step", "time_units"])
    known |= table.attrs if attrs is None else attrs
    n_rows, positions = n_rows or len(table), position_columns(table)
    leading = ["track_id", "t", *positions, *_LINEAGE]
    table = table[[*leading, *table.columns.drop(leading)]].dropna(subset=positions)
    for name in ("track_id", "lineage_id"):
        table[name] = table[name].astype(np.int64 if table[name].dtype.kind in "iu" else str)
    table = checked_tracks(table, may_be_empty=not n_rows)
    sizes = known["pixel_size"] and known["pixel_size"][-len(positions) :]
    table.attrs = known | {"pixel_size": sizes, "skipped_rows": n_rows - len(table)}
    return table


def _without_foot(source: pd.DataFrame, ids: str) -> pd.DataFrame:
    """Below tracks that all have numbers, single rows with words sum them up, in any language."""
    cells = source[ids].dropna().astype(str)
    is_word = ~cells.str.contains(r"\d")
    words = cells[is_word]
    is_foot = is_word.is_monotonic_increasing and words.is_unique and not is_word.all()
    return source.drop(words.index) if is_foot and cells[~is_word].str.isdecimal().all() else source


def _standard_columns(source: pd.DataFrame, found: dict[str, str], is_own: bool) -> pd.DataFrame:
    table = source.drop(columns=list(found.values()))
    table = table.rename(columns={name: f"{name}_in_file" for name in NAMES})
    table["track_id"] = parse_ids(source[found["track_id"]])
    for axis in found.keys() & set("zyx"):
        values = numeric_column(source, found[axis])
        if axis != "z" or is_own or values.fillna(0).any():  # 2D exports often carry a z of 0
            table[axis] = values
    for name in table.columns.drop("track_id"):
        if column_key(name) in ID_KEYS:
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
    return _with_parent_tracks(table, column(table, "parenttrackid") or column(table, "parent"))


def _with_parent_tracks(table: pd.DataFrame, parent: str | None) -> pd.DataFrame:
    links = np.zeros((2, 0), np.intp)
    if parent:
        rows = np.flatnonzero(~table["track_id"].duplicated())
        ids = table["track_id"].iloc[rows]
        links = rows[links_between(ids, table[parent].iloc[rows], ids)]
    return with_lineage_kept(table, links)
