"""From the lengths, times and names that a file gives to a `Geometry`."""

import math
from collections.abc import Mapping, Sequence

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.units import convert, seconds_in, unit_name

Lengths = Mapping[str, tuple[object, object]]
"""A number and its unit for each axis, both as the file spells them."""

_METERS = {"thou": 0.0254e-3, "pt": 0.0254 / 72, "li": 0.0254 / 12, "ua": 149_597_870_700.0}
_METERS["ly"] = 9_460_730_472_580_800.0
"""OME-TIFF has these and OME-Zarr does not, so they are read as micrometres."""


def calibrated(axes: str, sizes: Lengths, positions: Lengths | None = None) -> Geometry:
    """From a file's (length, unit) along each axis, brought to the unit of X.

    A size that is missing, is not positive, or alone has no unit is the finest of the others.
    """
    letters = [letter for letter in axes if letter in SPACE]
    known = {a: _measure(*sizes[a]) for a in letters if a in sizes and as_number(sizes[a][0]) > 0}
    plane_units = [unit for letter, (_, unit) in known.items() if letter != "Z"]
    if "X" in letters and "Z" in known and known["Z"][1] and not any(plane_units):
        del known["Z"]  # A stage knows its z step even where nobody calibrated the camera.
    units = next(filter(None, (unit for _, unit in reversed(known.values()))), None)

    def length(number: float, unit: str | None) -> float:
        return convert(number, unit, units) if unit and units else number

    lengths = {letter: length(*size) for letter, size in known.items() if size[1] or not units}
    finest = min(lengths.values(), default=1.0)
    spacing = tuple(lengths.get(letter, finest) for letter in letters)
    origin = tuple(length(*_measure(*(positions or {}).get(a, (0, None)))) for a in letters)
    is_calibrated = units is not None or any(size != 1 for size in spacing)
    return Geometry(
        axes, spacing if is_calibrated else None, units, origin if any(origin) else None
    )


def in_seconds(value: object, unit: object) -> float | None:
    seconds = float(f"{as_number(value) * (seconds_in(unit) or 0):.15g}")
    return seconds if seconds > 0 else None


def is_length_unit(unit: object) -> bool:
    return _measure(1, unit)[1] is not None


def names_or_none(names: Sequence[object]) -> tuple[str, ...] | None:
    """Channel names, with its index for a channel that alone has none."""
    return tuple(str(name or i) for i, name in enumerate(names)) if any(names) else None


def _measure(value: object, unit: object) -> tuple[float, str | None]:
    if meters := _METERS.get(str(unit)):
        return convert(as_number(value) * meters, "meter", "micrometer"), "micrometer"
    return as_number(value), unit_name(unit)


def as_number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        return 0.0
    return number if math.isfinite(number) else 0.0
