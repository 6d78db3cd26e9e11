"""Units of length and time, and lengths such as `8um` as a number of pixels."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from math import inf
from typing import NamedTuple, TypeVar

from napari_meanshift.core.errors import InputError


class Unit(NamedTuple):
    symbol: str
    """As OME-TIFF spells it."""
    meters: float


_PREFIXES = {
    "yocto": ("y", 1e-24),
    "zepto": ("z", 1e-21),
    "atto": ("a", 1e-18),
    "femto": ("f", 1e-15),
    "pico": ("p", 1e-12),
    "nano": ("n", 1e-9),
    "micro": ("µ", 1e-6),
    "milli": ("m", 1e-3),
    "centi": ("c", 1e-2),
    "deci": ("d", 0.1),
    "": ("", 1.0),
    "deca": ("da", 10.0),
    "hecto": ("h", 1e2),
    "kilo": ("k", 1e3),
    "mega": ("M", 1e6),
    "giga": ("G", 1e9),
    "tera": ("T", 1e12),
    "peta": ("P", 1e15),
    "exa": ("E", 1e18),
    "zetta": ("Z", 1e21),
    "yotta": ("Y", 1e24),
}
UNITS = {
    **{f"{name}meter": Unit(f"{symbol}m", size) for name, (symbol, size) in _PREFIXES.items()},
    "angstrom": Unit("Å", 1e-10),
    "inch": Unit("in", 0.0254),
    "foot": Unit("ft", 0.3048),
    "yard": Unit("yd", 0.9144),
    "mile": Unit("mi", 1609.344),
    "parsec": Unit("pc", 3.0856775814913673e16),
}
"""By the names that OME-Zarr and napari use."""

_LENGTH_SPELLINGS = {
    **{unit.symbol: name for name, unit in UNITS.items()},
    **{name: name for name in UNITS},
    **{name.replace("meter", "metre"): name for name in UNITS},
    **dict.fromkeys(("um", "micron"), "micrometer"),
    "inches": "inch",
    "feet": "foot",
    "å": "angstrom",
    "ångström": "angstrom",
}
_SECONDS = {
    **{f"{symbol}s": size for symbol, size in _PREFIXES.values()},
    **{f"{symbol}sec": size for symbol, size in _PREFIXES.values()},
    **{f"{name}second": size for name, (_, size) in _PREFIXES.items()},
    **dict.fromkeys(("us", "usec"), 1e-6),
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86_400.0),
    "week": 604_800.0,
}
_TIME_UNITS = ("nanosecond", "microsecond", "millisecond", "second", "minute", "hour", "day")
_LENGTH = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\D*?)\s*")

_Meaning = TypeVar("_Meaning")


def unit_name(spelling: object) -> str | None:
    """The key in `UNITS` for any usual spelling; None for pixels and for all else."""
    return _looked_up(spelling, _LENGTH_SPELLINGS)


def seconds_in(spelling: object) -> float | None:
    """The length of a unit of time; None for frames and for all else."""
    return _looked_up(spelling, _SECONDS)


def time_unit_name(spelling: object) -> str | None:
    """As OME-Zarr names it, as in "minute"; None for frames and for all else."""
    return next((name for name in _TIME_UNITS if _SECONDS[name] == seconds_in(spelling)), None)


def _looked_up(spelling: object, meanings: Mapping[str, _Meaning]) -> _Meaning | None:
    """As it is spelled, since Mm is not mm; or else in lower case, and without a plural's s."""
    # ImageJ writes µ and Å as Java's escapes.
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), str(spelling))
    text = unicodedata.normalize("NFKC", text).strip()
    lower = text.lower()
    forms = [text, lower, lower.removesuffix("s") if len(lower) > 3 else lower]
    forms = [form.replace("\N{GREEK SMALL LETTER MU}", "µ") for form in forms]
    return next((meanings[form] for form in forms if form in meanings), None)


def convert(length: float, unit: str, to: str) -> float:
    """`length` in another of `UNITS`, rounded so that 1.3 µm is exactly 1300 nm."""
    return length if unit == to else float(f"{length * UNITS[unit].meters / UNITS[to].meters:.15g}")


def split_length(text: str) -> tuple[float, str | None]:
    """The number and the unit of `8um`; the unit is None for `8` and `8px`."""
    match = _LENGTH.fullmatch(text)
    if not match or not (unit_name(match[2]) or match[2].lower() in ("", "px", "pixel", "pixels")):
        raise InputError(f"{text!r} is not a length: give pixels, as in 8, or a unit, as in 8um.")
    return float(match[1]), unit_name(match[2])


def split_lengths(text: str, units: str | None) -> tuple[list[float], str | None]:
    """The numbers of `2,0.5,0.5um` in its last unit; in `units` if it has none, not even `px`."""
    lengths = [split_length(part) for part in text.split(",")]
    units = None if text.strip().endswith("px") else units
    units = next((unit for _, unit in reversed(lengths) if unit), units)
    return [convert(n, unit, units) if unit and units else n for n, unit in lengths], units


def split_duration(given: float | str) -> tuple[float, str]:
    """The number and the unit of a time step such as `5min`. A bare number is in seconds."""
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*(\D*?)\s*", str(given), re.I)
    unit = match and time_unit_name(match[2] or "second")
    if not match or not unit or not 0 < float(match[1]) < inf:
        raise InputError(
            f"time_step must be a positive number of seconds, or text such as 5min, not {given!r}."
        )
    return float(match[1]), unit


def spacing_text(sizes: Iterable[float], units: str | None) -> str:
    """What `split_lengths` reads back exactly."""
    return ",".join(map(str, sizes)) + (units or "px")


def in_pixels(length: str | float, pixel_size: float, units: str | None) -> float:
    """A length in pixels, for pixels of that size in those `units`."""
    number, unit = split_length(length) if isinstance(length, str) else (length, None)
    if unit is None:
        return number
    if units is None:
        raise InputError(
            f"The length {length} needs a pixel size with a unit, and this image has none: "
            "give the length in pixels."
        )
    return float(f"{convert(number, unit, units) / pixel_size:.12g}")
