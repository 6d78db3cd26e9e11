"""The parameters of segmenting."""

from typing import Literal

from napari_meanshift.core.parameters import parameter
from napari_meanshift.filtering.filter_parameters import FilterParameters


class SegmentParameters(FilterParameters):
    """The mode search, and the grouping of its modes into regions."""

    merge: float | None = parameter(None, ge=0, span=(0.2, 50), estimated_from=("grouping",))
    """The level at which the tree of regions is cut. Larger gives fewer regions. For the flood and
    modes groupings: how close two modes must be, in range radii."""
    min_size: int | None = parameter(
        None,
        ge=0,
        lt=10**18,
        label="Smallest size",
        quantity="pixels",
        estimated_from=(),
        is_advanced=True,
    )
    """A region of fewer pixels than this joins a neighbour."""
    grouping: Literal["tree", "flood", "modes"] = parameter("tree", is_advanced=True)
    """Merge regions into a tree, or join neighbours whose modes are close in value (flood), or in
    both value and position (modes)."""
    finest: float | None = parameter(None, ge=0, estimated_from=("grouping",), is_advanced=True)
    """The lowest level at which the tree can be cut. Lower takes more memory."""
