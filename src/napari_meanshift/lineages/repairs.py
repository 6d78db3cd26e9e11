"""From what time says about the candidates to changes of their labels, planned without pixels."""

from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask
from napari_meanshift.lineages.detections import Detections
from napari_meanshift.lineages.link_costs import LinkModel
from napari_meanshift.lineages.occupancy import Occupancy, find_occupancy
from napari_meanshift.lineages.plausibility import Mates, find_mates, worth_of
from napari_meanshift.tiling.components import group_pairs

_JOINED = 0.88
"""A piece that is no cell goes to its mate, if they are this near to one round body."""
_BRIEF = 8
"""Nor is a piece a cell if its track has fewer frames, and its mate's has more."""
_FEWEST_ALONE = 2
"""An object is cut only for cells that were seen alone so often, lest one slip be carried on."""


class Cuts(NamedTuple):
    """Planes that part objects, in (Z, Y, X) pixels. `normal @ pixel < offset` on one side."""

    rows: Indices
    normals: Doubles
    offsets: Doubles


class Absences(NamedTuple):
    """Where tracks should have an object, and have none. Sorted by frame, in (Z, Y, X) pixels."""

    frames: Indices
    centres: Doubles
    spreads: Doubles
    rows: Indices
    """Of the object as it was last seen."""


class Repairs(NamedTuple):
    owners: Indices
    """For each candidate, the one whose label it gets: mostly itself; -1 to drop it."""
    cuts: Cuts
    absences: Absences


def plan_repairs(
    seen: Detections, model: LinkModel, merits: Doubles, max_gap: int, min_frames: int
) -> Repairs:
    """`seen` are the objects where the images show them, and `merits` are in thresholds."""
    objects, links = model.objects, model.links(max_gap)
    mates = find_mates(objects, merits)
    seats = find_occupancy(model, links, worth_of(objects, merits, links, mates), min_frames)
    owners, is_shared = _owners(seats, mates)
    return Repairs(owners, _cuts(seen, seats, is_shared), _absences(seen, objects, seats))


def keeping(is_kept: Mask) -> Repairs:
    """No repairs but to drop the others."""
    rows, vectors = np.empty(0, np.int64), np.empty((0, 3))
    owners = np.where(is_kept, np.arange(len(is_kept)), -1)
    return Repairs(
        owners, Cuts(rows, vectors, np.empty(0)), Absences(rows, vectors, np.empty((0, 3, 3)), rows)
    )


def _owners(seats: Occupancy, mates: Mates) -> tuple[Indices, Mask]:
    """Whose label each candidate gets, and whether it is to be cut in two."""
    count, linked = len(mates.rows), np.flatnonzero(seats.earlier >= 0)
    is_taken = seats.is_taken.reshape(2, count)
    is_kept, is_shared = is_taken[0] | is_taken[1], is_taken[0] & is_taken[1]
    cells = group_pairs(2 * count, linked, seats.earlier[linked])[0].reshape(2, count)
    seen_alone = np.bincount(cells[is_taken & ~is_shared], minlength=2 * count)[cells]
    is_shared &= seen_alone.min(axis=0) >= _FEWEST_ALONE

    lasting, is_one_body = (seen_alone * is_taken).max(axis=0), mates.fullness > _JOINED
    # Two cells in an object whose other piece is left over are simply those two pieces.
    is_spare = ~is_kept & is_one_body & is_shared[mates.rows]
    is_kept[is_spare], is_shared[mates.rows[is_spare]] = True, False
    is_piece = (
        is_one_body & ~is_spare & ~is_shared & (lasting < lasting[mates.rows].clip(max=_BRIEF))
    )
    is_piece &= ~(is_piece | is_shared)[mates.rows]
    return np.where(is_piece, mates.rows, np.where(is_kept, np.arange(count), -1)), is_shared


def _cuts(seen: Detections, seats: Occupancy, is_shared: Mask) -> Cuts:
    """Two cells are parted as they lay in the nearest frame that shows them apart."""
    shared = np.flatnonzero(seats.is_taken[: len(seen)] & seats.is_taken[len(seen) :]).tolist()
    before = _seen_apart(shared, seats.earlier, len(seen))
    after = _seen_apart(shared[::-1], seats.later, len(seen))
    rows = np.array(sorted(before.keys() | after.keys()), np.int64)
    rows = rows[is_shared[rows]]
    nearest = [min(views[row] for views in (before, after) if row in views) for row in rows]
    _, first, second = np.array(nearest, np.int64).reshape(-1, 3).T
    # Fisher's direction, so that slender cells that lie side by side are cut lengthwise.
    between = (seen.places[first] - seen.places[second])[..., None]
    normals = np.linalg.solve(seen.spreads[first] + seen.spreads[second], between)[..., 0]
    widths = np.sqrt(np.einsum("ni,nij,nj->n", normals, seen.spreads[rows], normals))
    shares = seen.shares(first, second).clip(0.3, 0.7)
    offsets = (normals * seen.places[rows]).sum(axis=1) + 3.2 * widths * (0.5 - shares)
    return Cuts(rows, normals * seen.pixel @ np.eye(3)[seen.axes], offsets)


def _seen_apart(shared: list[int], beside: Indices, count: int) -> dict[int, tuple[int, int, int]]:
    """For objects with two cells: how many links away those are apart, and as which objects."""
    views: dict[int, tuple[int, int, int]] = {}
    for row in shared:
        first, second = beside[row], beside[count + row]
        if min(first, second) < 0:
            continue
        if first % count != second % count:
            views[row] = 1, first % count, second % count
        elif view := views.get(first % count):
            views[row] = view[0] + 1, view[1], view[2]
    return views


def _absences(seen: Detections, objects: Detections, seats: Occupancy) -> Absences:
    new = np.flatnonzero(seats.earlier[: len(seen)] >= 0)
    old = seats.earlier[new] % len(seen)
    missing = seen.frames[new] - seen.frames[old] - 1
    old, new = np.repeat(old, missing), np.repeat(new, missing)
    elapsed = np.arange(len(old)) - np.repeat(missing.cumsum() - missing, missing) + 1
    frames, shares = seen.frames[old] + elapsed, elapsed / (seen.frames[new] - seen.frames[old])
    places = objects.places[old] + shares[:, None] * (objects.places[new] - objects.places[old])
    shifts = np.zeros((seen.n_frames, len(seen.axes)))
    shifts[seen.frames] = seen.places - objects.places
    to_pixels = np.eye(3)[seen.axes] / seen.pixel[:, None]
    centres = (places + shifts[frames]) @ to_pixels
    spreads = to_pixels.T @ (seen.spreads[old] + seen.spreads[new]) / 2 @ to_pixels
    spreads += np.diag(~to_pixels.any(axis=0)) / 12
    is_wanted: Mask = ~seen.is_blank[frames] & np.isin(frames, seen.frames)
    order = np.flatnonzero(is_wanted)[np.argsort(frames[is_wanted], kind="stable")]
    return Absences(frames[order], centres[order], spreads[order], old[order])
