"""Finding objects: one label for each nucleus, cell or spot."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_meanshift.core.boxes import corner_of, grow
from napari_meanshift.core.calls import evaluate
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import GRID_AXES, Stack
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.core.record import make_record
from napari_meanshift.core.result import Array
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.objects.diameters import diameter_around
from napari_meanshift.objects.object_estimates import field_size, resolved
from napari_meanshift.objects.object_parameters import SPLIT, ObjectParameters
from napari_meanshift.objects.object_passes import label_objects, read_brightness, reading_grid
from napari_meanshift.tiling.workspace import Workspace


def segment_objects(
    image: Any,
    diameter: float | None = None,
    *,
    dark: bool = False,
    threshold: float | None = None,
    noise_floor: float | None = None,
    split: float = SPLIT,
    min_size: int | None = None,
    spots: bool | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Any = None,
    mask: Any = None,
    chunks: Any = None,
    out: str | Path | None = None,
    scratch: str | Path | Workspace | None = None,
    progress: Progress | None = None,
) -> Array:
    """Label roughly round objects, such as nuclei or spots, with touching ones apart.

    Each object is the basin of attraction of a mode of a density over the foreground.
    Whatever is left unset is estimated, as by `estimate_object_parameters`.

    Parameters
    ----------
    image : array or opened image
        2D or 3D, with any T. Of several channels, `channels` must pick one, or some to average.
    diameter : float, optional
        Of a typical object, in pixels of the finest axis. Objects from about a third to twice
        that width are found. Raise it if objects come apart; lower it if they run together.
    dark : bool
        The objects are darker than their background. In RGB, haematoxylin is then sought.
    threshold : float, optional
        The least contrast across an object's outline, in the image's units (optical density for
        dark RGB). Lower it to find dimmer objects.
    noise_floor : float, optional
        The contrast that noise alone reaches. An object must pass both this and `threshold`.
    split : float
        From 0, which never parts touching objects, to 1, which parts them at the slightest neck.
    min_size : int, optional
        Objects of fewer pixels are dropped.
    spots : bool, optional
        Find the modes of a difference of Gaussians. Unset, tiny or small faint objects are spots.
    axes, spacing, channels, mask, chunks, out, scratch, progress
        As for `segment`. Masked and non-finite pixels influence nothing, and get label 0.

    Returns
    -------
    array
        uint32, of the image's shape without channels: 0 for the background, and objects from 1
        in raster order. NumPy for NumPy, and otherwise dask.
    """
    parameters = ObjectParameters.checked(
        diameter=diameter,
        dark=dark,
        threshold=threshold,
        noise_floor=noise_floor,
        split=split,
        min_size=min_size,
        spots=spots,
    )
    stack, progress = Stack.of(image, axes, spacing, channels, mask), progress or silent
    _check_channel(stack, channels)
    grid = reading_grid(stack, chunks)
    check_out(out)
    workspace = Workspace.choose(stack, scratch)
    parameters = resolved(parameters, [stack], progress)
    labels = label_objects(stack, parameters, grid, workspace, progress)
    record = make_record("segment_objects", parameters)
    return labels.deliver("labelling", stack.lazy, progress, out, record)


def estimate_object_parameters(
    image: Any,
    diameter: float | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Any = None,
    mask: Any = None,
    chunks: Any = None,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """The values that `segment_objects`, whose arguments this takes, would use.

    They come from a sample of about 16 million pixels; the rest is read only if that is empty.
    A list of images gives one set of values for all, so that their results compare.

    Returns
    -------
    dict
        Ready for JSON. ``segment_objects(image, **it)`` equals ``segment_objects(image)``.
    """
    parameters = ObjectParameters.checked(diameter=diameter, **settings)
    stacks = Stack.of_each(image, axes, spacing, channels, mask)
    for stack in stacks:
        _check_channel(stack, channels)
    reading_grid(stacks[0], chunks)  # Checked, though no estimate depends on it.
    return resolved(parameters, stacks, progress or silent).model_dump(mode="json")


def diameter_at(
    image: Any,
    position: Sequence[float],
    *,
    dark: bool = False,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Any = None,
) -> float:
    """The diameter of the object at `position`, an index for each axis but the channels."""
    stack = Stack.of(image, axes, spacing, channels)
    _check_channel(stack, channels)
    shape = tuple(map(stack.length, stack.label_axes))
    indices = np.rint(position)
    if indices.shape != (len(shape),) or not np.all((indices >= 0) & (indices < shape)):
        raise InputError(f"The position {position!r} is not inside an image of shape {shape}.")
    by_letter = dict(zip(stack.label_axes, indices.astype(int).tolist(), strict=True))
    at = [by_letter.get(letter, 0) for letter in GRID_AXES]
    margin = (0, *(side // 2 for side in field_size(stack)))
    box = grow(tuple(slice(i, i + 1) for i in at), margin, stack.shape)
    field = evaluate(read_brightness(stack, box, dark, (1, 1, 1)))
    inside = np.subtract(at, corner_of(box))[1:]
    diameter = diameter_around(field, stack.shape[1:], stack.spacing, inside, SPLIT)
    if diameter is None:
        raise InputError(f"There is no {'dark' if dark else 'bright'} object at that position.")
    return diameter


def _check_channel(stack: Stack, channels: Any) -> None:
    if channels is None and len(stack.channels) > 1 and not stack.is_colour:
        names = [f" ({name})" for name in stack.channel_names] or [""] * len(stack.channels)
        listed = ", ".join(f"{index}{name}" for index, name in enumerate(names))
        raise InputError(
            f"The image has the channels {listed}: pick the one with the objects in channels."
        )
