"""Small movies of discs, whose tracks are known."""

import numpy as np


def disc(shape, centre, radius, spacing=1.0):
    """`radius` may differ along each axis. The edge is one pixel soft."""
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    return np.clip((1 - np.linalg.norm(offsets / radius, axis=-1)) * np.min(radius) + 0.5, 0, 1)


def exposed(clean, photons=60, seed=0):
    """With shot noise, a camera's offset and 30% bleaching."""
    bleaching = np.linspace(1, 0.7, len(clean)).reshape(-1, *[1] * (np.ndim(clean) - 1))
    counts = np.random.default_rng(seed).poisson(np.array(clean) * bleaching * photons + 5)
    return (100 + counts).astype(np.uint16)


def loop(centre, step, frames=20):
    """A curved path, of `step` pixels a frame."""
    angles = 0.4 * np.arange(frames)
    steps = np.stack([np.zeros(frames), np.sin(angles), np.cos(angles)], axis=1)[:, -len(centre) :]
    return centre + step * (steps.cumsum(axis=0) - steps[0])


def movie_of(paths, shape=(96, 96), radius=8, **options):
    """`paths` is (targets, frames, axes)."""
    frames = [sum(disc(shape, c, radius) for c in centres) for centres in np.swapaxes(paths, 0, 1)]
    return exposed(frames, **options)


def seeds_of(paths):
    return np.insert(np.array(paths)[:, 0], 0, 0, axis=1)


def errors(tracks, paths):
    found = tracks.filter(regex="^[zyx]$").to_numpy()
    return np.linalg.norm(found - np.array(paths)[tracks["track_id"], tracks["t"]], axis=1)


PATHS = np.array([loop((20.3, 24.6), 4), loop((55.0, 66.5), 3)])
MOVIE, SEEDS = movie_of(PATHS), seeds_of(PATHS)
