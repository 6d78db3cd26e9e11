"""`segment_objects` on real nuclei, beside Gauss, Otsu and watershed; and its speed.

python -m benchmarks.objects [quality | rules | speed | classes]
"""

import sys
from dataclasses import fields, replace
from functools import cache
from unittest.mock import patch

import dask
import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from skimage.color import rgb2hed
from skimage.feature import peak_local_max
from skimage.filters import gaussian, threshold_otsu
from skimage.segmentation import watershed

import napari_meanshift as ms
from benchmarks.common import best_time, data_folder, print_table
from benchmarks.score import foreground_dice, instance_f1, labelled_cases
from napari_meanshift.core.balls import ball_diameter, ball_size
from napari_meanshift.objects import blobs

SETS = {
    "dsb2018": {},
    "ctc_hela": {},
    "ctc_gowt1": {},
    "nih3t3": {},
    "plant_nuclei3d": {"spacing": (0.284, 0.127, 0.127)},
    "stardist3d": {},
    "monuseg": {"dark": True},
}


def pixel_lengths(spacing, dimensions):
    return np.ones(dimensions) if spacing is None else np.divide(spacing, min(spacing))


@cache
def cases(name):
    """Each image of a set, its true labels, and their median equivalent diameter."""
    found = []
    for _, image, truth in labelled_cases(data_folder() / "nuclei" / name):
        sizes = np.unique(truth[truth > 0], return_counts=True)[1]
        volumes = sizes * pixel_lengths(SETS[name].get("spacing"), truth.ndim).prod()
        found.append((image, truth, float(np.median(ball_diameter(volumes, truth.ndim)))))
    return found


def mean_f1(name, segmenter):
    return np.mean(
        [instance_f1(segmenter(image, d, **SETS[name]), truth) for image, truth, d in cases(name)]
    )


def otsu_watershed(image, diameter, dark=False, spacing=None):
    """The classical pipeline in scikit-image, with its lengths set from the diameter."""
    image = rgb2hed(image)[..., 0] if dark else image
    lengths = pixel_lengths(spacing, image.ndim)
    smooth = gaussian(image, diameter / 15 / lengths)
    inside = smooth > threshold_otsu(smooth)
    distance = ndimage.distance_transform_edt(inside, lengths)
    peaks = peak_local_max(distance, min_distance=round(diameter / 3), exclude_border=False)
    markers = np.zeros(image.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    labels = watershed(-distance, markers, mask=inside)
    sizes = np.bincount(labels.ravel()) * lengths.prod()
    return labels * (sizes > ball_size(diameter, image.ndim) / 8)[labels]


def quality():
    def unaided(image, diameter, **settings):
        return ms.segment_objects(image, **settings)

    segmenters = (otsu_watershed, ms.segment_objects, unaided)
    scores = {name: [mean_f1(name, each) for each in segmenters] for name in SETS}
    scores["mean of the first four"] = np.mean(list(scores.values())[:4], axis=0)
    print_table(
        "Mean F1 at IoU 0.5",
        ["set", "Otsu and watershed, given d", "given d", "nothing given"],
        ([name, *(f"{score:.2f}" for score in row)] for name, row in scores.items()),
    )


def rules():
    """Choose each constant on six sets, and score that choice on the seventh."""
    factors = (2 / 3, 1, 3 / 2)

    def scores_with(**changes):
        with patch.object(blobs, "RULES", replace(blobs.RULES, **changes)):
            return [mean_f1(name, ms.segment_objects) for name in SETS]

    default = scores_with()

    def row(rule):
        value = getattr(blobs.RULES, rule)
        scores = np.array(
            [default if f == 1 else scores_with(**{rule: value * f}) for f in factors]
        )
        chosen = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0)
        left_out = scores[chosen, range(len(SETS))]
        return [rule, value, *(f"{s:.3f}" for s in (*scores.mean(axis=1), left_out.mean()))]

    print_table(
        "Mean F1 over the seven sets, given d",
        ["constant", "value", "× 2/3", "as it is", "× 3/2", "chosen without the set"],
        (row(rule.name) for rule in fields(blobs.RULES)),
    )


def speed():
    image = tifffile.imread(data_folder() / "cells3d" / "nuclei.tif")
    spacing = (0.29, 0.26, 0.26)
    with dask.config.set(scheduler="synchronous"):
        diameter = ms.estimate_object_parameters(image, spacing=spacing)["diameter"]
        peer = best_time(lambda: otsu_watershed(image, diameter, spacing=spacing), 2)
        times = {
            "Gauss, Otsu and watershed": peer,
            "given d": best_time(lambda: ms.segment_objects(image, diameter, spacing=spacing), 2),
            "nothing given": best_time(lambda: ms.segment_objects(image, spacing=spacing), 2),
        }
    print_table(
        "cells3d on one thread",
        ["method", "seconds", "ratio"],
        ([name, f"{time:.2f}", f"{time / peer:.2f}"] for name, time in times.items()),
    )


def classes():
    rows = []
    for number, (image, truth, _) in enumerate(cases("monuseg"), 1):
        regions = ms.segment(image)
        table = ms.measure_regions(regions, image)
        three = ms.classify_regions(table, 3)
        dice = foreground_dice(ms.paint_classes(regions, table, three) == 1, truth)
        rows.append([number, three.nunique(), f"{dice:.2f}", ms.classify_regions(table).nunique()])
    header = ["tile", "classes with `n_classes=3`", "Dice of class 1 and nuclei", "classes unaided"]
    print_table("Classes of regions in monuseg", header, rows)

    def seconds(count):
        many = pd.concat([table] * (count // len(table) + 1), ignore_index=True)[:count]
        return best_time(lambda: ms.classify_regions(many, 3), 2)

    few, many = seconds(10**5), seconds(10**6)
    print(f"\n100,000 regions: {few:.2f} s; a million: {many:.2f} s, {many / few:.1f} times that")


def main(topics=()):
    parts = {part.__name__: part for part in (quality, rules, speed, classes)}
    for topic in topics or ("quality", "speed", "classes"):
        parts[topic]()


if __name__ == "__main__":
    main(sys.argv[1:])
