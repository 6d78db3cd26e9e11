"""Computing a result for a layer: into memory, or into a store that napari can slice at once."""

import shutil

import numpy as np
import zarr
from zarr.storage import LocalStore

from napari_meanshift.core.arrays import Sliceable, arrange
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.result import Result
from napari_meanshift.tiling.gathering import to_image, to_numpy
from napari_meanshift.tiling.pyramid import reductions, store_levels
from napari_meanshift.tiling.workspace import Workspace
from napari_meanshift.widgets.parts.layer_image import LayerImage

LARGEST_PLANE = 4096**2
"""napari reads a whole plane at each move of a slider, unless the layer is a pyramid."""

_IMAGE_COMPRESSION, _LABEL_COMPRESSION = 3, 200
"""The best that can be hoped for."""


class _TemporaryStore(LocalStore):
    """Its folder lasts as long as any array that reads from it."""

    workspace: Workspace


def keep(result: Result, source: LayerImage, stage: str, context: Context) -> list[Sliceable]:
    """The levels of a layer on `source`; of labels just one wherever possible, for the brush."""
    if not source.in_memory:
        return keep_image(to_image(result), source, stage, context)
    own = source.swapped(result.geometry.axes)
    axes = source.shown_label_axes if result.is_labels else own
    return [arrange(to_numpy(result, stage, context.progress), own, axes)]


def keep_image(image: Image, source: LayerImage, stage: str, context: Context) -> list[Sliceable]:
    """`keep`, for a result that has become an image."""
    own = source.swapped(image.axes)
    axes = source.shown_label_axes if image.is_labels else own
    image = image.renamed(own).arranged(axes)
    if source.in_memory:
        return [np.array(image)]
    is_pyramid = source.layers[0].multiscale and not image.is_labels
    is_wide = image.length("Y") * image.length("X") > LARGEST_PLANE
    store = _new_store(image, context)

    def level(number: int, grid: Grid) -> zarr.Array:
        """In chunks one slice thick, so that showing a slice decodes nothing else."""
        chunks = tuple(n[0] if a in "YXS" else 1 for n, a in zip(grid.chunks, axes, strict=True))
        name, dtype = str(number), image.dtype
        return zarr.create_array(store, name=name, shape=grid.shape, chunks=chunks, dtype=dtype)

    coarser = list(reductions(image)) if is_pyramid or is_wide else []
    tile = [{"Y": 1024, "X": 1024, "S": 4}.get(letter, 1) for letter in axes]
    progress = context.progress
    return [*store_levels(image, image.tile, level, Workspace(), stage, progress, coarser, tile)]


def _new_store(image: Image, context: Context) -> LocalStore:
    workspace = Workspace.temporary(context.scratch)
    assert workspace.folder is not None
    compression = _LABEL_COMPRESSION if image.is_labels else _IMAGE_COMPRESSION
    needed = image.data.nbytes / compression
    free = shutil.disk_usage(workspace.folder).free
    if needed > free:
        raise InputError(
            f"The result needs at least {needed / 1e9:,.0f} GB, and {workspace.folder.parent} has "
            f"{free / 1e9:,.0f} GB free: under Input, pick a region or another scratch folder."
        )
    store = _TemporaryStore(workspace.folder)
    store.workspace = workspace
    return store
