"""TrackMate's XML files and its edges CSV, as the tables that its spots CSV would give."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.core.units import time_unit_name
from napari_meanshift.io.file_array import reading
from napari_meanshift.io.tables import read_table, read_text
from napari_meanshift.io.tracks_columns import column, parse_ids
from napari_meanshift.io.tracks_lineage import links_between, split_branches
from napari_meanshift.io.tracks_record import checked_record, scaled_attrs
from napari_meanshift.io.tracks_table import scale_of_tracks

EDGE_COLUMNS = ["SPOT_SOURCE_ID", "SPOT_TARGET_ID"]
LOG_MARK = "Written by napari-meanshift, with this record: "
"""Starts a line in the log of our sessions, which TrackMate keeps when it saves them again."""
FEATURE_PREFIX = "MEANSHIFT_COLUMN_"
"""Of a feature that holds a column of our table, whose name is the feature's."""
DAUGHTER = "MEANSHIFT_DAUGHTER"
"""The feature that marks a daughter's first spot, as she may have no sister to show it."""


def parse_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_text(path))
    except ElementTree.ParseError as error:
        raise InputError(f"{path.name} is not well-formed XML ({error}).") from None


def read_xml(path: Path, root: ElementTree.Element) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The spots and edges of a saved session, or the spots of an 'Export tracks to XML' file."""
    if root.tag == "Tracks":
        rows = [
            {"TRACK_ID": str(number), **detection.attrib}
            for number, particle in enumerate(root.iter("particle"))
            for detection in particle
        ]
        spots = _spot_table(path, rows, root.get("spaceUnits"))
        _note_interval(spots, root.get("frameInterval"), root.get("timeUnits"))
        return spots, None
    model = root.find("Model")
    if root.tag != "TrackMate" or model is None:
        raise InputError(f"{path.name} is not a TrackMate file with tracks in it.")

    edges = _shown_edges(model)
    track_of = {spot: track for *ends, track in edges for spot in ends}
    rows = [
        {"TRACK_ID": str(track_of[spot.get("ID")]), **spot.attrib}
        for spot in model.iter("Spot")
        if spot.get("ID") in track_of
    ]
    spots = _spot_table(path, rows, model.get("spatialunits"))
    spots.attrs["units"]["POSITION_T"] = model.get("timeunits")
    if (image := root.find("Settings/ImageData")) is not None:
        _note_interval(spots, image.get("timeinterval"), model.get("timeunits"))
        sizes = pd.Series([image.get(name) for name in ("voxeldepth", "pixelheight", "pixelwidth")])
        sizes = pd.to_numeric(sizes, errors="coerce")
        if (sizes > 0).all():
            spots.attrs["pixel_size"] = tuple(map(float, sizes))
    return spots, pd.DataFrame([edge[:2] for edge in edges], columns=EDGE_COLUMNS)


def read_own_session(path: Path, root: ElementTree.Element) -> pd.DataFrame | None:
    """The tracks of a session from `write_tracks`, as TrackMate may have corrected them since."""
    logged, model = re.search(f"{LOG_MARK}(.*)", root.findtext("Log", "")), root.find("Model")
    names = {
        each.get("feature", ""): each.get("name", "") for each in root.iterfind(".//SpotFeatures/*")
    }
    if logged is None or model is None or DAUGHTER not in names:
        return None
    edges = pd.DataFrame(_shown_edges(model), columns=[*EDGE_COLUMNS, "TRACK_ID"])
    linked = {edge.get(end) for edge in model.iter("Edge") for end in EDGE_COLUMNS}
    hidden = linked.difference(*(edges[end] for end in EDGE_COLUMNS))
    rows = [
        spot.attrib
        for spot in model.iter("Spot")
        if spot.get("ID") not in hidden and spot.get("VISIBILITY") != "0"
    ]
    if rows and not any(DAUGHTER in row for row in rows):  # They were all detected anew.
        return None
    with reading(path, "is damaged"):
        record = checked_record(json.loads(logged[1]), path.name)
        axes = "zyx" if record and "Z" in record["source"]["axes"] else "yx"
        spots = pd.DataFrame(rows, columns=["ID", "name", *names])
        columns = {"FRAME": "t"} | {f"POSITION_{axis.upper()}": axis for axis in axes}
        columns |= {key: name for key, name in names.items() if key.startswith(FEATURE_PREFIX)}
        table = pd.DataFrame({name: _numbers(spots[key]) for key, name in columns.items()})
        is_daughter = _numbers(spots[DAUGHTER]) == 1

    # A spot that was added in TrackMate has none of our features, and a name that is no track's.
    ids = parse_ids(spots["name"].where(spots[DAUGHTER].notna()))
    links = links_between(spots["ID"], *(edges[end] for end in EDGE_COLUMNS))
    table = split_branches(table.assign(track_id=ids), links, is_daughter)
    if record:
        table.attrs = {RECORD_KEY: record}
        table.attrs = scaled_attrs(record, scale_of_tracks(table))
    return table


def read_edges(path: Path) -> pd.DataFrame:
    table = read_table(path, expected=EDGE_COLUMNS, text=EDGE_COLUMNS)
    names = [column(table, key) for key in ("spotsourceid", "spottargetid")]
    if None in names:
        raise InputError(f"{path.name} is no edges table: it lacks {' or '.join(EDGE_COLUMNS)}.")
    return table[names].set_axis(EDGE_COLUMNS, axis=1).apply(parse_ids)


def edges_beside(spots: Path) -> Path:
    """Where TrackMate saves the edges that belong to a spots CSV."""
    stem, found = re.subn("spots(?!.*spots)", "edges", spots.stem, flags=re.IGNORECASE)
    return spots.with_stem(stem if found else f"{stem}_edges")


def _shown_edges(model: ElementTree.Element) -> list[tuple[str | None, ...]]:
    """The two spots and the track of each edge, but for the tracks that a filter hides."""
    filtered = model.find("FilteredTracks")
    kept = None if filtered is None else {entry.get("TRACK_ID") for entry in filtered}
    return [
        (*map(edge.get, EDGE_COLUMNS), track.get("TRACK_ID"))
        for track in model.iter("Track")
        if kept is None or track.get("TRACK_ID") in kept
        for edge in track.iter("Edge")
    ]


def _numbers(cells: pd.Series) -> pd.Series:
    """Integers if they are written as such. Python reads every digit, and `to_numeric` does not."""
    is_whole = cells.notna().all() and all(cell.lstrip("-").isdecimal() for cell in cells)
    return cells.astype(object).astype("int64" if is_whole else float)


def _note_interval(spots: pd.DataFrame, interval: str | None, unit: str | None) -> None:
    """Of a movie with no time scale, TrackMate says that a frame lasts 1 frame."""
    step = pd.to_numeric(interval or "", errors="coerce")
    if time_unit_name(unit) and step > 0:
        spots.attrs["interval"] = float(step), unit


def _spot_table(path: Path, rows: list[dict[str, str]], unit: str | None) -> pd.DataFrame:
    if not rows:
        raise InputError(f"{path.name} holds no tracks: link its spots in TrackMate first.")
    spots = pd.DataFrame(rows)
    for name in spots.columns.difference(["TRACK_ID", "ID", "name"]):
        numbers = pd.to_numeric(spots[name], errors="coerce")
        if (numbers.notna() | spots[name].isna() | (spots[name] == "NaN")).all():
            spots[name] = numbers
    spots.attrs["units"] = {"POSITION_X": unit, "x": unit}
    return spots
