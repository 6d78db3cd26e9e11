"""Cells grown from their nuclei, beside a ring and a seeded watershed in Li's mask.

python -m benchmarks.growth
"""

from functools import cache

import numpy as np
import tifffile
from scipy import ndimage
from skimage.filters import gaussian, threshold_li
from skimage.segmentation import expand_labels, watershed
from skimage.transform import rescale, resize

import napari_meanshift as ms
from benchmarks.blemishes import BLEMISHES
from benchmarks.common import best_time, data_folder, movies_folder, print_table
from benchmarks.score import instance_f1, labelled_cases
from napari_meanshift.samples.cultured import cultured_cells

SEED_DIAMETER = 24
PHASE, MSC = "phase_nuclei", "Fluo-C2DL-MSC/01"
STAINS = {PHASE: "phase", MSC: "cytoplasm"}


@cache
def cases(name):
    """The stain, the nuclei and the true cells of each image."""
    if name == MSC:
        return list(movie_cases(movies_folder() / MSC))
    return [
        (image[0], nuclei_in(image[1]), truth)
        for _, image, truth in labelled_cases(data_folder() / "cells" / PHASE)
    ]


def nuclei_in(channel):
    """Those that `segment_cells` finds when it is given the channel."""
    return ms.segment_objects(channel, split=0.85)


def movie_cases(frames):
    truths = frames.with_name(f"{frames.name}_GT")
    for path in sorted((truths / "SEG").glob("man_seg*.tif")):
        frame = path.stem.removeprefix("man_seg")
        markers = tifffile.imread(truths / "TRA" / f"man_track{frame}.tif")
        yield tifffile.imread(frames / f"t{frame}.tif"), discs_in(markers), tifffile.imread(path)


def discs_in(markers):
    """A stand-in for a nucleus at the thickest part of each marker, which is nearly a cell."""
    centres = np.zeros_like(markers)
    for label, box in enumerate(ndimage.find_objects(markers), 1):
        if box:
            depths = ndimage.distance_transform_edt(np.pad(markers[box] == label, 1))[1:-1, 1:-1]
            centres[box][np.unravel_index(depths.argmax(), depths.shape)] = label
    return expand_labels(centres, SEED_DIAMETER / 2)


def mean_f1(name, grower, changed=lambda *case: case):
    """At IoU 0.5 and 0.75. In the partly outlined movie, only cells seeded in an outline count."""
    scores = []
    for case in cases(name):
        image, nuclei, truth = changed(*case)
        cells = grower(image, nuclei, STAINS[name])
        if name == MSC:
            cells = cells * np.isin(cells, nuclei[truth > 0])
        scores.append([instance_f1(cells, truth, iou) for iou in (0.5, 0.75)])
    return tuple(np.mean(scores, axis=0))


def grown(image, nuclei, stain):
    return ms.segment_cells(image, stain=stain, nuclei=nuclei)


def ring(distance):
    return lambda image, nuclei, stain: expand_labels(nuclei, distance)


def li_watershed(sigma, by_distance):
    def grower(image, nuclei, stain):
        smooth = gaussian(image, sigma, preserve_range=True)
        heights = ndimage.distance_transform_edt(nuclei == 0) if by_distance else -smooth
        return watershed(heights, nuclei, mask=(smooth > threshold_li(smooth)) | (nuclei > 0))

    return grower


def shown(scores):
    return "{:.3f} / {:.3f}".format(*scores)


def peer_row(name):
    rings = (ring(distance) for distance in (8, 12, 16, 20, 28))
    sheds = (li_watershed(sigma, by_distance) for sigma in (1, 2, 4) for by_distance in (0, 1))
    best = (max(mean_f1(name, peer) for peer in peers) for peers in ([grown], rings, sheds))
    return [name, *map(shown, best)]


def f1_from_channels():
    """The nuclei's diameter is then that of `segment_objects`, and not measured on their labels."""
    scores = []
    for _, image, truth in labelled_cases(data_folder() / "cells" / PHASE):
        cells = ms.segment_cells(image, stain="phase", nuclei=1, axes="CYX")
        scores.append([instance_f1(cells, truth, iou) for iou in (0.5, 0.75)])
    return tuple(np.mean(scores, axis=0))


def resized(zoom):
    def change(image, *labels):
        image = rescale(image, zoom, preserve_range=True)
        return image, *(resize(x, image.shape, 0, anti_aliasing=False) for x in labels)

    return change


def blemished(blemish):
    """The stain alone is blemished. Dust is no cell, so its label is dropped."""

    def change(image, nuclei, truth):
        width = int(nuclei.max()) + 1
        both = truth.astype(np.int64) * width + nuclei
        image, moved = blemish(image, both, np.random.default_rng(0))
        truth, nuclei = np.divmod(moved * (moved <= both.max()), width)
        return image, nuclei, truth

    return change


def ratio_row(name, **scene):
    culture = cultured_cells(**scene)
    image, labels = culture.channel("reporter"), culture.table.index
    cells = ms.segment_cells(
        image, stain="cytoplasm", nuclei=culture.nuclei, spacing=culture.spacing
    )
    inner, row = ndimage.mean(image, culture.nuclei, labels), [name, len(labels)]
    found, ideal = (
        inner / ndimage.mean(image, outlines * (culture.nuclei == 0), labels)
        for outlines in (cells, culture.cells)
    )
    drawn = culture.table["ratio"].to_numpy()
    for ratios in (found / ideal, found / drawn, ideal / drawn):
        row.append("{:.1%} / {:.1%}".format(*np.quantile(np.abs(ratios - 1), [0.5, 0.9])))
    return row


def time_row(shape, repeats):
    culture = cultured_cells(shape)
    image, nuclei = (np.tile(x, repeats) for x in (culture.channel("reporter"), culture.nuclei))
    given = {"nuclei": nuclei, "spacing": culture.spacing}
    times = (
        best_time(lambda stain=stain: ms.segment_cells(image, stain=stain, **given), 1)
        for stain in ("cytoplasm", "phase", "none")
    )
    return [" × ".join(map(str, image.shape)), *(f"{time:.1f}" for time in times)]


def main():
    print_table(
        "Mean F1 at IoU 0.5 / 0.75, nothing set but the stain; each peer at its best for the set",
        ["set", "segment_cells", "expand_labels", "Li, seeded watershed"],
        [
            *map(peer_row, STAINS),
            [f"{PHASE}, nuclei as a channel", shown(f1_from_channels()), "", ""],
        ],
    )
    changes = {"half the size": resized(0.5), "twice the size": resized(2)}
    changes |= {name: blemished(blemish) for name, blemish in BLEMISHES.items()}
    print_table(
        "The same from changed images, with the same nuclei",
        ["change", *STAINS],
        (
            [how, *(shown(mean_f1(n, grown, change)) for n in STAINS)]
            for how, change in changes.items()
        ),
    )
    print_table(
        "Error of the nucleus-to-cytoplasm ratio in generated cells: median / 90th percentile",
        [
            "field",
            "cells",
            "from that in true outlines",
            "from that before blur",
            "true outlines from that before blur",
        ],
        [
            ratio_row("sparse"),
            ratio_row("confluent", confluent=True),
            ratio_row("3D", shape=(24, 192, 192)),
        ],
    )
    print_table(
        "CPU seconds, from the nuclei's labels",
        ["image", "cytoplasm", "phase", "none"],
        [time_row((512, 512), (4, 4)), time_row((24, 128, 128), (2, 4, 4))],
    )


if __name__ == "__main__":
    main()
