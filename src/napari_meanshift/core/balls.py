"""The size of a round object from its diameter, and back."""

from math import gamma, pi
from typing import TypeVar

from napari_meanshift.core.arrays import Doubles

Sizes = TypeVar("Sizes", float, Doubles)


def ball_size(diameter: Sizes, dimensions: int) -> Sizes:
    """The length, area or volume of a ball."""
    return pi ** (dimensions / 2) / gamma(dimensions / 2 + 1) * (diameter / 2) ** dimensions


def ball_diameter(size: Sizes, dimensions: int) -> Sizes:
    return (size / ball_size(1, dimensions)) ** (1 / dimensions)
