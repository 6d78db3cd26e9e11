"""The quality of the default filter and segmentation, on real data."""

from collections.abc import Sequence

import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter

import napari_meanshift as ms
from benchmarks import score
from benchmarks.common import data_folder, print_table

BLOCK_SIDE = 128
LEVELS = np.geomspace(4, 40, 41)
SIGMAS = np.arange(0.5, 3, 0.1)
STACKS = {
    "cells3d": ("cells3d/nuclei.tif", "cells3d/nuclei_labels_unverified.tif"),
    "plant_nuclei3d": (
        "nuclei/plant_nuclei3d/1135_img.tif",
        "nuclei/plant_nuclei3d/1135_labels.tif",
    ),
}


def majority_dice(labels: np.ndarray, truth: np.ndarray) -> float:
    """The foreground's Dice when each region takes the side that most of it lies on."""
    flat = labels.ravel()
    is_foreground = np.bincount(flat, truth.ravel() > 0) > np.bincount(flat) / 2
    return score.foreground_dice(is_foreground[labels], truth)


def seam_ratio(stacks: Sequence[np.ndarray]) -> float:
    """How often boundaries fall on the blocks' faces, against the 4 planes to either side."""
    on_faces = nearby = 0.0
    for labels in stacks:
        for axis in (1, 2):
            counts = np.moveaxis(np.diff(labels, axis=axis) != 0, axis, 0).sum(axis=(1, 2))
            for face in range(BLOCK_SIDE - 1, len(counts) - 4, BLOCK_SIDE):
                on_faces += counts[face]
                nearby += np.delete(counts[face - 4 : face + 5], 4).mean()
    return on_faces / nearby


def stack_row(name: str) -> tuple:
    image, truth = (tifffile.imread(data_folder() / path) for path in STACKS[name])
    labels = ms.segment(image)
    return name, labels.max(), f"{majority_dice(labels, truth):.3f}"


def bsds_row(name: str, **options: object) -> tuple:
    by_image = []
    for _, image, truths in score.bsds_cases(data_folder() / "bsds500"):
        tree = ms.segment_tree(image, **options)
        levels = {tree.count(level): level for level in LEVELS}
        scores = {n: score.region_scores(tree.cut(level), truths) for n, level in levels.items()}
        by_image.append([scores[tree.count(level)] for level in LEVELS])
    pri, vi, covering, _ = np.transpose(
        [score.pool_region_scores(s) for s in zip(*by_image, strict=True)]
    )
    return name, f"{pri.max():.3f}", f"{vi.min():.2f}", f"{covering.max():.3f}"


def main() -> None:
    print_table("segment with no parameters", ["stack", "regions", "Dice"], map(stack_row, STACKS))

    cells = tifffile.imread(data_folder() / STACKS["cells3d"][0])
    crops = [ms.segment(cells[:, offset:, offset:]) for offset in range(0, 120, 15)]
    print(f"\nBoundaries on block faces, cells3d at {len(crops)} offsets: {seam_ratio(crops):.2f}×")

    pairs = list(score.denoising_cases(data_folder() / "fmd"))
    before = np.mean([score.psnr(noisy, clean) for _, noisy, clean in pairs])
    after = np.mean([score.psnr(ms.filter_image(noisy), clean) for _, noisy, clean in pairs])
    print(f"\nfilter_image with no parameters on fmd: PSNR {before:.1f} to {after:.1f} dB")
    tuned = [
        max(score.psnr(gaussian_filter(noisy.astype(float), sigma), clean) for sigma in SIGMAS)
        for _, noisy, clean in pairs
    ]
    print(f"A Gaussian blur, tuned for each image on its clean twin: {np.mean(tuned):.1f} dB")

    settings = {
        "no parameters": {},
        "fast=True": {"fast": True},
        "radii 7 and 6.5": {"spatial_radius": 7, "range_radius": 6.5},
    }
    print_table(
        "segment_tree on bsds500, at the best single level for each score",
        ["settings", "PRI", "VI", "covering"],
        (bsds_row(name, **options) for name, options in settings.items()),
    )


if __name__ == "__main__":
    main()
