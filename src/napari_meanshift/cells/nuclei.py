"""The nuclei of an image: labels that were given, or the objects in one of its channels."""

from collections.abc import Sequence
from dataclasses import replace

from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.result import Result
from napari_meanshift.measure.label_checks import check_not_an_image, check_numbered
from napari_meanshift.objects.object_operation import OBJECTS
from napari_meanshift.objects.object_parameters import SPLIT, ObjectParameters
from napari_meanshift.tiling.gathering import to_image

_SPLIT_IN_2D = 0.85
"""Lower than for objects: a nucleus that is cut in two takes its whole cell with it. In a volume,
the dips between nuclei are too shallow for this."""
_TIGHTNESS = 0.5
"""A wider outline would take in cytoplasm, and draw every ratio of the two towards 1."""


def with_nucleus_estimates(
    parameters: CellParameters, images: Sequence[Image], context: Context
) -> CellParameters:
    """Those that `segment_objects` makes. No stain changes them, so measuring finds them again."""
    if not all("nuclei" in image.channel_inputs for image in images):
        return parameters
    usual = _as_objects(parameters).replace(split=SPLIT)
    found = OBJECTS.estimate(list(map(_channel, images)), usual, context)
    return parameters.filled(
        nucleus_diameter=found.diameter,
        nucleus_threshold=found.threshold,
        nucleus_noise_floor=found.noise_floor,
        nucleus_split=SPLIT if images[0].is_volume else _SPLIT_IN_2D,
    )


def with_nucleus_labels(image: Image, parameters: CellParameters, context: Context) -> Image:
    """With labels as `beside["nuclei"]`, if it has nuclei at all."""
    if "nuclei" in image.beside:
        check_not_an_image(image.beside["nuclei"], of="nuclei")
        check_numbered(image.beside["nuclei"])
        return image
    if "nuclei" not in image.channel_inputs:
        return image
    found = find_nuclei(image, parameters, context.part("nuclei"))
    return replace(image, beside={**image.beside, "nuclei": to_image(found)})


def find_nuclei(image: Image, parameters: CellParameters, context: Context) -> Result:
    return OBJECTS.apply(_channel(image), _as_objects(parameters), context)


def _channel(image: Image) -> Image:
    return replace(image, picked=(image.channel_inputs["nuclei"],))


def _as_objects(parameters: CellParameters) -> ObjectParameters:
    return ObjectParameters(
        diameter=parameters.nucleus_diameter,
        threshold=parameters.nucleus_threshold,
        noise_floor=parameters.nucleus_noise_floor,
        split=SPLIT if parameters.nucleus_split is None else parameters.nucleus_split,
        tightness=_TIGHTNESS,
    )
