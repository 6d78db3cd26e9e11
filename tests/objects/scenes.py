"""Images whose objects are known."""

import numpy as np
from scipy import ndimage


def lattice(shape, step, seed=0, jitter=2):
    """Centres about `step` apart, clear of the border."""
    sides = [np.arange(step * 0.6, length - step * 0.4, step) for length in shape]
    centres = np.stack(np.meshgrid(*sides, indexing="ij"), axis=-1).reshape(-1, len(shape))
    return centres + np.random.default_rng(seed).uniform(-jitter, jitter, centres.shape)


def balls(shape, centres, diameter, spacing=None):
    """Labels in which each pixel belongs to the nearest centre within reach."""
    spacing = np.ones(len(shape)) if spacing is None else np.array(spacing)
    seeds = np.zeros(shape, int)
    seeds[tuple(np.rint(centres / spacing).astype(int).T)] = np.arange(1, len(centres) + 1)
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, spacing, return_indices=True)
    return seeds[tuple(nearest)] * (distance < diameter / 2)


def photograph(truth, brightness=100.0, noise=4.0, seed=0):
    """`brightness` is one number, or one for each label from 0."""
    image = np.broadcast_to(brightness, truth.max() + 1)[truth] * (truth > 0)
    grain = np.random.default_rng(seed).normal(50, noise, truth.shape)
    return ndimage.gaussian_filter(image.astype(float), 0.8) + grain


def nuclei(shape=(160, 200), diameter=18, seed=0):
    truth = balls(shape, lattice(shape, diameter * 1.6, seed), diameter)
    return photograph(truth, seed=seed), truth


def spots(shape, centres, height):
    """Gaussians of σ 1.5 in noise of σ 1."""
    image = np.random.default_rng(0).normal(100, 1, shape)
    grid = np.ogrid[tuple(map(slice, shape))]
    for centre in centres:
        image += height * np.exp(
            -sum((x - c) ** 2 for x, c in zip(grid, centre, strict=True)) / 4.5
        )
    return image
