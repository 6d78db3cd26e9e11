"""Local operations: a function of each tile and of the halo around it."""

from collections.abc import Callable, Sequence

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Box, Grid, grow
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.result import Tiles


def read_with_halo(image: Image, box: Box, halo: Sequence[int]) -> Call:
    """A call that gives the `Patch` of `box` and of a (Z, Y, X) halo, as far as the image goes."""
    return image.read(grow(box, (0, *halo), image.grid_shape))


def with_other_channels(image: Image, grid: Grid, picked: Callable[[Box], Call]) -> Tiles:
    """An image like `image`: `picked(box)` gives its picked channels, and the rest pass through."""
    every = range(image.length("C"))

    def call(box: Box) -> Call:
        return Call(_among, picked(box), list(image.channels), image.read(box, every))

    return Tiles(grid, picked if image.channels == tuple(every) else call, image.dtype, len(every))


def _among(changed: Pixels, channels: list[int], untouched: Patch) -> Pixels:
    values = untouched.values.copy()
    values[channels] = changed
    return values
