"""Each track's place in its family tree, for the tables of `measure_tracks`."""

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Indices, Mask
from napari_meanshift.core.errors import InputError
from napari_meanshift.io.tracks_table import whole_if_possible


def ancestry(
    table: pd.DataFrame, track: Indices, ids: pd.Index, spans: pd.DataFrame, time_step: float
) -> pd.DataFrame:
    """Parent, lineage, generation and cell cycle, in the order of `ids`.

    `track` is each row's place in `ids`, and `spans` has each track's first and last frame.
    """
    named_parents = _named_parents(table, track, ids)
    parent = _places(named_parents, ids)
    first, last = spans[["first_frame", "last_frame"]].to_numpy(float, na_value=np.nan).T
    has_parent = parent >= 0
    # A track that sets off while its parent goes on, like a bud, is no daughter of a division.
    is_bud = has_parent & (first < last[parent])
    is_successor = has_parent & ~is_bud
    divides = np.bincount(parent[is_successor], minlength=len(ids)) > 1
    is_daughter = is_successor & divides[parent]
    founder, generation = _descent(parent, is_daughter | is_bud, ids)

    division = np.full(len(ids), np.nan)
    np.fmin.at(division, parent[is_daughter], first[is_daughter])
    lineage = pd.Series(ids[founder])
    if "lineage_id" in table and table["lineage_id"].notna().all():
        lineage = whole_if_possible(table["lineage_id"].groupby(track).first())
    return pd.DataFrame(
        {
            "parent_track_id": named_parents,
            "lineage_id": lineage,
            "generation": generation,
            "divides": divides,
            "cycle_length": np.where(is_daughter, (division - first) * time_step, np.nan),
        }
    )


def _named_parents(table: pd.DataFrame, track: Indices, ids: pd.Index) -> pd.Series:
    """The id that each track gives as its parent's, in any of its rows."""
    if "parent_track_id" not in table:
        return pd.Series(pd.array(ids).take(np.full(len(ids), -1), allow_fill=True))
    parents = table["parent_track_id"].convert_dtypes().groupby(track)
    if (is_torn := parents.nunique().to_numpy() > 1).any():
        raise InputError(
            f"Track {ids[is_torn][0]} has more than one parent_track_id: give it a single parent."
        )
    return parents.first()


def _places(names: pd.Series, ids: pd.Index) -> Indices:
    """Where each name is in `ids`, or -1."""
    known, places = names.dropna(), np.full(len(names), -1)
    # A CSV reader takes one column for text and the other for numbers, if only one has letters.
    if pd.api.types.is_numeric_dtype(known) != pd.api.types.is_numeric_dtype(ids):
        known, ids = known.astype(str), ids.astype(str)
    places[known.index] = ids.get_indexer(known)
    return places


def _descent(parent: Indices, is_born: Mask, ids: pd.Index) -> tuple[Indices, Indices]:
    """Each track's founder, and the number of births since. Each round looks twice as far back."""
    ancestor = np.where(parent >= 0, parent, np.arange(len(parent)))
    births = is_born.astype(np.int64)
    for _ in range(len(parent).bit_length()):
        births, ancestor = births + births[ancestor], ancestor[ancestor]
    if len(in_loop := ancestor[parent[ancestor] >= 0]):
        raise InputError(
            f"Track {ids[in_loop.min()]} is its own ancestor: correct its parent_track_id, "
            "or leave that empty for a founder."
        )
    return ancestor, births
