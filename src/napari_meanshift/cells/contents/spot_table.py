"""The table of spots: where each lies, how bright it is, and in which cell."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_meanshift.cells.contents.spot_centres import reach_of, refined, window_of
from napari_meanshift.cells.contents.spot_finding import spot_channel
from napari_meanshift.core.arrays import Doubles, Pixels
from napari_meanshift.core.boxes import Grid, corner_of, grow
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.operation import Context
from napari_meanshift.measure.label_checks import check_not_a_mask, check_not_an_image
from napari_meanshift.measure.labelled import Labelled
from napari_meanshift.measure.measure_passes import label_numbers, sum_regions, summing_lattice
from napari_meanshift.measure.moments import RegionSums
from napari_meanshift.tiling.running import run

_OF_SHAPES = ("equivalent", "axis_", "elongation", "bbox", "touches")
"""Columns that say nothing about what is as small as the lens allows."""


def spot_table(
    labelled: Labelled, image: Image, diameter: float | None, context: Context
) -> pd.DataFrame:
    """`image` has the labels `spots` beside it, and perhaps `cells` and `nuclei`.

    A `diameter` is that of spots which were found in one of its channels.
    """
    spots = labels_beside(image, "spots")
    check_not_an_image(spots, of="spots")
    sums = sum_regions(spots, labelled.image, context)
    check_not_a_mask(spots, sums, may_be_one=spots.is_labels)
    located = _located(image, sums, diameter, context)

    table = labelled.table_of(sums)
    table = table.drop(columns=[name for name in table if name.startswith(_OF_SHAPES)])
    geometry, centres = labelled.labels.geometry, located["centre"] + labelled.first_pixel[1:]
    own = {"cell": located["cells"]} if "cells" in located else {}
    own |= {"in_nucleus": located["nuclei"] > 0} if "nuclei" in located else {}
    for number, letter in enumerate(geometry.spatial_axes):
        own[letter.lower()] = centres[:, "ZYX".index(letter)]
        table[f"centroid-{number}"] = own[letter.lower()] * geometry.pixel_size(letter)
    own |= {"height": located["height"]} if diameter else {}
    for place, (name, column) in enumerate(own.items(), 2):
        table.insert(place, name, column)
    return table


def labels_beside(image: Image, name: str) -> Image:
    """One of the further inputs, under the image's mask."""
    masks = {"mask": image.beside["mask"]} if "mask" in image.beside else {}
    return replace(image.beside[name], beside=masks)


def _located(
    image: Image, sums: RegionSums, diameter: float | None, context: Context
) -> dict[str, Pixels]:
    """Each spot's `centre` and `height`, and the label of the `cells` and `nuclei` there."""
    starts, shape = sums["position"] / sums["count"][:, None], image.grid_shape
    holders = {x: labels_beside(image, x) for x in ("cells", "nuclei") if x in image.beside}
    sigmas = window_of(diameter, shape[1:], image.steps) if diameter else np.zeros(3)
    lattice, halo = summing_lattice(image), (0, *(reach_of(sigmas) + 1).tolist())
    blocks = _blocks_of(np.column_stack([sums["frame"], starts]), lattice)

    def call(index: tuple[int, ...]) -> Call:
        box = grow(lattice.box(index), halo, shape)
        channel = spot_channel(image).read(box) if diameter else None
        labels = (each.read(box) for each in holders.values())
        return Call(_locate, starts[blocks[index]], sigmas, channel, *labels)

    located = {"centre": starts.copy(), "height": np.zeros(len(starts))}
    located |= {name: np.zeros(len(starts), np.int64) for name in holders}
    parts = run("locating spots", map(call, blocks), context.progress)
    for rows, part in zip(blocks.values(), parts, strict=True):
        for column, values in zip(located.values(), part, strict=True):
            column[rows] = values
    return located


def _blocks_of(points: Doubles, lattice: Grid) -> dict[tuple[int, ...], Pixels]:
    """The rows of the (T, Z, Y, X) `points` in each block that has any."""
    pairs = zip(lattice.edges, points.T, strict=True)
    indices = [np.searchsorted(cuts, along, side="right") - 1 for cuts, along in pairs]
    groups = pd.DataFrame(np.transpose(indices)).groupby([0, 1, 2, 3]).indices
    return {tuple(map(int, index)): rows for index, rows in groups.items()}


def _locate(
    starts: Doubles, sigmas: Doubles, channel: Patch | None, *holders: Patch
) -> list[Pixels]:
    centres, heights = starts, np.zeros(len(starts))
    if channel:
        corner = corner_of(channel.box)[1:]
        values = np.where(channel.usable(), channel.values[0], np.nan)
        centres, heights = refined(values, starts - corner, sigmas)
        centres = centres.clip(0, np.array(values.shape) - 1) + corner
    pixels = np.floor(centres + 0.5).astype(np.int64)
    found = (label_numbers(each)[*(pixels - corner_of(each.box)[1:]).T] for each in holders)
    return [centres, heights, *found]
