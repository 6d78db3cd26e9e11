"""From the lengths, times and names that a file gives to a `Geometry`."""

import math
from collections.abc import Mapping, Sequence

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.units import convert, unit_name

Lengths = Mapping[str, tuple[object, object]]
"""A number and its unit for each axis, both as the file spells them."""

_SECONDS = {"ms": 1e-3, "millisecond": 1e-3, "s": 1, "sec": 1, "second": 1}
_SECONDS |= {"min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}


def calibrated(axes: str, sizes: Lengths, positions: Lengths | None = None) -> Geometry:
    """From a file's (length, unit) along each axis, brought to the unit of X.

    A size that is missing or not positive is taken to be the finest of the others.
    """
    letters = [letter for letter in axes if letter in SPACE]
    known = {a: sizes[a] for a in letters if a in sizes and 0 < _number(sizes[a][0]) < math.inf}
    units = next(filter(None, (unit_name(unit) for _, unit in reversed(known.values()))), None)

    def length(value: object, unit: object) -> float:
        name = unit_name(unit)
        return convert(_number(value), name, units) if name and units else _number(value)

    lengths = {letter: length(*size) for letter, size in known.items()}
    finest = min(lengths.values(), default=1.0)
    spacing = tuple(lengths.get(letter, finest) for letter in letters)
    origin = tuple(length(*(positions or {}).get(letter, (0, None))) for letter in letters)
    is_calibrated = units is not None or any(size != 1 for size in spacing)
    return Geometry(
        axes, spacing if is_calibrated else None, units, origin if any(origin) else None
    )


def in_seconds(value: object, unit: object) -> float | None:
    return _number(value) * _SECONDS.get(str(unit), 0) or None


def names_or_none(names: Sequence[object]) -> tuple[str, ...] | None:
    """Channel names, with its index for a channel that alone has none."""
    return tuple(str(name or i) for i, name in enumerate(names)) if any(names) else None


def _number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        return 0.0
    return number if math.isfinite(number) else 0.0
