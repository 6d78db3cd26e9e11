"""Tracking, as an operation."""

from collections.abc import Sequence
from math import prod

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.movies import checked_movie
from napari_meanshift.core.operation import Context, Needs, Operation
from napari_meanshift.core.result import Result
from napari_meanshift.lineages.track_parameters import TrackParameters
from napari_meanshift.objects.object_operation import OBJECTS


class Tracking(Operation[TrackParameters]):
    """Track every object of a movie: labels that keep their number, and tracks with parents."""

    name = function = "track_objects"
    command = "track"
    parameters = TrackParameters
    joins_channels = False
    gives_tracks = True
    further_inputs = {  # noqa: RUF012
        "labels": "Objects that were found elsewhere, to be linked with their outlines unchanged."
    }

    def check(self, image: Image) -> None:
        checked_movie(image, image.axes)
        if (labels := image.beside.get("labels")) is not None:
            check_fit(image, labels)
        elif not image.is_labels:
            super().check(image)
        elif image.length("C") > 1:
            raise InputError(f"Labels have one channel, and these have {image.length('C')}.")

    def estimate(
        self, images: Sequence[Image], given: TrackParameters, context: Context
    ) -> TrackParameters:
        if all("labels" in image.beside or image.is_labels for image in images):
            return given
        return given.replace(**dict(OBJECTS.estimate(images, given, context)))

    def apply(self, image: Image, given: TrackParameters, context: Context) -> Result:
        from napari_meanshift.lineages.track_passes import track

        return track(image, self.estimate([image], given, context), context)

    def margin(self, parameters: TrackParameters) -> float:
        return OBJECTS.margin(parameters)

    def needs(self, image: Image, parameters: TrackParameters, context: Context) -> Needs:
        return OBJECTS.needs(image, parameters, context)


TRACKING = Tracking()


def check_fit(movie: Image, labels: Image) -> None:
    """Unlike a mask, labels are not spread over frames or slices that they lack."""
    wanted = tuple(map(movie.length, movie.label_axes))
    if labels.shape != wanted[-len(labels.shape) :] or prod(labels.shape) != prod(wanted):
        raise InputError(
            f"The labels' shape {labels.shape} does not fit the movie's {movie.shape} with the "
            f"axes {movie.axes}: they must be the same but for the channels."
        )
