"""Finding objects: one label for each nucleus, cell or spot."""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.core.arrays import Array
from napari_meanshift.core.axes import GRID_AXES, Channels
from napari_meanshift.core.boxes import corner_of, grow
from napari_meanshift.core.calls import evaluate
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Spacing
from napari_meanshift.core.image import Image, ImageLike
from napari_meanshift.core.operation import Chunks
from napari_meanshift.core.parameters import Values
from napari_meanshift.core.progress import Progress
from napari_meanshift.io.delivering import run_estimates, run_operation
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.objects.diameters import diameter_around
from napari_meanshift.objects.object_estimates import field_size
from napari_meanshift.objects.object_operation import OBJECTS
from napari_meanshift.objects.object_parameters import SPLIT
from napari_meanshift.objects.object_passes import read_brightness


def segment_objects(
    image: ImageLike,
    diameter: float | None = None,
    *,
    dark: bool = False,
    threshold: float | None = None,
    noise_floor: float | None = None,
    split: float = SPLIT,
    min_size: int | None = None,
    spots: bool | None = None,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
    mask: ImageLike | None = None,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    scratch: StrPath | None = None,
    progress: Progress | None = None,
) -> Array:
    """Label roughly round objects, such as nuclei or spots, with touching ones apart.

    Each object is the basin of attraction of a mode of a density over the foreground.
    Whatever is left unset is estimated, as by `estimate_object_parameters`.

    Parameters
    ----------
    image : array or opened image
        2D or 3D, with any T. Of several channels, `channels` must pick one, or some to average.
    diameter : float, optional
        Of a typical object, in pixels of the finest axis. Objects from about a third to twice
        that width are found. Raise it if objects come apart; lower it if they run together.
    dark : bool
        The objects are darker than their background. In RGB, haematoxylin is then sought.
    threshold : float, optional
        The least contrast across an object's outline, in the image's units (optical density for
        dark RGB). Lower it to find dimmer objects.
    noise_floor : float, optional
        The contrast that noise alone reaches. An object must pass both this and `threshold`.
    split : float
        From 0, which never parts touching objects, to 1, which parts them at the slightest neck.
    min_size : int, optional
        Objects of fewer pixels are dropped.
    spots : bool, optional
        Find the modes of a difference of Gaussians. Unset, tiny or small faint objects are spots.
    axes, spacing, channels, mask, chunks, out, scratch, progress
        As for `segment`. Masked and non-finite pixels influence nothing, and get label 0.

    Returns
    -------
    array
        uint32, of the image's shape without channels: 0 for the background, and objects from 1
        in raster order. NumPy for NumPy, and otherwise dask.
    """
    return run_operation(OBJECTS, locals())


def estimate_object_parameters(
    image: ImageLike,
    diameter: float | None = None,
    **keywords: object,
) -> Values:
    """The values that `segment_objects`, whose arguments this takes, would use.

    They come from a sample of about 16 million pixels; the rest is read only if that is empty.
    A list of images gives one set of values for all, so that their results compare.

    Returns
    -------
    dict
        Ready for JSON. ``segment_objects(image, **it)`` equals ``segment_objects(image)``.
    """
    return run_estimates(OBJECTS, locals()).model_dump(mode="json")


def diameter_at(
    image: ImageLike,
    position: Sequence[float],
    *,
    dark: bool = False,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
) -> float:
    """The diameter of the object at `position`, an index for each axis but the channels."""
    image = Image.of(image, axes, spacing, channels)
    OBJECTS.check(image)
    shape = tuple(map(image.length, image.label_axes))
    indices = np.rint(position)
    if indices.shape != (len(shape),) or not np.all((indices >= 0) & (indices < shape)):
        raise InputError(f"The position {position!r} is not inside an image of shape {shape}.")
    by_letter = dict(zip(image.label_axes, indices.astype(int).tolist(), strict=True))
    at = [by_letter.get(letter, 0) for letter in GRID_AXES]
    margin = (0, *(side // 2 for side in field_size(image)))
    box = grow(tuple(slice(i, i + 1) for i in at), margin, image.grid_shape)
    field = evaluate(read_brightness(image, box, dark, (1, 1, 1)))
    inside = np.subtract(at, corner_of(box))[1:]
    diameter = diameter_around(field, image.grid_shape[1:], image.steps, inside, SPLIT)
    if diameter is None:
        raise InputError(f"There is no {'dark' if dark else 'bright'} object at that position.")
    return diameter
