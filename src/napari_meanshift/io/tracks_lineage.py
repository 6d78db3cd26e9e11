"""Lineages as branches that never divide, with `lineage_id` and `parent_track_id`.

`links` has two rows: the positions in a table at which each link starts and ends.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_meanshift.core.arrays import Array, Ids, Indices
from napari_meanshift.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Lineages:
    """Tracked objects, as `track_objects` returns them.

    Attributes
    ----------
    labels : NumPy or dask array of uint32
        Of the movie's shape without channels. Each object carries its `track_id`.
    tracks : pandas.DataFrame
        A row for each object in each frame, as `track_objects` describes it.

    Examples
    --------
    >>> import numpy as np, napari_meanshift as ms
    >>> labels = np.zeros((2, 30, 30), int)
    >>> labels[0, 5:15, 5:15], labels[1, 6:16, 7:17] = 8, 3
    >>> lineages = ms.track_objects(None, labels=labels)
    >>> print(np.unique(lineages.labels), len(lineages.tracks))
    [0 1] 2
    """

    labels: Array
    tracks: pd.DataFrame


def links_between(spots: pd.Series, sources: pd.Series, targets: pd.Series) -> Indices:
    """The links whose two ids are both among `spots`."""
    index = pd.Index(spots.astype(str))
    if not index.is_unique:
        raise InputError(f"The spot id {index[index.duplicated()][0]} appears twice.")
    links = np.array([index.get_indexer(ids.astype(str)) for ids in (sources, targets)])
    return np.unique(links[:, (links >= 0).all(axis=0)], axis=1)


def split_lineages(table: pd.DataFrame, links: Indices) -> pd.DataFrame:
    """Give each branch an id of its own. A lineage's first branch keeps the lineage's id."""
    lineage, frame = table["track_id"], table["t"].to_numpy()
    numbers = pd.factorize(lineage)[0]
    pieces = len(np.unique(_components(len(table), links)))
    if (numbers[links[0]] != numbers[links[1]]).any() or pieces != numbers.max() + 1:
        raise InputError("The edges do not join the spots into their tracks: export both together.")
    links = np.where(frame[links[0]] > frame[links[1]], links[::-1], links)
    leaving, arriving = (np.bincount(ends)[ends] for ends in links)
    continues = (leaving == 1) & (arriving == 1)
    branch = _components(len(table), links[:, continues])

    firsts = table.assign(branch=branch).sort_values(["track_id", "t", "y", "x"])
    ids = firsts.drop_duplicates("branch").set_index("branch")["track_id"]
    later = ids.duplicated()
    if pd.api.types.is_integer_dtype(ids):
        ids = ids.mask(later, ids.max() + later.cumsum())
    else:
        ids = ids.mask(later, ids + "/" + ids.groupby(ids).cumcount().astype(str))
    table = table.assign(track_id=ids.loc[branch].array)
    return with_parents(table, links[:, ~continues]).assign(lineage_id=lineage)


def with_parents(table: pd.DataFrame, links: Indices) -> pd.DataFrame:
    """Add the lineage columns, from the links that lead from one track to another.

    A track has one `parent_track_id`. Where tracks merge, the other parents get `merged_into`.
    """
    track, ids = pd.factorize(table["track_id"], sort=True)
    pairs = np.unique(track[links], axis=1)
    pairs = pairs[:, pairs[0] != pairs[1]]
    is_first = ~pd.Index(pairs[1]).duplicated()
    parent, merged = np.full((2, len(ids)), -1)
    parent[pairs[1, is_first]] = pairs[0, is_first]
    merged[pairs[0, ~is_first]] = pairs[1, ~is_first]
    family = _components(len(ids), pairs)
    born = table["t"].groupby(track).min()
    founder = born.groupby(family).idxmin().to_numpy()[family]

    def named(numbers: Indices) -> pd.api.extensions.ExtensionArray:
        return pd.array(ids).take(numbers[track], allow_fill=True)

    table = table.assign(lineage_id=named(founder), parent_track_id=named(parent))
    return table if is_first.all() else table.assign(merged_into=named(merged))


def _components(n: int, links: Indices) -> Ids:
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(n, n))
    return connected_components(graph, directed=False)[1]
