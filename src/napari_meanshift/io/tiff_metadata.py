"""Axes, voxel size and channel names from the dialects of TIFF: OME, ImageJ, Aperio and plain."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from tifffile import PHOTOMETRIC, RESUNIT, TiffPage, TiffPageSeries

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.units import convert, unit_name
from napari_meanshift.io.annotation import LAYOUT_KEY, Attributes, layout_of
from napari_meanshift.io.calibration import Lengths, calibrated, in_seconds, names_or_none

_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "centimeter",
    RESUNIT.MILLIMETER: "millimeter",
    RESUNIT.MICROMETER: "micrometer",
}
_FINEST_PRINTED_PIXEL = 20.0
"""In micrometres, or 1,270 dpi. A coarser resolution tag is for printing, not a calibration."""


def read_metadata(
    tiff: Any, number: int, sizes: Sequence[tuple[str, int]]
) -> tuple[Geometry, tuple[int, ...], Attributes]:
    """The geometry, shape and annotation of a series with tifffile's (axis, length) `sizes`."""
    series = tiff.series[number]
    fields: Attributes = {}
    if series.kind == "ome":
        fields = _ome_fields(tiff.ome_metadata, number)
    elif series.kind == "shaped":
        fields = tiff.shaped_metadata[number]
    description = str(fields.get("Description"))
    annotation = json.loads(description) if description.startswith(f'{{"{LAYOUT_KEY}"') else {}
    axes, shape = _named_axes(sizes, series.keyframe)
    written = layout_of(annotation).get("axes", "")
    lengths = dict(zip(axes, shape, strict=True))
    if written and all(letter in written for letter, length in lengths.items() if length > 1):
        axes, shape = written, tuple(lengths.get(letter, 1) for letter in written)

    if series.kind == "imagej":
        geometry = _from_imagej(axes, tiff.imagej_metadata, series.keyframe)
    else:
        geometry = _from_ome(axes, fields, _scanner_sizes(tiff, series))
    if len(geometry.channel_names or ()) != lengths.get("C", 0 if "S" in axes else 1):
        geometry = replace(geometry, channel_names=None)
    is_z_guessed = "Z" in axes and "Z" not in written and "Z" not in dict(sizes)
    return replace(geometry, is_z_guessed=is_z_guessed), shape, annotation


def _named_axes(sizes: Sequence[tuple[str, int]], page: TiffPage) -> tuple[str, tuple[int, ...]]:
    """Samples are S only if they are colour; one axis with no name is Z, and more stay Q."""
    sizes = [(letter, n) for letter, n in sizes if n > 1 or letter in "TCZYX"]
    axes = "".join(letter if letter in "TCZYXS" else "Q" for letter, _ in sizes)
    is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    if "S" in axes and "C" not in axes and not (is_colour and dict(sizes)["S"] in (3, 4)):
        axes = axes.replace("S", "C")
    if axes.count("Q") == 1 and "Z" not in axes:
        axes = axes.replace("Q", "Z")
    return axes, tuple(length for _, length in sizes)


def _ome_fields(xml: str, number: int) -> Attributes:
    """One image of an OME document, in the shape of the `metadata` that tifffile writes from."""
    images = ElementTree.fromstring(xml).iterfind("{*}Image")
    image = [i for i in images if i.find("{*}Pixels/{*}TiffData") is not None][number]
    pixels = image.findall("{*}Pixels")[0]
    first_plane = pixels.find("{*}Plane")
    return {
        **pixels.attrib,
        "Description": image.findtext("{*}Description"),
        "Channel": {"Name": [channel.get("Name") for channel in pixels.iterfind("{*}Channel")]},
        "Plane": {} if first_plane is None else {k: [v] for k, v in first_plane.attrib.items()},
    }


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
        a: p for a, p in positions.items() if p[1] == "pixel" or (sizes and unit_name(p[1]))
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
    lengths = {**_pixel_sizes(page), "Z": abs(fields.get("spacing", 1.0))}
    if unit is None and "spacing" not in fields:
        lengths = {}
    sizes = {a: (size, fields.get(f"{a.lower()}unit", unit)) for a, size in lengths.items()}
    positions = {a: (-fields.get(f"{a.lower()}origin", 0) * n, u) for a, (n, u) in sizes.items()}
    return replace(
        calibrated(axes, sizes, positions),
        time_step=in_seconds(fields.get("finterval"), fields.get("tunit", "sec")),
        channel_names=names_or_none(fields.get("Labels", ())),  # If there is one a channel.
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
