"""Layers as an `Image`, which a worker may read in its own thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import dask.array as da
import numpy as np
import zarr
from napari.layers import Image as ImageLayer
from napari.layers import Labels

from napari_meanshift.core.arrays import Sliceable
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image, as_dask
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.widgets.parts.layer_geometry import GEOMETRY_KEY, file_of, geometry_of
from napari_meanshift.widgets.parts.placing import full_data


@dataclass(frozen=True, eq=False)
class LayerImage:
    """A box of one layer, or of several that serve as channels along a first axis."""

    layers: tuple[ImageLayer, ...]
    """Only for the interface thread."""
    shown: Image
    """With the layers' own axes."""
    in_memory: bool
    sliced: str = "T"
    """The axis along which slices are worked on apart."""

    @classmethod
    def of(cls, layers: Sequence[ImageLayer], geometry: Geometry, level: int = 0) -> Self:
        """`geometry` is that of each layer's array at that `level` of its pyramid."""
        arrays = [layer.data[level] if layer.multiscale else layer.data for layer in layers]
        in_memory = all(type(array) is np.ndarray for array in arrays)
        pixels = readable(arrays[0], geometry.axes)
        if len(layers) > 1:
            pixels = da.stack([as_dask(array, geometry.axes) for array in arrays])
            names = tuple(_channel_name(layer, geometry.axes) for layer in layers)
            geometry = replace(geometry, axes="C" + geometry.axes, channel_names=names)
        image, file = Image.of(Image.whole(pixels, geometry)), file_of(layers[0])
        image = replace(image, path=file.path, scene=file.scene) if file else image
        image = replace(image, is_labels=isinstance(layers[0], Labels))
        return cls(tuple(layers), image, in_memory)

    @cached_property
    def image(self) -> Image:
        """As an operation is to see it: slices that are kept apart are its frames."""
        axes = self.swapped(self.shown.axes)
        return self.shown if self.sliced == "T" else self.shown.renamed(axes)

    @property
    def layer_axes(self) -> str:
        """Those of each layer's array."""
        return self.shown.axes[len(self.layers) > 1 :]

    @property
    def shown_label_axes(self) -> str:
        """napari lines layers up by their last axes, so labels keep an inner slider of channels."""
        return self.layer_axes[: self.layers[0].ndim].replace("S", "C").removeprefix("C")

    def swapped(self, axes: str) -> str:
        """From the letters of `shown` to those of `image`, or back."""
        return axes.translate(str.maketrans(self.sliced + "T", "T" + self.sliced))

    def part(self, sides: Mapping[str, slice]) -> Self:
        """Along the axes of `shown`, and from its corner."""
        return replace(self, shown=self.shown.part(sides))


def readable(array: Sliceable, axes: str) -> Sliceable:
    """Whatever a layer holds, as an array that the core reads."""
    return array if isinstance(array, np.ndarray | zarr.Array) else as_dask(array, axes)


def image_of(layer: ImageLayer | Labels, geometry: Geometry) -> Image:
    image = Image.whole(readable(full_data(layer), geometry.axes), geometry)
    return replace(
        image, is_labels=isinstance(layer, Labels), record=layer.metadata.get(RECORD_KEY)
    )


def placed_by_file(layer: Labels, image: Image) -> tuple[Image, dict[str, int]] | None:
    """Labels from a file, and their corner in `image`, if the two geometries match pixel by pixel.

    The canvas may not show that: napari's reader drops the scale, and lines axes up by number.
    """
    if file_of(layer) is None:
        return None
    labels = image_of(layer, geometry_of(layer))
    note = layer.metadata.get(GEOMETRY_KEY)
    if note and 1 in note.shape and len(note.shape) > layer.ndim:  # The reader dropped that axis.
        labels = replace(labels.arranged(note.geometry.axes), geometry=note.geometry)
    own, theirs = labels.geometry, image.geometry
    frames = {(x.spatial_axes, x.units, x.direction) for x in (own, theirs)}
    if len(frames) > 1 or not set(labels.label_axes) <= set(image.axes):
        return None
    first = theirs.first_indices()
    starts = {a: at - first[a] for a, at in own.first_indices().items()}
    corner = {letter: round(start) for letter, start in starts.items()}
    is_aligned = np.allclose([*starts.values()], [*corner.values()], atol=0.01)
    return (labels, corner) if is_aligned and np.allclose(own.sizes, theirs.sizes) else None


def _channel_name(layer: ImageLayer, axes: str) -> str:
    """As its file calls it, so that a table's columns are those of the command line."""
    return (geometry_of(layer, axes).channel_names or (layer.name,))[0]
