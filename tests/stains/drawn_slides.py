"""Slides with known amounts of each stain, drawn on any labels."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.draw import ellipse
from skimage.segmentation import expand_labels, find_boundaries

BLUE, BROWN, PINK = (0.65, 0.70, 0.29), (0.27, 0.57, 0.78), (0.15, 0.88, 0.45)
GRADES = np.array([0, 0.3, 0.5, 0.8])
"""The DAB in a negative, weak, moderate and strong cell."""
THRESHOLDS = (0.15, 0.4, 0.65)


class Slide(NamedTuple):
    rgb: np.ndarray
    labels: np.ndarray
    densities: np.ndarray
    grades: np.ndarray
    """From 0 to 3, for each label from 1."""


def nuclei(side=192, seed=0):
    random, labels = np.random.default_rng(seed), np.zeros((side, side), int)
    places = [(y, x) for y in range(14, side - 10, 24) for x in range(38, side - 10, 24)]
    for label, place in enumerate(places, 1):
        centre, radii = place + random.uniform(-3, 3, 2), random.uniform(5, 8, 2)
        labels[ellipse(*centre, *radii, labels.shape, random.uniform(0, 3))] = label
    return labels


def slide(kind, share=0.4, labels=None, vectors=None, glass=(242, 240, 243), hidden=0.5, seed=0):
    """`kind` is "nuclear", "cytoplasm", "membrane" or "eosin".

    A positive nucleus of a nuclear marker lacks the share `hidden` of its haematoxylin.
    """
    random, labels = np.random.default_rng(seed), nuclei() if labels is None else labels
    count, cells = labels.max(), expand_labels(labels, 6)
    is_positive = random.permutation(count) < round(share * count)
    grades = is_positive * random.integers(1, 4, count)
    marker, tissue = np.r_[0, GRADES[grades]], expand_labels(labels, 14) > 0

    def texture():
        field = ndimage.gaussian_filter(random.normal(size=labels.shape), 1.5)
        return 1 + 0.12 * field / field.std()

    amounts = random.uniform(0.3, 0.55, count) * (1 - hidden * is_positive * (kind == "nuclear"))
    first = np.where(labels, np.r_[0, amounts][labels], 0.05 * tissue) * texture()
    second = {
        "nuclear": marker[labels],
        "cytoplasm": marker[cells] * np.where(labels, 0.1, 1),
        "membrane": marker[cells] * ndimage.binary_dilation(find_boundaries(cells)) * (labels == 0),
        "eosin": np.where(labels, 0.1, 0.35 * tissue),
    }[kind] * texture()
    densities = ndimage.gaussian_filter(np.dstack([first, second]), (0.7, 0.7, 0))
    vectors = np.array(vectors or (BLUE, PINK if kind == "eosin" else BROWN))
    light = glass * 10 ** -(densities @ (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)))
    rgb = random.normal(light, 1.5).round().clip(0, 255).astype(np.uint8)
    return Slide(rgb, labels, densities, grades)
