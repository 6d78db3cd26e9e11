"""A small, smooth copy of the frame around each target, and sampling a window from it."""

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Pixels, Singles
from napari_meanshift.follow.compiling import entry, helper
from napari_meanshift.follow.lattice import REACH, STEPS, Lattice
from napari_meanshift.follow.state import Records, Scratch

PATCH = np.dtype(
    [
        ("corner", np.int64, 3),  # The first pixel; a margin of one cell may overhang the frame.
        ("cell", np.int64, 3),  # Pixels averaged into one value.
        ("sides", np.int64, 3),  # In cells.
        ("low", np.float64, 3),  # The part that may be sampled, in cells.
        ("high", np.float64, 3),
        ("volume", np.int64),  # The number of cells.
        ("start", np.int64),  # Where its values lie among those of a batch.
    ]
)
_SLACK = 0.4 / REACH
"""Room for a window to move, in its own radii. Further out it merely loses part of its rim."""
_WIDEST_STEP = 2.25
"""In cells. A wider lattice step would pass over pixels that the smoothing does not reach."""


@entry
def plan_patches(tracks: Records, frame_shape: Indices, patches: Records) -> None:
    """Lay a patch over each window, both where it was and where it is heading."""
    for n in range(len(tracks)):
        pose, velocity, patch = tracks[n].pose, tracks[n].velocity, patches[n]
        slack = _SLACK if tracks[n].age else 4 * _SLACK  # A new window may be widened.
        patch.volume = 1
        for a in range(3):
            reach = np.sqrt(pose[a, 0] ** 2 + pose[a, 1] ** 2 + pose[a, 2] ** 2)
            cell = int(reach / (STEPS * _WIDEST_STEP)) + 1
            half = reach * (1 + slack) + abs(velocity[a, 3]) / 2
            middle, last = pose[a, 3] + velocity[a, 3] / 2, frame_shape[a] - 1
            first = int(min(max(middle - half, 0), last))
            cells = (int(min(max(middle + half, 0), last)) - first) // cell + 1
            margin = 1 if last else 0
            patch.corner[a] = first - margin * cell
            patch.cell[a] = cell
            patch.sides[a] = cells + 2 * margin
            patch.low[a] = margin
            patch.high[a] = margin + cells - 1
            patch.volume *= patch.sides[a]


@entry
def cut_patches(
    pixels: Pixels, corner: Indices, zeros: Doubles, patches: Records, values: Singles
) -> None:
    """Fill `values` (channels, cells) from `pixels` (C, Z, Y, X), which starts at `corner`.

    Each target's `zeros` are subtracted first, so that an offset costs no precision.
    """
    for n in range(len(patches)):
        patch = patches[n]
        for c in range(len(pixels)):
            cells = values[c, patch.start : patch.start + patch.volume]
            if patch.cell[0] * patch.cell[1] * patch.cell[2] == 1:
                _copy_cells(pixels[c], corner, zeros[n, c], patch, cells)
            else:
                _average_cells(pixels[c], corner, zeros[n, c], patch, cells)


@entry
def smooth_patches(patches: Records, values: Singles, spare: Singles) -> None:
    for n in range(len(patches)):
        patch = patches[n]
        depth, height, width = patch.sides[0], patch.sides[1], patch.sides[2]
        for c in range(len(values)):
            cells = values[c, patch.start : patch.start + patch.volume]
            _smooth(cells, spare, 1, patch.volume)
            _smooth(spare, cells, width, patch.volume)
            if depth > 1:
                _smooth(cells, spare, width * height, patch.volume)
                _smooth(spare, cells, 0, patch.volume)


@helper
def _copy_cells(
    pixels: Pixels, corner: Indices, zero: float, patch: np.record, cells: Singles
) -> None:
    """Each cell is one pixel. The frame's edge repeats in the margin beyond it."""
    depth, height, width = pixels.shape
    top, left, length = patch.corner[1] - corner[1], patch.corner[2] - corner[2], patch.sides[2]
    start, stop = max(left, 0), min(left + length, width)
    for k in range(patch.sides[0]):
        z = min(max(patch.corner[0] - corner[0] + k, 0), depth - 1)
        for j in range(patch.sides[1]):
            line = pixels[z, min(max(top + j, 0), height - 1)]
            row = (k * patch.sides[1] + j) * length
            source, result = np.uint64(start), np.uint64(row + start - left)
            for i in range(np.uint64(stop - start)):
                cells[result + i] = line[source + i] - zero
            cells[row], cells[row + length - 1] = line[start] - zero, line[stop - 1] - zero


@helper
def _average_cells(
    pixels: Pixels, corner: Indices, zero: float, patch: np.record, cells: Singles
) -> None:
    """Each cell is the mean of its finite pixels. The frame's edge repeats beyond it."""
    depth, height, width = pixels.shape
    deep, high, wide = patch.cell[0], patch.cell[1], patch.cell[2]
    for n in range(patch.sides[0] * patch.sides[1]):
        front = patch.corner[0] - corner[0] + n // patch.sides[1] * deep
        top = patch.corner[1] - corner[1] + n % patch.sides[1] * high
        for i in range(patch.sides[2]):
            left = patch.corner[2] - corner[2] + i * wide
            total, count = 0.0, 0
            for z in range(front, front + deep):
                for y in range(top, top + high):
                    line = pixels[min(max(z, 0), depth - 1), min(max(y, 0), height - 1)]
                    for x in range(left, left + wide):
                        value = line[min(max(x, 0), width - 1)] - zero
                        if np.isfinite(value):
                            total += value
                            count += 1
            cells[n * patch.sides[2] + i] = total / count


@helper
def _smooth(source: Singles, result: Singles, stride: int, size: int) -> None:
    """Weights of 1, 2, 1 along one axis of a flat patch. Only its margin comes out wrong."""
    middle, after, inner = source[stride:], source[2 * stride :], result[stride:]
    for i in range(size - 2 * stride):
        inner[i] = np.float32(0.25) * (source[i] + after[i]) + np.float32(0.5) * middle[i]
    for i in range(stride):
        result[i] = source[i]
        result[size - 1 - i] = source[size - 1 - i]


@helper
def sample_window(
    values: Singles,
    patch: np.record,
    pose: Doubles,
    levels: Records,
    lattice: Lattice,
    scratch: Scratch,
) -> None:
    """Interpolate the window at `pose` into `scratch.samples`, as (value − level) × scale.

    `scratch.valid` is 0, as is the sample, outside the patch and near pixels that are not finite.
    """
    points, cells, fractions, valid = (
        lattice.points,
        scratch.cells,
        scratch.fractions,
        scratch.valid,
    )
    count = len(valid)
    for i in range(count):
        cells[i] = 0
        valid[i] = 1
    for a in range(lattice.first_axis, 3):
        cell, length = patch.cell[a], np.uint32(patch.sides[a])
        centre = np.float32((pose[a, 3] - patch.corner[a] - (cell - 1) / 2) / cell)
        dz, dy = np.float32(pose[a, 0] / cell), np.float32(pose[a, 1] / cell)
        dx = np.float32(pose[a, 2] / cell)
        low, high = np.float32(patch.low[a]), np.float32(patch.high[a])
        for i in range(count):
            place = centre + dz * points[0, i] + dy * points[1, i] + dx * points[2, i]
            inside = place if place > low else low
            inside = inside if inside < high else high
            whole = np.int32(inside)
            valid[i] = valid[i] if inside == place else np.float32(0)
            fractions[a, i] = inside - np.float32(whole)
            cells[i] = cells[i] * length + np.uint32(whole)
    width = patch.sides[2]
    for c in range(len(values)):
        plane, samples = values[c, patch.start :], scratch.samples[c]
        _interpolate(plane, width, scratch, samples)
        if lattice.first_axis == 0:
            _interpolate(plane[width * patch.sides[1] :], width, scratch, scratch.spare)
            for i in range(count):
                samples[i] += fractions[0, i] * (scratch.spare[i] - samples[i])
        level, scale = np.float32(levels[c].level), np.float32(levels[c].scale)
        for i in range(count):
            value = (samples[i] - level) * scale
            valid[i] = valid[i] if abs(value) < np.float32(1e15) else np.float32(0)
            samples[i] = value if valid[i] > 0 else np.float32(0)


@helper
def _interpolate(plane: Singles, width: int, scratch: Scratch, samples: Singles) -> None:
    right, below, below_right = plane[1:], plane[width:], plane[width + 1 :]
    cells, down, across = scratch.cells, scratch.fractions[1], scratch.fractions[2]
    for i in range(len(samples)):
        at = cells[i]
        upper = plane[at] + across[i] * (right[at] - plane[at])
        lower = below[at] + across[i] * (below_right[at] - below[at])
        samples[i] = upper + down[i] * (lower - upper)
