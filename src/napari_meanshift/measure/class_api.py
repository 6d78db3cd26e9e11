"""Sorting measured regions into classes, and painting those."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import Array
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image, ImageLike
from napari_meanshift.core.operation import Chunks, Context
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.io.delivering import deliver
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.measure.class_parameters import ClassParameters
from napari_meanshift.measure.classes import RegionClasses, feature_values, region_areas
from napari_meanshift.measure.feature_modes import area_sample, class_modes
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.measure.region_table import MEAN


def classify_regions(
    table: pd.DataFrame,
    n_classes: int | None = None,
    *,
    features: Sequence[str] | None = None,
    bandwidth: float | None = None,
    classes: RegionClasses | StrPath | None = None,
) -> pd.Series:
    """Give alike regions the same class, whether or not they touch.

    Parameters
    ----------
    table : pandas.DataFrame
        From `measure_regions`. Regions count by their `area`.
    n_classes : int, optional
        How many classes to make. Unset, there is one for each mode of the features.
    features : sequence of str, optional
        The columns to compare; each channel's mean if unset. Their units do not matter.
    bandwidth : float, optional
        The mean shift's radius, in standard deviations. Larger gives fewer classes.
    classes : RegionClasses or path, optional
        Classes from `fit_classes`, or their file, to apply instead of fitting new ones.

    Returns
    -------
    pandas.Series
        Each row's class, from 1 for the darkest; 0 where a feature is not finite.
    """
    if classes is not None:
        if any(value is not None for value in (n_classes, features, bandwidth)):
            raise InputError("Saved classes take no n_classes, features or bandwidth.")
        saved = classes if isinstance(classes, RegionClasses) else RegionClasses.load(Path(classes))
        return saved.assign(_checked_table(table))
    if len(_checked_table(table)) == 0:
        return pd.Series(index=table.index, dtype=np.int64, name="class")
    return fit_classes(table, n_classes, features=features, bandwidth=bandwidth).assign(table)


def fit_classes(
    table: pd.DataFrame,
    n_classes: int | None = None,
    *,
    features: Sequence[str] | None = None,
    bandwidth: float | None = None,
) -> RegionClasses:
    """The classes of `classify_regions`, to summarise, save, or apply to other tables."""
    parameters = ClassParameters.checked(n_classes=n_classes, bandwidth=bandwidth)
    means = [name for name in _checked_table(table).columns if str(name).startswith(MEAN)]
    features = means if features is None else [features] if isinstance(features, str) else features
    if len(features) == 0:
        raise InputError("There are no features: measure with an image, or name some columns.")
    values = feature_values(table, features)
    known = np.flatnonzero(np.isfinite(values).all(axis=1))
    if len(known) == 0:
        raise InputError("The table has no region with finite features to make classes from.")
    rows = known[area_sample(region_areas(table)[known])]
    sample = values[rows]
    centre, scales = sample.mean(axis=0), np.where(np.ptp(sample, axis=0), sample.std(axis=0), 1)
    points = (sample - centre) / scales
    modes, groups, bandwidth = class_modes(points, parameters.bandwidth, parameters.n_classes)
    unordered = RegionClasses(
        parameters=parameters.replace(bandwidth=bandwidth),
        features=tuple(features),
        scales=scales.tolist(),
        modes=(modes * scales + centre).tolist(),
        mode_classes=(groups + 1).tolist(),
    )
    drawn = table.iloc[rows]
    brightness = pd.Series(feature_values(drawn, means or features[:1]).sum(axis=1))
    by_class = brightness.groupby(unordered.assign(drawn).to_numpy()).mean()
    ranks = by_class.rank(method="first", na_option="top").astype(int)
    return unordered.model_copy(update={"mode_classes": tuple(ranks[groups + 1].tolist())})


def paint_classes(
    labels: ImageLike,
    table: pd.DataFrame,
    classes: ArrayLike,
    *,
    axes: str | None = None,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    progress: Progress | None = None,
) -> Array:
    """A uint8 array like `labels`, in which each region has its class, and the rest is 0.

    `classes` holds one for each row of `table`, as from `classify_regions`. `axes` names the
    labels' axes; the other keywords are those of `filter_image`.
    """
    regions = Image.unchecked(labels, "labels")
    measured = _checked_table(table).attrs.get("geometry")
    if not isinstance(labels, Image) and measured and len(measured["axes"]) == len(regions.shape):
        labels = replace(regions, geometry=Geometry(**measured))
    labelled, context = Labelled.of(labels, axes=axes), Context(progress or silent, chunks)
    check_out(out)
    result = labelled.classes(table, classes, context)
    return deliver(result, "painting", regions.is_lazy, context.progress, out)


def _checked_table(table: object) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The table must be a DataFrame, not a {type(table).__name__}.")
    return table
