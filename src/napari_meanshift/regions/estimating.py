"""The parameters that the other functions would choose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Stack
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.filtering.filter_parameters import FilterParameters, SegmentParameters
from napari_meanshift.filtering.filter_passes import with_radii
from napari_meanshift.filtering.pixel_sample import Survey
from napari_meanshift.regions.level_estimates import with_levels
from napari_meanshift.regions.segment_api import grow_tree

_ESTIMATED = {"spatial_radius", "range_radius", "min_size", "merge", "finest"}


def estimate_parameters(
    image: Any,
    spatial_radius: float | None = None,
    range_radius: Any = None,
    *,
    task: str = "segment",
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Any = None,
    mask: Any = None,
    chunks: Any = None,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """The values that `segment` or `filter_image` would use for whatever is left unset.

    They come from a sample of about 8 million pixels, at positions that follow from the shape.

    Parameters
    ----------
    image : image, or list of images
        A list gives one set of values for all its images, so that their results compare.
    task : {"segment", "filter"}
        The function to estimate for, whose other arguments this one takes too.

    Returns
    -------
    dict
        Ready for JSON: both radii, and for segmenting `min_size`, `merge` and `finest`.
        ``segment(image, **it)`` equals ``segment(image)``.
    """
    survey = Survey(Stack.of_each(image, axes, spacing, channels, mask), progress or silent)
    settings |= {"spatial_radius": spatial_radius, "range_radius": range_radius}
    if task == "filter":
        parameters = with_radii(FilterParameters.checked(**settings), survey)
    elif task == "segment":
        parameters = with_levels(SegmentParameters.checked(**settings), survey)
        if parameters.merge is None:
            parameters = grow_tree(parameters, survey, chunks).parameters
    else:
        raise InputError(f"task must be 'segment' or 'filter', not {task!r}.")
    return parameters.model_dump(mode="json", include=_ESTIMATED, exclude_none=True)
