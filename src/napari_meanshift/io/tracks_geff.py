"""Tracks as GEFF, a graph in a zarr store: a node for each row, and an edge for each link."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Ids, Indices
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import RECORD_KEY, Record
from napari_meanshift.core.units import convert, time_unit_name, unit_name
from napari_meanshift.io.file_array import reading
from napari_meanshift.io.outputs import is_geff
from napari_meanshift.io.tracks_columns import parse_ids
from napari_meanshift.io.tracks_lineage import components, links_of, split_branches, unbranched
from napari_meanshift.io.tracks_record import (
    checked_record,
    record_of_scale,
    restore_record,
    scaled_unit,
)
from napari_meanshift.io.tracks_table import (
    TrackScale,
    frames_of,
    known_times,
    position_columns,
    scale_of_tracks,
)

if TYPE_CHECKING:
    from geff_spec import Axis, GeffMetadata

_NAMES_KEY = f"{RECORD_KEY}_columns"
"""Beside the record: for each property that is a column of the table, that column's name."""
_SAFE_NAME = re.compile(r"[A-Za-z][\w-]{0,99}", re.ASCII)
"""A property is a folder, so its name must suit every file system."""


def require_geff() -> None:
    if find_spec("geff") is None:
        raise InputError("To read or write tracks as GEFF, install its library: pip install geff")


def write_geff(path: Path, table: pd.DataFrame, record: Record) -> None:
    from geff.core_io import write_arrays
    from geff_spec import GeffMetadata

    names = _property_names(table)
    properties = {key: _property(table[name]) for key, name in names.items()}
    links = links_of(table)
    # GEFF's tracklets and lineages are numbers that follow from the edges alone. Ours differ if
    # they are text, or if a mother has one daughter.
    roles: dict[Any, str] = {}
    for role, name, groups in [
        ("tracklet", "track_id", components(len(table), links[:, unbranched(links)])),
        ("lineage", "lineage_id", components(len(table), links)),
    ]:
        roles[role] = name if name in table and _numbers(table[name], groups) else f"_{role}"
        properties.setdefault(roles[role], _property(pd.Series(groups + 1)))
    metadata = GeffMetadata(
        directed=True,
        axes=_axes(table, record),
        node_props_metadata={},
        edge_props_metadata={},
        track_node_props=roles,
        extra={RECORD_KEY: record, _NAMES_KEY: names},
    )
    nodes, edges = np.arange(len(table), dtype=np.uint64), links.T.astype(np.uint64)
    write_arrays(path, nodes, properties, edges, {}, metadata)


def read_geff(path: Path) -> pd.DataFrame:
    require_geff()
    from geff.core_io import read_to_memory

    with reading(path, "is damaged, or is no GEFF graph"):
        graph = read_to_memory(path, edge_props=[])
    metadata = graph["metadata"]
    names = metadata.extra.get(_NAMES_KEY)
    record = checked_record(metadata.extra.get(RECORD_KEY), path.name)
    columns = {
        key: _column(**found)
        for key, found in graph["node_props"].items()
        if found["values"].ndim == 1 and not metadata.node_props_metadata[key].varlength
    }
    nodes = pd.Index(graph["node_ids"])
    if not nodes.is_unique:
        raise InputError(f"{path.name} has the node {nodes[nodes.duplicated()][0]} twice.")
    links = np.array([nodes.get_indexer(end) for end in graph["edge_ids"].reshape(-1, 2).T])
    if (links < 0).any():
        raise InputError(f"{path.name} has an edge to a node that it does not hold.")
    if record is None or not names or not names.keys() <= columns.keys():
        return _foreign_tracks(path, pd.DataFrame(columns), links, metadata)

    added = {key: key for key in sorted(columns) if key not in names and key[0] != "_"}
    table = pd.DataFrame({name: columns[key] for key, name in (names | added).items()})
    table["track_id"] = _as_ids(table["track_id"])
    is_daughter = table["parent_track_id"].notna() if "parent_track_id" in table else None
    table = split_branches(table, links, is_daughter)
    restore_record(table, record)
    return table


def geff_in(folder: Path) -> Path | None:
    """The folder itself if it is a graph, or else the only graph in a zarr store."""
    if is_geff(folder):
        return folder
    inner = [path for path in folder.iterdir() if is_geff(path)]
    return inner[0] if len(inner) == 1 and folder.suffix.lower() == ".zarr" else None


def _property_names(table: pd.DataFrame) -> dict[str, str]:
    names, taken = {}, {"track_id", "t", *position_columns(table)}
    for number, name in enumerate(table):
        is_free = name.lower() not in taken or name in ("track_id", "t", *position_columns(table))
        names[name if is_free and _SAFE_NAME.fullmatch(name) else f"_column_{number}"] = name
        taken.add(name.lower())
    return names


def _property(cells: pd.Series) -> Any:
    missing = cells.isna().to_numpy()
    dtype = np.dtype(getattr(cells.dtype, "numpy_dtype", None) or object)
    dtype = cells.dtype if isinstance(cells.dtype, np.dtype) else dtype
    if dtype.kind in "biuf":
        values = cells.to_numpy(dtype, na_value=np.nan if dtype.kind == "f" else 0)
    else:
        values = np.array(cells.astype(object).where(~missing, "").tolist(), str)
    return {"values": values, "missing": missing if missing.any() else None}


def _column(values: Any, missing: Any) -> pd.Series:
    cells = pd.Series(values.astype(object) if values.dtype.kind in "TU" else values)
    if missing is None or not missing.any():
        return cells
    return (cells if values.dtype.kind == "f" else cells.convert_dtypes()).mask(missing)


def _numbers(ids: pd.Series, groups: Ids) -> bool:
    """Whether `ids` are integers that part the rows as `groups` do."""
    is_same = np.array_equal(pd.factorize(ids)[0], pd.factorize(groups)[0])
    return is_same and pd.api.types.is_integer_dtype(ids)


def _as_ids(cells: pd.Series) -> pd.Series:
    return cells.astype("Int64") if cells.dtype.kind == "i" else parse_ids(cells)


def _axes(table: pd.DataFrame, record: Record) -> "list[Axis]":
    from geff_spec import Axis

    scale = scale_of_tracks(table)
    axes = [
        Axis(
            name="t", type="time", unit="frame", scale=scale.time_step, scaled_unit=scale.time_units
        )
    ]
    for name, size in zip(position_columns(table), scale.spacing, strict=True):
        if set(scale.spacing) == {1}:
            axes.append(Axis(name=name, type="space", unit=scaled_unit(record, scale)))
        else:
            scaling: Any = {"scale": size, "scaled_unit": scale.units}
            axes.append(Axis(name=name, type="space", unit="pixel", **scaling))
    return axes


def _foreign_tracks(
    path: Path, source: pd.DataFrame, links: Indices, metadata: "GeffMetadata"
) -> pd.DataFrame:
    time, space = _find_axes(path, metadata.axes or [])
    if source.empty:
        raise InputError(f"{path.name} holds no tracks: its graph has no nodes.")
    parts = {time.name: "t"} | {axis.name: part for part, axis in space.items()}
    roles = metadata.track_node_props or {}
    named = [name for name in (roles.get("tracklet"), "tracklet_id", "track_id") if name in source]
    if named and source[named[0]].notna().all():
        parts[named[0]] = "track_id"
    if roles.get("lineage") in source and roles["lineage"] not in parts:
        parts[roles["lineage"]] = "lineage_id"
    kept_apart = {name: f"{name}_in_file" for name in ("track_id", "t", *"zyx", "lineage_id")}
    table = source.rename(columns=kept_apart | parts)
    families = pd.Series(components(len(table), links) + 1)
    table["track_id"] = _as_ids(table.get("track_id", families))
    if "z" in table and not table["z"].any():  # Some trackers write a z of 0 for a flat movie.
        del table["z"], space["z"]

    times, step = known_times(table, "t"), 1.0
    is_timed = bool(time_unit_name(time.unit)) and not time.scaled_unit
    if (is_timed and not time.scale) or (times % 1).any():
        table["t"], step = frames_of(times)
    time_units = time_unit_name(time.scaled_unit or time.unit)
    time_step = step * (time.scale or 1) if time_units or step != 1 else None
    table = split_branches(table, links)
    spacing, units = _foreign_spacing(list(space.values()))
    scale, in_pixels = TrackScale(spacing, units, time_step, time_units), space["x"].unit == "pixel"
    restore_record(table, record_of_scale(table, scale, pixel_size=None, in_pixels=in_pixels))
    return table


def _find_axes(path: Path, axes: "list[Axis]") -> "tuple[Axis, dict[str, Axis]]":
    """The axis of time, and those of (z), y and x. An axis need not have a type."""
    letters = {
        axis.name: re.sub(r"^(pos(ition)?|centroid)[ _-]?", "", axis.name.lower()) for axis in axes
    }
    kinds = dict.fromkeys(("t", "time", "frame"), "time") | dict.fromkeys("zyx", "space")
    times, places = (
        [axis for axis in axes if (axis.type or kinds.get(letters[axis.name])) == kind]
        for kind in ("time", "space")
    )
    if len(times) != 1 or len(places) not in (2, 3):
        raise InputError(
            f"{path.name} has the axes {', '.join(letters) or 'none'}, and tracks need one of "
            "time and two or three of space."
        )
    parts = "zyx"[-len(places) :]
    if {letters[axis.name] for axis in places} == set(parts):
        places.sort(key=lambda axis: parts.index(letters[axis.name]))
    return times[0], dict(zip(parts, places, strict=True))


def _foreign_spacing(axes: "list[Axis]") -> tuple[tuple[float, ...], str | None]:
    """Positions that are lengths already are scaled only into a unit that is named."""
    names = [unit_name(axis.scaled_unit or axis.unit) for axis in axes]
    sizes = [1 if unit_name(a.unit) and not a.scaled_unit else a.scale or 1 for a in axes]
    unit = names[-1]
    pairs = zip(sizes, names, strict=True)
    return tuple(float(convert(n, own, unit) if own and unit else n) for n, own in pairs), unit
