"""What plain ImageJ needs to open a TIFF: a dtype that it knows, and its own description."""

import numpy as np

from napari_meanshift.core.arrays import DType, Sliceable
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.image import Image
from napari_meanshift.core.units import convert

_STAND_INS = {
    "int8": ["int16"],
    "float16": ["float32"],
    "int64": ["uint16", "int32"],
    "uint64": ["uint16", "uint32"],
}
"""For the dtypes that ImageJ or OME lacks."""
_STAND_INS_FOR_LABELS = _STAND_INS | {"int32": ["uint16"], "uint32": ["uint16"]}
"""ImageJ would make floats of these, and QuPath takes none."""


def portable_dtype(pixels: Sliceable, grid: Grid, is_labels: bool) -> DType:
    """The first stand-in for the pixels' dtype that holds them all, or else their own."""
    names = (_STAND_INS_FOR_LABELS if is_labels else _STAND_INS).get(pixels.dtype.name, [])
    for box in grid.boxes():
        if not names or np.can_cast(pixels.dtype, names[0]):
            break
        part = pixels[box]
        low, high = int(part.min()), int(part.max())
        names = [name for name in names if np.iinfo(name).min <= low and high <= np.iinfo(name).max]
    return np.dtype(names[0]) if names else pixels.dtype


def needs_reordering(image: Image) -> bool:
    """We store each channel's stack in one piece, and ImageJ each slice's channels."""
    return "C" in image.axes and min(image.length("C"), image.length("Z")) > 1


def imagej_description(image: Image, dtype: DType) -> str:
    """For planes in the order T, C, Z, and resolution tags that are in centimetres if in any unit.

    With no version, ImageJ finds each plane by its own directory, and so follows `order`.
    """
    geometry = image.geometry
    is_packed = "S" in image.axes and dtype == np.uint8  # ImageJ splits deeper RGB into channels.
    counts = {"channels": 1 if is_packed else image.length("C")}
    counts |= {"slices": image.length("Z"), "frames": image.length("T")}
    fields: dict[str, object] = {"ImageJ": "", **counts}
    if sum(count > 1 for count in counts.values()) > 1:
        fields["hyperstack"] = "true"
    if counts["channels"] > 1:
        fields["mode"] = "grayscale" if image.is_labels else "composite"
    if needs_reordering(image):
        fields["order"] = "zct"
    if geometry.spacing:
        depth, units = geometry.pixel_size("Z"), geometry.units
        fields["unit"] = "um" if units else "pixel"
        fields["spacing"] = convert(depth, units, "micrometer") if units else depth
    if geometry.time_step and "T" in image.axes:
        fields["finterval"] = geometry.time_step
    for letter in geometry.spatial_axes:
        if position := geometry.position(letter):
            fields[f"{letter.lower()}origin"] = -position / geometry.pixel_size(letter)
    return "".join(f"{name}={value}\n" for name, value in fields.items())
