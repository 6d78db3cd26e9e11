"""The parameters of sorting regions into classes."""

from napari_meanshift.core.parameters import Parameters, parameter


class ClassParameters(Parameters):
    """Classes as the modes of the regions' features."""

    n_classes: int | None = parameter(None, ge=1, le=255, label="Classes")
    """How many classes to make. Unset, there is one for each mode of the features."""
    bandwidth: float | None = parameter(None, gt=0, is_advanced=True)
    """The mean shift's radius, in standard deviations of the features. Larger gives fewer
    classes."""
