"""Writing a TrackMate session, which Fiji opens with 'Load a TrackMate file'.

TrackMate's track is a whole lineage, so each of our tracks is the name of its spots. It takes
every other attribute of a spot for a number, and needs each element of the settings to be there.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import Record
from napari_meanshift.core.units import UNITS
from napari_meanshift.io.tracks_lineage import components, links_of
from napari_meanshift.io.tracks_record import pixel_size_in
from napari_meanshift.io.tracks_table import TrackScale, position_columns, scale_of_tracks
from napari_meanshift.io.tracks_trackmate import DAUGHTER, FEATURE_PREFIX, LOG_MARK

_TRACKMATE_VERSION = "7.14.0"
_TIME_SYMBOLS = {"second": "sec", "minute": "min", "millisecond": "ms", "hour": "h"}
_NOT_IN_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_DEFAULT_RADIUS = 3
"""In pixels, for a table that says nothing of its objects' sizes."""
_ROWS_AT_ONCE = 10_000
_ID_COLUMNS = ("track_id", "lineage_id", "parent_track_id", "merged_into")


class _Feature(NamedTuple):
    key: str
    name: str
    dimension: str = "NONE"
    is_whole: bool = False


_EDGE_FEATURES = [
    _Feature("SPOT_SOURCE_ID", "Source spot ID", is_whole=True),
    _Feature("SPOT_TARGET_ID", "Target spot ID", is_whole=True),
    _Feature("LINK_COST", "Edge cost", "COST"),
]
_TRACK_FEATURES = [
    _Feature("TRACK_INDEX", "Track index", is_whole=True),
    _Feature("TRACK_ID", "Track ID", is_whole=True),
]


def write_session(path: Path, table: pd.DataFrame, record: Record) -> None:
    for text in [*map(str, table["track_id"].unique()), *table.columns]:
        if re.search(_NOT_IN_XML, text):
            raise InputError(f"XML cannot hold the control character in {text!r}: remove it.")
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in _lines(table, record))


def _lines(table: pd.DataFrame, record: Record) -> Iterator[str]:
    scale, links = scale_of_tracks(table), links_of(table)
    features = _spot_features(table, record, scale)
    length = "pixel" if set(scale.spacing) == {1} else "unit"
    if scale.units:
        length = "micron" if scale.units == "micrometer" else UNITS[scale.units].symbol
    time = scale.time_units or ("unit" if scale.time_step else "frame")
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield f'<TrackMate version="{_TRACKMATE_VERSION}">'
    yield f"<Log>{LOG_MARK}{escape(json.dumps(record))}\n</Log>"
    yield _tag("Model", ">", spatialunits=length, timeunits=_TIME_SYMBOLS.get(time, time))
    yield "<FeatureDeclarations>"
    for kind, listed in [
        ("Spot", [*features]),
        ("Edge", _EDGE_FEATURES),
        ("Track", _TRACK_FEATURES),
    ]:
        yield f"<{kind}Features>"
        for key, name, dimension, is_whole in listed:
            about = {"name": name, "shortname": name, "dimension": dimension}
            yield _tag("Feature", feature=key, **about, isint=str(is_whole).lower())
        yield f"</{kind}Features>"
    yield "</FeatureDeclarations>"
    yield from _spots(table, features)
    yield from _tracks(table, links)
    yield "</Model>"
    yield from _settings(table, record, scale)
    yield '<GUIState state="ConfigureViews" />'
    yield "<DisplaySettings />"  # Empty, it stands for the user's own.
    yield "</TrackMate>"


def _tag(element: str, end: str = " />", /, **attributes: object) -> str:
    pairs = "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes.items())
    return f"<{element}{pairs}{end}"


def _spot_features(
    table: pd.DataFrame, record: Record, scale: TrackScale
) -> dict[_Feature, Doubles]:
    sizes = dict(zip(position_columns(table), scale.spacing, strict=True))
    quality = next((table[name] for name in ("confidence", "QUALITY") if name in table), 1)
    has_parent = table["parent_track_id"].notna() if "parent_track_id" in table else 0
    features = {
        _Feature("QUALITY", "Quality", "QUALITY"): quality,
        **{
            _Feature(f"POSITION_{axis.upper()}", axis.upper(), "POSITION"): (
                table[axis] * sizes[axis] if axis in sizes else 0
            )
            for axis in "xyz"
        },
        _Feature("POSITION_T", "T", "TIME"): table["t"] * (scale.time_step or 1),
        _Feature("FRAME", "Frame", is_whole=True): table["t"],
        _Feature("RADIUS", "Radius", "LENGTH"): _radii(table, record, scale),
        _Feature("VISIBILITY", "Visibility", is_whole=True): 1,
        _Feature(DAUGHTER, "Starts a daughter", is_whole=True): (
            ~table["track_id"].duplicated() & has_parent
        ),
    }
    # TrackMate cannot draw a spot that lacks one of these.
    columns = {
        key: np.nan_to_num(_doubles(values, len(table)), nan=1) for key, values in features.items()
    }
    taken = [*_ID_COLUMNS, "t", *sizes, "ID", *(feature.key for feature in features)]
    for number, name in enumerate(table.columns.drop(taken, errors="ignore")):
        if table[name].dtype.kind in "biuf":
            values = _doubles(table[name], len(table))
            # TrackMate saves a whole feature in 32 bits.
            is_whole = table[name].dtype.kind != "f" and not (abs(values) >= 2**31).any()
            columns[_Feature(f"{FEATURE_PREFIX}{number}", name, is_whole=is_whole)] = values
    return columns


def _doubles(values: object, count: int) -> Doubles:
    cells = pd.to_numeric(pd.Series(values, index=range(count)), errors="coerce")
    return cells.to_numpy(float, na_value=np.nan)


def _radii(table: pd.DataFrame, record: Record, scale: TrackScale) -> Doubles | float:
    pixel = pixel_size_in(record, scale) or scale.spacing
    if "num_pixels" in table:
        sizes = _doubles(table["num_pixels"], len(table)).clip(1) * np.prod(pixel)
        return np.cbrt(sizes * 3 / 4 / np.pi) if "z" in table else np.sqrt(sizes / np.pi)
    if "RADIUS" in table:
        return _doubles(table["RADIUS"], len(table))
    return (record["parameters"].get("radius") or _DEFAULT_RADIUS) * min(pixel)


def _spots(table: pd.DataFrame, features: dict[_Feature, Doubles]) -> Iterator[str]:
    """A spot's ID is its row."""
    numbers, ids = pd.factorize(table["track_id"])
    names = [quoteattr(str(name)) for name in ids]
    yield _tag("AllSpots", ">", nspots=len(table))
    for frame, all_rows in sorted(table.groupby("t").indices.items()):
        yield _tag("SpotsInFrame", ">", frame=frame)
        for start in range(0, len(all_rows), _ROWS_AT_ONCE):
            rows = all_rows[start : start + _ROWS_AT_ONCE]
            cells = [_attributes(feature, values[rows]) for feature, values in features.items()]
            for row, *attributes in zip(rows, *cells, strict=True):
                yield f'<Spot ID="{row}" name={names[numbers[row]]}{"".join(attributes)} />'
        yield "</SpotsInFrame>"
    yield "</AllSpots>"


def _attributes(feature: _Feature, values: Doubles) -> list[str]:
    """Numbers as Java reads them. A missing value has no attribute."""
    texts = (f"{n:.0f}" if feature.is_whole else repr(n) for n in values.tolist())
    return [f' {feature.key}="{t.replace("inf", "Infinity")}"' * (t != "nan") for t in texts]


def _tracks(table: pd.DataFrame, links: Indices) -> Iterator[str]:
    """A spot that has no link is in none of TrackMate's tracks."""
    families = pd.Series(components(len(table), links)[links[0]])
    members = families.groupby(families).indices.values()
    founders = table.get("lineage_id", table["track_id"]).to_numpy()
    yield "<AllTracks>"
    for number, edges in enumerate(members):
        name = f"Lineage {founders[links[0, edges[0]]]}"
        yield _tag("Track", ">", name=name, TRACK_ID=number, TRACK_INDEX=number)
        for source, target in links[:, edges].T.tolist():
            yield f'<Edge SPOT_SOURCE_ID="{source}" SPOT_TARGET_ID="{target}" LINK_COST="-1.0" />'
        yield "</Track>"
    yield "</AllTracks>\n<FilteredTracks>"
    yield from (_tag("TrackID", TRACK_ID=number) for number in range(len(members)))
    yield "</FilteredTracks>"


def _settings(table: pd.DataFrame, record: Record, scale: TrackScale) -> Iterator[str]:
    source, pixel = record["source"], pixel_size_in(record, scale) or scale.spacing
    depth, height, width = (1.0, *pixel)[-3:]
    ends = table[position_columns(table)].to_numpy(float).max(axis=0, initial=0)
    ends *= np.divide(scale.spacing, pixel)
    reached = [table["t"].to_numpy().max(initial=0), *(0, *np.ceil(ends))[-3:]]
    frames, slices, rows, columns = source.get("shape") or [int(n) + 1 for n in reached]
    movie = _movie(source)
    yield "<Settings>"
    yield _tag(
        "ImageData",
        filename=movie.name if movie else "",
        folder=movie.absolute().parent if movie else "",
        width=columns,
        height=rows,
        nslices=slices,
        nframes=frames,
        pixelwidth=width,
        pixelheight=height,
        voxeldepth=depth,
        timeinterval=scale.time_step or 1.0,
    )
    bounds: dict[str, int] = {}
    for axis, length in zip("xyzt", (columns, rows, slices, frames), strict=True):
        bounds |= {f"{axis}start": 0, f"{axis}end": length - 1}
    yield _tag("BasicSettings", **bounds)
    yield _tag("DetectorSettings", DETECTOR_NAME="MANUAL_DETECTOR", RADIUS=_DEFAULT_RADIUS * width)
    yield '<InitialSpotFilter feature="QUALITY" value="0.0" isabove="true" />'
    yield '<SpotFilterCollection />\n<TrackerSettings TRACKER_NAME="MANUAL_TRACKER" />'
    yield "<TrackFilterCollection />"
    yield "<AnalyzerCollection><SpotAnalyzers /><EdgeAnalyzers /><TrackAnalyzers />"
    yield "</AnalyzerCollection>\n</Settings>"


def _movie(source: Record) -> Path | None:
    """The file that Fiji is to show under the tracks, if they lie on it as ImageJ opens it."""
    path = Path(source.get("file") or "")
    is_part = source.get("scene") or source.get("level")
    is_moved = source.get("crop") and not source.get("in_file_indices")
    is_tiff = path.suffix.lower() in (".tif", ".tiff")
    is_spellable = not re.search(f"{_NOT_IN_XML}|[\ud800-\udfff]", str(path.absolute()))
    return path if is_tiff and is_spellable and not (is_part or is_moved) else None
