"""The parameters of segmenting."""

from typing import Annotated, Literal

from pydantic import Field

from napari_meanshift.core.parameters import NotNegative, parameter
from napari_meanshift.filtering.filter_parameters import FilterParameters


class SegmentParameters(FilterParameters):
    """The mode search, and the grouping of its modes into regions."""

    merge: NotNegative | None = parameter(
        None,
        must_be="a number that is not negative",
        help="The level at which the tree of regions is cut. Larger gives fewer regions. "
        "For the flood and modes groupings: how close two modes must be, in range radii.",
        span=(0.2, 50),
        estimated_from=("grouping",),
    )
    min_size: Annotated[int | None, Field(ge=0, lt=2**62)] = parameter(
        None,
        must_be="a whole number that is not negative",
        help="A region of fewer pixels than this joins a neighbour.",
        label="Smallest size",
        quantity="pixels",
        estimated_from=(),
        is_advanced=True,
    )
    grouping: Literal["tree", "flood", "modes"] = parameter(
        "tree",
        must_be="'tree', 'flood' or 'modes'",
        help="Merge regions into a tree, or join neighbours whose modes are close in value "
        "(flood), or in both value and position (modes).",
        is_advanced=True,
    )
    finest: NotNegative | None = parameter(
        None,
        must_be="a number that is not negative",
        help="The lowest level at which the tree can be cut. Lower takes more memory.",
        estimated_from=("grouping",),
        is_advanced=True,
    )
