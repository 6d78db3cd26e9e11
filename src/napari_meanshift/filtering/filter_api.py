"""Mean-shift filtering."""

from typing import NamedTuple

from napari_meanshift.core.arrays import Array
from napari_meanshift.core.axes import Channels
from napari_meanshift.core.geometry import Spacing
from napari_meanshift.core.image import ImageLike
from napari_meanshift.core.operation import AnyOperation, Chunks
from napari_meanshift.core.progress import Progress
from napari_meanshift.filtering.filter_operation import FILTER, MODE_POSITIONS
from napari_meanshift.filtering.filter_parameters import RangeRadius
from napari_meanshift.io.delivering import checked_call, deliver, run_operation
from napari_meanshift.io.outputs import StrPath


def filter_image(
    image: ImageLike,
    spatial_radius: float | None = None,
    range_radius: RangeRadius | None = None,
    *,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
    mask: ImageLike | None = None,
    kernel: str = "uniform",
    window: str = "ball",
    max_iter: int = 20,
    tolerance: float = 0.05,
    fast: bool = False,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    progress: Progress | None = None,
) -> Array:
    """Replace each pixel by its mode, which flattens regions and keeps their edges.

    From its own position and value, a pixel moves to the mean of the pixels within both radii,
    again and again, until it comes to rest.

    Parameters
    ----------
    image : NumPy, dask or zarr array, or the result of `open_image`
        Of any integer or float dtype. It is never modified.
    spatial_radius : float, optional
        In pixels of the finest spatial axis. Larger flattens wider areas, and is slower.
    range_radius : float, one float for each channel, or an estimate's noise model, optional
        In the image's units, or L*u*v* units for RGB. Larger removes more noise, and weaker edges
        with it. By default it follows the noise, which is estimated from a bounded sample.
    axes : str, optional
        A letter for each axis: Z, Y and X for space; C for channels, searched jointly; S for
        sRGB; T for frames, which no window spans. By default 2D is YX, and 3D is YXS if the last
        axis has length 3 or 4, else ZYX.
    spacing : sequence of float, optional
        The pixel size along each spatial axis, which makes the window round in physical space.
    channels : index, name, or a sequence of them, optional
        The channels to filter. The others pass through, as alpha does.
    mask : array of bool, optional
        True where to work; it broadcasts to the image's shape without C or S. Excluded pixels, and
        those with NaN or infinity in any filtered channel, influence nothing and pass through.
    kernel : {"uniform", "gaussian"}
        Weigh the pixels within the radii equally, or by a Gaussian whose σ is half of each radius.
    window : {"ball", "box"}
        The shape of the spatial window.
    max_iter : int
        The most steps that a pixel takes.
    tolerance : float
        A pixel stops once its step, in units of the radii, is shorter than this.
    fast : bool
        Climb from a lattice of scouts, and let alike pixels beside them adopt their modes.
    chunks : int or tuple, optional
        The tiles in which the work is done. They never change the result.
    out : path, optional
        Compute the result now, into a new zarr array there.
    progress : callable, optional
        Called as ``progress(stage, done, total)``. An exception raised in it cancels.

    Returns
    -------
    NumPy array for a NumPy image, else a lazy dask array
        Of the image's shape and dtype; integers are rounded to nearest.
    """
    return run_operation(FILTER, locals())


class Modes(NamedTuple):
    values: Array
    """The filtered image."""
    positions: Array
    """The labels' shape, then one float32 array index for each spatial axis; NaN where excluded."""


def find_modes(
    image: ImageLike,
    spatial_radius: float | None = None,
    range_radius: RangeRadius | None = None,
    **keywords: object,
) -> Modes:
    """The value and the position of each pixel's mode. The arguments are `filter_image`'s."""
    (checked,), given, context = checked_call(FILTER, locals(), [image])
    parameters = FILTER.estimate([checked], given, context)

    def delivered(operation: AnyOperation) -> Array:
        result = operation.apply(checked, parameters, context)
        return deliver(result, operation.stage, checked.is_lazy, context.progress)

    return Modes(delivered(FILTER), delivered(MODE_POSITIONS))
