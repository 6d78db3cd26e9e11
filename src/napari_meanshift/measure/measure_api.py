"""Measuring labelled regions, and painting them with what was measured."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Array
from napari_meanshift.core.axes import Channels
from napari_meanshift.core.geometry import Spacing
from napari_meanshift.core.image import ImageLike
from napari_meanshift.core.operation import Chunks, Context
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.io.delivering import deliver
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.measure.region_table import in_one_unit


def measure_regions(
    labels: ImageLike,
    image: ImageLike | None = None,
    *,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
    channel_names: Sequence[str] | None = None,
    mask: ImageLike | None = None,
    chunks: Chunks | None = None,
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
    labelled = Labelled.of(labels, image, axes, spacing, channels, mask, channel_names)
    return labelled.table(Context(progress or silent, chunks))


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
    tables: Mapping[tuple[StrPath, str | None], pd.DataFrame],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A batch's tables, by (file, scene), as one table and one table of counts.

    The column `unit` is that of the row's lengths: the files' own, or "micrometer" if theirs
    differ. It is "pixel" for an image with no pixel size, and "unknown" for a size with no unit.
    """

    def stacked(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
        pairs = zip(tables, parts, strict=True)
        whole = pd.concat(
            [part.assign(file=str(file), scene=scene) for (file, scene), part in pairs],
            ignore_index=True,
        )
        return whole[["file", "scene", *whole.columns.drop(["file", "scene"])]]

    parts = list(tables.values())
    return stacked(in_one_unit(parts)), stacked(map(count_regions, parts))


def paint_means(
    labels: ImageLike,
    image: ImageLike,
    *,
    axes: str | None = None,
    channels: Channels | None = None,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    progress: Progress | None = None,
) -> Array:
    """Paint each region with its mean colour, and the background with 0.

    The result has the image's shape and dtype. Alpha, and channels not picked, pass through.
    The keywords are those of `filter_image`.
    """
    labelled = Labelled.of(labels, image, axes, channels=channels)
    context = Context(progress or silent, chunks)
    check_out(out)
    is_lazy = any(each.is_lazy for each in (labelled.labels, labelled.image) if each)
    return deliver(labelled.means(context), "painting", is_lazy, context.progress, out)
