"""Units of length, and lengths such as `8um` as a number of pixels."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from napari_meanshift.core.errors import InputError


class Unit(NamedTuple):
    symbol: str
    """As OME-TIFF spells it."""
    meters: float


UNITS = {
    "angstrom": Unit("Å", 1e-10),
    "picometer": Unit("pm", 1e-12),
    "nanometer": Unit("nm", 1e-9),
    "micrometer": Unit("µm", 1e-6),
    "millimeter": Unit("mm", 1e-3),
    "centimeter": Unit("cm", 1e-2),
    "meter": Unit("m", 1.0),
    "inch": Unit("in", 0.0254),
}
"""By the names that OME-Zarr and napari use."""


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


_SPELLINGS = {
    **{_folded(unit.symbol): name for name, unit in UNITS.items()},
    **{name: name for name in UNITS},
    **{name.replace("meter", "metre"): name for name in UNITS},
    **dict.fromkeys(("um", "micron", r"\u00b5m"), "micrometer"),  # ImageJ escapes its µ.
}
_LENGTH = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\D*?)\s*")


def unit_name(spelling: object) -> str | None:
    """The key in `UNITS` for any usual spelling; None for pixels and for all else."""
    folded = _folded(str(spelling))
    return _SPELLINGS.get(folded) or (_SPELLINGS.get(folded[:-1]) if len(folded) > 4 else None)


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
