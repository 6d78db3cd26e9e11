"""The parameters of separating stains, which finding and measuring objects share."""

import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from napari_meanshift.core.parameters import Parameters, parameter, white_parameter

Kind = Literal["H&E", "H-DAB"]
_SPELLINGS = {"he": "H&E", "hdab": "H-DAB", "none": "none"}
_MOST_ALIKE = np.cos(np.radians(5))
"""Vectors that are any closer would turn noise into stain."""


def _spelt_or_flat(value: object) -> object:
    if isinstance(value, str):
        return _SPELLINGS.get(re.sub(r"[-&_ ]", "", value.lower()), value)
    if isinstance(value, list | tuple | np.ndarray) and np.shape(value) == (2, 3):
        return np.ravel(value).tolist()
    return value


def _distinct(numbers: tuple[float, ...]) -> tuple[float, ...]:
    first, second = np.reshape(numbers, (2, 3))
    if first @ second >= _MOST_ALIKE * np.linalg.norm(first) * np.linalg.norm(second):
        raise ValueError("the vectors are alike")
    return numbers


_Vectors = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1000)], ...],
    Field(min_length=6, max_length=6),
    AfterValidator(_distinct),
]
_Share = Annotated[float, Field(ge=0.01, le=2)]
Stains = Annotated[Kind | Literal["none"] | _Vectors | None, BeforeValidator(_spelt_or_flat)]
Glass = tuple[_Share, _Share, _Share] | None

OF_SLIDES = {"is_scale": True, "is_for_colour": True, "is_advanced": True}


def stains_parameter(**about: object) -> Any:
    must_be = "'H&E', 'H-DAB', 'none', or two different vectors of three optical densities"
    return parameter(None, must_be=must_be, estimated_from=(), **OF_SLIDES, **about)


def glass_parameter(**about: object) -> Any:
    must_be = "three shares of white, as in 0.95,0.94,0.95"
    return parameter(None, must_be=must_be, estimated_from=("white",), **OF_SLIDES, **about)


class StainParameters(Parameters):
    """What turns a slide's colours into amounts of stain."""

    stains: Stains = stains_parameter()
    """H&E, H-DAB, none, or six numbers: the red, green and blue optical densities of
    haematoxylin, and then of the other stain."""
    glass: Glass = glass_parameter()
    """The red, green and blue of bare glass, as shares of white."""
    white: float | None = white_parameter()
    """The value of full brightness in an RGB image, such as 255, or 4095 for 12 bits."""
