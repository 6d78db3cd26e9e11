"""Points to follow, from the centres of labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from napari_meanshift.api.measuring import measure_regions
from napari_meanshift.progress import Progress
from napari_meanshift.tiling.stack import Stack, arrange


class Seeds(NamedTuple):
    """The arguments of `follow_points` that come after the movie."""

    points: NDArray[np.float64]
    """Rows of t, (z), y, x, in the order of the labels."""
    radius: float
    """The median label's, in pixels of the finest spatial axis."""


def label_centres(
    labels: Any,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    progress: Progress | None = None,
) -> Seeds:
    """The centre of each label, and their typical radius: ``follow_points(movie, *seeds)``.

    Labels without a T axis stand for frame 0. Of labels with one, the first frame that has any is
    used, since later frames would start the same objects again. Empty labels give no points.
    """
    stack = Stack.of(labels, axes, spacing)
    space = "".join(letter for letter in "ZYX" if letter in stack.axes)
    steps = np.array(stack.spacing[-len(space) :])
    array = (
        da.asarray(labels.data if hasattr(labels, "reader") else labels)
        if stack.lazy
        else stack.source
    )
    for t, frame in enumerate(arrange(array, stack.axes, "T" + space)):
        regions = measure_regions(frame, axes=space, spacing=steps, progress=progress)
        if len(regions):
            centres = regions.filter(like="centroid-").to_numpy() / steps
            radius = regions["equivalent_diameter_area"].median() / 2
            return Seeds(np.insert(centres, 0, t, axis=1), float(radius))
    return Seeds(np.empty((0, len(space) + 1)), 1.0)
