"""Classes of regions: which mode of the features belongs to which, and the file that keeps them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator
from scipy.spatial import KDTree

from napari_meanshift import __version__
from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.errors import InputError
from napari_meanshift.io.outputs import staged
from napari_meanshift.measure.class_parameters import ClassParameters


class RegionClasses(BaseModel):
    """Classes from `fit_classes`. A region takes the class of the mode nearest to its features."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    version: str = __version__
    parameters: ClassParameters
    features: Annotated[tuple[str, ...], Field(min_length=1)]
    scales: tuple[PositiveFloat, ...]
    """The difference in each feature that counts as a distance of 1."""
    modes: Annotated[tuple[tuple[float, ...], ...], Field(min_length=1)]
    """In the features' own units."""
    mode_classes: tuple[Annotated[int, Field(ge=1, le=255)], ...]

    def assign(self, table: pd.DataFrame) -> pd.Series:
        """The class of each row, from 1; 0 where a feature is not finite."""
        points = feature_values(table, self.features) / self.scales
        known = np.isfinite(points).all(axis=1)
        nearest = KDTree(np.divide(self.modes, self.scales)).query(points[known])[1]
        classes = np.zeros(len(table), np.int64)
        classes[known] = np.take(self.mode_classes, nearest)
        return pd.Series(classes, index=table.index, name="class")

    def summary(self, table: pd.DataFrame) -> pd.DataFrame:
        """For each `class`: its `regions`, `area`, `area_fraction`, and mean features by area."""
        classes, areas = self.assign(table).to_numpy(), region_areas(table)
        length = max(self.mode_classes) + 1

        def totals(weights: Doubles | None) -> pd.Series:
            return pd.Series(np.bincount(classes, weights, length)[1:])

        features = zip(self.features, feature_values(table, self.features).T, strict=True)
        return pd.DataFrame(
            {
                "class": range(1, length),
                "regions": totals(None),
                "area": totals(areas),
                "area_fraction": totals(areas) / areas.sum(),
                **{
                    f"mean_{name}" if name == "area" else name: totals(areas * v) / totals(areas)
                    for name, v in features
                },
            }
        )

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the classes as JSON."""
        with staged(path, overwrite) as draft:
            draft.write_text(self.model_dump_json(indent=2), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `save` wrote."""
        try:
            return cls.model_validate_json(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except (ValidationError, UnicodeError) as error:
            raise InputError(f"{path} does not hold saved classes of format 1.") from error

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        widths = {len(self.features), len(self.scales), *map(len, self.modes)}
        if len(widths) > 1 or len(self.modes) != len(self.mode_classes):
            raise ValueError("the lengths differ")
        return self


def feature_values(table: pd.DataFrame, features: Sequence[str]) -> Doubles:
    """The named columns, as (rows, features)."""
    for name in features:
        if name not in table.columns:
            known = ", ".join(map(str, table.columns))
            raise InputError(f"The table has no column {name!r}: its columns are {known}.")
        if len(table) and not pd.api.types.is_numeric_dtype(table[name]):
            raise InputError(f"The column {name!r} must hold numbers.")
    return table[list(features)].to_numpy(np.float64, na_value=np.nan)


def region_areas(table: pd.DataFrame) -> Doubles:
    """Each row's weight: its area, or 1 in a table without areas."""
    if "area" not in table.columns:
        return np.ones(len(table))
    areas = feature_values(table, ["area"])[:, 0]
    if not np.all(np.isfinite(areas) & (areas > 0)):
        raise InputError("Every region's area must be a positive number.")
    return areas
