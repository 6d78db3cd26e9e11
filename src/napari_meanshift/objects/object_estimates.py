"""Filling in the parameters of `segment_objects` from a sample of one image or of a batch."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from operator import truediv

import numpy as np

from napari_meanshift.core.arrays import Doubles, Reals
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.objects import noise_levels, thresholds
from napari_meanshift.objects.candidates import SMALLEST_SIZE
from napari_meanshift.objects.diameters import (
    LAST_FOR_SPOTS,
    DiameterTrial,
    are_ragged,
    best_diameter,
    busy_windows,
    checked_diameter,
    joins_pieces,
    one_trial,
    trials,
)
from napari_meanshift.objects.field_sample import FieldSample
from napari_meanshift.objects.object_parameters import ObjectParameters
from napari_meanshift.objects.object_passes import scale_of
from napari_meanshift.objects.reading import Brightness
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.slides import with_slide_estimates
from napari_meanshift.objects.thresholds import ContrastSample
from napari_meanshift.tiling.white import white_of

_TRIAL_PIXELS, _LEVEL_PIXELS = 2**20, 2**22
"""How many reduced pixels are segmented for each trial diameter, and for the threshold."""
_LADDER_PIXELS = 2**22
"""A few fields show which rung is right. The last trial, which sets the diameter, sees more."""
_WIDEST_SPOT = 7.0
"""Objects up to this diameter are taken for spots."""
_WIDER = 1.4
_USUAL_SPOT, _USUAL_BLOB = 4.0, 16.0
"""The diameters for images in which nothing was found."""


def with_estimates(
    parameters: ObjectParameters, images: Sequence[Image], progress: Progress
) -> ObjectParameters:
    """`parameters` with nothing left unset."""
    parameters = parameters.replace(white=white_of(images, parameters.white, progress))
    parameters = with_slide_estimates(parameters, images, progress)
    sampled = partial(FieldSample, images, partial(Brightness.of, given=parameters), progress)
    sample = sampled()
    diameter = parameters.diameter or _diameter(sampled(_LADDER_PIXELS), sample, parameters)
    min_size = round(SMALLEST_SIZE * scale_of(images[0], diameter).typical_pixels)
    spots = diameter <= _WIDEST_SPOT
    parameters = parameters.filled(diameter=diameter, min_size=min_size, spots=spots)
    if parameters.threshold is not None and parameters.noise_floor is not None:
        return parameters
    found, floor = _contrasts(sample, parameters)
    is_stain = parameters.dark and images[0].is_colour
    least = thresholds.threshold(found, bool(parameters.spots), is_stain)
    return parameters.filled(noise_floor=floor, threshold=least)


def _is_slide(parameters: ObjectParameters) -> bool:
    return parameters.dark and isinstance(parameters.stains, tuple)


def _diameter(few: FieldSample, sample: FieldSample, given: ObjectParameters) -> float:
    spots, is_stain = bool(given.spots), _is_slide(given)
    on_ladder, how = ((given.split, _TRIAL_PIXELS // len(x.fields)) for x in (few, sample))
    tried = few.map(
        "estimating the diameter",
        lambda image, field: Call(
            trials, field, image.grid_shape[1:], image.steps, *on_ladder, spots, is_stain
        ),
    )
    diameter = best_diameter(tried)
    if diameter is None:
        if few.look_further():
            return _diameter(few, few, given)
        return _USUAL_SPOT if spots else _USUAL_BLOB
    if spots and diameter > LAST_FOR_SPOTS:  # These are the cells, in a field with no spots.
        return _USUAL_SPOT
    if diameter <= _WIDEST_SPOT or spots:
        return diameter

    def trial_at(assumed: float, stage: str) -> list[DiameterTrial]:
        return sample.map(
            stage,
            lambda image, field: Call(
                one_trial, field, scale_of(image, assumed), image.steps, *how, is_stain
            ),
        )

    # A rung can be 40% off, which is enough to split some objects or to join them.
    checked = trial_at(diameter, "checking the diameter")
    if not is_stain and are_ragged(checked):  # Crowded tissue looks ragged at any diameter.
        wider = round(_WIDER * diameter, 1)
        if joins_pieces(trial_at(wider, "trying a wider diameter"), checked):
            return wider
    return checked_diameter(checked)


def _contrasts(
    sample: FieldSample, parameters: ObjectParameters
) -> tuple[list[ContrastSample], float]:
    """The candidates in each frame of the sample, and its noise floor."""
    diameter, pixels = parameters.diameter, _LEVEL_PIXELS // len(sample.fields)
    assert diameter is not None
    fields = sample.map(
        "estimating the threshold",
        lambda image, field: Call(_examine, field, scale_of(image, diameter), parameters, pixels),
    )
    if not any(found.weight for _, found, _ in fields) and sample.look_further():
        return _contrasts(sample, parameters)
    by_frame = defaultdict(list)
    for (image, box), (_, found, room) in zip(sample.fields, fields, strict=True):
        by_frame[image, box[0].start].append((found, room))
    frames = [ContrastSample.pooled(found for found, _ in parts) for parts in by_frame.values()]
    floor = noise_levels.noise_floor([cells for cells, _, _ in fields])
    if parameters.spots:  # By the emptiest frame, so that an empty one stays empty.
        rooms = (max(sum(room for _, room in parts), 1) for parts in by_frame.values())
        counts = (np.sum((frame.merits > floor) & (frame.clarities > 0)) for frame in frames)
        floor = noise_levels.floor_among_spots(floor, min(map(truediv, counts, rooms)))
    return frames, floor


def _examine(
    field: Reals, scale: Scale, parameters: ObjectParameters, pixels: int
) -> tuple[Doubles, ContrastSample, float]:
    """The noise's cells, the candidates, and how many typical objects would fill what was seen."""
    spots, split = bool(parameters.spots), parameters.split
    reduced = reduce(field, scale.factors)
    cells = noise_levels.noise_cells(reduced, scale, spots)
    floor = noise_levels.noise_floor([cells])
    floor = noise_levels.floor_among_spots(floor, 1) if spots else floor
    parts = busy_windows(reduced, pixels)[0]
    how = scale, spots, floor, split, _is_slide(parameters)
    found = ContrastSample.pooled(thresholds.examine(part, *how) for part in parts)
    return cells, found, sum(part.size for part in parts) * scale.pixel_share
