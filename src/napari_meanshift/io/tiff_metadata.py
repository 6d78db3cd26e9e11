"""Axes, voxel size and channel names from the dialects of TIFF: OME, ImageJ and makers' own."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from statistics import median
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffPage, TiffPageSeries

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.units import convert
from napari_meanshift.io import micromanager
from napari_meanshift.io.annotation import LAYOUT_KEY, Attributes, layout_of
from napari_meanshift.io.calibration import (
    Lengths,
    as_number,
    calibrated,
    in_seconds,
    is_length_unit,
    names_or_none,
)
from napari_meanshift.io.ome_sets import described_images, images_at_hand
from napari_meanshift.io.tiff_axes import Sizes, named_axes

_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "centimeter",
    RESUNIT.MILLIMETER: "millimeter",
    RESUNIT.MICROMETER: "micrometer",
}
_FINEST_PRINTED_PIXEL = 20.0
"""In micrometres, or 1,270 dpi. A coarser resolution tag is for printing, not a calibration."""


def read_metadata(
    tiff: Any, series: TiffPageSeries, number: int, sizes: Sizes
) -> tuple[Geometry, tuple[int, ...], Attributes]:
    """The geometry, shape and annotation of the file's series, or stage position, `number`."""
    fields = _fields(tiff, series, number)
    description = str(fields.get("Description"))
    annotation = json.loads(description) if description.startswith(f'{{"{LAYOUT_KEY}"') else {}
    named, shape = named_axes(sizes, series, fields)
    written = layout_of(annotation).get("axes", "")
    lengths = dict(zip(named.axes, shape, strict=True))
    if written and all(letter in written for letter, length in lengths.items() if length > 1):
        named, shape = Geometry(written), tuple(lengths.get(letter, 1) for letter in written)

    if series.kind == "imagej":
        geometry = _from_imagej(named.axes, fields, series.keyframe)
    else:
        geometry = _from_ome(named.axes, fields, _scanner_sizes(tiff, series))
    if len(geometry.channel_names or ()) != lengths.get("C", 0 if "S" in named.axes else 1):
        geometry = replace(geometry, channel_names=None)
    return replace(geometry, is_z_guessed=named.is_z_guessed, doubt=named.doubt), shape, annotation


def position_names(tiff: Any, numbers: Iterable[int]) -> list[str]:
    """Of Micro-Manager's stage positions."""
    names = dict(enumerate(image.get("Name") for image in described_images(tiff)))
    return [micromanager.position_name(tiff, n) or names.get(n) or str(n) for n in numbers]


def _fields(tiff: Any, series: TiffPageSeries, number: int) -> Attributes:
    """ImageJ's own, and for the rest in the shape of the `metadata` that tifffile writes from."""
    match series.kind:
        case "imagej":
            return tiff.imagej_metadata
        case "shaped":
            return tiff.shaped_metadata[number]
        case "ome":
            return _ome_fields(images_at_hand(tiff)[number])
        case "qpi":
            return {"Channel": {"Name": _qpi_names(series)}}
        case kind if kind in micromanager.KINDS:
            images = described_images(tiff)
            described = _ome_fields(images[number]) if number < len(images) else {}
            return {**described, **micromanager.acquisition_fields(tiff)}
    return {}


def _ome_fields(image: ElementTree.Element) -> Attributes:
    pixels = image.findall("{*}Pixels")[0]
    planes = pixels.findall("{*}Plane")
    fields = {
        **pixels.attrib,
        "Description": image.findtext("{*}Description"),
        "Channel": {"Name": [channel.get("Name") for channel in pixels.iterfind("{*}Channel")]},
        "Plane": {name: [value] for name, value in planes[0].attrib.items()} if planes else {},
    }
    return fields if as_number(fields.get("TimeIncrement")) else fields | _timing(planes)


def _timing(planes: list[ElementTree.Element]) -> dict[str, Any]:
    """The usual time from the first plane of one frame to that of the next."""
    starts = {
        as_number(plane.get("TheT")): in_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
        for plane in planes
        if "DeltaT" in plane.attrib and plane.get("TheZ") == plane.get("TheC") == "0"
    }
    steps = [(starts[t + 1] or 0) - (start or 0) for t, start in starts.items() if t + 1 in starts]
    return {"TimeIncrement": median(steps), "TimeIncrementUnit": "s"} if steps else {}


def _qpi_names(series: Any) -> list[str | None]:
    """A multiplexed scan uses each filter many times, and there the marker names the channel."""
    pages = [ElementTree.fromstring(page.description) for page in series]
    filters = [page.findtext("Name") for page in pages]
    markers = [(page.findtext("Biomarker") or "").strip() for page in pages]
    return [marker or name for marker, name in zip(markers, filters, strict=True)]


def _from_ome(axes: str, fields: Attributes, otherwise: Lengths) -> Geometry:
    sizes = {
        a: (fields[f"PhysicalSize{a}"], fields.get(f"PhysicalSize{a}Unit", "µm"))
        for a in SPACE
        if f"PhysicalSize{a}" in fields
    }
    plane = fields.get("Plane")
    plane = {k: v[0] for k, v in plane.items()} if isinstance(plane, dict) else {}
    positions = {a: (plane.get(f"Position{a}"), plane.get(f"Position{a}Unit")) for a in SPACE}
    # A position in a stage's own steps, or beside no pixel size, cannot place the pixels.
    positions = {
        a: p for a, p in positions.items() if p[1] == "pixel" or (sizes and is_length_unit(p[1]))
    }
    channel = fields.get("Channel")
    names = channel.get("Name", ()) if isinstance(channel, dict) else ()
    return replace(
        calibrated(axes, sizes or otherwise, positions),
        time_step=in_seconds(fields.get("TimeIncrement"), fields.get("TimeIncrementUnit", "s")),
        channel_names=names_or_none([names] if isinstance(names, str) else names),
    )


def _from_imagej(axes: str, fields: Attributes, page: TiffPage) -> Geometry:
    unit = fields.get("unit")
    # ImageJ leaves out a spacing of 1.
    lengths = {"Y": 1.0, "X": 1.0, **_pixel_sizes(page), "Z": abs(fields.get("spacing", 1.0))}
    if unit is None and "spacing" not in fields:
        lengths = {}
    sizes = {a: (size, fields.get(f"{a.lower()}unit", unit)) for a, size in lengths.items()}
    positions = {a: (-fields.get(f"{a.lower()}origin", 0) * n, u) for a, (n, u) in sizes.items()}
    labels, count = fields.get("Labels", ()), fields.get("channels", 1)
    names = labels[:count] if labels[count:] == labels[:-count] else ()  # Each plane has a label.
    return replace(
        calibrated(axes, sizes, positions),
        time_step=in_seconds(fields.get("finterval"), fields.get("tunit", "sec")),
        channel_names=names_or_none(names),
    )


def _scanner_sizes(tiff: Any, series: TiffPageSeries) -> Lengths:
    """The pixel size that Aperio's description, Zeiss's tag or the resolution tags give."""
    page = series.keyframe
    if match := re.search(r"^Aperio.*\|\s*MPP\s*=\s*([\d.]+)", page.description, re.DOTALL):
        return dict.fromkeys("YX", (match[1], "micrometer"))
    if series.kind == "lsm":
        return {a: (tiff.lsm_metadata[f"VoxelSize{a}"] * 1e6, "micrometer") for a in SPACE}
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    if unit is None:
        return {}
    sizes = {a: convert(size, unit, "micrometer") for a, size in _pixel_sizes(page).items()}
    return {a: (size, "micrometer") for a, size in sizes.items() if size < _FINEST_PRINTED_PIXEL}


def _pixel_sizes(page: TiffPage) -> dict[str, float]:
    """In the unit of the resolution tags, which hold pixels a unit as a fraction."""
    tags = {letter: page.tags.valueof(f"{letter}Resolution") for letter in "YX"}
    return {letter: tag[1] / tag[0] for letter, tag in tags.items() if tag and tag[0]}
