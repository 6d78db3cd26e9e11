"""The thresholds by which a stain is scored."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from napari_meanshift.core.parameters import Parameters, Values, parameter

Compartment = Literal["cell", "nucleus", "cytoplasm"]


def _unpacked(value: object) -> object:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def _rising(limits: tuple[float, float, float]) -> tuple[float, float, float]:
    if not limits[0] < limits[1] < limits[2]:
        raise ValueError("the thresholds do not rise")
    return limits


_Three = Annotated[tuple[float, float, float], AfterValidator(_rising)]


class ScoreParameters(Parameters):
    thresholds: Annotated[float | _Three, BeforeValidator(_unpacked)] = parameter(
        ..., must_be="one number, or three rising ones such as 0.2,0.4,0.6"
    )
    """The least optical density of a positive region; or of a weak, a moderate and a strong one."""
    compartment: Compartment = parameter("cell")
    """The part of a cell that is scored. Any other region is scored as a whole."""

    def as_source(self) -> Values:
        """For the record of a table of scores, under the names of the options."""
        return {"positive": self.thresholds, "positive_in": self.compartment}
