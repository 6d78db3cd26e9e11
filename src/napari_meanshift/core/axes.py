"""The letters that name axes, and checking what a user says about axes and channels."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import TypeGuard

import numpy as np

from napari_meanshift.core.errors import InputError

SPACE = "ZYX"
GRID_AXES = "TZYX"
"""The axes of every tile and grid, whatever the image's own. A tile is one frame thick."""
CHANNEL_AXES = "CS"
"""Channels, and the samples of a colour."""

Channels = int | str | Sequence[int | str]
"""Picked by index or by name."""


def names_a_channel(given: object) -> TypeGuard[int | str | np.integer]:
    """Of a further input, which is otherwise labels."""
    return isinstance(given, str | int | np.integer)


def without_channels(axes: str) -> str:
    return "".join(letter for letter in axes if letter not in CHANNEL_AXES)


def guess_axes(
    shape: Sequence[int], is_colour: bool | None = None, is_movie: bool = False, most: int = 3
) -> str:
    """For an array that names no axes. Q stands for one that the user has to name.

    At `most` that many axes are guessed, not counting colour, nor time in a movie.
    """
    if is_colour is None:
        is_colour = len(shape) in (3, 3 + is_movie) and shape[-1] in (3, 4)
    count = len(shape) - is_colour
    usual = {2: "YX", 3: "TYX" if is_movie else "ZYX", 4: "TZYX", 5: "TCZYX"}
    if count in usual and count <= most + is_movie:
        return usual[count] + "S" * is_colour
    return "Q" * (count - 2) + "YX" + "S" * is_colour if count > 2 else "Q" * len(shape)


def checked_axes(axes: object, shape: Sequence[int]) -> str:
    """The axis letters in upper case."""
    if not isinstance(axes, str) or not set(axes.upper()) <= set("TCZYXSQ"):
        raise InputError(f"axes must be made of the letters T, C, Z, Y, X and S, not {axes!r}.")
    axes = axes.upper()
    if "Q" in axes:
        raise InputError(
            f"An image of shape {tuple(shape)} needs axes, and {axes} leaves some unnamed: "
            "give one of T, C, Z, Y, X or S for each in axes."
        )
    if len(axes) != len(shape):
        raise InputError(f"axes {axes!r} names {len(axes)} axes, but the shape is {tuple(shape)}.")
    if len(set(axes)) != len(axes):
        raise InputError(f"axes {axes!r} uses a letter twice.")
    if not set(axes) & set(SPACE):
        raise InputError(f"axes {axes!r} has no spatial axis (Z, Y or X).")
    if "C" in axes and "S" in axes:
        raise InputError(f"axes {axes!r} has both C and S: pick one channel, or call C T.")
    if "S" in axes and shape[axes.index("S")] not in (3, 4):
        raise InputError(
            f"The S (RGB) axis must have length 3 or 4, not {shape[axes.index('S')]}: "
            "for other channels, call it C in axes."
        )
    return axes


def parsed_channels(text: str, names: Sequence[str]) -> list[int | str]:
    """The indices and names in a command's list. A name may be a number, or hold a comma."""
    is_one_name = text in names or text.removeprefix("name:") in names
    return [_parsed_channel(word, names) for word in ([text] if is_one_name else text.split(","))]


def channel_spelling(index: int, names: Sequence[str]) -> str:
    """What `parsed_channels` reads as this index."""
    return f"index:{index}" if str(index) in names else str(index)


def _parsed_channel(word: str, names: Sequence[str]) -> int | str:
    word = word if word in names else word.strip()
    if word not in names:
        number = re.fullmatch(r"(?:index:)?(-?\d+)", word)
        return int(number[1]) if number else word.removeprefix("name:")
    if not re.fullmatch(r"-?\d+", word) or not -len(names) <= int(word) < len(names):
        return word
    if names[int(word)] != word:
        raise InputError(
            f"{word} is the name of one channel and the index of another, which is called "
            f"{names[int(word)]}: write name:{word} or index:{word} in channels."
        )
    return int(word)


def checked_channels(channels: Channels, count: int, names: Sequence[str]) -> tuple[int, ...]:
    """The indices of the channels picked."""
    is_several = isinstance(channels, Sequence | np.ndarray) and not isinstance(channels, str)
    picked = []
    for channel in np.array(channels if is_several else [channels], object).tolist():
        if isinstance(channel, str) and channel in names:
            if names.count(channel) > 1:
                raise InputError(f"Several channels are called {channel!r}: pick one by index.")
            picked.append(names.index(channel))
        elif isinstance(channel, Integral) and -count <= int(channel) < count:
            if isinstance(channel, bool):
                raise InputError("channels takes indices or names, not True and False.")
            picked.append(int(channel) % count)
        else:
            known = ", ".join(f"{i} ({name})" for i, name in enumerate(names))
            raise InputError(
                f"There is no channel {channel!r}: the channels are {known or f'0 to {count - 1}'}."
            )
    if not picked or len(set(picked)) != len(picked):
        raise InputError(f"channels must pick at least one channel, once each, not {channels!r}.")
    return tuple(picked)
