"""Measuring labelled regions, and painting them with what was measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_meanshift.core.axes import checked_channels
from napari_meanshift.core.boxes import Box
from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import GRID_AXES, Patch, Stack
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.core.record import make_record
from napari_meanshift.core.result import Array, TiledResult
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.measure.measure_passes import Palette, lattice_of, sum_regions
from napari_meanshift.measure.region_table import channel_means, in_one_unit, region_table
from napari_meanshift.tiling.chunks import checked_grid


def measure_regions(
    labels: Any,
    image: Any = None,
    *,
    axes: str | None = None,
    spacing: Any = None,
    channels: Any = None,
    channel_names: Sequence[str] | None = None,
    mask: Any = None,
    chunks: Any = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Measure the size, shape, position and brightness of every labelled region.

    Parameters
    ----------
    labels : array or opened image
        Whole numbers, with 0 for the background. They may have gaps, and need not be connected.
    image : array or opened image, optional
        The labels' shape, plus any channel axis. Non-finite values are left out.
    axes : str, optional
        Of the image, or of the labels if there is no image.
    spacing : sequence of float, optional
        The pixel size along each spatial axis, which puts sizes and centroids in its unit.
    channels : int, str or sequence of them, optional
        The channels to measure; all of them if unset.
    channel_names : sequence of str, optional
        One for each of the image's channels, in place of a file's own.
    mask, chunks, progress
        As for `filter_image`.

    Returns
    -------
    pandas.DataFrame
        One row for each frame and label, in that order. The columns are `label`, `frame`, `area`
        (a volume in 3D), `num_pixels`, `equivalent_diameter_area`, `axis_major_length`,
        `axis_minor_length`, `elongation`, `centroid-i`, `bbox-i` (in pixels), `touches_border`,
        and `intensity_mean`, `_sum`, `_std`, `_min` and `_max`, followed by `-name` or `-index`
        if the image has a channel axis. For a crop of an opened image, frames and positions are
        those in its file. ``attrs`` holds the `unit` of lengths, `first_frame` and `n_frames`.
    """
    regions, picture = _stacks(labels, image, axes, spacing, channels, channel_names, mask)
    sums = sum_regions(regions, picture, chunks, progress or silent)
    suffixes = [] if picture is None else _channel_suffixes(picture)
    corner = _corner(image, picture) or _corner(labels, regions) or (0, 0, 0, 0)
    table = region_table(sums, regions.shape[1:], regions.pixel_size, suffixes, corner)
    unnamed = "pixel" if set(regions.pixel_size.values()) == {1} else "unknown"
    table.attrs |= {"n_frames": regions.shape[0], "unit": regions.units or unnamed}
    return table


def count_regions(table: pd.DataFrame) -> pd.DataFrame:
    """The `count` of regions in each `frame` of a table from `measure_regions`, zeros included.

    A batch's table is counted by `file` and `scene` too. It has no trace of empty frames, whose
    zeros are in the counts from `join_tables`.
    """
    if images := [name for name in ("file", "scene") if name in table]:
        groups = table.groupby([*images, "frame"], dropna=False, sort=False)
        return groups.size().reset_index(name="count")
    first = table.attrs.get("first_frame", 0)
    counts = np.bincount(table["frame"] - first, minlength=table.attrs.get("n_frames", 1))
    return pd.DataFrame({"frame": first + np.arange(len(counts)), "count": counts})


def join_tables(
    tables: Mapping[tuple[Any, Any], pd.DataFrame],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A batch's tables, by (file, scene), as one table and one table of counts.

    The column `unit` is that of the row's lengths: the files' own, or "micrometer" if theirs
    differ. It is "pixel" for an image with no pixel size, and "unknown" for a size with no unit.
    """

    def stacked(parts: Any) -> pd.DataFrame:
        pairs = zip(tables, parts, strict=True)
        whole = pd.concat(
            [part.assign(file=str(file), scene=scene) for (file, scene), part in pairs],
            ignore_index=True,
        )
        return whole[["file", "scene", *whole.columns.drop(["file", "scene"])]]

    parts = list(tables.values())
    return stacked(in_one_unit(parts)), stacked(map(count_regions, parts))


def paint_means(
    labels: Any,
    image: Any,
    *,
    axes: str | None = None,
    channels: Any = None,
    chunks: Any = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Array:
    """Paint each region with its mean colour, and the background with 0.

    The result has the image's shape and dtype. Alpha, and channels not picked, pass through.
    The keywords are those of `filter_image`.
    """
    regions, picture = _stacks(labels, image, axes, channels=channels)
    if picture is None:
        raise InputError("Painting regions with their mean colour needs an image.")
    check_out(out)
    sums = sum_regions(regions, picture, chunks, progress or silent)
    means = channel_means(sums)
    means = means if picture.dtype.kind == "f" else np.rint(means)
    palette = Palette(sums["frame"], sums["label"], means.astype(picture.dtype))
    every = range(picture.length("C"))

    def tile_call(box: Box) -> Call:
        painted = palette.paint(regions, box)
        if picture.channels == tuple(every):
            return painted
        return Call(_with_channels, picture.read(box, every), list(picture.channels), painted)

    grid = lattice_of(picture) if chunks is None else checked_grid(picture, chunks)
    result = TiledResult(grid, tile_call, picture.axes, picture.dtype, len(every))
    record = make_record("paint_means", Parameters())
    return result.deliver("painting", regions.lazy or picture.lazy, progress or silent, out, record)


def label_stack(labels: Any, axes: str | None, spacing: Any = None, mask: Any = None) -> Stack:
    """Check labels, which have one channel, and so are never taken for RGB."""
    if axes is None and not hasattr(labels, "axes") and np.ndim(labels) == 3:
        axes = "ZYX"
    stack = Stack.of(labels, axes, spacing, mask=mask)
    if stack.length("C") > 1:
        raise InputError(f"Labels have one channel, and these have {stack.length('C')}.")
    return stack


def _stacks(
    labels: Any,
    image: Any,
    axes: str | None,
    spacing: Any = None,
    channels: Any = None,
    channel_names: Sequence[str] | None = None,
    mask: Any = None,
) -> tuple[Stack, Stack | None]:
    if image is None:
        return label_stack(labels, axes, spacing, mask), None
    label_shape = tuple(np.shape(getattr(labels, "reader", labels)))
    if axes is None and not hasattr(image, "axes") and np.ndim(image) == 3:
        is_rgb = len(label_shape) == 2 and np.shape(image)[-1] in (3, 4)
        has_channels = len(label_shape) == 2 and np.shape(image)[:2] == label_shape
        axes = "YXS" if is_rgb else "YXC" if has_channels else "ZYX"
    picture = _named(Stack.of(image, axes, spacing), channel_names, channels)
    # A file may hold labels in another order than their image's, and then its own axes count.
    choices = [picture.label_axes] if len(label_shape) == len(picture.label_axes) else []
    if hasattr(labels, "axes"):
        choices.insert(0, labels.axes)
    for choice in choices:
        regions = label_stack(labels, choice, mask=mask)
        if regions.shape == picture.shape:
            is_calibrated = spacing is not None or getattr(image, "spacing", None) is not None
            sizes = regions.pixel_size | (picture.pixel_size if is_calibrated else {})
            sizes = {letter: sizes[letter] for letter in regions.pixel_size}
            units = (picture if is_calibrated else regions).units
            return replace(regions, pixel_size=sizes, units=units), picture
    raise InputError(
        f"The labels' shape {label_shape} does not fit the image's {tuple(picture.source.shape)} "
        f"with the axes {picture.axes}: they must be the same but for the channels."
    )


def _corner(image: Any, stack: Stack | None) -> tuple[int, ...] | None:
    """The (T, Z, Y, X) index that an opened image's first pixel has in its file."""
    if stack is None or not hasattr(image, "reader"):
        return None
    corner = dict(zip(stack.axes, image.reader.corner, strict=True))
    corner["T"] = image.first_frame or corner.get("T", 0)
    return tuple(corner.get(letter, 0) for letter in GRID_AXES)


def _named(picture: Stack, names: Sequence[str] | None, channels: Any) -> Stack:
    if names is not None:
        if isinstance(names, str) or len(names) != picture.length("C"):
            raise InputError(f"channel_names must list {picture.length('C')} names, not {names!r}.")
        picture = replace(picture, channel_names=tuple(map(str, names)))
    if channels is None:
        return picture
    picked = checked_channels(channels, picture.length("C"), picture.channel_names)
    return replace(picture, channels=picked)


def _channel_suffixes(picture: Stack) -> list[str]:
    names = picture.channel_names
    if names and all(names) and len(set(names)) == len(names):
        return [f"-{names[channel]}" for channel in picture.channels]
    return [f"-{channel}" for channel in picture.channels] if "C" in picture.axes else [""]


def _with_channels(image: Patch, channels: list[int], painted: NDArray[Any]) -> NDArray[Any]:
    values = image.values.copy()
    values[channels] = painted
    return values
