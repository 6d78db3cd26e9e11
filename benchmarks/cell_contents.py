"""Ratios and spot counts in generated cells, and the ratios in two real wells.

python -m benchmarks.cell_contents [--picture wells.png]
"""

import argparse

import numpy as np
import pandas as pd
import tifffile
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import napari_meanshift as ms
from benchmarks.common import data_folder, print_table
from napari_meanshift.samples.cultured import CHANNELS, cultured_cells

SCENES = {
    "2D": ("cytoplasm", {}),
    "2D, no blur or offset": ("cytoplasm", {"blur": 0, "offset": 0}),
    "2D, five cells": ("cytoplasm", {"shape": (256, 256), "n_cells": 5}),
    "2D, camera offset 500": ("cytoplasm", {"offset": 500}),
    "2D, confluent": ("membrane", {"confluent": True}),
    "3D": ("cytoplasm", {"shape": (32, 192, 192)}),
    "2D, true outlines": ("", {}),
}
OFFSET, PARTS = 5, ("nucleus_core", "cytoplasm_intensity")
SEEDS = range(10, 14)
WELLS = {"A01": "01-A-01", "A12": "12-A-12"}


def measured(stain, seed, **scene):
    """A row for each true cell, with what was measured in the cell over its nucleus."""
    drawn = cultured_cells(seed=seed, **{"offset": OFFSET} | scene)
    image, channel = drawn.sample().calibrated(), stain if stain in CHANNELS else "reporter"
    cells, nuclei = drawn.cells, "nuclei" if stain else drawn.nuclei
    if stain:
        cells = ms.segment_cells(image, stain=stain, nuclei=nuclei, channels=channel)
    table = ms.measure_cells(cells, image, nuclei=nuclei, spots="spots").set_index("label")
    # A confluent field has no background to measure, so the camera's offset stands in.
    core, outer = (table[f"{x}_mean-reporter"] - OFFSET for x in PARTS)
    table["corrected_ratio-reporter"] = table["corrected_ratio-reporter"].fillna(core / outer)
    pixels = pd.Series(np.asarray(cells)[drawn.nuclei > 0]).groupby(drawn.nuclei[drawn.nuclei > 0])
    found = table.reindex(pixels.agg(lambda labels: labels.mode()[0])).set_axis(drawn.table.index)
    return found.join(drawn.table.add_prefix("true_"))


def scene_row(name, stain, scene):
    table = pd.concat(measured(stain, seed, **scene) for seed in SEEDS)
    row = [name, stain, len(table)]
    for column in ("nucleus_to_cytoplasm-reporter", "corrected_ratio-reporter"):
        errors = (table[column] / table["true_ratio"] - 1).abs()
        row.append(f"{errors.median():.1%}, {np.mean(errors < 0.05):.0%}")
    return [*row, f"{np.mean(table['n_spots'] == table['true_n_spots']):.1%}"]


def position_row(name, image, truth, spacing=None):
    letters = [*"zyx"[-image.ndim :]]
    distances = cdist(ms.measure_spots(0, image, spacing=spacing)[letters], truth[letters])
    paired = distances[linear_sum_assignment(distances.clip(max=3))]
    return [name, np.sum(paired < 3), f"{np.median(paired[paired < 3]):.2f}"]


def position_rows():
    for name, shape in (("generated, 2D", (512, 512)), ("generated, 3D", (32, 192, 192))):
        drawn = cultured_cells(shape, seed=SEEDS[0])
        yield position_row(name, drawn.channel("spots"), drawn.spots, drawn.spacing)
    for path in sorted((data_folder() / "spots").glob("*_img.tif")):
        name = path.name.removesuffix("_img.tif")
        truth = pd.read_csv(path.with_name(f"{name}_points.csv"))
        yield position_row(name, tifffile.imread(path), truth)


def well(name):
    """Its reporter, its cells, its nuclei, and its table."""
    folder = data_folder() / "assays" / "translocation"
    image = np.stack([tifffile.imread(folder / f"Channel {n}-{name}-00.tif") for n in (2, 1)])
    cells = ms.segment_cells(image, stain="cytoplasm", nuclei=0, axes="CYX")
    table = ms.measure_cells(cells, image, nuclei=0, axes="CYX")
    return image[1], cells, ms.segment_objects(image[0], split=0.85, tightness=0.5), table


def well_row(name, table):
    ratios = (table[f"{x}-1"] for x in ("nucleus_to_cytoplasm", "corrected_ratio"))
    quartiles = (x.quantile([0.5, 0.25, 0.75]) for x in ratios)
    return [name, len(table), *("{:.2f} ({:.2f} to {:.2f})".format(*x) for x in quartiles)]


def draw(wells, path):
    import matplotlib.pyplot as plt
    from skimage.segmentation import find_boundaries

    figure, axes = plt.subplots(1, 3, figsize=(15, 5), layout="constrained")
    for axis, (name, (reporter, cells, nuclei, table)) in zip(axes, wells.items(), strict=False):
        part = tuple(slice(n // 2 - 200, n // 2 + 200) for n in reporter.shape)
        picture = np.dstack([(reporter[part] / np.quantile(reporter, 0.999)).clip(0, 1)] * 3)
        picture[find_boundaries(nuclei[part], mode="inner")] = 0, 0.7, 1
        picture[find_boundaries(cells[part], mode="inner")] = 1, 0.8, 0
        axis.imshow(picture)
        axis.set(title=name, xticks=[], yticks=[])
        axes[2].hist(table["nucleus_to_cytoplasm-1"], np.arange(0, 4, 0.05), alpha=0.6, label=name)
    axes[2].set(xlabel="nucleus_to_cytoplasm", ylabel="cells")
    axes[2].legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="where to save the wells' outlines and histograms")
    picture = parser.parse_args().picture
    print_table(
        "Generated cells, nothing set but the stain: median error, and share of cells within 5%",
        ["scene", "stain", "cells", "`nucleus_to_cytoplasm`", "`corrected_ratio`", "count right"],
        (scene_row(name, *scene) for name, scene in SCENES.items()),
    )
    print_table("Spots' centres", ["image", "spots", "median error in pixels"], position_rows())
    wells = {name: well(file) for name, file in WELLS.items()}
    print_table(
        "Translocation wells: median and quartiles",
        ["well", "cells", "`nucleus_to_cytoplasm`", "`corrected_ratio`"],
        (well_row(name, found[-1]) for name, found in wells.items()),
    )
    if picture:
        draw(wells, picture)


if __name__ == "__main__":
    main()
