"""The connected parts of a mask's background, found from its runs along X."""

from math import prod

import numpy as np

from napari_meanshift.core.arrays import Ids, Indices, Mask
from napari_meanshift.core.kernels import kernel
from napari_meanshift.core.runs import Runs
from napari_meanshift.tiling.components import number_sets, unite


def gaps_in(inside: Mask) -> Runs:
    """They are labelled from 1."""
    runs = Runs.of(~inside)
    parents = np.arange(len(runs.starts), dtype=np.int32)
    for axis in range(inside.ndim - 1):
        if inside.shape[axis] > 1:
            stride, span = prod(inside.shape[axis + 1 :]), prod(inside.shape[axis:])
            _unite_touching(runs.starts, runs.starts + runs.lengths, stride, span, parents)
    number_sets(parents)
    return runs._replace(values=parents + 1)


@kernel(_nrt=False)
def _unite_touching(starts: Indices, stops: Indices, stride: int, span: int, parents: Ids) -> None:
    """Along the axis whose pixels are `stride` apart, and that begins anew after each `span`."""
    first = 0
    for run in range(len(starts)):
        if starts[run] % span >= stride:
            while stops[first] + stride <= starts[run]:
                first += 1
            behind = first
            while starts[behind] + stride < stops[run]:
                unite(parents, run, behind)
                behind += 1
