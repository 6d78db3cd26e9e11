"""The passes of `track_objects`: find candidates, mend them by time, link them, and paint ids."""

from dataclasses import replace

import numpy as np

from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.record import RECORD_KEY, with_source
from napari_meanshift.core.result import Result, Tiles
from napari_meanshift.lineages.detections import Detections
from napari_meanshift.lineages.lineage_table import lineage_table, track_ids
from napari_meanshift.lineages.link_costs import LinkModel
from napari_meanshift.lineages.linking import Descent, link_objects
from napari_meanshift.lineages.repainting import repainted
from napari_meanshift.lineages.repairs import keeping, plan_repairs
from napari_meanshift.lineages.surveying import sum_objects
from napari_meanshift.lineages.track_parameters import TrackParameters
from napari_meanshift.measure.label_checks import check_not_a_mask, check_not_an_image
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.measure.measure_passes import Palette, painting_grid
from napari_meanshift.measure.region_table import channel_means
from napari_meanshift.objects.object_passes import label_objects
from napari_meanshift.tiling.gathering import to_image
from napari_meanshift.tiling.workspace import Workspace

_FEWEST_TO_MEND = 5
"""In a movie of fewer frames, what persists cannot be told from what flickers."""
_CLEAR = 3.0
"""An object of this many thresholds is surely one."""


def track(image: Image, parameters: TrackParameters, context: Context) -> Result:
    """Nothing that finding objects needs may be unset, unless labels are given."""
    workspace, progress = Workspace.choose(image, context), context.progress
    movie = None if image.is_labels else replace(image, picked=None, beside={})
    given, min_frames = image if image.is_labels else image.beside.get("labels"), 1
    if given is not None:
        check_not_an_image(given)
        labels = _lying_on(image, given)
    elif image.length("T") < _FEWEST_TO_MEND:
        labels = _as_image(image, label_objects(image, parameters, context)[0], parameters)
    else:
        labels, parameters = _mended(image, parameters, workspace, context)
        min_frames = parameters.min_frames

    sums = sum_objects(labels, movie, workspace, "measuring", progress)
    if given is not None:
        check_not_a_mask(labels, sums, may_be_one=False)
    progress("linking", 0, 1)
    descent = Descent(np.empty(0, np.int64), np.empty(0))
    if len(sums["count"]):
        model = LinkModel.learned(Detections.of(sums, image), parameters.max_step)
        parameters = parameters.filled(max_step=model.max_step)
        descent = link_objects(model, parameters.max_gap, parameters.divisions)
    progress("linking", 1, 1)

    ids, founders = track_ids(descent.earlier, sums["frame"], min(min_frames, image.length("T")))
    palette = Palette(sums["frame"], sums["label"], ids.astype(np.uint32)[:, None], labels)
    tiles = palette.label_tiles(painting_grid(image, context))
    result = Result.on(image, "track_objects", parameters, tiles)
    record = with_source(result.record, shape=list(image.grid_shape), time_step=image.time_step)
    suffixes = Labelled(labels, movie, {}).suffixes()
    tracks = lineage_table(sums, descent, ids, founders, image, suffixes)
    tracks.attrs[RECORD_KEY] = record
    return replace(result, record=record, tracks=tracks)


def _mended(
    image: Image, parameters: TrackParameters, workspace: Workspace, context: Context
) -> tuple[Image, TrackParameters]:
    """The objects that time bears out, each with a label of its own."""
    threshold, progress = parameters.threshold or 0, context.progress
    lowered = parameters.replace(threshold=threshold * parameters.faintest)
    tiles, merits = label_objects(image, lowered, context)
    candidates = _as_image(image, tiles, parameters)
    if not len(merits):
        return candidates, parameters
    movie = replace(image, picked=None, beside={})
    sums = sum_objects(candidates, movie, workspace, "measuring candidates", progress)
    # Candidates are numbered as the labels' axes are ordered, in which time need not come first.
    merits = merits[sums["label"] - 1] / (threshold or merits.min())
    progress("mending", 0, 1)
    repairs, passing = keeping(merits >= 1), merits[merits >= 1]
    # With too few sure objects there is nothing to learn from, and the rest is likely to be noise.
    if len(passing) >= image.length("T") / 2:
        seen = Detections.of(sums, image, merits >= min(_CLEAR, np.median(passing) / 2))
        model = LinkModel.learned(seen, parameters.max_step)
        repairs = plan_repairs(seen, model, merits, parameters.max_gap, parameters.min_frames)
        parameters = parameters.filled(max_step=model.max_step)
    contrasts = (channel_means(sums) - sums["background"])[:, list(image.channels)].mean(axis=1)
    tiles = repainted(candidates, image, repairs, sums, contrasts, workspace, progress)
    return _as_image(image, tiles, parameters), parameters


def _as_image(image: Image, tiles: Tiles, parameters: TrackParameters) -> Image:
    return _lying_on(image, to_image(Result.on(image, "candidates", parameters, tiles)))


def _lying_on(image: Image, labels: Image) -> Image:
    """With the movie's geometry and mask."""
    geometry = image.geometry.of_labels().with_axes(labels.axes)
    mask = {name: other for name, other in image.beside.items() if name == "mask"}
    return replace(labels, geometry=geometry, beside=mask)
