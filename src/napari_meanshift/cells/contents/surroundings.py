"""What lies around cells: their neighbours, and the level of the image outside them all."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices, Pixels
from napari_meanshift.core.boxes import corner_of, grow
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.operation import Context
from napari_meanshift.measure.measure_passes import label_numbers, summing_grid
from napari_meanshift.tiling.running import run

_SAMPLE = 2**14
"""About how many pixels of a frame are looked at for its background."""
_LEAST_OUTSIDE = 0.01
"""Where less of a frame lies outside the cells, that is gaps in their outlines and no glass."""


class _Sample(NamedTuple):
    outside: Pixels
    """(channels, pixels)"""
    n_seen: int


def count_neighbours(cells: Image, context: Context) -> pd.Series:
    """By frame and label, for the cells that share a face of a pixel with any other."""
    boxes = summing_grid(cells, context).boxes()
    calls = (Call(_contacts, cells.read(grow(b, (0, 1, 1, 1), cells.grid_shape))) for b in boxes)
    contacts = np.vstack(run("finding neighbours", calls, context.progress))
    table = pd.DataFrame(contacts, columns=["frame", "label", "other"]).drop_duplicates()
    return table.groupby(["frame", "label"]).size()


def background_levels(cells: Image, image: Image, context: Context) -> Doubles:
    """For each frame and picked channel, the median outside all cells; NaN if they fill it."""
    boxes, strides = list(summing_grid(image, context).boxes()), _strides(image.grid_shape[1:])
    calls = (Call(_sample, cells.read(box), image.read(box), strides) for box in boxes)
    frames = defaultdict(list)
    for box, sample in zip(
        boxes, run("measuring the background", calls, context.progress), strict=True
    ):
        frames[box[0].start].append(sample)
    return np.array([_medians(samples) for samples in frames.values()])


def _contacts(cells: Patch) -> Indices:
    """Rows of a frame and two labels that touch, both ways round."""
    labels, found = label_numbers(cells), []
    for axis in range(3):
        turned = np.moveaxis(labels, axis, 0)
        before, after = turned[:-1], turned[1:]
        touch = (before != after) & (before > 0) & (after > 0)
        found.append(np.column_stack([before[touch], after[touch]]).astype(np.int64))
    pairs = pd.DataFrame(np.vstack(found)).drop_duplicates().to_numpy()
    return np.insert(np.vstack([pairs, pairs[:, ::-1]]), 0, cells.box[0].start, axis=1)


def _strides(shape: tuple[int, ...]) -> list[int]:
    """Odd ones, so that a camera's odd and even columns both count."""
    strides = np.ones(3, int)
    while np.prod(np.ceil(np.divide(shape, strides))) > 2 * _SAMPLE:
        strides[np.argmax(np.divide(shape, strides))] += 2
    return strides.tolist()


def _sample(cells: Patch, image: Patch, strides: list[int]) -> _Sample:
    """The same pixels of a frame, however it is tiled."""
    pairs = zip(corner_of(cells.box)[1:], strides, strict=True)
    chosen = tuple(slice((stride // 2 - start) % stride, None, stride) for start, stride in pairs)
    labels = cells.values[0][chosen]
    is_seen = np.ones(labels.shape, bool) if cells.mask is None else cells.mask[chosen]
    return _Sample(image.values[:, *chosen][:, is_seen & (labels == 0)], int(is_seen.sum()))


def _medians(samples: list[_Sample]) -> list[float]:
    least = _LEAST_OUTSIDE * sum(sample.n_seen for sample in samples)
    channels = np.hstack([sample.outside for sample in samples]).astype(np.float64)
    finite = (values[np.isfinite(values)] for values in channels)
    return [float(np.median(values)) if len(values) > least else np.nan for values in finite]
