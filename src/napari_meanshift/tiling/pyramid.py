"""The levels of a pyramid, how each comes from the one before, and the passes that store them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from napari_meanshift.core.arrays import Pixels, Writable
from napari_meanshift.core.boxes import Box, Grid
from napari_meanshift.core.calls import Call, Read
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.tiling.workspace import Workspace

COARSEST_SIDE = 256

Store = TypeVar("Store", bound=Writable)


class Reduction(NamedTuple):
    """A level, and the factor (1 or 2) by which each of its axes is shorter than the last one's."""

    shape: tuple[int, ...]
    factors: tuple[int, ...]
    geometry: Geometry


def reductions(image: Image, may_halve_z: bool = True) -> Iterator[Reduction]:
    """Halve Y and X until they are short, and a long Z once it is as fine as they are."""
    shape, geometry = image.shape, image.geometry
    while True:
        long = {a for a, n in zip(image.axes, shape, strict=True) if n > COARSEST_SIDE}
        if not long & set("YX"):
            return
        halved = dict.fromkeys("YX", 2)
        if may_halve_z and "Z" in long and geometry.pixel_size("Z") < 2 * geometry.pixel_size("X"):
            halved["Z"] = 2
        factors = tuple(halved.get(letter, 1) for letter in image.axes)
        shape = tuple(-(-length // factor) for length, factor in zip(shape, factors, strict=True))
        geometry = geometry.reduced(halved, image.is_labels)
        yield Reduction(shape, factors, geometry)


def store_levels(
    image: Image,
    tile: Sequence[int],
    new_store: Callable[[int, Grid], Store],
    workspace: Workspace,
    stage: str,
    progress: Progress,
    coarser: Sequence[Reduction] = (),
    coarser_tile: Sequence[int] = (),
) -> list[Store]:
    """Fill `new_store(number, grid)` for the image, and for each `coarser` level, a tile a task.

    No two tiles may share a chunk of a store. Tiles that `workspace` knows to be done are skipped.
    """
    grid = Grid.regular(image.shape, tile)
    stores, source = [new_store(0, grid)], image.data if image.is_cropped else image.pixels
    calls = (Call(_put, stores[0], box, Read(source, box)) for box in grid.boxes())
    workspace.run(stage, calls, progress)
    for number, level in enumerate(coarser, 1):
        finer, grid = stores[-1], Grid.regular(level.shape, coarser_tile)
        stores.append(new_store(number, grid))
        reducing = finer, level.factors, image.is_labels
        calls = (Call(_put_reduced, stores[-1], box, *reducing) for box in grid.boxes())
        workspace.run(f"{stage}, pyramid level {number}", calls, progress)
    return stores


def reduce(block: Pixels, factors: Sequence[int], is_labels: bool) -> Pixels:
    """The first label of each group of pixels, or their mean."""
    if is_labels:
        return block[tuple(slice(None, None, factor) for factor in factors)]
    for axis in np.flatnonzero(np.equal(factors, 2)):
        along = block.swapaxes(0, axis)
        means, second = along[::2].copy("K"), along[1::2]
        means[: len(second)] = _mean(means[: len(second)], second, round_up=axis % 2 == 1)
        block = means.swapaxes(0, axis)
    return block


def _put(store: Writable, box: Box, tile: Pixels) -> None:
    store[box] = tile.astype(store.dtype, copy=False)


def _put_reduced(
    store: Writable, box: Box, finer: Writable, factors: Sequence[int], is_labels: bool
) -> None:
    sides = zip(box, factors, finer.shape, strict=True)
    block = finer[tuple(slice(side.start * n, min(side.stop * n, end)) for side, n, end in sides)]
    store[box] = reduce(block, factors, is_labels)


def _mean(a: Pixels, b: Pixels, round_up: bool) -> Pixels:
    """Without overflow. Integers round up on one axis and down on the next, which cancels."""
    if a.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            return a / 2 + b / 2
    half_difference = (a ^ b) >> 1
    return (a | b) - half_difference if round_up else (a & b) + half_difference
