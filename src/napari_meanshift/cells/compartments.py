"""The sums over each cell's nucleus and cytoplasm. Nuclei go to cells by overlap, not by number."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Indices, Pixels
from napari_meanshift.core.boxes import Box, Grid, Index, corner_of, within
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.operation import Context
from napari_meanshift.measure.label_checks import check_not_a_mask
from napari_meanshift.measure.measure_passes import (
    label_numbers,
    summing_grid,
    summing_lattice,
    with_densities,
)
from napari_meanshift.measure.moments import RegionSums, block_parts, combined, joined, rows_of
from napari_meanshift.stains.unmixing import Unmixing
from napari_meanshift.tiling.running import run


class Compartments(NamedTuple):
    """Each `label` here is that of a cell. Frames count from 0."""

    nucleus: RegionSums
    """Of a cell's own nuclei, as far as they lie in it."""
    cytoplasm: RegionSums
    """Of its pixels that lie in no nucleus at all."""
    owners: pd.DataFrame
    """The `frame` and `label` of the cell that each `nucleus` belongs to, the largest first."""


def sum_compartments(
    cells: Image, nuclei: Image, image: Image | None, unmixing: Unmixing | None, context: Context
) -> Compartments:
    lattice = summing_lattice(cells)

    def call(box: Box) -> Call:
        values = image and image.read(box)
        return Call(_sum_tile, cells.read(box), nuclei.read(box), values, lattice, unmixing)

    calls = map(call, summing_grid(image or cells, context).boxes())
    blocks = {}
    for tile in run("measuring nuclei and cytoplasm", calls, context.progress):
        blocks.update(tile)
    ordered = [blocks.pop(index) for index in lattice.indices()]
    parts = joined(ordered)
    nucleus = np.concatenate([block["nucleus"] for block in ordered])
    of_nuclei = combined(rows_of(parts | {"label": nucleus}, nucleus > 0))
    check_not_a_mask(nuclei, of_nuclei, may_be_one=nuclei.is_labels)

    overlaps = pd.DataFrame({name: parts[name] for name in ("frame", "label", "count")})
    overlaps["nucleus"] = nucleus
    owners = _owners(overlaps)
    is_own = pd.MultiIndex.from_frame(overlaps[owners.columns]).isin(
        pd.MultiIndex.from_frame(owners)
    )
    sums = (combined(rows_of(parts, rows)) for rows in (is_own, nucleus == 0))
    return Compartments(next(sums), next(sums), owners)


def _owners(overlaps: pd.DataFrame) -> pd.DataFrame:
    """A nucleus belongs to the cell with most of it, unless more of it lies outside all cells."""
    keys = ["frame", "nucleus", "label"]
    totals = overlaps[overlaps["nucleus"] > 0].groupby(keys, as_index=False)["count"].sum()
    # At a tie, any cell wins over the background, and the one with the nucleus's number first.
    totals["rank"] = (totals["label"] == 0).astype(int) - (totals["label"] == totals["nucleus"])
    ranked = totals.sort_values(["count", "rank", *keys], ascending=[False, *[True] * 4])
    best = ranked.drop_duplicates(["frame", "nucleus"])
    return best.loc[best["label"] > 0, keys]


def _sum_tile(
    cells: Patch, nuclei: Patch, image: Patch | None, lattice: Grid, unmixing: Unmixing | None
) -> dict[Index, RegionSums]:
    """For each block, a part for each pair of a cell's `label` and a `nucleus` that overlap."""
    first, second = label_numbers(cells), label_numbers(nuclei)
    values = cells.values[:0] if image is None else image.values
    blocks = {}
    for index in lattice.touching(cells.box):
        block = lattice.box(index)
        part = within(block, cells.box)[1:]
        numbers, pairs = _numbered_pairs(first[part], second[part])
        sums = block_parts(numbers, with_densities(values[:, *part], unmixing), corner_of(block))
        sums["label"], sums["nucleus"] = pairs[sums["label"]].T
        blocks[index] = sums
    return blocks


def _numbered_pairs(first: Pixels, second: Pixels) -> tuple[Indices, Indices]:
    """Each pixel's row in a list of the pairs of labels. Row 0 is that of two zeros."""
    a, b = first.ravel(), second.ravel()
    begins = np.flatnonzero(np.append(True, (a[1:] != a[:-1]) | (b[1:] != b[:-1])))
    (of_a, in_a), (of_b, in_b) = (
        np.unique(np.append(0, x[begins].astype(np.int64)), return_inverse=True) for x in (a, b)
    )
    codes, rows = np.unique(in_a * len(of_b) + in_b, return_inverse=True)
    pairs = np.column_stack([of_a[codes // len(of_b)], of_b[codes % len(of_b)]])
    return np.repeat(rows[1:], np.diff(begins, append=a.size)).reshape(first.shape), pairs
