"""What the OME writers share: the order of axes, and the shapes of tiles and storage chunks."""

import math
from collections.abc import Sequence

import numpy as np

from napari_meanshift.core.arrays import DType
from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.image import Image

SMALLEST_TILE = 2**16
LARGEST_CHUNK = 2**21
"""In pixels: fewer make too many files, and more are slow to browse."""
DEEPEST_CHUNK = 64
"""In planes, all of which a viewer decodes to show one."""


def in_order(image: Image, order: str) -> Image:
    """With a format's `order` of axes, and always with Y and X."""
    return image.arranged("".join(letter for letter in order if letter in image.axes + "YX"))


def stored_dtype(image: Image) -> DType:
    """By name, which makes it native, and turns a C long long into the int64 that zarr knows."""
    return np.dtype("uint8" if image.dtype == bool else image.dtype.name)


def tile_for(image: Image, for_planes: bool = False) -> list[int]:
    """What one task writes: whole chunks of a dask array, so that none waits in memory.

    Tiles that are read back a plane at a time are made wide, as each reading costs the same.
    """
    axes, shape = image.axes, image.shape
    if not image.is_lazy:
        return chunk_for(shape, shape, axes)
    tile = [n if a == "S" else s for a, n, s in zip(axes, shape, image.tile, strict=True)]
    counted = [i for i, letter in enumerate(axes) if letter in ("YX" if for_planes else SPACE)]
    while math.prod(tile[i] for i in counted) < SMALLEST_TILE:
        short = [i for i in counted if tile[i] < shape[i]]
        if not short:
            break
        tile[min(short, key=tile.__getitem__)] *= 2
    return np.minimum(tile, shape).tolist()


def chunk_for(tile: Sequence[int], shape: Sequence[int], axes: str) -> list[int]:
    """A storage chunk that divides the tile, so that no two tasks write to the same one."""
    chunk = [1 if letter in "TC" else side for letter, side in zip(axes, tile, strict=True)]

    def halve_one(letters: str) -> bool:
        is_whole = [n <= side for n, side in zip(shape, tile, strict=True)]
        is_cuttable = [side % 2 == 0 or (side > 1 and is_whole[i]) for i, side in enumerate(chunk)]
        cuttable = [i for i, letter in enumerate(axes) if letter in letters and is_cuttable[i]]
        if cuttable:
            axis = max(cuttable, key=chunk.__getitem__)
            chunk[axis] = -(-chunk[axis] // 2)
        return bool(cuttable)

    while "Z" in axes and chunk[axes.index("Z")] > DEEPEST_CHUNK and halve_one("Z"):
        pass
    while math.prod(chunk) > LARGEST_CHUNK and halve_one(SPACE):
        pass
    return chunk
