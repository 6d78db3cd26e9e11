"""The parameters of filtering and segmenting."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from napari_meanshift.core.parameters import Mark, Parameters, Positive, parameter

Level = Annotated[float, Field(ge=0)]


class NoiseModel(BaseModel):
    """A range radius that grows with brightness as shot noise does; one entry for each channel.

    At the value v it is sqrt(radius² + growth × max(v − level, 0)), all in the image's units.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    level: tuple[float, ...]
    radius: tuple[Positive, ...]
    growth: tuple[Level, ...]


class FilterParameters(Parameters):
    """The mode search."""

    spatial_radius: Annotated[Positive | None, Mark.LENGTH] = parameter(
        None,
        must_be="a positive number",
        help="How far the window reaches, in pixels. Larger flattens wider areas, and is slower.",
    )
    range_radius: Positive | tuple[Positive, ...] | NoiseModel | None = parameter(
        None,
        must_be="a positive number, one for each channel, or an estimate's noise model",
        help="How far apart two values may be and still be averaged, in the image's units "
        "(L*u*v* for RGB). Larger removes more noise, and weaker edges with it.",
    )
    kernel: Annotated[Literal["uniform", "gaussian"], Mark.ADVANCED] = parameter(
        "uniform",
        must_be="'uniform' or 'gaussian'",
        help="Weigh the window's pixels equally, or by their distance in position and value.",
    )
    window: Annotated[Literal["ball", "box"], Mark.ADVANCED] = parameter(
        "ball",
        must_be="'ball' or 'box'",
        help="The window's shape: round, or square as in OpenCV.",
    )
    max_iter: Annotated[int, Field(ge=1, le=10_000), Mark.ADVANCED] = parameter(
        20,
        must_be="a whole number from 1 to 10,000",
        help="The most steps that a pixel takes towards its mode.",
    )
    tolerance: Annotated[Level, Mark.ADVANCED] = parameter(
        0.05,
        must_be="a number that is not negative",
        help="A pixel stops once its step is shorter than this, in units of the radii.",
    )
    fast: Annotated[bool, Mark.ADVANCED] = parameter(
        False,
        must_be="true or false",
        help="Climb from a lattice of scouts, and let alike pixels beside them adopt their modes.",
    )


class SegmentParameters(FilterParameters):
    """The mode search, and the grouping of its modes into regions."""

    merge: Level | None = parameter(
        None,
        must_be="a number that is not negative",
        help="The level at which the tree of regions is cut. Larger gives fewer regions. "
        "For the flood and modes groupings: how close two modes must be, in range radii.",
    )
    min_size: Annotated[Annotated[int, Field(ge=0, lt=2**62)] | None, Mark.ADVANCED] = parameter(
        None,
        must_be="a whole number that is not negative",
        help="A region of fewer pixels than this joins a neighbour.",
    )
    grouping: Annotated[Literal["tree", "flood", "modes"], Mark.ADVANCED] = parameter(
        "tree",
        must_be="'tree', 'flood' or 'modes'",
        help="Merge regions into a tree, or join neighbours whose modes are close in value "
        "(flood), or in both value and position (modes).",
    )
    finest: Annotated[Level | None, Mark.ADVANCED] = parameter(
        None,
        must_be="a number that is not negative",
        help="The lowest level at which the tree can be cut. Lower takes more memory.",
    )
