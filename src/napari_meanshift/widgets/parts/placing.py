"""Where a layer lies in the world, and what of it is in view."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine
from napari.viewer import Viewer
from numpy.typing import NDArray

from napari_meanshift.core.axes import SPACE, checked_axes
from napari_meanshift.core.boxes import Box
from napari_meanshift.core.errors import InputError
from napari_meanshift.io.opening import open_image

_PLACING = ("scale", "translate", "rotate", "shear")
_LETTERS = {letter.lower(): letter for letter in "TCZYX"}
_LETTERS |= {"time": "T", "frame": "T", "channel": "C", "channels": "C"}


class PixelSize(NamedTuple):
    """The size of a pixel along the finest spatial axis."""

    size: float
    unit: str

    def describe(self, pixels: float) -> str:
        return f"{float(f'{pixels * self.size:.3g}'):g} {self.unit}"


def geometry_of(
    layer: Layer, corner: Sequence[float] | None = None, step: Sequence[float] | None = None
) -> dict[str, Any]:
    """The keywords that make a new layer line up with `layer`.

    The new layer's first pixel lies at `corner`, and its pixels are `step` apart, both in the
    pixels of `layer`.
    """
    placing = {name: getattr(layer, name) for name in _PLACING}
    if corner is not None:
        placing["translate"] = CompositeAffine(**placing)(np.asarray(corner, dtype=float))
    if step is not None:
        placing["scale"] = placing["scale"] * np.asarray(step)
    return placing | {
        "affine": layer.affine.affine_matrix.copy(),
        "units": layer.units,
        "axis_labels": layer.axis_labels,
    }


def last_axes(geometry: dict[str, Any], count: int) -> dict[str, Any]:
    """What `geometry_of` gave, for a layer that has only the last `count` axes."""
    placing = {name: geometry[name] for name in _PLACING}
    kept = list(range(len(geometry["scale"])))[-count:]
    if len(kept) == len(geometry["scale"]):
        return geometry
    narrowed = CompositeAffine(**placing).set_slice(kept)
    return {name: getattr(narrowed, name) for name in _PLACING} | {
        "affine": geometry["affine"][-count - 1 :, -count - 1 :],
        "units": geometry["units"][-count:],
        "axis_labels": geometry["axis_labels"][-count:],
    }


def full_data(layer: Any) -> Any:
    """A layer's array; of a multiscale layer, the finest level."""
    return layer.data[0] if layer.multiscale else layer.data


def axes_of(layer: Any, given: str = "", three_d: str = "ZYX") -> str:
    """The axes of a layer's array: as `given`, by its axis labels or its file, or guessed."""
    colour = "S" if getattr(layer, "rgb", False) else ""
    named = "".join(_LETTERS.get(label.strip().lower(), "") for label in layer.axis_labels)
    if not given:
        given = named + colour if len(set(named)) == layer.ndim else _axes_in_file(layer)
    if not given and layer.ndim <= 4:
        given = {2: "YX", 3: three_d, 4: "TZYX"}[layer.ndim] + colour
    elif not given and layer.ndim == 5:
        given = "TCZYX" + colour
    axes = checked_axes(given.strip() or None, full_data(layer).shape)
    if colour and axes[-1] not in "SC":
        raise InputError(f"The layer {layer.name!r} is RGB, so its last axis must be S or C.")
    return axes


def _axes_in_file(layer: Any) -> str:
    """napari's own reader drops a file's axes. A bare stack tells nothing that a guess does not."""
    if layer.ndim > 2 and layer.source.path:
        with suppress(OSError):
            path = Path(layer.source.path)
            axes, shape = _layout(path, path.stat().st_mtime_ns)
            is_whole = shape == tuple(full_data(layer).shape) and "Q" not in axes
            is_colour = axes.endswith("S") == getattr(layer, "rgb", False)
            if is_whole and is_colour and set(axes) & set("TC"):
                return axes
    return ""


@lru_cache
def _layout(path: Path, version: int) -> tuple[str, tuple[int, ...]]:
    with suppress(InputError):
        image = open_image(path)
        return image.axes, image.shape
    return "", ()


def spacing_of(layer: Layer, axes: str) -> tuple[float, ...]:
    """The layer's pixel size along each spatial axis, in the unit of the last of them."""
    spatial = [i for i, letter in enumerate(axes) if letter in SPACE]
    sizes = np.abs(layer.scale) * np.linalg.norm(layer.affine.linear_matrix, axis=0)
    unit = layer.units[spatial[-1]]
    lengths = [sizes[i] * layer.units[i] for i in spatial]
    converted = [x.m_as(unit) if x.is_compatible_with(unit) else x.magnitude for x in lengths]
    return tuple(float(f"{size:.12g}") for size in converted)


def first_frame_of(layer: Layer, axes: str) -> int:
    """The frame of the viewer in which the layer starts."""
    if "T" not in axes[: layer.ndim]:
        return 0
    time = axes.index("T")
    return round(float(layer.data_to_world((0,) * layer.ndim)[time] / layer.scale[time]))


def pixel_size_of(layer: Layer, axes: str) -> PixelSize | None:
    """None if the layer's lengths have no physical unit."""
    unit = layer.units[max(axes.find(letter) for letter in SPACE)]
    if not unit.is_compatible_with("metre"):
        return None
    shape = full_data(layer).shape
    lengths = [n for n, letter in zip(shape, axes, strict=True) if letter in SPACE]
    spacing = spacing_of(layer, axes)
    sizes = [size for size, n in zip(spacing, lengths, strict=True) if n > 1]
    return PixelSize(min(sizes or spacing), f"{unit:~P}")


def displayed_axes(viewer: Viewer, layer: Layer) -> list[int]:
    """Those of the layer's axes that lie in the canvas."""
    missing = viewer.dims.ndim - layer.ndim
    return [axis - missing for axis in viewer.dims.order if axis >= missing][
        -viewer.dims.ndisplay :
    ]


def bounds_in_view(layer: Any) -> NDArray[Any]:
    """The start and the stop of what is in view along each displayed axis, at full resolution."""
    factors = layer.downsample_factors[layer.data_level][: layer.ndim]
    return np.asarray(np.add(layer.corner_pixels, [[0], [1]]) * factors)


def current_slice(viewer: Viewer, layer: Any) -> Box:
    """The box of the slice on show, one pixel thick along each slider."""
    point = np.round(layer.world_to_data(viewer.dims.point)).astype(int).tolist()
    shown = displayed_axes(viewer, layer)[-2:]
    box = []
    for axis, length in enumerate(full_data(layer).shape[: layer.ndim]):
        if axis not in shown and not 0 <= point[axis] < length:
            raise InputError(f"The sliders are outside the layer {layer.name!r}.")
        box.append(slice(0, length) if axis in shown else slice(point[axis], point[axis] + 1))
    return tuple(box)
