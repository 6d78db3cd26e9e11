"""The passes of `track_objects`."""

from dataclasses import replace
from operator import getitem

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.record import RECORD_KEY, with_source
from napari_meanshift.core.result import Result, Tiles
from napari_meanshift.lineages.track_parameters import TrackParameters
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.measure.measure_passes import Palette, painting_grid, sum_regions
from napari_meanshift.measure.region_table import channel_means
from napari_meanshift.objects.object_operation import OBJECTS
from napari_meanshift.tiling.gathering import to_image


def track(image: Image, parameters: TrackParameters, context: Context) -> Result:
    """Links each object to its mutual nearest neighbour in the frame before."""
    labels = image if image.is_labels else image.beside.get("labels")
    labels = labels or to_image(OBJECTS.apply(image, parameters, context))
    raw = None if image.is_labels else replace(image, picked=None, beside={})
    sums = sum_regions(labels, raw, context)
    frames, places = sums["frame"], sums["position"] / sums["count"][:, None]
    ids, scaled = np.arange(1, len(frames) + 1), places * image.steps
    for t in range(1, image.length("T")):
        old, new = np.flatnonzero(frames == t - 1), np.flatnonzero(frames == t)
        if len(old) and len(new):
            back, on = (KDTree(scaled[a]).query(scaled[b])[1] for a, b in [(old, new), (new, old)])
            is_mutual = on[back] == np.arange(len(new))
            ids[new[is_mutual]] = ids[old[back[is_mutual]]]
    ids = np.unique(ids, return_inverse=True)[1] + 1
    table = pd.DataFrame({"track_id": ids, "t": frames})
    for axis in image.geometry.spatial_axes:
        table[axis.lower()] = places[:, "ZYX".index(axis)]
    table["lineage_id"], table["parent_track_id"] = ids, pd.array([None] * len(ids), "Int64")
    table["confidence"], table["num_pixels"] = 1.0, sums["count"]
    for suffix, means in zip(
        Labelled(labels, raw, {}).suffixes(), channel_means(sums).T, strict=True
    ):
        table[f"intensity_mean{suffix}"] = means
    table = table.sort_values(["track_id", "t"], ignore_index=True)
    paint = Palette(frames, sums["label"], ids.astype(np.uint32)[:, None], labels).paint
    tiles = Tiles(
        painting_grid(labels, context), lambda box: Call(getitem, paint(box), 0), np.dtype("u4")
    )
    result = Result.on(image, "track_objects", parameters, tiles)
    record = with_source(result.record, shape=list(image.grid_shape), time_step=image.time_step)
    table.attrs[RECORD_KEY] = record
    return replace(result, record=record, tracks=table)
