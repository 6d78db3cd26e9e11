"""The parameters of finding objects and of sorting regions into classes."""

from typing import Annotated

from pydantic import Field

from napari_meanshift.core.parameters import Mark, Parameters, Positive, parameter
from napari_meanshift.filtering.filter_parameters import Level

SPLIT = 0.94


class ObjectParameters(Parameters):
    """Objects as the basins of a density over the foreground."""

    diameter: Annotated[Annotated[float, Field(ge=1, le=10_000)] | None, Mark.LENGTH] = parameter(
        None,
        must_be="a number of pixels from 1 to 10,000",
        help="The width of a typical object, in pixels. Larger splits less, and drops more debris.",
    )
    dark: bool = parameter(
        False,
        must_be="true or false",
        help="The objects are darker than their background, as nuclei are in H&E.",
    )
    threshold: Annotated[Level | None, Mark.ADVANCED] = parameter(
        None,
        must_be="a number that is not negative",
        help="How far an object stands out from its background at least, in the image's units "
        "(optical density for dark RGB). Lower finds dimmer objects.",
    )
    noise_floor: Annotated[Level | None, Mark.ADVANCED] = parameter(
        None,
        must_be="a number that is not negative",
        help="The contrast that noise alone reaches, in the threshold's units. "
        "Nothing fainter is an object, whatever the threshold.",
    )
    split: Annotated[Annotated[float, Field(ge=0, le=1)], Mark.ADVANCED] = parameter(
        SPLIT,
        must_be="a number from 0 to 1",
        help="Touching objects stay apart if the density between them falls below this share of "
        "the lower peak. Larger splits more; 0 never splits.",
    )
    min_size: Annotated[Annotated[int, Field(ge=0, lt=2**62)] | None, Mark.ADVANCED] = parameter(
        None,
        must_be="a whole number that is not negative",
        help="An object of fewer pixels than this is dropped.",
    )
    spots: Annotated[bool | None, Mark.ADVANCED] = parameter(
        None,
        must_be="true or false",
        help="Find spots, as the modes of a difference of Gaussians. Unset, small objects are.",
    )


class ClassParameters(Parameters):
    """Classes as the modes of the regions' features."""

    n_classes: Annotated[int, Field(ge=1, le=255)] | None = parameter(
        None,
        must_be="a whole number from 1 to 255",
        help="How many classes to make. Unset, there is one for each mode of the features.",
    )
    bandwidth: Annotated[Positive | None, Mark.ADVANCED] = parameter(
        None,
        must_be="a positive number",
        help="The mean shift's radius, in standard deviations of the features. "
        "Larger gives fewer classes.",
    )
