"""Movies with known tracks, made by moving real images along smooth fields.

Every frame gets fresh shot noise, and the signal bleaches by 30% over the movie.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import regionprops_table

Array = NDArray[Any]
FRAMES = 30


@dataclass
class Movie:
    frames: Array
    axes: str
    truth: Array
    """(frames, targets, dimensions); NaN once a target has left the image."""
    radius: float
    spacing: tuple[float, ...]

    @property
    def points(self) -> Array:
        return np.insert(self.truth[0], 0, 0, axis=1)

    def positions(self, tracks: pd.DataFrame) -> Array:
        """A track table in the shape of `truth`, with NaN where it has no row."""
        found = np.full_like(self.truth, np.nan)
        found[tracks["t"], tracks["track_id"]] = tracks[list("zyx")[-len(self.spacing) :]]
        return found

    def final_errors(self, found: Array) -> Array:
        """Of the targets that stay in the image, in the finest pixels; infinite if lost."""
        errors = np.linalg.norm((found[-1] - self.truth[-1]) * self.spacing, axis=1)
        return np.nan_to_num(errors, nan=np.inf)[np.isfinite(self.truth[-1, :, 0])]


def nuclei(labels: Array, spacing: tuple[float, ...]) -> tuple[Array, Array, float]:
    """Each nucleus's label and centre, and the median radius."""
    table = pd.DataFrame(
        regionprops_table(labels, properties=("label", "centroid", "equivalent_diameter_area"))
    )
    radius = table["equivalent_diameter_area"].median() / 2 * np.prod(spacing) ** (1 / labels.ndim)
    return table["label"].to_numpy(), table.filter(like="centroid").to_numpy(), float(radius)


def camera(image: Array, photons: float, rng: np.random.Generator) -> Callable[[Array, int], Array]:
    """Exposes frames so that the 99.5th percentile of `image` is this many photons."""
    offset = float(image.min())
    gain = max(np.percentile(image, 99.5) - offset, 1) / photons
    dtype = np.uint8 if image.shape[-1] == 3 else np.uint16

    def expose(clean: Array, t: int) -> Array:
        expected = np.maximum(clean - offset, 0) / gain * (1 - 0.3 * t / (FRAMES - 1)) + 2
        counts = offset + gain * rng.poisson(expected) * (1 if dtype == np.uint8 else 8)
        return np.clip(np.rint(counts), 0, np.iinfo(dtype).max).astype(dtype)

    return expose


def flowing(
    image: Array,
    labels: Array,
    spacing: tuple[float, ...] | None = None,
    *,
    photons: float = 50,
    vanishing: Array | None = None,
    seed: int = 0,
) -> Movie:
    """The image drifts in a loop, turns and shears, by up to half a radius a frame.

    The nuclei whose labels are in `vanishing` are painted over from the middle frame on.
    """
    rng = np.random.default_rng(seed)
    spacing = spacing or (1.0,) * labels.ndim
    _, centres, radius = nuclei(labels, spacing)
    shape = np.array(labels.shape)
    extent = shape * spacing
    phases = rng.uniform(0, 2 * np.pi, (2, labels.ndim))

    # A pixel of frame t shows the image at its place + amount × (t × waves + drift).
    along = (extent / extent.max()) ** 2 / spacing

    def waves(places: Array) -> Array:
        angles = 2 * np.pi * (places * spacing / max(extent.max(), 40 * radius))
        return 0.4 * np.sin(np.roll(angles, 1, axis=-1) + phases[0]) * along / FRAMES

    def drift(t: int) -> Array:
        return 0.3 * (np.sin(2 * np.pi * t / FRAMES + phases[1]) - np.sin(phases[1])) * along

    def paths(amount: float) -> Array:
        places = np.repeat(centres[None], FRAMES, axis=0)
        for t in range(FRAMES):
            for _ in range(15):
                places[t] = centres - amount * (t * waves(places[t]) + drift(t))
        return places

    amount = radius
    for _ in range(4):
        steps = np.linalg.norm(np.diff(paths(amount), axis=0) * spacing, axis=-1)
        amount *= radius / 2 / steps.max()
    truth = paths(amount)
    has_left = (np.abs(truth - (shape - 1) / 2) > (shape - 1) / 2).any(axis=-1)
    truth[np.maximum.accumulate(has_left)] = np.nan

    expose = camera(image, photons, rng)
    grid = np.moveaxis(np.indices(labels.shape, np.float32), 0, -1)
    scene = image.astype(np.float32).reshape(*labels.shape, -1)
    frames, bending = [], waves(grid)
    for t in range(FRAMES):
        if vanishing is not None and t == FRAMES // 2:
            scene = _painted_over(scene, labels, vanishing)
        places = np.moveaxis(grid + amount * (t * bending + drift(t)), -1, 0)
        moved = [
            ndimage.map_coordinates(channel, places, order=1, mode="mirror")
            for channel in np.moveaxis(scene, -1, 0)
        ]
        frames.append(expose(np.stack(moved, axis=-1).reshape(image.shape), t))
    axes = "T" + "ZYX"[-labels.ndim :] + "S" * (image.ndim - labels.ndim)
    return Movie(np.array(frames), axes, truth, radius, spacing)


def _painted_over(scene: Array, labels: Array, vanishing: Array) -> Array:
    is_gone = np.isin(labels, vanishing)
    is_gone |= ndimage.binary_dilation(is_gone, iterations=3) & (labels == 0)
    return np.where(is_gone[..., None], np.median(scene[labels == 0], axis=0), scene)


def two_populations(
    image: Array, labels: Array, *, speed: float = 0.25, photons: float = 50, seed: int = 0
) -> tuple[Movie, Array]:
    """Half of the nuclei, picked at random, turn about the middle while the others drift.

    They pass over each other, at up to `speed` radii a frame. Also gives each one's population.
    """
    rng = np.random.default_rng(seed)
    names, centres, radius = nuclei(labels, (1.0, 1.0))
    population = rng.permutation(len(names)) % 2
    background = np.median(image[labels == 0])
    nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    owner, fade = labels[tuple(nearest[1])], np.clip(1.5 - nearest[0] / 3, 0, 1)
    layers = [(image - background) * fade * np.isin(owner, names[population == k]) for k in (0, 1)]
    middle = (np.array(labels.shape) - 1) / 2
    turn = speed * radius / np.linalg.norm(middle)
    expose = camera(image, photons, rng)
    frames, truth = [], np.empty((FRAMES, len(names), 2))
    for t in range(FRAMES):
        cos, sin = np.cos(turn * t), np.sin(turn * t)
        motions = (
            (np.array([[cos, -sin], [sin, cos]]), np.zeros(2)),
            (np.eye(2), speed * radius * t * np.array([0.3, 0.5])),
        )
        scene = np.full(labels.shape, background, float)
        for k, (rotation, shift) in enumerate(motions):
            truth[t, population == k] = (centres[population == k] - middle) @ rotation.T
            truth[t, population == k] += middle + shift
            offset = middle - rotation.T @ (middle + shift)
            scene += ndimage.affine_transform(layers[k], rotation.T, offset, order=1)
        frames.append(expose(scene, t))
    truth[np.maximum.accumulate((np.abs(truth - middle) > middle).any(axis=-1))] = np.nan
    return Movie(np.array(frames), "TYX", truth, radius, (1.0, 1.0)), population
