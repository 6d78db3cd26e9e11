"""What we add to a file's standard metadata: the record, and what its format cannot say."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.record import RECORD_KEY

LAYOUT_KEY = f"{RECORD_KEY}_layout"
"""Beside the record: axes of length 1, colour, the mark of labels, and parts of the geometry."""
LAYOUT_FORMAT = 1

Attributes = Mapping[str, Any]
"""As a file's JSON or XML has them."""

_BEYOND_OME = ("axes", "first_frame", "direction")
_GEOMETRY = TypeAdapter(Geometry)


def annotation_of(image: Image, is_ome: bool = True) -> dict[str, Any]:
    """A plain zarr array has no place of its own for any of the geometry."""
    known = {k: v for k, v in asdict(image.geometry).items() if k in _BEYOND_OME or not is_ome}
    known.pop("doubt", None)
    layout = {"format": LAYOUT_FORMAT, "labels": image.is_labels, **known}
    return {LAYOUT_KEY: layout} | ({RECORD_KEY: image.record} if image.record else {})


def annotated(image: Image, annotation: Attributes) -> Image:
    """With all that `annotation` holds, but for the axes, which a reader needs earlier."""
    layout, record = layout_of(annotation), annotation.get(RECORD_KEY)
    geometry = _GEOMETRY.validate_python({**asdict(image.geometry), **layout, "axes": image.axes})
    is_labels = image.is_labels or bool(layout.get("labels"))
    record = record if isinstance(record, dict) else None
    return replace(image, geometry=geometry, is_labels=is_labels, record=record)


def layout_of(annotation: Attributes) -> Attributes:
    layout = annotation.get(LAYOUT_KEY, {"format": LAYOUT_FORMAT})
    if layout["format"] != LAYOUT_FORMAT:
        raise InputError("This file was written by a later napari-meanshift: upgrade to read it.")
    return layout
