"""From reduced cells to smooth outlines in the image's own pixels.

Nearby bins vote for each pixel, with the weights of a quadratic B-spline. The background votes as
a cell does, so cells neither swell nor leave gaps between them, and thin processes are kept.
"""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Pixels
from napari_meanshift.core.boxes import Box, shape_of
from napari_meanshift.core.kernels import kernel


def enlarged(labels: Pixels, factors: Sequence[int], box: Box) -> Pixels:
    """The uint32 labels in `box`, which counts the image's pixels from the corner of `labels`."""
    if max(factors) == 1:
        return labels[box]
    bins, weights = zip(*map(_voters, box, factors, labels.shape), strict=True)
    drawn = np.empty(shape_of(box), np.uint32)
    _vote(np.array(labels, order="C"), bins, weights, drawn)
    return drawn


def _voters(side: slice, factor: int, length: int) -> tuple[Indices, Doubles]:
    """For each pixel along an axis, the bins that vote and their weights."""
    own, place = np.divmod(np.arange(side.start, side.stop), factor)
    if factor == 1 or length == 1:
        return own.reshape(-1, 1), np.ones((len(own), 1))
    off = (place + 0.5) / factor - 0.5
    weights = np.column_stack([(0.5 - off) ** 2 / 2, 0.75 - off**2, (0.5 + off) ** 2 / 2])
    return np.add.outer(own, [-1, 0, 1]).clip(0, length - 1), weights


@kernel
def _vote(
    labels: Pixels, bins: tuple[Indices, ...], weights: tuple[Doubles, ...], drawn: Pixels
) -> None:
    names, votes = np.empty(27, np.uint32), np.empty(27)
    (zs, ys, xs), (z_weights, y_weights, x_weights) = bins, weights
    count, middle = 0, xs.shape[1] // 2
    for z, y, x in np.ndindex(drawn.shape):
        if x and count == 1 and xs[x, middle] == xs[x - 1, middle]:  # The same, unanimous bins.
            drawn[z, y, x] = names[0]
            continue
        count = 0
        for i, j, k in np.ndindex(zs.shape[1], ys.shape[1], xs.shape[1]):
            label, at = labels[zs[z, i], ys[y, j], xs[x, k]], 0
            while at < count and names[at] != label:
                at += 1
            if at == count:
                names[at], votes[at], count = label, 0, count + 1
            votes[at] += z_weights[z, i] * y_weights[y, j] * x_weights[x, k]
        best = 0
        for at in range(1, count):
            if votes[at] > votes[best]:
                best = at
        drawn[z, y, x] = names[best]
