"""Nuclei as the seeds from which cells grow."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Ids, Mask, Pixels
from napari_meanshift.core.boxes import Box
from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image

_LARGEST_LABEL = 2**32 - 1


def read_nuclei(image: Image, box: Box) -> Call:
    """A call that gives the (Z, Y, X) uint32 nuclei in `box`, as far as the mask allows."""
    return Call(_checked, image.read_beside("nuclei", box), read_mask(image, box))


def read_mask(image: Image, box: Box) -> Call | bool:
    if "mask" not in image.beside:
        return True
    return Call(np.not_equal, image.read_beside("mask", box), 0)


def _checked(labels: Pixels, mask: Mask | bool) -> Pixels:
    is_whole = labels.dtype.kind != "f" or np.array_equal(labels, np.floor(labels))
    if not is_whole or labels.min() < 0:
        raise InputError(
            "The nuclei must be labels, whole numbers from 0 up: is this an image instead?"
        )
    if float(labels.max()) > _LARGEST_LABEL:
        raise InputError(
            f"The nuclei have the label {labels.max()}, but a cell's can be at most "
            f"{_LARGEST_LABEL:,}: number them again from 1."
        )
    return labels.astype(np.uint32) * mask


def numbered(nuclei: Pixels) -> tuple[Pixels, Ids]:
    """The labels that occur, with 0 first; and each pixel's place among them."""
    inside, seeds = nuclei > 0, np.zeros(nuclei.shape, np.int32)
    labels, places = np.unique(nuclei[inside], return_inverse=True)
    seeds[inside] = places + 1
    return np.insert(labels, 0, 0), seeds


def largest_in_bins(values: Pixels, factors: Sequence[int]) -> Pixels:
    """Reduce labels so that a nucleus smaller than a bin is kept."""
    for axis, factor in enumerate(factors):
        if factor > 1:
            values = np.maximum.reduceat(values, range(0, values.shape[axis], factor), axis)
    return values


def nearest_seeds(seeds: Pixels, steps: Sequence[float]) -> tuple[Pixels, Doubles]:
    """The label of the nearest seed, and its distance. `steps` are a pixel's lengths."""
    if not seeds.any():
        return seeds, np.full(seeds.shape, np.inf)
    long = [axis for axis, length in enumerate(seeds.shape) if length > 1] or [0]
    flat, lengths = seeds.reshape([seeds.shape[a] for a in long]), [steps[a] or 1 for a in long]
    places = ndimage.distance_transform_edt(flat == 0, lengths, False, return_indices=True)
    squares = np.zeros(flat.shape)  # SciPy's own distances take three times the memory.
    for axis, here in enumerate(np.ix_(*map(range, flat.shape))):
        squares += ((places[axis] - here) * lengths[axis]) ** 2
    return flat[tuple(places)].reshape(seeds.shape), np.sqrt(squares).reshape(seeds.shape)
