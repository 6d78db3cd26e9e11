"""Refusing what is plainly not labels. What says that it is labels is taken at its word."""

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Box, whole
from napari_meanshift.core.calls import evaluate
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.measure.moments import RegionSums

_PLANE, _BLOCK = (1, 1, 1024, 1024), (1, 32, 1024, 1024)
"""The most that is looked at, along T, Z, Y and X."""
_FEWEST_GREYS = 8


def check_not_an_image(labels: Image, of: str | None = None) -> None:
    """Grey values change from each pixel to the next, and each of them turns up in many places.

    `of` names a further input, such as "nuclei", which could have been a channel instead.
    """
    if labels.is_labels:
        return
    plane = _middle(labels, whole(labels.grid_shape), _PLANE)[0].astype(float)
    own, left, above = plane[1:, 1:], plane[1:, :-1], plane[:-1, 1:]
    is_inside = (own > 0) & (left > 0) & (above > 0)
    specks = np.count_nonzero(is_inside & (own != left) & (own != above))
    values = np.unique(own[is_inside])
    if len(values) < _FEWEST_GREYS or specks < max(0.1 * is_inside.sum(), 3 * len(values), 200):
        return
    # Labels can be scattered too, but they count from 1, and neighbours' numbers are unrelated.
    is_smooth = np.corrcoef(own[is_inside], left[is_inside])[0, 1] > 0.3
    if is_smooth or values[0] > 1:
        name = labels.path or (f"The array of the {of}" if of else "The array")
        if of:
            raise InputError(
                f"{name} holds grey values, not labels: find the {of} in it first, as objects, or "
                "make it a channel of the image."
            )
        raise InputError(
            f"{name} holds grey values, not labels: each is scattered over "
            "the image. Give the labels first and the image second, or find the objects first."
        )


def check_not_a_mask(labels: Image, sums: RegionSums, may_be_one: bool = True) -> None:
    """A mask would be measured as one region, however many objects it shows."""
    values = np.unique(sums["label"])
    if len(values) != 1:
        return
    # An array of 0 and 1 is how a program asks for one region.
    looks_like_mask = labels.path or labels.dtype == bool or values[0] in (255, 65_535)
    if may_be_one and (labels.is_labels or not looks_like_mask):
        return
    row = sums["count"].argmax()
    frame = slice(sums["frame"][row], sums["frame"][row] + 1)
    box = (frame, *map(slice, sums["start"][row].tolist(), sums["stop"][row].tolist()))
    if _count_objects(_middle(labels, box, _BLOCK)) != 1:
        raise _mask_error(labels, values[0])


def check_numbered(labels: Image) -> None:
    """The same from a look at their middle, for labels that are still to be read."""
    if labels.is_labels:
        return
    values = _middle(labels, whole(labels.grid_shape), _BLOCK)
    highest = values.max()
    is_binary = highest in (1, 255, 65_535) and np.all((values == 0) | (values == highest))
    if is_binary and _count_objects(values) > 1:
        raise _mask_error(labels, highest)


def _count_objects(values: Pixels) -> int:
    return int(ndimage.label(values, np.ones((3, 3, 3)))[1])


def _mask_error(labels: Image, value: int) -> InputError:
    return InputError(
        f"{labels.path or 'The array'} is a binary mask, not labels: all its objects have the "
        f"value {value}. Number them first, with `napari-meanshift objects MASK -o LABELS` "
        "or skimage.measure.label(mask)."
    )


def _middle(labels: Image, box: Box, most: tuple[int, ...]) -> Pixels:
    """The (Z, Y, X) values in the middle of a box."""
    starts = [max((s.start + s.stop - n) // 2, s.start) for s, n in zip(box, most, strict=True)]
    sides = zip(starts, most, box, strict=True)
    middle = tuple(slice(start, min(start + n, side.stop)) for start, n, side in sides)
    return evaluate(labels.read(middle)).values[0]
