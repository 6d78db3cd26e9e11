"""Scoring a stain: the share of positive regions, and the H-score."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_meanshift.core.errors import InputError
from napari_meanshift.measure.measure_api import count_regions
from napari_meanshift.measure.score_parameters import ScoreParameters
from napari_meanshift.measure.stain_columns import DENSITY


def score_stain(
    table: pd.DataFrame, thresholds: float | Sequence[float], stain: str = "DAB"
) -> pd.DataFrame:
    """Give the share of positive regions in each image, and with three thresholds its H-score.

    Parameters
    ----------
    table : pandas.DataFrame
        From `measure_regions` or `join_tables` on stained slides, with or without some rows.
    thresholds : float or three floats
        The least mean optical density of a positive region; or of a weak, a moderate and a strong
        one, as in ``(0.2, 0.4, 0.6)``.
    stain : str, optional
        The stain to score, or the name of any column.

    Returns
    -------
    scores : pandas.DataFrame
        The rows and columns of `count_regions`, with `n_positive` and `positive_share`, from 0 to
        1. Three thresholds add `n_weak`, `n_moderate`, `n_strong` and `h_score`, from 0 to 300.
        With no regions, the share and the score are NaN.

    Raises
    ------
    InputError
        If the table lacks the stain, or if there are not one or three rising thresholds.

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
    return with_scores(count_regions(table), table, thresholds, stain)


def with_scores(
    counts: pd.DataFrame, table: pd.DataFrame, thresholds: float | Sequence[float], stain: str
) -> pd.DataFrame:
    """`counts` with the scores of the rows that `table` has for each of its images and frames."""
    limits = np.ravel(ScoreParameters.checked(thresholds=thresholds).thresholds)
    column = DENSITY + stain if DENSITY + stain in table else stain
    if column not in table or not (table.empty or pd.api.types.is_numeric_dtype(table[column])):
        raise InputError(
            f"The table has no optical density of {stain}: measure an RGB slide with that stain, "
            "and name its stains if they were not recognised."
        )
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
