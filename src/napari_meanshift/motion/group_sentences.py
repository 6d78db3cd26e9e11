"""A group's motion in words. Directions are as on screen, where y points down."""

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.units import UNITS
from napari_meanshift.io.tracks_units import TrackUnits
from napari_meanshift.motion.group_motions import GroupFlow

_SYMBOLS = {name: unit.symbol for name, unit in UNITS.items()}
_SYMBOLS |= {"pixel": "px", "second": "s", "millisecond": "ms", "minute": "min", "hour": "h"}
_WAYS = [("towards lower z", "towards higher z"), ("up", "down"), ("left", "right")]
_PATHS = {0.7: "nearly straight", 0.2: "persistent", -0.2: "random", -np.inf: "back-and-forth"}
_NOTABLE = 0.25
"""A part of the flow is named if it reaches this share of the net speed."""


def symbols(units: TrackUnits) -> tuple[str, str]:
    """Of length and of time, as in µm and min."""
    length = "units" if units.length == "unknown" else _SYMBOLS.get(units.length, units.length)
    return length, "unit of time" if units.time == "unknown" else _SYMBOLS.get(
        units.time, units.time
    )


def figure(value: float) -> str:
    """Two significant digits, without an exponent."""
    if np.isnan(value):
        return "–"
    return np.format_float_positional(value, 2, unique=False, fractional=False, trim="-")


def describe(group: pd.Series, flow: GroupFlow, units: TrackUnits) -> str:
    """One sentence, from a row of the summary."""
    length, time = symbols(units)
    subject = f"Group {group.name} ({group['count']:,.0f} track{'s' * int(group['count'] != 1)})"
    if not group["mean_speed"]:
        return f"{subject} is at rest."
    about = (
        "" if len(flow.turning) == 1 else f" about an axis near {'zyx'[abs(flow.turning).argmax()]}"
    )
    sense = "" if about else " clockwise" if flow.turning[0] > 0 else " anticlockwise"
    phrases = {
        "drift": f"drifts {_way(flow.drift)} at {figure(_size(flow.drift))} {length}/{time}",
        "turn": f"turns{sense}{about} at {figure(_size(flow.turning))}°/{time}",
        "spread": "spreads out" if np.trace(flow.gradient) > 0 else "draws together",
        "shear": "shears",
    }
    least = _NOTABLE * group["net_speed"]
    motion = " and ".join(phrases[name] for name, speed in flow.speeds.items() if speed > least)
    word = next((word for lowest, word in _PATHS.items() if group["persistence"] > lowest), None)
    paths = f", on {word} paths (persistence {group['persistence']:.2f})" if word else ""
    return (
        f"{subject} {motion or 'has no shared direction'}; its mean speed is "
        f"{figure(group['mean_speed'])} {length}/{time} (net {figure(group['net_speed'])}){paths}."
    )


def _size(vector: Doubles) -> float:
    return float(np.linalg.norm(vector))


def _way(drift: Doubles) -> str:
    """The nearest point of a compass of eight."""
    ways = zip(_WAYS[-len(drift) :], drift, strict=True)
    least = np.sin(np.pi / 8) * _size(drift)
    return " and ".join(words[int(speed > 0)] for words, speed in ways if abs(speed) > least)
