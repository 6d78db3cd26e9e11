"""Checking what a user says about an image's axes, spacing and channels."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from napari_meanshift.core.errors import InputError

SPACE = "ZYX"


def checked_axes(axes: str | None, shape: Sequence[int]) -> str:
    """The axis letters in upper case; guessed for 2D and 3D arrays when not given."""
    if axes is None:
        if len(shape) == 2:
            return "YX"
        if len(shape) == 3:
            return "YXS" if shape[-1] in (3, 4) else "ZYX"
        raise InputError(
            f"An image of shape {tuple(shape)} needs axes: one of T, C, Z, Y, X or S for each."
        )
    if not isinstance(axes, str) or not set(axes.upper()) <= set("TCZYXS"):
        raise InputError(f"axes must be made of the letters T, C, Z, Y, X and S, not {axes!r}.")
    axes = axes.upper()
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


def checked_spacing(spacing: Any, axes: str) -> dict[str, float]:
    """The pixel size along each spatial axis."""
    letters = [letter for letter in axes if letter in SPACE]
    if spacing is None:
        return dict.fromkeys(letters, 1.0)
    try:
        sizes = np.asarray(spacing, dtype=float)
    except (TypeError, ValueError):
        sizes = np.empty(0)
    if sizes.shape != (len(letters),) or not np.all(np.isfinite(sizes) & (sizes > 0)):
        raise InputError(
            f"spacing must be {len(letters)} positive numbers, for the axes "
            f"{', '.join(letters)}, not {spacing!r}."
        )
    return dict(zip(letters, sizes.tolist(), strict=True))


def checked_channels(channels: Any, count: int, names: Sequence[str]) -> tuple[int, ...]:
    """The indices of the channels picked by index or by name."""
    is_several = isinstance(channels, Sequence | np.ndarray) and not isinstance(channels, str)
    picked = []
    for channel in channels if is_several else [channels]:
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
