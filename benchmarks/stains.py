"""Nuclei and positive shares on H-DAB slides that are made by restaining real H&E tiles.

python -m benchmarks.stains
"""

import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels

import napari_meanshift as ms
from benchmarks.common import print_table
from benchmarks.objects import cases
from benchmarks.score import instance_f1

VECTORS = np.array([[0.70, 0.65, 0.29], [0.25, 0.52, 0.82]])


def restained(image, truth, share, is_nuclear):
    """The tile's own haematoxylin, with DAB in or around that share of its labelled nuclei."""
    random = np.random.default_rng(0)
    blue = 0.4 * ms.separate_stains(image).array[..., 0].clip(0)
    is_positive = np.r_[False, random.random(truth.max()) < share]
    amounts = is_positive * random.uniform(0.4, 0.9, len(is_positive))
    marked = amounts[truth] if is_nuclear else amounts[expand_labels(truth, 6)] * (truth == 0)
    brown = ndimage.gaussian_filter(marked, 1) * (0.5 + 0.5 * blue / blue[truth > 0].mean())
    blue = blue * (1 - brown.clip(max=0.8) * is_nuclear)
    light = random.normal(240 * 10 ** -(np.dstack([blue, brown]) @ VECTORS), 1.5)
    return light.round().clip(0, 255).astype(np.uint8), is_positive[np.unique(truth)[1:]].mean()


def row(share, is_nuclear):
    results = []
    for image, truth, _ in cases("monuseg"):
        rgb, true_share = restained(image, truth, share, is_nuclear)
        parameters = ms.estimate_object_parameters(rgb, dark=True)
        labels = ms.segment_objects(rgb, **parameters)
        found = ms.score_stain(ms.measure_regions(labels, rgb), 0.2)["positive_share"][0]
        unseparated = ms.segment_objects(rgb, dark=True, stains="none")
        scores = instance_f1(labels, truth), instance_f1(unseparated, truth)
        results.append([parameters["nuclear_marker"], *scores, true_share * is_nuclear, found])
    nuclear, *means = np.mean(results, axis=0)
    place = f"{'in' if is_nuclear else 'around'} {share:.0%} of nuclei"
    return [place, f"{nuclear * len(results):.0f} of {len(results)}", *(f"{x:.2f}" for x in means)]


def main():
    print_table(
        "Restained monuseg tiles, nothing given but dark=True",
        ["DAB", "taken for nuclear", "F1", "F1, no stains", "true share", "share found"],
        (row(share, is_nuclear) for is_nuclear in (True, False) for share in (0.05, 0.4, 0.9)),
    )


if __name__ == "__main__":
    main()
