"""Points to follow, from the centres of labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Stack, arrange
from napari_meanshift.core.progress import Progress
from napari_meanshift.follow.follow_api import movie_axes
from napari_meanshift.io.opening import OpenedImage
from napari_meanshift.measure.measure_api import measure_regions

_DEEPEST_OVERLAP = 8
"""Of bounding boxes, on average over a frame. Each value of a grey image is spread over it all."""


class Seeds(NamedTuple):
    """The arguments of `follow_points` that come after the movie."""

    points: NDArray[np.float64]
    """Rows of t, (z), y, x, in the order of the labels."""
    radius: float
    """The median label's, in pixels of the finest spatial axis."""


def label_centres(
    labels: Any,
    *,
    movie: OpenedImage | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    progress: Progress | None = None,
) -> Seeds:
    """The centre of each label, and their typical radius: ``follow_points(movie, *seeds)``.

    Of labels with a T axis, the first frame that has any is used, since later frames would start
    the same objects again. Frames count from 0, or from an opened image's `first_frame`. Empty
    labels give no points.

    If the labels and the `movie` are both opened images, the points are the movie's indices, also
    where the labels cover only a part of it; its axes and spacing then count.
    """
    is_opened = isinstance(labels, OpenedImage)
    corner = {"T": labels.first_frame if is_opened else 0}
    if movie is not None:
        if not (is_opened and isinstance(movie, OpenedImage)):
            raise InputError("To place labels on a movie, open both with open_image.")
        movie = movie.renamed(movie_axes(movie))
        labels = named_like(labels if axes is None else labels.renamed(axes.upper()), movie)
        corner, axes = _corner_on(labels, movie), labels.axes
        spacing = spacing or [*map(movie.pixel_size, labels.spatial_axes)]
    stack = Stack.of(labels, axes, spacing)
    space = "".join(letter for letter in "ZYX" if letter in stack.axes)
    steps = np.array(stack.spacing[-len(space) :])
    array = da.asarray(labels.data if is_opened else labels) if stack.lazy else stack.source
    for t, frame in enumerate(arrange(array, stack.axes, "T" + space)):
        regions = measure_regions(frame, axes=space, spacing=steps, progress=progress)
        if len(regions):
            if not (is_opened and labels.is_labels):
                _check_compact(regions, frame.size)
            points = np.insert(regions.filter(like="centroid-").to_numpy() / steps, 0, t, axis=1)
            radius = regions["equivalent_diameter_area"].median() / 2
            return Seeds(points + [corner.get(a, 0) for a in "T" + space], float(radius))
    return Seeds(np.empty((0, len(space) + 1)), 1.0)


def named_like(labels: OpenedImage, movie: OpenedImage) -> OpenedImage:
    """The labels with their own axes if those fit the movie, and otherwise with the movie's."""
    if set(labels.axes) - set("TC") == set(movie.spatial_axes):
        return labels
    for axes in (movie.spatial_axes, movie.axes.replace("C", "").replace("S", "")):
        if len(axes) == len(labels.axes):
            former = dict(zip(axes, labels.axes, strict=True)).get("T", "T")
            return replace(labels.renamed(axes), first_frame=round(labels.first_index(former)))
    raise _misfit(labels, movie)


def _corner_on(labels: OpenedImage, movie: OpenedImage) -> dict[str, int]:
    """The movie's index of the labels' first pixel. Only some files know where they lie."""
    knows_place = labels.is_labels or labels.origin is not None
    corner = {"T": labels.first_frame - movie.first_frame if knows_place else 0}
    for letter in movie.spatial_axes:
        room = movie.shape[movie.axes.index(letter)] - labels.shape[labels.axes.index(letter)]
        start = labels.first_index(letter) - movie.first_index(letter) if room else 0
        corner[letter] = round(start)
        sizes = labels.pixel_size(letter), movie.pixel_size(letter)
        is_aligned = abs(start - round(start)) < 0.01
        is_aligned &= labels.units != movie.units or bool(np.isclose(*sizes))
        if room and not (knows_place and is_aligned and 0 <= corner[letter] <= room):
            raise _misfit(labels, movie)
    return corner


def _misfit(labels: OpenedImage, movie: OpenedImage) -> InputError:
    return InputError(
        f"The labels' shape {labels.shape} fits neither the movie ({movie.axes}, {movie.shape}) "
        "nor one of its frames, and they do not lie on a part of it."
    )


def _check_compact(regions: pd.DataFrame, frame_size: int) -> None:
    starts, stops = np.hsplit(regions.filter(like="bbox-").to_numpy(float), 2)
    if (stops - starts).prod(axis=1).sum() > _DEEPEST_OVERLAP * frame_size:
        raise InputError(
            "These are grey values, not labels: each is scattered over the image. "
            "Find the objects first."
        )
