"""TrackMate's XML files and its edges CSV, as the tables that its spots CSV would give."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.units import time_unit_name
from napari_meanshift.io.tables import read_table, read_text
from napari_meanshift.io.tracks_columns import column, parse_ids

EDGE_COLUMNS = ["SPOT_SOURCE_ID", "SPOT_TARGET_ID"]


def read_xml(path: Path) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The spots and edges of a saved session, or the spots of an 'Export tracks to XML' file."""
    try:
        root = ElementTree.fromstring(read_text(path))
    except ElementTree.ParseError as error:
        raise InputError(f"{path.name} is not well-formed XML ({error}).") from None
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

    filtered = model.find("FilteredTracks")
    kept = None if filtered is None else {entry.get("TRACK_ID") for entry in filtered}
    edges = [
        (*map(edge.get, EDGE_COLUMNS), track.get("TRACK_ID"))
        for track in model.iter("Track")
        if kept is None or track.get("TRACK_ID") in kept
        for edge in track.iter("Edge")
    ]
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
