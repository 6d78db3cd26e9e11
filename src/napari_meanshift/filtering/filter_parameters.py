"""The parameters of the mode search."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from napari_meanshift.core.parameters import NotNegative, Parameters, Positive, Values, parameter

RangeRadius = float | Sequence[float] | Values
"""As a user gives it: one number, one for each channel, or an estimate's noise model."""


class NoiseModel(BaseModel):
    """A range radius that grows with brightness as shot noise does; one entry for each channel.

    At the value v it is sqrt(radius² + growth × max(v − level, 0)), all in the image's units.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    level: tuple[float, ...]
    radius: tuple[Positive, ...]
    growth: tuple[NotNegative, ...]


class FilterParameters(Parameters):
    """The mode search."""

    spatial_radius: Positive | None = parameter(
        None,
        must_be="a positive number",
        help="How far the window reaches, in pixels. Larger flattens wider areas, and is slower.",
        span=(1, 48),
        span_in_3d=(1, 16),
        estimated_from=(),
        is_scale=True,
        quantity="length",
    )
    range_radius: Positive | tuple[Positive, ...] | NoiseModel | None = parameter(
        None,
        must_be="a positive number, one for each channel, or an estimate's noise model",
        help="How far apart two values may be and still be averaged, in the image's units "
        "(L*u*v* for RGB). Larger removes more noise, and weaker edges with it.",
        quantity="contrast",
        span=(1 / 300, 2 / 3),
        estimated_from=(),
        is_scale=True,
    )
    kernel: Literal["uniform", "gaussian"] = parameter(
        "uniform",
        must_be="'uniform' or 'gaussian'",
        help="Weigh the window's pixels equally, or by their distance in position and value.",
        is_advanced=True,
    )
    window: Literal["ball", "box"] = parameter(
        "ball",
        must_be="'ball' or 'box'",
        help="The window's shape: round, or square as in OpenCV.",
        is_advanced=True,
    )
    max_iter: Annotated[int, Field(ge=1, le=10_000)] = parameter(
        20,
        must_be="a whole number from 1 to 10,000",
        help="The most steps that a pixel takes towards its mode.",
        label="Most steps",
        is_advanced=True,
    )
    tolerance: NotNegative = parameter(
        0.05,
        must_be="a number that is not negative",
        help="A pixel stops once its step is shorter than this, in units of the radii.",
        is_advanced=True,
    )
    fast: bool = parameter(
        False,
        must_be="true or false",
        help="Climb from a lattice of scouts, and let alike pixels beside them adopt their modes.",
        is_advanced=True,
    )
