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
    """Classes of regions, as `fit_classes` returns them.

    A class has one or more modes, which are typical values of the features. A region takes the
    class of the mode that is nearest to its own features.

    Attributes
    ----------
    features : tuple of str
        The columns that are compared.
    modes : tuple of tuple of float
        Each mode's value of each feature, in the features' own units.
    mode_classes : tuple of int
        Each mode's class, from 1.
    scales : tuple of float
        The difference in each feature that counts as a distance of 1.
    parameters : ClassParameters
        The `n_classes` that was asked for, and the `bandwidth` that was used.
    format : int
        That of the saved file, which is 1.
    version : str
        The version of napari-meanshift that fitted the classes.

    Examples
    --------
    >>> import pandas as pd, napari_meanshift as ms
    >>> classes = ms.fit_classes(pd.DataFrame({"intensity_mean": [10, 12, 200, 205]}), 2)
    >>> classes.features, sorted(set(classes.mode_classes))
    (('intensity_mean',), [1, 2])
    """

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
        """Give each row of a table the class of its nearest mode.

        Parameters
        ----------
        table : pandas.DataFrame
            It needs the columns in `features`.

        Returns
        -------
        classes : pandas.Series of int
            Each row's class, from 1; 0 where a feature is not finite. It has the table's index.

        Raises
        ------
        InputError
            If a feature is missing, or is not a number.

        Examples
        --------
        >>> import pandas as pd, napari_meanshift as ms
        >>> classes = ms.fit_classes(pd.DataFrame({"intensity_mean": [10, 12, 200, 205]}), 2)
        >>> classes.assign(pd.DataFrame({"intensity_mean": [190, 20, float("nan")]})).tolist()
        [2, 1, 0]
        """
        points = feature_values(table, self.features) / self.scales
        known = np.isfinite(points).all(axis=1)
        nearest = KDTree(np.divide(self.modes, self.scales)).query(points[known])[1]
        classes = np.zeros(len(table), np.int64)
        classes[known] = np.take(self.mode_classes, nearest)
        return pd.Series(classes, index=table.index, name="class")

    def summary(self, table: pd.DataFrame) -> pd.DataFrame:
        """Sum up how much of a table each class covers.

        Parameters
        ----------
        table : pandas.DataFrame
            It needs the columns in `features`. Without an `area`, each row counts as 1.

        Returns
        -------
        summary : pandas.DataFrame
            A row for each `class`, with its number of `regions`, their `area`, their
            `area_fraction` of all the table's regions, and each feature's mean, weighted by area.

        Raises
        ------
        InputError
            If a feature is missing or is not a number, or if an area is not positive.

        Examples
        --------
        >>> import pandas as pd, napari_meanshift as ms
        >>> table = pd.DataFrame({"intensity_mean": [10, 12, 200], "area": [10, 10, 60]})
        >>> ms.fit_classes(table, 2).summary(table)
           class  regions  area  area_fraction  intensity_mean
        0      1        2  20.0           0.25            11.0
        1      2        1  60.0           0.75           200.0
        """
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
        """Write the classes as JSON, for `load`, `classify_regions` or ``--apply-classes``.

        Parameters
        ----------
        path : str or path
            The file to write.
        overwrite : bool, optional
            Replace a file that is there.

        Raises
        ------
        InputError
            If `path` exists, and `overwrite` is not set.

        Examples
        --------
        >>> import pandas as pd, napari_meanshift as ms
        >>> table = pd.DataFrame({"intensity_mean": [10, 12, 200, 205]})
        >>> ms.fit_classes(table, 2).save("classes.json")
        >>> ms.classify_regions(table, classes="classes.json").tolist()
        [1, 1, 2, 2]
        """
        with staged(path, overwrite) as draft:
            draft.write_text(self.model_dump_json(indent=2), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read classes that `save` or ``--save-classes`` wrote.

        Parameters
        ----------
        path : str or path
            The JSON file.

        Returns
        -------
        classes : RegionClasses
            Equal to those that were saved.

        Raises
        ------
        InputError
            If the file cannot be read, or does not hold classes of format 1.

        Examples
        --------
        >>> import pandas as pd, napari_meanshift as ms
        >>> classes = ms.fit_classes(pd.DataFrame({"intensity_mean": [10, 12, 200, 205]}), 2)
        >>> classes.save("classes.json")
        >>> ms.RegionClasses.load("classes.json") == classes
        True
        """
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
