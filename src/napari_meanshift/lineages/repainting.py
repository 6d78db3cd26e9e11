"""The passes that carry out repairs: looking for absent objects, and painting the new labels."""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask, Pixels
from napari_meanshift.core.boxes import Box, corner_of, overlap, within
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.result import Tiles
from napari_meanshift.lineages.repairs import Absences, Cuts, Repairs
from napari_meanshift.measure.measure_passes import summing_lattice
from napari_meanshift.measure.moments import RegionSums
from napari_meanshift.tiling.workspace import Note, Workspace

_SHIFTS = 3
_AROUND = 2.0
"""The background is read within this many radii of where an object is expected."""
_LEAST_FREE, _LEAST_CONTRAST = 0.3, 0.25
"""The share of its outline that an object needs to itself, and of its contrast when last seen."""


def repainted(
    labels: Image,
    movie: Image,
    repairs: Repairs,
    sums: RegionSums,
    contrasts: Doubles,
    workspace: Workspace,
    progress: Progress,
) -> Tiles:
    """`labels` show the candidates, which have those `sums` and signed `contrasts`."""
    owners, cuts, absences = repairs
    tables = (owners + 1).astype(np.uint32)
    firsts = np.searchsorted(sums["frame"], np.arange(movie.length("T") + 1))
    cut_firsts = np.searchsorted(cuts.rows, firsts)

    def kept(box: Box) -> Call:
        first, stop = firsts[box[0].start : box[0].start + 2].tolist()
        own = slice(*cut_firsts[box[0].start : box[0].start + 2].tolist())
        planes = Cuts._make(column[own] for column in cuts)
        known, new = sums["label"][first:stop], tables[first:stop]
        return Call(_relabel, labels.read(box), known, new, first, planes, len(owners))

    def look(block: Box) -> Call:
        among = _within(absences, block)
        boxes = [
            _box_around(c, s, _AROUND, movie.grid_shape[1:])
            for c, s in zip(among.centres, among.spreads, strict=True)
        ]
        sides = zip(*boxes, strict=True)
        box = (block[0], *(slice(min(s.start for s in x), max(s.stop for s in x)) for x in sides))
        return Call(_look_for, among, contrasts[among.rows], kept(box), movie.read(box), boxes)

    lattice = summing_lattice(movie)
    blocks = (block for block in lattice.boxes() if len(_within(absences, block).rows))
    notes = list(workspace.run("looking for missed objects", map(look, blocks), progress))
    found = Absences._make(
        np.concatenate([column[:0], *(note[name] for note in notes)])
        for name, column in zip(Absences._fields, absences, strict=True)
    )

    def tile(box: Box) -> Call:
        own = slice(*np.searchsorted(found.frames, [box[0].start, box[0].stop]).tolist())
        first_label = 2 * len(owners) + own.start + 1
        return Call(
            _with_found, kept(box), box[1:], found.centres[own], found.spreads[own], first_label
        )

    return Tiles(lattice, tile, np.dtype(np.uint32))


def _within(absences: Absences, block: Box) -> Absences:
    rows = np.arange(*np.searchsorted(absences.frames, [block[0].start, block[0].stop]))
    pixels, stop = np.rint(absences.centres[rows]), [side.stop for side in block[1:]]
    is_inside = ((pixels >= corner_of(block[1:])) & (pixels < stop)).all(axis=1)
    return Absences._make(column[rows[is_inside]] for column in absences)


def _relabel(
    labels: Patch, known: Indices, table: Pixels, first: int, cuts: Cuts, count: int
) -> Pixels:
    """`known` and `table` are the old and new labels of the rows from `first`, of `count`."""
    numbers = labels.values[0]
    at = np.nonzero(numbers)
    rows = np.searchsorted(known, numbers[at]) + first
    new = table[rows - first]
    which = np.searchsorted(cuts.rows, rows)
    parted = np.flatnonzero(np.append(cuts.rows, -1)[which] == rows)
    pixels = np.array([axis[parted] for axis in at]).T + corner_of(labels.box[1:])
    sides = (pixels * cuts.normals[which[parted]]).sum(axis=1) < cuts.offsets[which[parted]]
    new[parted[sides]] += count
    result = np.zeros(numbers.shape, np.uint32)
    result[at] = new
    return result


def _look_for(
    absences: Absences, contrasts: Doubles, labels: Pixels, movie: Patch, boxes: list[Box]
) -> Note:
    """Those that the image shows after all, each at the mode that mean shift takes it to."""
    centres, is_found = absences.centres.copy(), np.zeros(len(boxes), bool)
    is_free = (labels == 0) & movie.usable()
    for i, box in enumerate(boxes):
        part = within(box, movie.box[1:])
        free, values = is_free[part], movie.values[:, *part].mean(axis=0, dtype=float)
        inside = _ellipsoid(box, centres[i], absences.spreads[i])
        if not (free & ~inside).any() or not np.isfinite(contrasts[i]) or not contrasts[i]:
            continue
        shares = np.where(free, values - np.median(values[free & ~inside]), 0) / contrasts[i]
        for _ in range(_SHIFTS):
            if (weights := shares.clip(0, 1) * inside).any():
                at = np.nonzero(weights)
                centres[i] = np.average(at, axis=1, weights=weights[at]) + corner_of(box)
                inside = _ellipsoid(box, centres[i], absences.spreads[i])
        own = inside & free
        is_found[i] = (
            own.sum() > _LEAST_FREE * inside.sum() and shares[own].mean() > _LEAST_CONTRAST
        )
    return {k: v[is_found] for k, v in absences._replace(centres=centres)._asdict().items()}


def _with_found(
    labels: Pixels, box: Box, centres: Doubles, spreads: Doubles, first_label: int
) -> Pixels:
    for label, (centre, spread) in enumerate(zip(centres, spreads, strict=True), first_label):
        part = overlap(_box_around(centre, spread, 1, [side.stop for side in box]), box)
        if all(side.start < side.stop for side in part):
            pixels = labels[within(part, box)]
            pixels[_ellipsoid(part, centre, spread) & (pixels == 0)] = label
    return labels


def _box_around(centre: Doubles, spread: Doubles, radii: float, shape: Sequence[int]) -> Box:
    reach = radii * np.sqrt(5 * spread.diagonal()) + 1
    starts, stops = np.floor(centre - reach).clip(0), np.ceil(centre + reach + 1).clip(max=shape)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))


def _ellipsoid(box: Box, centre: Doubles, spread: Doubles) -> Mask:
    """The pixels of a (Z, Y, X) box in the solid ellipse, or ellipsoid, of that covariance."""
    offsets = np.moveaxis(np.mgrid[box], 0, -1) - centre
    dimensions = np.count_nonzero(spread.diagonal() > 0.09)
    return (offsets @ np.linalg.inv(spread) * offsets).sum(axis=-1) <= dimensions + 2
