"""Judging blobs by their edges and their shapes.

Contrast alone cannot tell a dim nucleus from haze, a fibre or a speck. A nucleus is thick, its
edge faces its centre all the way round, and it is flatter inside than at its edge.
"""

import numpy as np

from napari_meanshift.core.arrays import Mask
from napari_meanshift.core.runs import places_of
from napari_meanshift.objects.blob_shapes import measure_blobs
from napari_meanshift.objects.blobs import Blobs
from napari_meanshift.objects.candidates import Candidates, label_means, ratio
from napari_meanshift.objects.terrain import Terrain

_THICK, _ROUND, _FLAT = 0.6, 0.87, 0.65
"""What most real nuclei reach. Up to there, a shape costs nothing."""
_THINNEST = 0.23
"""In diameters. Nothing thinner is an object, however bright."""
_LEAST_FORM = 0.25
"""The share of its contrast that a thick object keeps in any form, as a mitosis must."""
_SEAM = 2.5
"""Along a step in the background lies a band, with an edge under this many times the step's."""
_GLOW = 0.85
"""Inside the glow around a bright object, the slope is at least this share of that at its edge."""


def judged(blobs: Blobs, terrain: Terrain, hidden: Mask | None = None) -> Candidates:
    """`hidden` is where brighter objects were taken out of the terrain; no edge counts there."""
    labels = blobs.labels.painted()
    whole_rim = places_of(_rim(labels > 0, terrain))
    rim = whole_rim if hidden is None else whole_rim[~hidden.take(whole_rim)]
    shape = measure_blobs(blobs, terrain.scale, rim, labels.take(rim))

    form = (shape.roundness / _ROUND).clip(0, 1) ** 4 * _FLAT / shape.inner.clip(_FLAT)
    if hidden is None:
        form = form.clip(_LEAST_FORM)
    else:
        seen, whole = (np.bincount(labels.take(part), None, len(form)) for part in (rim, whole_rim))
        form *= (2 * ratio(seen, whole)).clip(0, 1)
        form *= (shape.inner < _GLOW) | (seen > 0.9 * whole)  # A glow lies against its source.
    form *= (shape.thickness > _THINNEST) * (shape.thickness / _THICK).clip(0, 1) ** 4
    form *= (ratio(1 / _SEAM, shape.tilt) - 1).clip(0, 1)
    if terrain.on_sheets is not None:  # A sheet leaves its faint flanks behind.
        on_sheets = label_means(labels.ravel(), terrain.on_sheets.ravel(), len(form))
        form *= (on_sheets < 0.6) | (shape.thickness > _THICK) | (shape.roundness > _ROUND)
    # Noise makes small blobs, so those need more contrast to pass the floor.
    contrasts = shape.edges * shape.sizes.clip(max=1) ** (1 / terrain.scale.dimensions)
    return Candidates(blobs.labels, shape.sizes, contrasts, shape.edges * form, blobs.steepness)


def _rim(inside: Mask, terrain: Terrain) -> Mask:
    """The pixels beside the background, along the axes that are fine enough to show an edge."""
    outside, rim, steps = ~inside & terrain.usable, np.zeros_like(inside), terrain.scale.steps
    finest = min(filter(None, steps), default=0)
    for axis in terrain.scale.axes:
        if steps[axis] <= 3 * finest:
            beside, gap = np.moveaxis(rim, axis, 0), np.moveaxis(outside, axis, 0)
            beside[1:] |= gap[:-1]
            beside[:-1] |= gap[1:]
    return rim & inside
