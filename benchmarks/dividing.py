"""A 3D movie with known divisions, made of real nuclei that are cut from a labelled stack.

The nuclei keep their shape, texture and brightness. They move and divide as `samples.colony` says,
with the steps of HeLa cells, and crowd towards the middle. The stack's faces may cut them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import linalg, ndimage
from skimage.measure import regionprops
from skimage.segmentation import clear_border

from benchmarks.common import data_folder
from napari_meanshift.samples.colony import REACH, Colony, Look, draw

SOURCES = {
    "cells3d": ("cells3d/nuclei.tif", "cells3d/nuclei_labels_unverified.tif", (0.29, 0.26, 0.26)),
    "embryo3d": (
        "nuclei/embryo3d/8_cell_stage_img.tif",
        "nuclei/embryo3d/8_cell_stage_labels.tif",
        (2.18, 1.0, 1.0),
    ),
    "plant_nuclei3d": (
        "nuclei/plant_nuclei3d/1135_img.tif",
        "nuclei/plant_nuclei3d/1135_labels.tif",
        (0.284, 0.127, 0.127),
    ),
}
"""Each stack's image, labels and voxel size."""
_VOXEL = np.array([2.5, 1, 1]) / 18
"""In diameters of a nucleus."""
_LOOK_SIDE = 33


@dataclass
class DividingStack:
    frames: NDArray[np.uint16]
    """TZYX."""
    spacing: tuple[float, ...]
    labels: NDArray[np.uint16]
    """Each nucleus carries its track's id."""
    parents: dict[int, int]
    """Of every track; 0 for a founder."""


def dividing_stack(
    source: str = "cells3d",
    seed: int = 0,
    *,
    n_frames: int = 40,
    shape: tuple[int, int, int] = (28, 160, 160),
    n_founders: int = 30,
    photons: float = 30,
) -> DividingStack:
    """A typical nucleus starts at `photons` a voxel over 5 of background, and bleaches by 30%.

    The light also fades by 30% from the first slice to the last. A cell cycle takes 32 ± 4 frames.
    """
    random = np.random.default_rng(seed)
    looks, diameter = real_looks(source)
    extent = (np.array(shape) - 1) * _VOXEL
    room = np.array([np.full(3, 0.3), extent - 0.3])
    colony = Colony(
        looks,
        room,
        cycle=(32, 4),
        wander=0.09,
        flow=lambda cell: 0.008 * (extent / 2 - cell.centre),
        random=random,
    )
    frames, labels = np.empty((2, n_frames, *shape), np.uint16)
    depth_fading = np.linspace(1, 0.7, shape[0])[:, None, None]
    parents = {}
    history = list(colony.grow(random.uniform(*room, (n_founders, 3)), n_frames))
    for t, (cells, bleaching) in enumerate(
        zip(history, np.linspace(1, 0.7, n_frames), strict=True)
    ):
        parents |= {cell.track_id: cell.parent for cell in cells}
        levels = np.array([[cell.brightness] for cell in cells])
        (light,), labels[t] = draw(cells, levels, shape, _VOXEL)
        light = ndimage.gaussian_filter(light, 0.6) + 0.15 * ndimage.gaussian_filter(light, 4)
        counts = random.poisson(photons * bleaching * depth_fading * light + 5)
        frames[t] = np.rint(100 + 8 * counts + random.normal(0, 6, shape))
    return DividingStack(frames, tuple((_VOXEL * diameter).round(4).tolist()), labels, parents)


def real_looks(source: str) -> tuple[list[Look], float]:
    """The whole, convex nuclei of a stack, and their median diameter in the stack's unit."""
    image_name, labels_name, spacing = SOURCES[source]
    image = tifffile.imread(data_folder() / image_name).astype(np.float32)
    labels = tifffile.imread(data_folder() / labels_name)
    # Unsmoothed, the stack's own noise would mark each nucleus for the whole movie.
    image = ndimage.gaussian_filter(image, spacing[-1] / np.array(spacing))
    image = np.maximum(image - np.median(image[labels == 0]), 0)
    nuclei = [n for n in regionprops(clear_border(labels), image) if n.solidity > 0.85]
    diameter = np.median([n.equivalent_diameter_area for n in nuclei]) * np.cbrt(np.prod(spacing))
    image /= np.median([n.intensity_mean for n in nuclei])
    return [_look(n, image, labels, np.array(spacing) / diameter) for n in nuclei], float(diameter)


def _look(nucleus, image: NDArray, labels: NDArray, voxel: NDArray) -> Look:
    # The variance of a unit ball along any axis is a fifth.
    form = linalg.sqrtm(5 * np.cov((nucleus.coords * voxel).T)).real
    grid = np.moveaxis(np.indices((_LOOK_SIDE,) * 3), 0, -1) / (_LOOK_SIDE - 1) * 2 - 1
    places = np.moveaxis(REACH * grid @ form.T / voxel + nucleus.centroid, -1, 0)
    owners = ndimage.map_coordinates(labels, places, order=0)
    is_inside = ndimage.binary_fill_holes(owners == nucleus.label)
    # The blurred rim beyond the outline is kept, unless it is a neighbour's.
    rim = np.clip(1.25 - ndimage.distance_transform_edt(~is_inside) / 3, 0, 1)
    weights = ndimage.gaussian_filter(rim * (is_inside | (owners == 0)), 0.6)
    brightness = ndimage.map_coordinates(image, places, order=1) * weights
    inside = ndimage.gaussian_filter(is_inside.astype(np.float32), 0.8)
    return Look(brightness.astype(np.float32), inside, form)
