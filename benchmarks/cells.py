"""`segment_cells` on real membranes, beside a tuned watershed; and its time and memory.

    python -m benchmarks.cells [quality | harder | large]

`large` runs the command on 1e9 voxels with 2 workers, and needs about 8 GB of disk.
"""

import sys
import tempfile
from functools import cache, partial
from itertools import product
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np
import tifffile
from scipy import ndimage
from skimage.morphology import h_minima
from skimage.segmentation import watershed

import napari_meanshift as ms
from benchmarks import blemishes
from benchmarks.common import data_folder, print_table
from benchmarks.large_data import command_for, cost_of
from benchmarks.score import instance_f1, labelled_cases
from napari_meanshift.core.balls import ball_diameter

SETS = {
    "cornea": ("cornea", {"dark": True}),
    "plant3d": ("plant3d", {}),
    "membrane_nuclei": ("membrane_nuclei", {"axes": "CYX", "nuclei": 1}),
    "the same, membrane alone": ("membrane_nuclei", {"axes": "CYX", "channels": 0}),
}


@cache
def cases(name):
    return [case[1:] for case in labelled_cases(data_folder() / "cells" / SETS[name][0])]


def score(labels, truth, iou=0.5):
    """In the volume, 0 stands for what nobody labelled."""
    return instance_f1(labels * (truth > 0) if truth.ndim == 3 else labels, truth, iou)


def minima_watershed(image, sigma, depth):
    """`depth` is a share of the image's range."""
    smooth = ndimage.gaussian_filter(image.astype(np.float32), sigma)
    minima = h_minima(smooth, depth * np.ptp(np.percentile(smooth, [1, 99])))
    return watershed(smooth, ndimage.label(minima, np.ones([3] * image.ndim))[0])


def tuned_watershed(name):
    """At the best of 12 settings for the set, each scaled by the true diameter."""

    def one(image, truth, width, depth):
        walls = image[0] if image.ndim > truth.ndim else image.astype(float)
        sizes = np.unique(truth[truth > 0], return_counts=True)[1]
        sigma = width * ball_diameter(np.median(sizes), truth.ndim)
        return score(
            minima_watershed(-walls if "dark" in SETS[name][1] else walls, sigma, depth), truth
        )

    settings = product((0.03, 0.06, 0.1), (0.01, 0.02, 0.05, 0.1))
    return max(np.mean([one(*case, *setting) for case in cases(name)]) for setting in settings)


def mean_f1(name, change=lambda *case: case, ious=(0.5,)):
    changed = (change(*case) for case in cases(name))
    found = [(ms.segment_cells(image, **SETS[name][1]), truth) for image, truth in changed]
    return [round(np.mean([score(*pair, iou) for pair in found]), 3) for iou in ious]


def quality():
    print_table(
        "Mean F1, with nothing set",
        ["set", "IoU 0.5", "IoU 0.75", "h-minima watershed, tuned for the set, IoU 0.5"],
        (
            [name, *mean_f1(name, ious=(0.5, 0.75)), round(tuned_watershed(name), 3)]
            for name in SETS
        ),
    )


def in_space(image, truth, value, elsewhere):
    return [elsewhere] * (image.ndim - truth.ndim) + [value] * truth.ndim


def resized(zoom, image, truth):
    if zoom < 1:  # As a camera with larger pixels would average.
        image = ndimage.gaussian_filter(image, in_space(image, truth, 0.5, 0))
    zooms = in_space(image, truth, zoom, 1)
    return ndimage.zoom(image, zooms, order=1), ndimage.zoom(truth, zoom, order=0)


def blurred(image, truth):
    return ndimage.gaussian_filter(image.astype(np.float32), in_space(image, truth, 1, 0)), truth


def blemished(blemish, image, truth):
    """Each channel or slice is padded, turned and lit alike, but has hot pixels of its own."""
    if image.ndim == 2:
        return blemish(image, truth, np.random.default_rng(0))
    seeds = range(len(image)) if blemish is blemishes.hot_pixels else [0] * len(image)
    randoms = map(np.random.default_rng, seeds)
    if truth.ndim == 2:
        pairs = [blemish(plane, truth, rng) for plane, rng in zip(image, randoms, strict=True)]
        return np.stack([plane for plane, _ in pairs]), pairs[0][1]
    image = blemishes._on_camera(image)
    with patch.object(blemishes, "_on_camera", np.copy):  # The slices keep one scale.
        if blemish is blemishes.bright_speck:  # One grain, and not one for each slice.
            middle = len(image) // 2
            image[middle] = blemish(image[middle], truth[middle], next(randoms))[0]
            return image, truth
        return tuple(map(np.stack, zip(*map(blemish, image, truth, randoms), strict=True)))


def harder():
    changes = {
        "as it is": lambda *case: case,
        "half the size": partial(resized, 0.5),
        "twice the size": partial(resized, 2),
        "blurred, σ 1": blurred,
        **{name: partial(blemished, blemish) for name, blemish in blemishes.BLEMISHES.items()},
    }
    print_table(
        "Mean F1 at IoU 0.5, with nothing set",
        ["change", *SETS],
        (
            [title, *(mean_f1(name, change)[0] for name in SETS)]
            for title, change in changes.items()
        ),
    )


def tiled_plant(voxels, folder):
    """Mirrored, so that walls go on from tile to tile."""
    (plant, _), side = cases("plant3d")[0], round(voxels ** (1 / 3))
    z, y, x = (np.pad(np.arange(n), (0, side), "symmetric")[:side] for n in plant.shape)
    planes, path = (plant[i][np.ix_(y, x)] for i in z), folder / f"plant-{side}.tif"
    tifffile.imwrite(path, planes, shape=(side,) * 3, dtype=plant.dtype, bigtiff=True)
    return path


def large():
    plant = cases("plant3d")[0][0]
    smooth = ndimage.gaussian_filter(plant.astype(np.float32), 2)
    markers = ndimage.label(h_minima(smooth, 2))[0]
    start = perf_counter()
    watershed(smooth, markers)
    peer = (perf_counter() - start) / plant.size

    def rows(folder):
        cost_of(command_for("cells", tiled_plant(8e6, folder))[0])  # Compiles.
        for voxels in 1e8, 1e9:
            command, output = command_for("cells", tiled_plant(voxels, folder))
            cost, count = cost_of(command), int(ms.open_image(output).data.max())
            yield f"{voxels:.0e}", f"{count:,}", cost, f"{cost.seconds / voxels / peer:.2f}"

    with tempfile.TemporaryDirectory() as folder:
        print_table(
            f"`cells`, file to file; the watershed's flooding alone takes {peer * 1e9:.0f} ns",
            ["voxels", "cells", "cost", "time for a voxel, over the watershed's"],
            rows(Path(folder)),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, harder, large)}
    for name in sys.argv[1:] or parts:
        parts[name]()
