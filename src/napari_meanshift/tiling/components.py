"""Union-find, and connected components through faces. Regions count from 0; −1 is none."""

from collections.abc import Iterable
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from napari_meanshift.core.arrays import Ids, Indices, Singles
from napari_meanshift.core.kernels import kernel
from napari_meanshift.core.runs import places_of


@kernel(inline="always")
def find(parents: Ids, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel(inline="always")
def unite(parents: Ids, first: int, second: int) -> None:
    """The lower root stays one, so a parent never comes after its child."""
    first, second = find(parents, first), find(parents, second)
    parents[max(first, second)] = min(first, second)


@kernel
def number_sets(parents: Ids) -> int:
    """Replace each parent by its set's number, in order of first members, and count the sets."""
    count = 0
    for item in range(len(parents)):
        parent = parents[item]
        if parent >= 0:
            parents[item] = count if parent == item else parents[parent]
            count += parent == item
    return count


@kernel
def unite_pairs(parents: Ids, first: Ids, second: Ids) -> None:
    for pair in range(len(first)):
        unite(parents, first[pair], second[pair])


def group_pairs(count: int, first: ArrayLike, second: ArrayLike) -> tuple[Ids, int]:
    """The group of each of `count` items once the pairs are joined, and the number of groups."""
    groups = np.arange(count, dtype=np.int32)
    unite_pairs(groups, np.array(first, np.int32), np.array(second, np.int32))
    return groups, number_sets(groups)


def group_runs(starts: Indices, stops: Indices, axes: Iterable[tuple[int, int]]) -> Ids:
    """The group of each run of flat indices, which rise, once those that touch are joined.

    Along each of the `axes`, pixels lie a stride apart, and begin anew after each span.
    """
    groups = np.arange(len(starts), dtype=np.int32)
    for stride, span in axes:
        _unite_touching(starts, stops, stride, span, groups)
    number_sets(groups)
    return groups


@kernel(_nrt=False)
def _unite_touching(starts: Indices, stops: Indices, stride: int, span: int, parents: Ids) -> None:
    first = 0
    for run in range(len(starts)):
        if starts[run] % span >= stride:
            while stops[first] + stride <= starts[run]:
                first += 1
            behind = first
            while starts[behind] + stride < stops[run]:
                unite(parents, run, behind)
                behind += 1


def connected_components(regions: Ids | Indices) -> tuple[Ids, int]:
    """Split (Z, Y, X) regions into parts that are connected through faces, in raster order."""
    parts = np.empty(regions.shape, np.int32)
    _link_equal_neighbours(np.array(regions, np.int32).ravel(), regions.shape, parts.reshape(-1))
    return parts, number_sets(parts.reshape(-1))


@kernel
def _link_equal_neighbours(flat: Ids, shape: tuple[int, ...], parents: Ids) -> None:
    depth, height, width = shape
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                pixel = (z * height + y) * width + x
                region = flat[pixel]
                if region < 0:
                    parents[pixel] = -1
                    continue
                continues = x > 0 and flat[pixel - 1] == region
                parents[pixel] = parents[pixel - 1] if continues else pixel
                for is_inside, stride in ((y > 0, width), (z > 0, height * width)):
                    behind = pixel - stride
                    # Along a run of equal pixels, the first pair has made the link already.
                    if is_inside and flat[behind] == region:  # noqa: SIM102
                        if not (continues and flat[behind - 1] == region):
                            unite(parents, pixel, behind)


def faces_between(regions: Ids, values: Singles) -> tuple[Ids, Singles]:
    """For each face between two (Z, Y, X) regions, a row of those and a row of their `values`."""
    flat, is_inside, faces = regions.ravel(), (regions >= 0).ravel(), []
    for axis, length in enumerate(regions.shape):
        stride = prod(regions.shape[axis + 1 :])
        if length > 1:
            is_face = (flat[stride:] != flat[:-stride]) & is_inside[stride:] & is_inside[:-stride]
            at = places_of(is_face)
            place = at // stride % length
            order = np.argsort(place, kind="stable")
            faces.append(np.add.outer(at[order[place[order] < length - 1]], [0, stride]))
    pixels = np.concatenate([np.empty((0, 2), np.intp), *faces])
    return flat.take(pixels), values.take(pixels)


def relabel(regions: Ids, table: Ids) -> Ids:
    """`table[regions]`, with −1 left as it is."""
    return np.append(table, np.int32(-1)).take(regions)


def first_pixels(regions: Ids, count: int, strides: Indices) -> Indices:
    """For each region, the least of (z, y, x) · `strides` over its pixels."""
    first = np.full(count, np.iinfo(np.int64).max)
    _lower_to_first(regions, strides, first)
    return first


@kernel
def _lower_to_first(regions: Ids, strides: Indices, first: Indices) -> None:
    depth, height, width = regions.shape
    for z in range(depth):
        for y in range(height):
            previous = -1
            for x in range(width):
                region = regions[z, y, x]
                if region >= 0 and region != previous:
                    position = z * strides[0] + y * strides[1] + x * strides[2]
                    first[region] = min(first[region], position)
                previous = region
