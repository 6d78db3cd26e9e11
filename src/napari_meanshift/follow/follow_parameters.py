"""The parameters of following points through a movie."""

from typing import Annotated

from pydantic import Field

from napari_meanshift.core.parameters import Parameters, parameter


class FollowParameters(Parameters):
    """The targets' size, and when their tracks end."""

    radius: Annotated[float | None, Field(gt=0, le=1e6)] = parameter(
        None,
        must_be="a positive number, up to a million",
        help="The radius of a typical target, in pixels. A target may move by about half of this "
        "from one frame to the next. Labels give it themselves; points need it.",
        quantity="length",
    )
    adapt_size: bool = parameter(
        False,
        must_be="true or false",
        help="Let each window follow its target's size and orientation (CamShift), and add them "
        "to the table.",
    )
    min_similarity: Annotated[float, Field(gt=0, lt=1)] = parameter(
        0.5,
        must_be="a number between 0 and 1",
        help="A track ends when its window correlates less than this with the target's recent "
        "looks. Lower holds on to fainter targets, and to more noise.",
        is_advanced=True,
    )
