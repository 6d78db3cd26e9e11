"""Micro-Manager's acquisitions, which tifffile gives as one array of all positions and files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffPageSeries

from napari_meanshift.core.errors import InputError
from napari_meanshift.io.annotation import Attributes
from napari_meanshift.io.calibration import as_number
from napari_meanshift.io.tiff_array import Truncated

KINDS = ("mmstack", "ndtiff")

Planes = NDArray[Any]
"""tifffile's pages along the axes of time, slices and channels; None for one that is missing."""


def stage_positions(tiff: Any) -> dict[int, Planes]:
    """Each position that has planes in this file, by number, with those in further files too."""
    series = tiff.series[0]
    count = len(series.axes) - len(series.keyframe.axes)
    letters, planes = series.axes[:count], np.fromiter(series, object)
    planes, first = planes.reshape(series.shape[:count]), 0
    planes = np.moveaxis(planes, letters.index("R"), 0) if "R" in letters else planes[np.newaxis]
    if series.kind == "mmstack" and not series.is_multifile:
        # Without its other files, tifffile counts from this one's first position.
        index = tiff.micromanager_metadata["IndexMap"]
        first = int(index[index[:, 4] > 0, 3].min()) * (len(planes) <= index[:, 3].max())
    return {
        first + number: planes[number, ...]
        for number in range(len(planes))
        if any(plane is not None and plane.parent is tiff for plane in planes[number, ...].flat)
    }


def position_name(tiff: Any, number: int) -> str | None:
    summary = _summary(tiff)
    listed = summary.get("StagePositions") or summary.get("InitialPositionList")
    entry = listed[number] if isinstance(listed, list) and number < len(listed) else None
    return entry.get("Label") if isinstance(entry, dict) else None


def acquisition_fields(tiff: Any) -> Attributes:
    """What the settings say, in OME's terms. Only one file of a set may hold the OME document."""
    summary, plane = _summary(tiff), tiff.pages.first.tags.valueof("MicroManagerMetadata") or {}
    pixel = as_number(plane.get("PixelSizeUm")) or as_number(summary.get("PixelSize_um"))
    fields: dict[str, object] = {}
    for name, value, unit in [
        ("PhysicalSizeX", pixel, "µm"),
        ("PhysicalSizeY", pixel, "µm"),
        ("PhysicalSizeZ", abs(as_number(summary.get("z-step_um"))), "µm"),
        ("TimeIncrement", as_number(summary.get("Interval_ms")), "ms"),
    ]:
        if value > 0:  # 0 stands for a setting that is not known.
            fields |= {name: value, f"{name}Unit": unit}
    names = summary.get("ChNames")
    return fields | ({"Channel": {"Name": names}} if names and isinstance(names, list) else {})


def _summary(tiff: Any) -> Attributes:
    return (tiff.micromanager_metadata or {}).get("Summary", {})


def position_series(tiff: Any, number: int) -> TiffPageSeries:
    """A movie that was stopped early ends with its last whole frame."""
    series, planes = tiff.series[0], stage_positions(tiff)[number]
    letters = series.axes.replace("R", "")[: planes.ndim]
    if any(plane is not None and not plane.dataoffsets[0] for plane in planes.flat):
        raise Truncated  # The file lists this plane, and ends before it.
    is_stored = np.vectorize(lambda plane: plane is not None, [bool])(planes)
    if "T" in letters:
        time = letters.index("T")
        is_whole = is_stored.all(axis=tuple(i for i in range(planes.ndim) if i != time))
        frames = range(np.flatnonzero(is_whole).max(initial=0) + 1)
        planes, is_stored = planes.take(frames, time), is_stored.take(frames, time)
    if not is_stored.all():
        raise InputError(
            f"{tiff.filehandle.path} lacks {(~is_stored).sum()} of a position's {planes.size} "
            "planes: a file of the set is missing, or a channel skipped planes."
        )
    key = series.keyframe
    shape, axes = planes.shape + key.shape, letters + key.axes
    return TiffPageSeries([*planes.flat], shape, key.dtype, axes, kind=series.kind)
