"""What an operation gives: tiles still to be computed, where they lie, and how they came about.

`tiling.gathering` turns a result into a NumPy or dask array, and `io.writing` into a file.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

from napari_meanshift.core.arrays import DType, arrange
from napari_meanshift.core.axes import GRID_AXES
from napari_meanshift.core.boxes import Box, Grid, Index, whole
from napari_meanshift.core.calls import Call
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.record import Record, make_record

if TYPE_CHECKING:
    import pandas as pd


class Tiles(NamedTuple):
    """`call(box)` gives a box of the (T, Z, Y, X) `grid`.

    A tile of labels is (Z, Y, X), and that of an image (channels, Z, Y, X).
    """

    grid: Grid
    call: Callable[[Box], Call]
    dtype: DType
    channels: int | None = None
    """None for labels."""


@dataclass(frozen=True)
class Result:
    tiles: Tiles
    geometry: Geometry
    record: Record
    tracks: "pd.DataFrame | None" = None
    """The track table, if the labels are track ids."""
    beside: Mapping[str, Image] = field(default_factory=dict)
    """The image's further inputs, with the labels that were found for those that are channels."""

    @classmethod
    def on(cls, image: Image, operation: str, parameters: Parameters, tiles: Tiles) -> Self:
        """Labels or an image that lie on the pixels of `image`."""
        geometry = image.geometry.of_labels() if tiles.channels is None else image.geometry
        return cls(tiles, geometry, make_record(operation, parameters, **source_of(image)))

    @property
    def is_labels(self) -> bool:
        return self.tiles.channels is None

    @property
    def grid(self) -> Grid:
        """The tiles along the result's own axes."""
        edges = dict(zip(GRID_AXES, self.tiles.grid.edges, strict=True))
        return Grid(tuple(edges.get(a, (0, self.tiles.channels or 1)) for a in self.geometry.axes))

    def call_at(self, index: Index) -> Call:
        """The call for a tile of `grid`."""
        axes = self.geometry.axes.replace("S", "C")
        position = dict(zip(axes, index, strict=True))
        box = self.tiles.grid.box(tuple(position.get(letter, 0) for letter in GRID_AXES))
        return Call(arrange, self.tiles.call(box), "ZYX" if self.is_labels else "CZYX", axes)


def source_of(image: Image) -> Record:
    """What a record says about its input."""
    names = image.channel_names
    sides = zip(image.axes, image.box, whole(image.pixels.shape), strict=True)
    crop = [f"{a.lower()}={side.start}:{side.stop}" for a, side, full in sides if side != full]
    return {
        "file": image.path and str(image.path),
        "scene": image.scene,
        "level": image.level,
        "crop": ",".join(crop) or None,
        "channels": image.picked and [names[i] if names else i for i in image.picked],
        "axes": image.axes,
        "spacing": list(image.geometry.sizes),
        "units": image.units,
        "mask": None,
        **{name: names[i] if names else i for name, i in image.channel_inputs.items()},
        **{name: str(other.path or "an array") for name, other in image.beside.items()},
    }
