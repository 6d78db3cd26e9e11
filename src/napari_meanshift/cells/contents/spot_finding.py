"""The spots of an image: labels that were given, or the spots in one of its channels."""

from collections.abc import Sequence
from dataclasses import replace

from napari_meanshift.cells.contents.spot_parameters import SpotParameters
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.result import Result
from napari_meanshift.objects.object_operation import OBJECTS
from napari_meanshift.objects.object_parameters import ObjectParameters
from napari_meanshift.tiling.gathering import to_image


def with_spot_estimates(
    parameters: SpotParameters, images: Sequence[Image], context: Context
) -> SpotParameters:
    """One set for all the images, if their spots are in a channel."""
    if not all("spots" in image.channel_inputs for image in images):
        return parameters
    found = OBJECTS.estimate(list(map(spot_channel, images)), _as_objects(parameters), context)
    return parameters.filled(
        spot_diameter=found.diameter,
        spot_threshold=found.threshold,
        spot_noise_floor=found.noise_floor,
    )


def with_spot_labels(image: Image, parameters: SpotParameters, context: Context) -> Image:
    """With labels as `beside["spots"]`, if it has spots at all."""
    if "spots" in image.beside or "spots" not in image.channel_inputs:
        return image
    found = find_spot_labels(image, parameters, context.part("spots"))
    return replace(image, beside={**image.beside, "spots": to_image(found)})


def find_spot_labels(image: Image, parameters: SpotParameters, context: Context) -> Result:
    return OBJECTS.apply(spot_channel(image), _as_objects(parameters), context)


def spot_channel(image: Image) -> Image:
    return replace(image, picked=(image.channel_inputs["spots"],))


def _as_objects(parameters: SpotParameters) -> ObjectParameters:
    return ObjectParameters(
        diameter=parameters.spot_diameter,
        threshold=parameters.spot_threshold,
        noise_floor=parameters.spot_noise_floor,
        spots=True,
    )
