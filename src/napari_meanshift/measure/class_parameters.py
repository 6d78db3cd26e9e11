"""The parameters of sorting regions into classes."""

from typing import Annotated

from pydantic import Field

from napari_meanshift.core.parameters import Parameters, Positive, parameter


class ClassParameters(Parameters):
    """Classes as the modes of the regions' features."""

    n_classes: Annotated[int | None, Field(ge=1, le=255)] = parameter(
        None,
        must_be="a whole number from 1 to 255",
        help="How many classes to make. Unset, there is one for each mode of the features.",
        label="Classes",
    )
    bandwidth: Positive | None = parameter(
        None,
        must_be="a positive number",
        help="The mean shift's radius, in standard deviations of the features. "
        "Larger gives fewer classes.",
        is_advanced=True,
    )
