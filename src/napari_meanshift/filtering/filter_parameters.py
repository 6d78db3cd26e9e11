"""The parameters of the mode search."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat

from napari_meanshift.core.parameters import Parameters, Values, parameter, white_parameter

RangeRadius = float | Sequence[float] | Values
"""As a user gives it: one number, one for each channel, or an estimate's noise model."""

_RADII = "a positive number, one for each channel, or an estimate's noise model"


class NoiseModel(BaseModel):
    """A range radius that grows with brightness as shot noise does; one entry for each channel.

    At the value v it is sqrt(radius² + growth × max(v − level, 0)), all in the image's units.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    level: tuple[float, ...]
    radius: tuple[PositiveFloat, ...]
    growth: tuple[NonNegativeFloat, ...]


class FilterParameters(Parameters):
    """The mode search."""

    spatial_radius: float | None = parameter(
        None,
        gt=0,
        quantity="length",
        span=(1, 48),
        span_in_3d=(1, 16),
        estimated_from=(),
        is_scale=True,
    )
    """How far the window reaches, in pixels. Larger flattens wider areas, and is slower."""
    range_radius: PositiveFloat | tuple[PositiveFloat, ...] | NoiseModel | None = parameter(
        None,
        must_be=_RADII,
        quantity="contrast",
        span=(1 / 300, 2 / 3),
        estimated_from=("white",),
        is_scale=True,
    )
    """How far apart two values may be and still be averaged, in the image's units (L*u*v* for
    RGB). Larger removes more noise, and weaker edges with it."""
    kernel: Literal["uniform", "gaussian"] = parameter("uniform", is_advanced=True)
    """Weigh the window's pixels equally, or by their distance in position and value."""
    window: Literal["ball", "box"] = parameter("ball", is_advanced=True)
    """The window's shape: round, or square as in OpenCV."""
    max_iter: int = parameter(20, ge=1, le=10_000, label="Most steps", is_advanced=True)
    """The most steps that a pixel takes towards its mode."""
    tolerance: float = parameter(0.05, ge=0, is_advanced=True)
    """A pixel stops once its step is shorter than this, in units of the radii."""
    fast: bool = parameter(False, is_advanced=True)
    """Climb from a lattice of scouts, and let alike pixels beside them adopt their modes."""
    white: float | None = white_parameter()
    """The value of full brightness in an RGB image, such as 255, or 4095 for 12 bits."""
