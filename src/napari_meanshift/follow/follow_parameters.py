"""The parameters of following points through a movie."""

from napari_meanshift.core.parameters import Parameters, parameter, white_parameter


class FollowParameters(Parameters):
    """The targets' size, and when their tracks end."""

    radius: float | None = parameter(None, gt=0, le=10**6, quantity="length")
    """The radius of a typical target, in pixels. A target may move by about half of this from one
    frame to the next. Labels give it themselves; points need it."""
    adapt_size: bool = False
    """Let each window follow its target's size and orientation (CamShift), and add them to the
    table."""
    min_similarity: float = parameter(0.5, gt=0, lt=1, is_advanced=True)
    """A track ends when its window correlates less than this with the target's recent looks. Lower
    holds on to fainter targets, and to more noise."""
    white: float | None = white_parameter()
    """The value of full brightness in an RGB image, such as 255, or 4095 for 12 bits."""
