"""What makes a track table, checked in one place for files, layers and scripts."""

import os
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.core.units import unit_name
from napari_meanshift.io.tables import numeric_column
from napari_meanshift.io.tracks_lineage import Lineages


class TrackScale(NamedTuple):
    """How a table's positions and frames become lengths and times."""

    spacing: tuple[float, ...]
    """What to multiply each of `position_columns` by."""
    units: str | None
    """Of those products, as in "micrometer". None for pixels, and where it is not known."""
    time_step: float | None
    """From one frame to the next, if it is known."""
    time_units: str | None
    """Of `time_step`, as in "second". A file may give times and no unit."""


def says_pixels(table: pd.DataFrame) -> bool:
    """Whether the unit in its attrs is the pixel."""
    return str(table.attrs.get("units")).lower() in ("px", "pixel", "pixels")


def position_columns(table: pd.DataFrame) -> list[str]:
    return ["z", "y", "x"] if "z" in table else ["y", "x"]


def scale_of_tracks(table: pd.DataFrame) -> TrackScale:
    """From the record where positions are a movie's indices, or else as `read_tracks` found it."""
    names, attrs = position_columns(table), table.attrs
    source = attrs.get(RECORD_KEY, {}).get("source", {})
    if not (source.get("spacing") and source.get("axes")):
        step = attrs.get("time_step")
        time_units = attrs.get("time_units") if step else None
        return TrackScale((1.0,) * len(names), unit_name(attrs.get("units")), step, time_units)
    letters = [letter for letter in source["axes"].lower() if letter in "zyx"]
    sizes, step = dict(zip(letters, source["spacing"], strict=True)), source.get("time_step")
    spacing = tuple(float(sizes.get(name, min(sizes.values()))) for name in names)
    time_units = source.get("time_units", "second") if step else None
    return TrackScale(spacing, source.get("units"), step, time_units)


def checked_tracks(
    tracks: Lineages | pd.DataFrame | ArrayLike, may_be_empty: bool = False
) -> pd.DataFrame:
    """A copy with whole frames and float positions, sorted by track and frame. NaN marks a gap."""
    if isinstance(tracks, str | os.PathLike):
        raise InputError("The tracks must be a table, not a path: open it with read_tracks.")
    tracks = tracks.tracks if isinstance(tracks, Lineages) else tracks
    table = tracks.copy(deep=False) if isinstance(tracks, pd.DataFrame) else _from_array(tracks)
    if "track_id" not in table and "track_id" in table.index.names:
        table = table.reset_index()
    if "track_id" not in table:
        raise InputError("The table has no track_id column: link the detections into tracks first.")
    positions = position_columns(table)
    for name in ["track_id", "t", *positions]:
        if list(table.columns).count(name) != 1:
            raise InputError(f"A track table needs exactly one column named {name!r}.")
    if table.empty and not may_be_empty:
        raise InputError("There are no tracks: the table has no rows.")
    if unlinked := table["track_id"].isna().sum():
        raise InputError(f"{unlinked:,} rows have no track id: link or remove those detections.")
    if isinstance(table["track_id"].dtype, pd.CategoricalDtype):
        table["track_id"] = table["track_id"].to_numpy()
    for name in positions:
        table[name] = numeric_column(table, name)
        if len(table) and table[name].isna().all():
            if name != "z":
                raise InputError(f"Column {name!r} is empty: the tracks have no positions.")
            del table[name]  # Some trackers leave it empty for a flat movie.
    table["t"] = _whole_frames(table)

    track, frame = pd.factorize(table["track_id"], sort=True)[0], table["t"].to_numpy()
    order = np.lexsort((frame, track))
    repeats = order[1:][(np.diff(track[order]) == 0) & (np.diff(frame[order]) == 0)]
    if len(repeats):
        raise InputError(
            f"Track {table['track_id'].iloc[repeats[0]]} has two positions in frame "
            f"{frame[repeats[0]]}: give each branch or object a track id of its own."
        )
    return table.iloc[order].reset_index(drop=True)


def frames_of(times: Doubles) -> tuple[Indices, float]:
    """Frame numbers for times at a regular interval, and that interval."""
    distinct = np.unique(times)
    if len(distinct) == 1:
        return np.zeros(len(times), np.int64), 1.0
    intervals = np.diff(distinct)
    counts = np.round(intervals / np.median(intervals[intervals < 1.5 * intervals.min()]))
    interval = (distinct[-1] - distinct[0]) / counts.sum()
    # A grid so fine that it is mostly empty fits any times at all.
    if np.abs(intervals / interval - counts).max() > 0.25 or counts.mean() > 10:
        raise InputError("The times are not evenly spaced: give a column of frame numbers.")
    before = distinct[0] / interval
    first = round(before) if abs(before - round(before)) < 0.01 and 0 < before < 1e5 else 0
    frames = first + np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
    return frames[np.searchsorted(distinct, times)], float(interval)


def known_times(table: pd.DataFrame, name: str) -> Doubles:
    times = numeric_column(table, name)
    if times.isna().any():
        place = f"{table.index.name or 'row'} {times.index[times.isna()][0]}"
        raise InputError(f"Column {name!r} is empty at {place}: each position needs its frame.")
    return times.to_numpy()


def _whole_frames(table: pd.DataFrame) -> Indices:
    times = known_times(table, "t")
    bad = times[(times != times.round()) | (times < 0) | (times > 2**53)]
    if len(bad):
        raise InputError(f"t must count frames from 0, in whole numbers, but holds {bad[0]:g}.")
    return times.astype(np.int64)


def _from_array(tracks: ArrayLike) -> pd.DataFrame:
    rows = np.asarray(tracks)
    if rows.ndim != 2 or rows.shape[1] not in (4, 5):
        raise InputError(
            "Tracks are a table, or an array with the columns track_id, t, (z), y, x; "
            f"this has the shape {rows.shape}."
        )
    table = pd.DataFrame(rows, columns=["track_id", "t", *"zyx"[5 - rows.shape[1] :]])
    table["track_id"] = whole_if_possible(table["track_id"])
    return table


def whole_if_possible(ids: pd.Series) -> pd.Series:
    """Ids that an array has turned into floats, as the integers they were."""
    whole = ids.dtype.kind == "f" and ((ids == ids.round()) & (ids.abs() < 2**63)).all()
    return ids.astype(np.int64) if whole else ids
