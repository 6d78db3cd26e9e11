"""Scoring a stain: the share of positive regions, and the H-score."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_meanshift.core.errors import InputError
from napari_meanshift.measure.measure_api import count_regions
from napari_meanshift.measure.score_parameters import ScoreParameters
from napari_meanshift.measure.stain_columns import DENSITY, density_column
from napari_meanshift.stains.unmixing import DAB


def score_stain(
    table: pd.DataFrame,
    thresholds: float | Sequence[float],
    stain: str = DAB,
    *,
    compartment: str = "cell",
) -> pd.DataFrame:
    """Give the share of positive regions in each image, and with three thresholds its H-score.

    Parameters
    ----------
    table : pandas.DataFrame
        From `measure_regions`, `measure_cells` or `join_tables`, with or without some rows.
    thresholds : float or three floats
        The least mean optical density of a positive region; or of a weak, a moderate and a strong
        one, as in ``(0.2, 0.4, 0.6)``.
    stain : str, optional
        The stain to score, or the name of any column.
    compartment : {"cell", "nucleus", "cytoplasm"}, optional
        For a table of cells with their nuclei: the part to score. The cytoplasm includes the
        membrane. Other regions are scored as a whole.

    Returns
    -------
    scores : pandas.DataFrame
        The rows and columns of `count_regions`, with `n_positive` and `positive_share`, from 0 to
        1. Three thresholds add `n_weak`, `n_moderate`, `n_strong` and `h_score`, from 0 to 300.
        With no regions, the share and the score are NaN.

    Raises
    ------
    InputError
        If the table lacks the stain or the compartment, or if there are not one or three rising
        thresholds.

    Notes
    -----
    The H-score is the percentage of weak regions, plus twice that of moderate ones, plus three
    times that of strong ones. Regions whose value is NaN are left out of the share and the score.

    Examples
    --------
    >>> import pandas as pd, napari_meanshift as ms
    >>> table = pd.DataFrame({"frame": 0, "optical_density-DAB": [0.0, 0.1, 0.3, 0.9]})
    >>> ms.score_stain(table, (0.2, 0.4, 0.6))[["count", "positive_share", "h_score"]]
       count  positive_share  h_score
    0      4             0.5    100.0
    """
    parameters = ScoreParameters.checked(thresholds=thresholds, compartment=compartment)
    return with_scores(count_regions(table), table, parameters, stain)


def with_scores(
    counts: pd.DataFrame, table: pd.DataFrame, parameters: ScoreParameters, stain: str = DAB
) -> pd.DataFrame:
    """`counts` with the scores of the rows that `table` has for each of its images and frames."""
    limits, column = np.ravel(parameters.thresholds), _column(table, stain, parameters.compartment)
    values = table[column].to_numpy(float, na_value=np.nan)
    grades = np.where(np.isnan(values), -1, np.searchsorted(limits, values, side="right"))
    keys = [name for name in ("file", "scene", "frame") if name in counts]
    rows = table[keys].merge(counts[keys].assign(row=range(len(counts))), how="left")["row"]
    tally = np.array(
        [np.bincount(rows[grades == g], minlength=len(counts)) for g in range(len(limits) + 1)]
    )
    positive, known = tally[1:].sum(axis=0), np.where(tally.any(axis=0), tally.sum(axis=0), np.nan)
    scores = counts.assign(n_positive=positive, positive_share=positive / known)
    if len(limits) == 1:
        return scores
    h_score = 100 * np.arange(4) @ tally / known
    return scores.assign(n_weak=tally[1], n_moderate=tally[2], n_strong=tally[3], h_score=h_score)


def _column(table: pd.DataFrame, stain: str, compartment: str) -> str:
    other = stain if compartment == "cell" else f"{compartment}_{stain}"
    for name in (density_column(stain, compartment), other):
        if name in table and (table.empty or pd.api.types.is_numeric_dtype(table[name])):
            return name
    stains = [x.removeprefix(DENSITY) for x in map(str, table) if x.startswith(DENSITY)]
    if stain in stains and compartment != "cell":
        raise InputError(
            f"The table has no {compartment} to score: measure whole cells, with their nuclei."
        )
    raise InputError(
        f"The table has no optical density of {stain}"
        + (f", only of {' and '.join(stains)}" if stains else "")
        + ": measure an RGB slide with that stain, and name its stains if they were mistaken."
    )
