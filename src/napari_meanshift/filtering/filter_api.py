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
    white: float | None = None,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    progress: Progress | None = None,
) -> Array:
    """Replace each pixel by its mode, which flattens regions and keeps their edges.

    From its own position and value, a pixel moves to the mean of the pixels within both radii,
    again and again, until it comes to rest [1]_. The place where it rests is its mode.

    Parameters
    ----------
    image : NumPy, dask or zarr array, or Image
        Of any integer or float dtype. It is never modified.
    spatial_radius : float, optional
        How far the window reaches, in pixels of the finest spatial axis; 2 by default. Larger
        flattens wider areas, and is slower.
    range_radius : float, sequence of float, or dict, optional
        How far apart two values may be and still be averaged, in the image's units, or in L*u*v*
        units for RGB. Larger removes more noise, and weaker edges with it. Give one number, one
        for each channel, or the noise model from `estimate_parameters`. By default it follows the
        noise, which is estimated from a sample of the image.
    axes : str, optional
        A letter for each axis: Z, Y and X for space; C for channels, searched jointly; S for
        sRGB; T for frames, which no window spans. An `Image` has its own. For an array, 2D is YX
        by default, and 3D is YXS if the last axis has length 3 or 4, else ZYX.
    spacing : sequence of float or str, optional
        The pixel size along each spatial axis, which makes the window round in physical space.
        Text can carry a unit, as in ``"2,0.5,0.5um"``, or end in ``px`` for none. An `Image` has
        its own.
    channels : int, str, or a sequence of them, optional
        The channels to filter, by index or by name. The others pass through, as alpha does.
    mask : array of bool, optional
        True where to work; it broadcasts to the image's shape without C or S. Excluded pixels, and
        those with NaN or infinity in any filtered channel, influence nothing and pass through.
    kernel : {"uniform", "gaussian"}, optional
        Weigh the pixels within the radii equally, or by a Gaussian whose σ is half of each radius.
    window : {"ball", "box"}, optional
        The shape of the spatial window.
    max_iter : int, optional
        The most steps that a pixel takes.
    tolerance : float, optional
        A pixel stops once its step, in units of the radii, is shorter than this.
    fast : bool, optional
        Search only from every second or third pixel along each axis, and let alike pixels between
        them adopt their modes. The result is close to the exact one.
    white : float, optional
        The value of full brightness in an RGB image; other images ignore it. By default it is 255
        for uint8, and otherwise the least of 1, 255, 1023, 4095, 16383 and 65535 that holds a
        sample of the image.
    chunks : int or tuple, optional
        The size of the tiles in which the work is done. It never changes the result.
    out : str or path, optional
        Compute the result now, into a new zarr array there, which also keeps the geometry and the
        parameters.
    progress : callable, optional
        Called as ``progress(stage, done, total)``. An exception raised in it cancels.

    Returns
    -------
    filtered : NumPy or dask array
        Of the image's shape and dtype; integers are rounded to nearest. It is NumPy for a NumPy
        image. For any other it is dask, and only the tiles that you read are computed.

    Raises
    ------
    InputError
        If a parameter is invalid, if `axes`, `spacing`, `channels` or `mask` does not fit the
        image, or if `out` exists.

    See Also
    --------
    find_modes : Also gives the position of each mode.
    segment : Groups the modes into regions.

    Notes
    -----
    The window is clipped at the image's border, and a pixel stops before it strays 3 spatial radii
    from its start. The spatial radius may be at most 511 pixels in 2D, or 50 in 3D.

    With ``kernel="gaussian", max_iter=1`` this is the bilateral filter.

    References
    ----------
    .. [1] D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis",
           IEEE Transactions on Pattern Analysis and Machine Intelligence 24(5), 603-619, 2002.

    Examples
    --------
    A step from 100 to 200 loses most of its noise, and stays one pixel wide:

    >>> import numpy as np, napari_meanshift as ms
    >>> step = np.tile(np.repeat([100.0, 200.0], 32), (64, 1))
    >>> noisy = np.random.default_rng(0).normal(step, 5)
    >>> filtered = ms.filter_image(noisy, spatial_radius=6, range_radius=30)
    >>> print(np.std(filtered - step) < 1)
    True
    >>> filtered[20, 30:34].round(-1)
    array([100., 100., 200., 200.])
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
    """Find both the value and the position of each pixel's mode.

    Parameters
    ----------
    image : NumPy, dask or zarr array, or Image
        Of any integer or float dtype. It is never modified.
    spatial_radius : float, optional
        How far the window reaches, in pixels of the finest spatial axis.
    range_radius : float, sequence of float, or dict, optional
        How far apart two values may be and still be averaged, as in `filter_image`.
    **keywords
        Any other keyword of `filter_image`, except `out`.

    Returns
    -------
    values : NumPy or dask array
        The filtered image, as `filter_image` gives it.
    positions : NumPy or dask array of float32
        The image's shape without C or S, plus a last axis that holds the mode's array index along
        each spatial axis. It is NaN for pixels that are masked out or not finite.

    Raises
    ------
    InputError
        If a keyword is unknown or invalid, or does not fit the image.

    See Also
    --------
    filter_image : Gives the values alone.

    Notes
    -----
    The result is a named tuple. The search runs once for the values and once for the positions.

    Examples
    --------
    A corner of a small bright square climbs to the square's centre:

    >>> import numpy as np, napari_meanshift as ms
    >>> image = np.zeros((32, 32))
    >>> image[10:15, 20:25] = 100
    >>> modes = ms.find_modes(image, spatial_radius=8, range_radius=20)
    >>> modes.positions.shape
    (32, 32, 2)
    >>> modes.positions[10, 20].round().tolist()
    [12.0, 22.0]
    """
    (checked,), given, context = checked_call(FILTER, locals(), [image])
    parameters = FILTER.estimate([checked], given, context)

    def delivered(operation: AnyOperation) -> Array:
        result = operation.apply(checked, parameters, context)
        return deliver(result, operation.stage, checked.is_lazy, context.progress)

    return Modes(delivered(FILTER), delivered(MODE_POSITIONS))
