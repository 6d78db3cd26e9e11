"""The record that carries a track table's calibration through a file."""

import pandas as pd

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import RECORD_FORMAT, RECORD_KEY, Record, make_record
from napari_meanshift.io.tracks_table import (
    TrackScale,
    position_columns,
    says_pixels,
    scale_of_tracks,
)

_FOREIGN = "read_tracks"
"""The operation in the record of tracks that we did not make."""


def record_of_tracks(table: pd.DataFrame) -> Record:
    """The table's own record, or else one that holds the calibration in its attrs."""
    if table.attrs.get(RECORD_KEY, {}).get("source", {}).get("spacing"):
        return table.attrs[RECORD_KEY]
    known = {"pixel_size": table.attrs.get("pixel_size"), "in_pixels": says_pixels(table)}
    return record_of_scale(table, scale_of_tracks(table), **known)


def record_of_scale(table: pd.DataFrame, scale: TrackScale, **more: object) -> Record:
    """For tracks that another program made."""
    axes = "T" + "".join(position_columns(table)).upper()
    source = scale._asdict() | {"axes": axes, "spacing": list(scale.spacing)}
    return make_record(_FOREIGN, {}, **source, **more)


def checked_record(found: object, name: str) -> Record | None:
    """`found`, if it is the record of a track table. `name` is its file's."""
    if not (isinstance(found, dict) and {"format", "operation", "source"} <= found.keys()):
        return None
    if found["format"] != RECORD_FORMAT:
        raise InputError(f"{name} was written by a later napari-meanshift: upgrade to read it.")
    source = found["source"]
    return (
        found if isinstance(source, dict) and source.get("spacing") and "axes" in source else None
    )


def restore_record(table: pd.DataFrame, record: Record) -> None:
    """Set the attrs of a table whose positions are those that `record` describes."""
    table.attrs[RECORD_KEY] = record
    scale = scale_of_tracks(table)
    attrs = scaled_attrs(record, scale)
    if set(scale.spacing) != {1}:
        attrs |= {"units": "pixel", "pixel_size": None}
    elif record["operation"] == _FOREIGN:
        del table.attrs[RECORD_KEY]  # It would say that the positions are a movie's indices.
    table.attrs |= attrs


def scaled_attrs(record: Record, scale: TrackScale) -> dict[str, object]:
    """Those of `read_tracks`, for positions that have been multiplied by their spacing."""
    return {
        "units": scaled_unit(record, scale),
        "pixel_size": pixel_size_in(record, scale),
        "time_step": scale.time_step,
        "time_units": scale.time_units,
    }


def scaled_unit(record: Record, scale: TrackScale) -> str | None:
    """As `scale.units`, but "pixel" where that is known."""
    in_pixels = set(scale.spacing) == {1} and record["source"].get("in_pixels", True)
    return scale.units or ("pixel" if in_pixels else None)


def pixel_size_in(record: Record, scale: TrackScale) -> tuple[float, ...] | None:
    """Of the movie that was tracked, in the units of `scale`."""
    is_calibrated = scale.units or set(scale.spacing) != {1}
    sizes = record["source"].get("pixel_size", scale.spacing if is_calibrated else None)
    return tuple(sizes) if sizes else None
