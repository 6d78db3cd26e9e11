"""The value that stands for white in a colour image, which its dtype alone does not tell."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from napari_meanshift.core.arrays import Indices
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.operation import P
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.sampling import SAMPLE_PIXELS, sample_size, spread_boxes

_WHITES = np.array([2.0**bits - 1 for bits in (1, 8, 10, 12, 14, 16, 24, 32, 64)])
_CEILINGS = np.append(2, 1.25 * _WHITES[1:-1])
"""What a picture of each depth may reach, as interpolating and sharpening overshoot white."""
_STRAY_SHARE = 0.001
_TEXTURED_SHARE = 0.01
"""With less texture than this, an image is a drawing, and its flat parts are all that it has."""
_MOST_ROUNDS = 32
"""A black sample is replaced by another, up to this many times."""


def white_of(
    images: Sequence[Image], given: float | None = None, progress: Progress = silent
) -> float | None:
    """`given`, or else the least usual white that holds all the images. None if none is colour."""
    images = [image for image in images if image.is_colour]
    if not images or given is not None:
        return given if images else None
    highest = max(map(_highest_white, images))
    if highest <= 255:
        return highest
    counts = sum(_sampled_counts(image, SAMPLE_PIXELS // len(images), progress) for image in images)
    every, textured = np.asarray(counts)
    is_whole = all(image.dtype.kind != "f" for image in images)
    if not every.any():
        return min(highest, 65535.0) if is_whole else 1.0
    votes = textured if textured.sum() > _TEXTURED_SHARE * every.sum() else every
    white = _WHITES[np.searchsorted(votes.cumsum(), (1 - _STRAY_SHARE) * votes.sum())]
    return float(np.clip(white, 255 if is_whole else 1, highest))


def without_foreign_white(parameters: P, images: Sequence[Image]) -> P:
    """Unset a `white` that was recorded for another bit depth than these images can have."""
    recorded = getattr(parameters, "white", None)
    if recorded is None or (own := white_of(images)) is None:
        return parameters
    # Whole numbers that are too low prove nothing: the picture may just be dark.
    is_foreign = own > 8 * recorded or recorded > _highest_white(images[0]) or own == 1 < recorded
    return parameters.replace(white=None) if is_foreign else parameters


def _highest_white(image: Image) -> float:
    kind = image.dtype.kind
    return np.inf if kind == "f" else 1.0 if kind == "b" else float(np.iinfo(image.dtype).max)


def _sampled_counts(image: Image, pixels: int, progress: Progress) -> Indices:
    wanted, boxes = sample_size(image.grid_shape, pixels), spread_boxes(image.grid_shape)
    counts = np.zeros((2, len(_WHITES)), np.int64)
    for _ in range(_MOST_ROUNDS):
        calls = [Call(_counts, image.read(box)) for box in islice(boxes, wanted)]
        if not calls or counts.any():
            break
        counts += sum(run("sampling", calls, progress))
    return counts


def _counts(patch: Patch) -> Indices:
    """How many lit pixels need each white: of them all, and of those that are in no flat part.

    Padding, scale bars and text are flat. A hot pixel is outvoted by its neighbours.
    """
    own = np.where(patch.usable(), patch.values.max(axis=0), 0)
    above, beside = np.roll(own, 1, axis=1), np.roll(own, 1, axis=2)
    least = np.minimum(own, np.minimum(above, beside))
    is_lit = least > 0
    needs = np.searchsorted(_CEILINGS, least[is_lit])
    is_textured = ((own != above) & (own != beside))[is_lit]
    return np.array([np.bincount(x, minlength=len(_WHITES)) for x in (needs, needs[is_textured])])
