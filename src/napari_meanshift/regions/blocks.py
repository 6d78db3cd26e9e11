"""Segmenting one block of the fixed lattice into *pieces*, and stitching neighbouring blocks.

A block is segmented with a margin and then cropped, so both sides of a face have a view of whether
its pixels belong together. The lattice is part of the result's definition; the chunks are not.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_meanshift.blemishes.defects import without_defects
from napari_meanshift.core.arrays import Ids, Singles
from napari_meanshift.core.boxes import Box
from napari_meanshift.regions.fragments import absorb_small, flood, fragments
from napari_meanshift.regions.graph import energy, graph_of, region_totals
from napari_meanshift.regions.merging import merge_regions
from napari_meanshift.tiling.components import connected_components, group_pairs, relabel

BlockNotes = Mapping[str, Any]
"""By name: arrays of several dtypes, and the number `energy`."""

_LARGEST_FRAGMENT_MINIMUM = 256
"""Fragments must fit well inside the margin; a larger minimum size is met after stitching."""
_SPIKE = 12.0
"""In range radii. A lone pixel that stands out less is harmless, and may be a single photon."""


@dataclass(frozen=True)
class Grouping:
    """How modes become regions. `level` is the tree's finest, or the other methods' threshold."""

    method: str
    level: float
    min_size: int
    is_volume: bool
    steps: tuple[float, ...]
    """The size of a pixel along z, y and x, in spatial radii."""

    @property
    def is_tree(self) -> bool:
        return self.method == "tree"

    @property
    def block_side(self) -> int:
        return 128 if self.is_volume else 512

    @property
    def margin(self) -> int:
        return 1 if not self.is_tree else 8 if self.is_volume else 16


def segment_block(modes: Singles, core: Box, grouping: Grouping) -> tuple[Ids, BlockNotes]:
    """The pieces in the `core` of a block with its margin, and their graph and faces.

    `modes` is (Z, Y, X, channels); for the grouping "modes", three channels of positions follow.
    """
    values, positions = modes, None
    if grouping.method == "modes":
        values, positions = np.ascontiguousarray(modes[..., :-3]), modes[..., -3:]
    if grouping.is_tree and grouping.min_size > 1:
        values = _without_spikes(values)
    own_values, notes = np.ascontiguousarray(values[core]), {}

    if grouping.is_tree:
        parts, graph = fragments(values, min(grouping.min_size, _LARGEST_FRAGMENT_MINIMUM))
        count = len(graph.totals)
        notes["energy"] = energy(region_totals(own_values, parts[core].copy(), count))
        groups, _ = group_pairs(count, *merge_regions(graph, grouping.level).pairs.T)
    else:
        parts, count = flood(values, grouping.level, positions, grouping.steps)
        # Only a region that keeps out of the margin is known to be small.
        outside = parts.copy()
        outside[core] = -1
        reaches_out = np.bincount(outside[outside >= 0], minlength=count) > 0
        groups, _ = absorb_small(
            graph_of(values, parts, count), grouping.min_size, True, reaches_out
        )
    regions = relabel(parts, groups)

    pieces, count = connected_components(regions[core])
    notes |= {
        name: array.copy() for name, array in graph_of(own_values, pieces, count)._asdict().items()
    }
    for axis, side in enumerate(core):
        for name, own, across in (
            ("low", side.start, side.start - 1),
            ("high", side.stop - 1, side.stop),
        ):
            if 0 <= across < regions.shape[axis]:
                inner, outer = ((*core[:axis], i, *core[axis + 1 :]) for i in (own, across))
                notes[f"{name}_pieces{axis}"] = pieces.take(own - side.start, axis).ravel()
                notes[f"{name}_together{axis}"] = (regions[inner] == regions[outer]).ravel()
                if name == "high":
                    steps = np.linalg.norm(values[inner].astype(float) - values[outer], axis=-1)
                    notes[f"high_steps{axis}"] = steps.astype(np.float32).ravel()
    return pieces, notes


def _without_spikes(values: Singles) -> Singles:
    """A hot or dead pixel would make its whole region pass for textured, and so merge early."""
    mended = np.stack([without_defects(values[..., c]) for c in range(values.shape[3])], axis=-1)
    return np.where(np.abs(mended - values) > _SPIKE, mended, values)


def face_names(axis: int) -> tuple[list[str], list[str]]:
    """The notes that `stitch` needs of the lower block, and of the upper one."""
    lower = [f"high_{name}{axis}" for name in ("pieces", "together", "steps")]
    return lower, [f"low_{name}{axis}" for name in ("pieces", "together")]


def stitch(lower: BlockNotes, upper: BlockNotes, axis: int, grouping: Grouping) -> BlockNotes:
    """The borders between two blocks' pieces, and which of them join their pieces.

    In the tree, pieces join if both blocks put them together over more than half of the smaller
    one's area on the face: joining on any one pixel leaks. A flood needs just that one pixel.
    """
    lower_names, upper_names = face_names(axis)
    below, below_agrees, steps = (lower[name] for name in lower_names)
    above, above_agrees = (upper[name] for name in upper_names)
    touch = (below >= 0) & (above >= 0)
    pairs, border = np.unique(
        below[touch].astype(np.int64) << 32 | above[touch], return_inverse=True
    )
    ends = np.stack([pairs >> 32, pairs & 0xFFFFFFFF], axis=1).astype(np.int32)
    faces, steps, agreed = (
        np.bincount(border, weights, len(pairs))
        for weights in (None, steps[touch], (below_agrees & above_agrees)[touch])
    )
    areas = (
        np.bincount(side + 1)[end + 1] for side, end in zip((below, above), ends.T, strict=True)
    )
    needed = np.minimum(*areas) / 2 if grouping.is_tree else 0
    borders = np.stack([faces, steps], axis=1).astype(np.float32)
    return {"ends": ends, "borders": borders, "joins": agreed > needed}
