"""Fronts that spread from all seeds at once, by fast marching (Sethian, PNAS 1996).

Unlike shortest paths between neighbouring pixels, they are round, and they cross only faces.
"""

from collections.abc import Sequence
from heapq import heappop, heappush

import numpy as np

from napari_meanshift.core.arrays import Doubles, Ids, Indices, Singles
from napari_meanshift.core.kernels import kernel


def spread(seeds: Ids, costs: Singles, steps: Sequence[float], limit: float) -> Ids:
    """Give each pixel to the seed whose front comes first, by a path no longer than `limit`.

    `costs` are for a unit of length, and infinite where no front may go. `steps` are a pixel's
    lengths, and 0 along an axis of one pixel.
    """
    axes = [axis for axis, length in enumerate(seeds.shape) if length > 1]
    rim = [(int(axis in axes),) * 2 for axis in range(seeds.ndim)]
    labels = np.pad(seeds, rim).astype(np.int32, order="C")
    padded = np.pad(costs, rim, constant_values=np.inf).astype(np.float32).ravel()
    strides = np.array(labels.strides)[axes] // labels.itemsize
    _march(labels.reshape(-1), padded, strides, np.array(steps, float)[axes], float(limit))
    return labels[
        tuple(slice(n, length - n) for (n, _), length in zip(rim, labels.shape, strict=True))
    ]


@kernel
def _march(labels: Ids, costs: Singles, strides: Indices, steps: Doubles, limit: float) -> None:
    times, is_final = np.full(len(labels), np.inf), labels > 0
    lengths = np.zeros(len(labels), np.float32)
    behind, walked = np.empty((2, len(strides)))
    front = [(0.0, 0)]
    front.pop()
    for pixel in range(len(labels)):
        if is_final[pixel]:
            times[pixel] = 0
            for stride in strides:
                if labels[pixel - stride] == 0 or labels[pixel + stride] == 0:
                    heappush(front, (0.0, pixel))
                    break
    while front:
        time, pixel = heappop(front)
        if time > times[pixel]:
            continue
        is_final[pixel], label = True, labels[pixel]
        for stride in strides:
            for ahead in (pixel - stride, pixel + stride):
                if is_final[ahead] or costs[ahead] == np.inf:
                    continue
                for axis in range(len(strides)):
                    behind[axis] = walked[axis] = np.inf
                    for other in (ahead - strides[axis], ahead + strides[axis]):
                        if is_final[other] and labels[other] == label:
                            behind[axis] = min(behind[axis], times[other])
                            walked[axis] = min(walked[axis], lengths[other])
                arrival = _arrival(behind, steps, costs[ahead])
                length = _arrival(walked, steps, 1.0) if arrival < times[ahead] else np.inf
                if length <= limit:
                    times[ahead], lengths[ahead], labels[ahead] = arrival, length, label
                    heappush(front, (arrival, ahead))


@kernel(inline="always")
def _arrival(behind: Doubles, steps: Doubles, cost: float) -> float:
    """The t at which Σ ((t − behind) / step)² = cost², over the axes reached before t.

    `behind` is overwritten.
    """
    arrival, weight, first, second = np.inf, 0.0, 0.0, 0.0
    for _ in range(len(behind)):
        axis = 0
        for other in range(1, len(behind)):
            if behind[other] < behind[axis]:
                axis = other
        time, behind[axis] = behind[axis], np.inf
        if time >= arrival:
            break
        share = 1 / steps[axis] ** 2
        weight, first, second = weight + share, first + share * time, second + share * time**2
        arrival = (first + np.sqrt(max(first**2 - weight * (second - cost**2), 0))) / weight
    return arrival
