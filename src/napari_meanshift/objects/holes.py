"""The connected parts of a mask's background, found from its runs along X."""

from math import prod

from napari_meanshift.core.arrays import Mask
from napari_meanshift.core.runs import Runs
from napari_meanshift.tiling.components import group_runs


def gaps_in(inside: Mask) -> Runs:
    """They are labelled from 1."""
    runs, shape = Runs.of(~inside), inside.shape
    axes = [(prod(shape[a + 1 :]), prod(shape[a:])) for a in range(len(shape) - 1) if shape[a] > 1]
    return runs._replace(values=group_runs(runs.starts, runs.starts + runs.lengths, axes) + 1)
