"""The parameters of finding objects."""

from typing import Annotated

from pydantic import Field

from napari_meanshift.core.parameters import NotNegative, Parameters, parameter

SPLIT = 0.94


class ObjectParameters(Parameters):
    """Objects as the basins of a density over the foreground."""

    diameter: Annotated[float | None, Field(ge=1, le=10_000)] = parameter(
        None,
        must_be="a number of pixels from 1 to 10,000",
        help="The width of a typical object, in pixels. Larger splits less, and drops more debris.",
        span=(3, 200),
        estimated_from=("dark",),
        is_scale=True,
        quantity="length",
    )
    dark: bool = parameter(
        False,
        must_be="true or false",
        help="The objects are darker than their background, as nuclei are in H&E.",
        label="Dark objects",
    )
    threshold: NotNegative | None = parameter(
        None,
        must_be="a number that is not negative",
        help="How far an object stands out from its background at least, in the image's units "
        "(optical density for dark RGB). Lower finds dimmer objects.",
        estimated_from=("dark", "diameter"),
        is_advanced=True,
    )
    noise_floor: NotNegative | None = parameter(
        None,
        must_be="a number that is not negative",
        help="The contrast that noise alone reaches, in the threshold's units. "
        "Nothing fainter is an object, whatever the threshold.",
        estimated_from=("dark", "diameter"),
        is_advanced=True,
    )
    split: Annotated[float, Field(ge=0, le=1)] = parameter(
        SPLIT,
        must_be="a number from 0 to 1",
        help="Touching objects stay apart if the density between them falls below this share of "
        "the lower peak. Larger splits more; 0 never splits.",
        is_advanced=True,
    )
    min_size: Annotated[int | None, Field(ge=0, lt=2**62)] = parameter(
        None,
        must_be="a whole number that is not negative",
        help="An object of fewer pixels than this is dropped.",
        label="Smallest size",
        quantity="pixels",
        estimated_from=("dark", "diameter"),
        is_advanced=True,
    )
    spots: bool | None = parameter(
        None,
        must_be="true or false",
        help="Find spots, as the modes of a difference of Gaussians. Unset, small objects are.",
        estimated_from=("dark", "diameter"),
        is_advanced=True,
    )
