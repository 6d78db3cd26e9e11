"""Labels as runs: the stretches of one label along a row, which are all that an outline needs."""

from collections.abc import Iterator
from itertools import groupby
from math import prod
from typing import NamedTuple, Self

import numpy as np

from napari_meanshift.core.arrays import Ids, Indices, Mask
from napari_meanshift.core.boxes import Box, corner_of, shape_of
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.operation import Context
from napari_meanshift.core.runs import Runs
from napari_meanshift.measure.measure_passes import label_numbers
from napari_meanshift.tiling.chunks import tile_grid
from napari_meanshift.tiling.running import run

_STAGE = "outlining"
_PIXELS_A_PASS = 2**26
_RUNS_AT_ONCE = 2**16


class LabelRuns(NamedTuple):
    """Each field has a value for each run."""

    t: Ids
    z: Ids
    label: Indices
    y: Ids
    start: Ids
    stop: Ids

    def at(self, index: Indices | Mask | slice) -> Self:
        return type(self)(*(values[index] for values in self))  # type: ignore[arg-type]

    def firsts(self) -> Mask:
        """Whether each is the first of its label in its plane."""
        changes = np.diff(self.t) | np.diff(self.z) | np.diff(self.label)
        return np.append(True, changes != 0)


def runs_of(labels: Image, context: Context) -> Iterator[LabelRuns]:
    """Sorted by their fields, some at a time. A label's runs in one plane always come together."""
    boxes = list(tile_grid(labels, context).boxes())
    done = 0
    for some in _whole_planes(boxes):
        calls = (Call(_runs_in, labels.read(box)) for box in some)
        tiles = run(_STAGE, calls, lambda *_: context.progress(_STAGE, done, len(boxes)))  # noqa: B023
        runs = _merged(tiles)
        cuts = np.append(np.flatnonzero(runs.firsts()), len(runs.y))
        start = 0
        while start < len(runs.y):
            stop = cuts[np.searchsorted(cuts, min(start + _RUNS_AT_ONCE, cuts[-1]))]
            yield runs.at(slice(start, stop))
            context.progress(_STAGE, done + len(some) * stop // cuts[-1], len(boxes))
            start = stop
        done += len(some)
    context.progress(_STAGE, done, len(boxes))


def _whole_planes(boxes: list[Box]) -> Iterator[list[Box]]:
    some: list[Box] = []
    pixels = 0
    for _, slab in groupby(boxes, lambda box: box[:2]):
        for box in slab:
            some.append(box)
            pixels += prod(shape_of(box))
        if pixels >= _PIXELS_A_PASS:
            yield some
            some, pixels = [], 0
    if some:
        yield some


def _runs_in(patch: Patch) -> LabelRuns:
    runs, (t, front, top, left) = Runs.of(label_numbers(patch)), corner_of(patch.box)
    z, y, x = np.unravel_index(runs.starts, runs.shape)
    places = np.full_like(z, t), z + front, y + top, x + left, x + left + runs.lengths
    frames, slices, *rest = (values.astype(np.int32) for values in places)
    return LabelRuns(frames, slices, runs.values.astype(np.int64), *rest)


def _merged(tiles: list[LabelRuns]) -> LabelRuns:
    """With those that a tile's edge has cut joined again. The `tiles` are used up."""
    runs = LabelRuns(*map(np.concatenate, zip(*tiles, strict=True)))
    tiles.clear()
    if not len(runs.y):
        return runs
    # The sort is stable, and tiles come from left to right.
    runs = runs.at(np.lexsort((runs.y, runs.label, runs.z, runs.t)))
    is_new = runs.firsts()
    is_new[1:] |= (np.diff(runs.y) != 0) | (runs.start[1:] != runs.stop[:-1])
    return runs.at(is_new)._replace(stop=runs.stop[np.roll(is_new, -1)])
