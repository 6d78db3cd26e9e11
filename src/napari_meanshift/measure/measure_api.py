"""Measuring labelled regions, and painting them with what was measured."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import Array
from napari_meanshift.core.axes import Channels
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Spacing
from napari_meanshift.core.image import ImageLike
from napari_meanshift.core.operation import Chunks, Context
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.io.delivering import deliver
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.measure.column_groups import asked_groups
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.measure.region_table import in_one_unit
from napari_meanshift.stains.stain_parameters import StainParameters


def measure_regions(
    labels: ImageLike,
    image: ImageLike | None = None,
    *,
    texture: bool = False,
    neighbours: bool = False,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
    channel_names: Sequence[str] | None = None,
    stains: str | ArrayLike | None = None,
    glass: Sequence[float] | None = None,
    mask: ImageLike | None = None,
    chunks: Chunks | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Measure the size, shape, position and brightness of every labelled region.

    Parameters
    ----------
    labels : NumPy, dask or zarr array, or Image
        Whole numbers, with 0 for the background. They may have gaps, and need not be connected.
    image : NumPy, dask or zarr array, or Image, optional
        The labels' shape, plus any channel axis. Non-finite values are left out. Without it, the
        table has no intensities.
    texture : bool, optional
        Add each channel's `fine_texture` and `coarse_texture`: the mean difference between two
        pixels of a region that lie 1 and 4 pixels apart.
    neighbours : bool, optional
        Add each channel's `neighbours_mean`: that of the regions which touch this one.
    axes : str, optional
        A letter for each axis of the image, or of the labels if there is no image.
    spacing : sequence of float or str, optional
        The pixel size along each spatial axis, which puts sizes and centroids in its unit. Text can
        name that unit, as in ``"2,0.5,0.5um"``. An `Image` has its own.
    channels : int, str, or a sequence of them, optional
        The channels to measure, by index or by name; all of them if unset.
    channel_names : sequence of str, optional
        One for each of the image's channels, in place of a file's own.
    stains : {"H&E", "H-DAB", "none"} or array of shape (2, 3), optional
        Of an RGB slide, as in `separate_stains`. Unset, they are those in the record of opened
        labels, or else are estimated from the image. With "none", no stains are measured.
    glass : sequence of three float, optional
        The colour of the slide's bare glass, as in `separate_stains`.
    mask : array of bool, optional
        True where to measure. Other pixels count as background.
    chunks : int or tuple, optional
        The size of the tiles that are read at a time. It never changes a digit.
    progress : callable, optional
        Called as ``progress(stage, done, total)``. An exception raised in it cancels.

    Returns
    -------
    table : pandas.DataFrame
        One row for each frame and label, in that order. The columns are `label`, `frame`, `area`
        (a volume in 3D), `num_pixels`, `equivalent_diameter_area`, `axis_major_length`,
        `axis_minor_length`, `elongation`, `perimeter` and `circularity` (`surface` and `sphericity`
        in 3D), `solidity`, `centroid-i`, `bbox-i` (in pixels) and `touches_border`. An image adds
        `intensity_mean`, `_sum`, `_std`, `_min` and `_max`, `local_background` and
        `intensity_above_background`, followed by `-name` or `-index` if it has a channel axis. For
        a crop of an opened image, frames and positions are those in its file. ``attrs`` holds the
        `unit` of lengths, `first_frame` and `n_frames`.
        A stained slide adds the means `optical_density-haematoxylin`, and `-eosin` or `-DAB`;
        ``attrs["stains"]`` then has the parameters that separated them.

    Raises
    ------
    InputError
        If the labels are negative, are not whole numbers, are plainly an image or a binary mask of
        several objects, or do not fit the image, or if a keyword does not fit it.

    See Also
    --------
    count_regions : Counts the table's rows in each frame.
    classify_regions : Sorts them into classes.

    Notes
    -----
    Columns are named and defined as in ``skimage.measure.regionprops_table``, where it has them.
    The memory that is needed grows with the number of regions, and not with the image.

    Examples
    --------
    >>> import numpy as np, napari_meanshift as ms
    >>> labels = np.zeros((20, 30), int)
    >>> labels[2:6, 2:12], labels[10:20, 20:30] = 1, 2
    >>> table = ms.measure_regions(labels, 50.0 * labels, spacing="0.5,0.5um")
    >>> table[["label", "area", "touches_border", "intensity_mean"]]
       label  area  touches_border  intensity_mean
    0      1  10.0           False            50.0
    1      2  25.0            True           100.0
    >>> table.attrs["unit"]
    'micrometer'
    """
    labelled = Labelled.of(labels, image, axes, spacing, channels, mask, channel_names)
    slide = StainParameters.checked(stains=stains, glass=glass)
    return labelled.table(
        Context(progress or silent, chunks), slide, asked_groups(texture, neighbours)
    )


def count_regions(table: pd.DataFrame) -> pd.DataFrame:
    """Count the regions in each frame of a table.

    Parameters
    ----------
    table : pandas.DataFrame
        From `measure_regions` or `join_tables`, with or without some of its rows.

    Returns
    -------
    counts : pandas.DataFrame
        The columns `frame` and `count`, with zeros for empty frames. A batch's table is counted by
        `file` and `scene` too.

    Notes
    -----
    A batch's table has no trace of empty frames, so they are not listed. Their zeros are in the
    counts that `join_tables` returns.

    Examples
    --------
    >>> import numpy as np, napari_meanshift as ms
    >>> labels = np.zeros((3, 8, 8), int)
    >>> labels[0, 1, 1], labels[0, 5, 5], labels[2, 3, 3] = 1, 2, 3
    >>> ms.count_regions(ms.measure_regions(labels, axes="TYX"))
       frame  count
    0      0      2
    1      1      0
    2      2      1
    """
    if "frame" not in table:
        raise InputError("The table has no column 'frame': give one from measure_regions.")
    if images := [name for name in ("file", "scene") if name in table]:
        groups = table.groupby([*images, "frame"], dropna=False, sort=False)
        return groups.size().reset_index(name="count")
    first = table.attrs.get("first_frame", 0)
    counts = np.bincount(table["frame"] - first, minlength=table.attrs.get("n_frames", 1))
    return pd.DataFrame({"frame": first + np.arange(len(counts)), "count": counts})


def join_tables(
    tables: Mapping[tuple[StrPath, str | None], pd.DataFrame],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Join the tables of several images into one, in one unit, and count their regions.

    Parameters
    ----------
    tables : mapping of (file, scene) to pandas.DataFrame
        At least one table from `measure_regions`. The scene is None for a file with only one.

    Returns
    -------
    table : pandas.DataFrame
        All the rows, with the further columns `file`, `scene` and `unit`.
    counts : pandas.DataFrame
        The `count` for each `file`, `scene` and `frame`, zeros included.

    Notes
    -----
    The column `unit` is that of the row's lengths: the files' own, or "micrometer" if theirs
    differ. It is "pixel" for an image with no pixel size, and "unknown" for a size with no unit.

    Examples
    --------
    >>> import numpy as np, napari_meanshift as ms
    >>> labels = np.ones((4, 4), int)
    >>> a = ms.measure_regions(labels, spacing="0.5,0.5um")
    >>> b = ms.measure_regions(labels, spacing="250,250nm")
    >>> table, counts = ms.join_tables({("a.tif", None): a, ("b.tif", None): b})
    >>> table[["file", "area", "unit"]]
        file  area        unit
    0  a.tif   4.0  micrometer
    1  b.tif   1.0  micrometer
    >>> counts["count"].tolist()
    [1, 1]
    """

    if not tables:
        raise InputError("There are no tables to join.")

    scenes = [scene for _, scene in tables]
    names = {
        "file": pd.Series([str(file) for file, _ in tables]),
        "scene": pd.Series(scenes, dtype=object if None in scenes else None),
    }

    def stacked(parts: Sequence[pd.DataFrame], **further: pd.Series) -> pd.DataFrame:
        """Columns are added once, as each call to pandas takes longer than its work."""
        whole, lengths = pd.concat(parts, ignore_index=True), list(map(len, parts))
        whole = whole.assign(**{k: x.repeat(lengths).array for k, x in (names | further).items()})
        return whole[[*names, *whole.columns.drop([*names])]]

    parts, units = in_one_unit(list(tables.values()))
    return stacked(parts, unit=pd.Series(units)), stacked([*map(count_regions, tables.values())])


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

    Parameters
    ----------
    labels : NumPy, dask or zarr array, or Image
        Whole numbers, with 0 for the background.
    image : NumPy, dask or zarr array, or Image
        The labels' shape, plus any channel axis.
    axes : str, optional
        A letter for each axis of the image, as in `filter_image`.
    channels : int, str, or a sequence of them, optional
        The channels to paint, by index or by name. The others pass through, as alpha does.
    chunks : int or tuple, optional
        The size of the tiles in which the work is done. It never changes the result.
    out : str or path, optional
        Store the result in a new zarr array there, with the image's geometry.
    progress : callable, optional
        Called as ``progress(stage, done, total)``. An exception raised in it cancels.

    Returns
    -------
    painted : NumPy or dask array
        Of the image's shape and dtype; integers are rounded to nearest. It is NumPy if both inputs
        are, and dask otherwise.

    Raises
    ------
    InputError
        If the labels are negative or not whole numbers, or do not fit the image, if a keyword does
        not fit it, or if `out` exists.

    Examples
    --------
    >>> import numpy as np, napari_meanshift as ms
    >>> labels = np.array([[1, 1, 0], [2, 2, 2]])
    >>> ms.paint_means(labels, np.array([[10.0, 20.0, 7.0], [1.0, 2.0, 6.0]]))
    array([[15., 15.,  0.],
           [ 3.,  3.,  3.]])
    """
    labelled = Labelled.of(labels, image, axes, channels=channels)
    context = Context(progress or silent, chunks)
    check_out(out)
    is_lazy = any(each.is_lazy for each in (labelled.labels, labelled.image) if each)
    return deliver(labelled.means(context), "painting", is_lazy, context.progress, out)
