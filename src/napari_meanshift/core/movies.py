"""Taking an image for a movie."""

from napari_meanshift.core.axes import Channels, guess_axes
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Spacing
from napari_meanshift.core.image import Image, ImageLike


def checked_movie(
    movie: ImageLike,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
) -> Image:
    """The movie with the axes T, Y and X. The one axis that a file does not name is time."""
    image = Image.unchecked(movie, "movie")
    if axes is None and not isinstance(movie, Image):
        axes = guess_axes(image.shape, is_movie=True)
    elif axes is None and image.geometry.is_z_guessed and "T" not in image.axes:
        axes = image.axes.replace("Z", "T")
    image = Image.of(image, axes, spacing, channels)
    if "T" not in image.axes:
        raise InputError(
            f"The movie has no time axis: its axes are {image.axes}. If one of them is time, "
            "call it T in axes."
        )
    if min(image.grid_shape[2:]) < 2:
        raise InputError("The movie needs the axes Y and X, each at least 2 pixels long.")
    return image
