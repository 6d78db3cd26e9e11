"""Finding objects, as an operation."""

from collections.abc import Sequence

from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import MIB, Context, Needs, Operation
from napari_meanshift.core.result import Tiles
from napari_meanshift.objects.object_parameters import ObjectParameters


class Objects(Operation[ObjectParameters]):
    """Label each nucleus, cell or spot, on a background of 0."""

    name = function = "segment_objects"
    command = "objects"
    parameters = ObjectParameters
    joins_channels = False

    def estimate(
        self, images: Sequence[Image], given: ObjectParameters, context: Context
    ) -> ObjectParameters:
        from napari_meanshift.objects.object_estimates import with_estimates

        return with_estimates(given, images, context.progress)

    def tiles(self, image: Image, parameters: ObjectParameters, context: Context) -> Tiles:
        from napari_meanshift.objects.object_passes import label_objects

        return label_objects(image, parameters, context)[0]

    def margin(self, parameters: ObjectParameters) -> float:
        return 1.5 * (parameters.diameter or 0)

    def needs(self, image: Image, parameters: ObjectParameters, context: Context) -> Needs:
        pixels = image.n_pixels
        return Needs(min(400 * MIB, 64 * MIB + 100 * pixels), pixels / 10, 4 * pixels)


OBJECTS = Objects()
