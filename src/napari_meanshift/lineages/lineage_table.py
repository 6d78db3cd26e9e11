"""From linked objects to their track ids, and to the table of tracks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Indices
from napari_meanshift.core.image import Image
from napari_meanshift.lineages.linking import Descent
from napari_meanshift.measure.moments import RegionSums
from napari_meanshift.measure.region_table import MEAN, channel_means
from napari_meanshift.tiling.components import group_pairs


def track_ids(earlier: Indices, frames: Indices, min_frames: int) -> tuple[Indices, Indices]:
    """Each object's track, and its founder's, from 1 in the order in which they begin.

    Both are 0 in a lineage that is seen in fewer than `min_frames` frames.
    """
    count, linked = len(earlier), np.flatnonzero(earlier >= 0)
    lineages = group_pairs(count, linked, earlier[linked])[0]
    goes_on = linked[np.bincount(earlier[linked], minlength=count)[earlier[linked]] == 1]
    tracks, n_tracks = group_pairs(count, goes_on, earlier[goes_on])
    is_kept = pd.Series(frames).groupby(lineages).nunique().to_numpy()[lineages] >= min_frames
    is_listed = np.bincount(tracks[is_kept], minlength=n_tracks) > 0
    ids = (is_listed.cumsum() * is_listed)[tracks]
    return ids, ids[np.unique(lineages, return_index=True)[1]][lineages]


def lineage_table(
    sums: RegionSums,
    descent: Descent,
    ids: Indices,
    founders: Indices,
    image: Image,
    suffixes: Sequence[str],
) -> pd.DataFrame:
    """`suffixes` end the names of each channel's column."""
    earlier, centroids = descent.earlier, sums["position"] / sums["count"][:, None]
    parents = np.zeros(ids.max(initial=0) + 1, np.int64)
    born = np.flatnonzero((earlier >= 0) & (ids != ids[earlier]))
    parents[ids[born]] = ids[earlier[born]]
    table = pd.DataFrame(
        {
            "track_id": ids,
            "t": sums["frame"],
            **{a.lower(): centroids[:, i] for i, a in enumerate("ZYX") if a in image.axes},
            "lineage_id": founders,
            "parent_track_id": pd.arrays.IntegerArray(parents[ids], parents[ids] == 0),
            "confidence": descent.confidence,
            "num_pixels": sums["count"],
            **dict(zip((MEAN + x for x in suffixes), channel_means(sums).T, strict=True)),
        }
    )
    return table[ids > 0].sort_values("track_id", kind="stable", ignore_index=True)
