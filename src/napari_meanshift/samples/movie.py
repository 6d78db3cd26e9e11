"""A sample movie: two interleaved populations of nuclei, which circle in opposite directions."""

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.samples.images import Sample

_SIDE, _FRAMES = 384, 30
_RADIUS = 9.0
_LANES = np.arange(45, 180, 26)
"""The radii of the rings on which the nuclei travel; each turns against its neighbours."""


def circling_paths() -> tuple[Doubles, Indices]:
    """The true centres (frames, nuclei, 2) in `circling_nuclei`, and each one's population."""
    random = np.random.default_rng(0)
    counts = np.rint(_LANES / 6.5).astype(int)
    lanes = np.repeat(np.arange(len(_LANES)), counts)
    places = np.concatenate([(np.arange(n) + random.uniform(0, 0.45, n)) / n for n in counts])
    populations = lanes % 2
    angles = 2 * np.pi * places + np.outer(np.arange(_FRAMES), np.where(populations, -0.014, 0.02))
    circles = np.stack([np.sin(angles), np.cos(angles)], axis=-1) * _LANES[lanes, None]
    wandering = random.normal(0, 0.2, circles.shape).cumsum(axis=0)
    return _SIDE / 2 + circles + wandering, populations


def circling_nuclei() -> Sample:
    """With shot noise, and 30% bleaching."""
    random = np.random.default_rng(1)
    paths, _ = circling_paths()
    offsets = np.indices((33, 33)) - 16.0
    photons = np.zeros((_FRAMES, _SIDE + 32, _SIDE + 32))
    for path in paths.swapaxes(0, 1):
        chromatin = ndimage.gaussian_filter(random.normal(size=(33, 33)), 1.3)
        radii = _RADIUS * random.uniform(0.8, 1.2, (2, 1, 1))
        edge = np.clip(5 * (1 - np.linalg.norm(offsets / radii, axis=0)) + 0.5, 0, 1)
        nucleus = random.uniform(30, 100) * edge * np.exp(0.8 * chromatin)
        headings = random.uniform(0, 2 * np.pi) + random.normal(0, 0.04, _FRAMES).cumsum()
        for frame, centre, heading in zip(photons, path, headings, strict=True):
            y, x = centre.astype(int)
            turn = np.array(
                [[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]]
            )
            shift = 16 - turn @ (16 + centre % 1)
            frame[y : y + 33, x : x + 33] += ndimage.affine_transform(nucleus, turn, shift, order=1)
    bleached = photons[:, 16:-16, 16:-16] * np.linspace(1, 0.7, _FRAMES)[:, None, None]
    counts = 100 + 12 * random.poisson(bleached + 6)
    return Sample("circling nuclei", counts.astype(np.uint16), "TYX", (0.5, 0.5))
