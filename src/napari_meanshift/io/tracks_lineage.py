"""Lineages as branches that never divide, with `lineage_id` and `parent_track_id`.

`links` has two rows: the positions in a table at which each link starts and ends.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_meanshift.core.arrays import Array, Ids, Indices, Mask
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
    lineage = table["track_id"]
    numbers = pd.factorize(lineage)[0]
    pieces = len(np.unique(components(len(table), links)))
    if (numbers[links[0]] != numbers[links[1]]).any() or pieces != numbers.max() + 1:
        raise InputError("The edges do not join the spots into their tracks: export both together.")
    return split_branches(table.assign(lineage_id=lineage), links)


def split_branches(
    table: pd.DataFrame, links: Indices, is_daughter: pd.Series | None = None
) -> pd.DataFrame:
    """Tracks as the links say. A branch keeps the `track_id` that it starts with, if that is free.

    The first row of a track that `is_daughter` starts a branch, even if she has no sister.
    """
    frame, track = table["t"].to_numpy(), pd.factorize(table["track_id"])[0]
    links = np.where(frame[links[0]] > frame[links[1]], links[::-1], links)
    continues = np.ones(links.shape[1], bool)
    if is_daughter is not None:
        continues = ~is_daughter.to_numpy(bool)[links[1]] | (track[links[0]] == track[links[1]])
    continues[continues] = unbranched(links[:, continues])
    branch = components(len(table), links[:, continues])

    firsts = table.assign(branch=branch).sort_values(["t", "y", "x"])
    ids = firsts.groupby("branch", sort=False)["track_id"].first().sort_values(kind="stable")
    if pd.api.types.is_integer_dtype(ids):
        later = ids.duplicated() | ids.isna()
        ids = ids.mask(later, ids.fillna(0).max() + later.cumsum()) if later.any() else ids
    else:
        ids = ids.fillna("new")
        ids = ids.mask(ids.duplicated(), ids + "/" + ids.groupby(ids).cumcount().astype(str))
    table = table.assign(track_id=ids.loc[branch].array)
    return with_lineage_kept(table, links[:, ~continues])


def links_of(table: pd.DataFrame) -> Indices:
    """The links of a table that is sorted by track and frame: along tracks, and between them."""
    track, ids = pd.factorize(table["track_id"])
    frame = table["t"].to_numpy()
    steps = np.flatnonzero(track[1:] == track[:-1])
    firsts = np.flatnonzero(np.diff(track, prepend=-1))
    lasts = np.flatnonzero(np.diff(track, append=-1))
    span = frame.max(initial=0) + 2
    order, links = track * span + frame, [np.array([steps, steps + 1])]
    for name, ends, is_back in [("parent_track_id", firsts, True), ("merged_into", lasts, False)]:
        if name in table:
            others = pd.Index(ids.astype(object)).get_indexer(table[name].iloc[ends].astype(object))
            # The other track's nearest row in time, since a mother may live on beside her bud.
            rows = np.searchsorted(order, others * span + frame[ends] + (not is_back)) - is_back
            is_found = (others >= 0) & (np.append(track, -1)[rows] == others)
            links.append(np.array([rows, ends] if is_back else [ends, rows])[:, is_found])
    return np.concatenate(links, axis=1)


def unbranched(links: Indices) -> Mask:
    """Which links are the only one to leave their start, and the only one to reach their end."""
    leaving, arriving = (np.bincount(ends)[ends] for ends in links)
    return (leaving == 1) & (arriving == 1)


def with_lineage_kept(table: pd.DataFrame, links: Indices) -> pd.DataFrame:
    """`with_parents`, but with the table's own `lineage_id` if every row has one."""
    given, table = table.get("lineage_id"), with_parents(table, links)
    return table if given is None or given.isna().any() else table.assign(lineage_id=given)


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
    family = components(len(ids), pairs)
    born = table["t"].groupby(track).min()
    founder = born.groupby(family).idxmin().to_numpy(int)[family]

    def named(numbers: Indices) -> pd.api.extensions.ExtensionArray:
        return pd.array(ids).take(numbers[track], allow_fill=True)

    table = table.assign(lineage_id=named(founder), parent_track_id=named(parent))
    return table if is_first.all() else table.assign(merged_into=named(merged))


def components(n: int, links: Indices) -> Ids:
    """For each of `n` rows, the number of the group that links join it to."""
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(n, n))
    return connected_components(graph, directed=False)[1]
