"""Small movies of discs whose true tracks are known."""

import numpy as np
from scipy import ndimage

RADIUS = 7
FOUND_WITH = {"diameter": 2 * RADIUS, "threshold": 20, "noise_floor": 3}
"""Given to save the time of estimating."""


def walks(n_frames=12, rows=3, columns=4, apart=34, step=1.0, seed=0):
    """(frames, cells, 2) centres that wander from the places of a jittered grid."""
    random = np.random.default_rng(seed)
    grid = (np.indices((rows, columns)).reshape(2, -1).T + 0.8) * apart
    grid = grid + random.uniform(-0.15, 0.15, grid.shape) * apart
    return grid + random.normal(0, step, (n_frames, *grid.shape)).cumsum(axis=0)


def drawn(paths, shape=(124, 158), radii=RADIUS):
    """Labels with cell i as i + 1. A NaN centre is not drawn; a pixel goes to the nearer cell."""
    radii = np.broadcast_to(radii, paths.shape[:2])
    labels, grid = np.zeros((len(paths), *shape), np.uint16), np.indices(shape)
    for frame, centres, sizes in zip(labels, paths, radii, strict=True):
        offsets = grid - centres[:, :, None, None]
        distances = np.nan_to_num(np.hypot(*offsets.swapaxes(0, 1)) / sizes[:, None, None], nan=9)
        frame[:] = (distances.argmin(axis=0) + 1) * (distances.min(axis=0) <= 1)
    return labels


def filmed(labels, levels=100, seed=0):
    """`levels` is one brightness, or that of each cell."""
    levels = np.append(0, np.broadcast_to(levels, labels.max()))
    light = ndimage.gaussian_filter(levels[labels].astype(float), 0.8, axes=(-2, -1))
    return np.rint(np.random.default_rng(seed).normal(200 + light, 2)).astype(np.uint16)


def dividing(at=8, n_frames=16):
    """The paths and radii of `walks`, in which cell 6 gives way to the cells 13 and 14."""
    paths = walks(n_frames)
    away = np.outer(np.linspace(6.5, 9, n_frames - at), (0, 1))
    daughters = np.full((n_frames, 2, 2), np.nan)
    daughters[at:] = paths[at:, 5, None] + np.stack([-away, away], axis=1)
    paths[at:, 5] = np.nan
    return np.concatenate([paths, daughters], axis=1), [*[RADIUS] * 12, 5, 5]


def shuffled(labels, seed=0):
    """The same objects, numbered anew in each frame."""
    random = np.random.default_rng(seed)
    return np.stack([np.append(0, random.permutation(labels.max()) + 1)[f] for f in labels])


def ids_at(lineages, paths):
    """For each cell, the set of labels that lie on its centre while it is in the field."""
    labels, ids = np.asarray(lineages.labels), []
    for path in np.rint(paths).swapaxes(0, 1):
        is_in = ((path >= 0) & (path < labels.shape[1:])).all(axis=1)
        ids.append(set(labels[np.flatnonzero(is_in), *path[is_in].astype(int).T].tolist()))
    return ids


def assert_each_keeps_an_id(lineages, paths):
    ids = ids_at(lineages, paths)
    assert [len(each) for each in ids] == [1] * len(ids)
    assert set().union(*ids) == set(lineages.tracks["track_id"]) == set(range(1, len(ids) + 1))
