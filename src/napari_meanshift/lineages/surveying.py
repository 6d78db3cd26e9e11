"""The pass that turns labels into a table of sums, after which linking needs no pixels."""

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Pixels
from napari_meanshift.core.boxes import corner_of
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.progress import Progress
from napari_meanshift.measure.measure_passes import label_numbers, summing_lattice
from napari_meanshift.measure.moments import (
    RegionSums,
    begins_region,
    block_parts,
    combined,
    joined,
)
from napari_meanshift.tiling.workspace import Workspace

_PROBES = {1: 31, 2: 9, 3: 5}
"""How many pixels are looked at along each axis around an object, by the number of axes."""
_LEAST_MARGIN = 6
"""In pixels, so that a mere marker in a cell is compared with what lies outside that cell."""


def sum_objects(
    labels: Image, movie: Image | None, workspace: Workspace, stage: str, progress: Progress
) -> RegionSums:
    """The sums of each frame's labels, and the `background` around each in each channel."""
    calls = (
        Call(_sum_block, labels.read(box), movie and movie.read(box), labels.steps)
        for box in summing_lattice(labels).boxes()
    )
    blocks = [dict(note) for note in workspace.run(stage, calls, progress)]
    backgrounds = np.concatenate([block["background"] for block in blocks])
    parts = joined(blocks)
    del blocks
    sums = combined(parts)
    # Of an object that several blocks share, the largest part speaks for the whole.
    order = np.lexsort((-parts["count"], parts["label"], parts["frame"]))
    is_first = begins_region(parts["frame"][order], parts["label"][order])
    return sums | {"background": backgrounds[order[is_first]]}


def _sum_block(labels: Patch, movie: Patch | None, steps: tuple[float, ...]) -> RegionSums:
    numbers, corner = label_numbers(labels), corner_of(labels.box)
    values = labels.values[:0] if movie is None else movie.values
    parts = block_parts(numbers, values, corner)
    starts, stops = (np.subtract(parts[side], corner[1:]) for side in ("start", "stop"))
    background = _backgrounds(numbers, values, starts, stops, np.array(steps))
    return parts | {"label": parts["label"].astype(np.int64), "background": background}


def _backgrounds(
    numbers: Pixels, values: Pixels, starts: Indices, stops: Indices, steps: Doubles
) -> Doubles:
    """For each box and channel, the median of the unlabelled pixels near it; NaN if none is."""
    shape, count = np.array(numbers.shape), len(starts)
    if not len(values):
        return np.empty((count, 0))
    margins = np.maximum((stops - starts) / 2, _LEAST_MARGIN / steps)
    low, high = (starts - margins).clip(0), (stops - 1 + margins).clip(max=shape - 1)
    probes, flat = _PROBES[max((shape > 1).sum(), 1)], np.zeros((count, 1), np.int64)
    for axis, length in enumerate(shape):
        along = np.linspace(low[:, axis], high[:, axis], probes if length > 1 else 1, axis=1)
        flat = flat[:, :, None] * length + np.rint(along).astype(np.int64)[:, None]
        flat = flat.reshape(count, flat.shape[1] * flat.shape[2])
    at = np.unravel_index(flat, numbers.shape)
    seen = values[:, at[0], at[1], at[2]].astype(float)
    seen[~np.isfinite(seen) | (numbers[at] != 0)] = np.nan
    middle = (np.count_nonzero(~np.isnan(seen), axis=2, keepdims=True) - 1).clip(0) // 2
    return np.take_along_axis(np.sort(seen), middle, axis=2)[..., 0].T
