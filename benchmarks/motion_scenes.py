"""Synthetic scenes: tracks × frames × coordinates (NaN outside a lifetime), and their groups."""

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

Scene = tuple[np.ndarray, np.ndarray]
FIELD = 256


def drifts(rng, velocities=((1, 0), (0, 1)), sizes=(100, 100), n_frames=60) -> Scene:
    """Intermingled groups, each with one velocity."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    velocity = np.array(velocities, float)[labels, None]
    origin = rng.uniform(0, FIELD, velocity.shape)
    return origin + velocity * np.arange(n_frames)[:, None], labels


def rings(rng, size=100, n_frames=60) -> Scene:
    """Two overlapping rings about one centre, which turn opposite ways at about 1.5 px a frame."""
    labels = np.repeat([0, 1], size)
    turn = np.where(labels, 0.02, -0.02)[:, None] * np.arange(n_frames)
    angle = rng.uniform(0, 2 * np.pi, (2 * size, 1)) + turn
    radius = rng.uniform(50, 100, (2 * size, 1, 1))
    return FIELD / 2 + radius * np.stack([np.cos(angle), np.sin(angle)], axis=-1), labels


def bodies(rng, n_bodies=3, size=100, n_frames=60, n_axes=3) -> Scene:
    """Overlapping rigid 3D bodies that tumble and drift; with two axes, their projection."""
    t = np.arange(n_frames)[:, None]
    tracks = []
    for _ in range(n_bodies):
        turns = Rotation.from_rotvec(t * rng.normal(0, 0.015, 3)).as_matrix()
        path = FIELD / 2 + rng.normal(0, 20, 3) + t * rng.normal(0, 0.5, 3)
        tracks.append(path + np.einsum("tij,nj->nti", turns, rng.normal(0, 30, (size, 3))))
    return np.concatenate(tracks)[..., :n_axes], np.repeat(np.arange(n_bodies), size)


def walks(rng, steps=(1,), size=100, n_frames=60) -> Scene:
    """Random walks, in groups that differ only in the size of their steps."""
    labels = np.repeat(np.arange(len(steps)), size)
    step = rng.normal(size=(len(labels), n_frames, 2)) * np.array(steps)[labels, None, None]
    return rng.uniform(0, FIELD, (len(labels), 1, 2)) + step.cumsum(axis=1), labels


def persistent_walks(rng, size=150, n_frames=30) -> Scene:
    """Walks that keep 80% of their velocity from frame to frame, as crawling cells do."""
    steps = lfilter([1], [1, -0.8], rng.normal(size=(size, n_frames, 2)), axis=1)
    return rng.uniform(0, FIELD, (size, 1, 2)) + steps.cumsum(axis=1), np.zeros(size, int)


def observed(scene: Scene, rng, jitter=1.0, lifetimes=None) -> Scene:
    """The scene with jitter, and with each track cut to a lifetime between the two given."""
    positions, labels = scene
    n, n_frames = positions.shape[:2]
    positions = positions + rng.normal(0, jitter, positions.shape)
    if lifetimes:
        length = rng.integers(*lifetimes, n, endpoint=True)
        age = np.arange(n_frames) - rng.integers(0, n_frames - length + 1)[:, None]
        positions[(age < 0) | (age >= length[:, None])] = np.nan
    return positions, labels


def with_drift(positions: np.ndarray, rng) -> np.ndarray:
    """A stage that sways and shakes, by about 2 px a frame."""
    n_frames, n_axes = positions.shape[1:]
    sway = 2 * np.sin(np.arange(n_frames)[:, None] / 6 + rng.uniform(0, 6, n_axes))
    return positions + (sway + rng.normal(0, 1, sway.shape)).cumsum(axis=0)


def with_rotation(positions: np.ndarray, rate: float = 0.01) -> np.ndarray:
    """A specimen that turns by `rate` radians a frame."""
    n_frames, n_axes = positions.shape[1:]
    turns = Rotation.from_rotvec(np.outer(np.arange(n_frames), [0, 0, rate])).as_matrix()
    return np.einsum("tij,ntj->nti", turns[:, :n_axes, :n_axes], positions - FIELD / 2) + FIELD / 2


SHORT = (10, 30)
SCENES = {
    "two drifts, jitter 2 px": lambda rng: observed(drifts(rng, n_frames=20), rng, 2),
    "two drifts, short lives": lambda rng: observed(drifts(rng), rng, 1, SHORT),
    "counter-rotating rings, short lives": lambda rng: observed(rings(rng), rng, 1, SHORT),
    "three rigid bodies in 3D, short lives": lambda rng: observed(bodies(rng), rng, 1, SHORT),
    "the same, projected to 2D": lambda rng: observed(bodies(rng, n_axes=2), rng, 1, SHORT),
    "two diffusion rates": lambda rng: walks(rng, (1, 2)),
}
ONE_GROUP = {
    "one drift with jitter": lambda rng: observed(drifts(rng, sizes=(150,), n_frames=30), rng),
    "one rigid body, projected, short lives": lambda rng: observed(
        bodies(rng, 1, 200, n_axes=2), rng, 1, SHORT
    ),
    "random walks": lambda rng: walks(rng, size=150, n_frames=30),
    "persistent random walks": lambda rng: observed(persistent_walks(rng), rng, 0.5),
}
