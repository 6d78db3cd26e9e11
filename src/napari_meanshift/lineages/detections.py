"""The objects of a movie as linking sees them: a row each, in units of a typical object."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Indices, Mask
from napari_meanshift.core.balls import ball_diameter
from napari_meanshift.core.image import Image
from napari_meanshift.measure.moments import RegionSums, scatter_matrices, touches_border
from napari_meanshift.measure.region_table import channel_means

_DIMMEST = 0.02
"""Added to each brightness, as a share of the typical one, so that its logarithm stays finite."""
_BLANK_SHARE, _BLANK_CONTEXT, _FEWEST_TO_MISS = 0.2, 11, 3
"""A frame is blank with under this share of the objects that are usual in so many around it."""


@dataclass(frozen=True, eq=False)
class Detections:
    """Rows are in the order of their frames. Lengths are in diameters of a typical object."""

    frames: Indices
    places: Doubles
    """Centroids, along those of Z, Y and X that have any length."""
    spreads: Doubles
    """The covariance of each object's pixels."""
    sizes: Doubles
    """The logarithm of the share of a typical size."""
    brightness: Doubles
    """Likewise, of the contrast with the background."""
    texture: Doubles
    """The logarithm of how much the brightness varies inside, as a share of that contrast."""
    is_cut: Mask
    """Whether the image's border cuts it."""
    is_clear: Mask
    """Whether it is surely an object. Only these are learned from."""
    n_frames: int
    extent: Doubles
    """Of the image."""
    pixel: Doubles
    """The length of a pixel along each axis."""
    axes: list[int]
    """Which of Z, Y and X those are."""
    diameter: float
    """In pixels of the finest axis."""

    @classmethod
    def of(cls, sums: RegionSums, image: Image, is_clear: Mask | None = None) -> Self:
        """`sums` have a `background`, and at least one row is clear."""
        shape, counts = np.array(image.grid_shape[1:]), sums["count"]
        axes, steps = np.flatnonzero(shape > 1), np.array(image.steps)
        is_clear = np.ones(len(counts), bool) if is_clear is None else is_clear
        typical = np.median(counts[is_clear])
        diameter = float(ball_diameter(typical * steps[axes].prod(), len(axes)))
        pixel = steps[axes] / diameter
        spreads = scatter_matrices(sums) / counts[:, None, None]
        spreads = (spreads + np.eye(3) / 12)[:, axes][:, :, axes] * np.outer(pixel, pixel)
        return cls(
            sums["frame"],
            (sums["position"] / counts[:, None])[:, axes] * pixel,
            spreads,
            np.log(counts / typical),
            *_looks(sums, list(image.channels), is_clear),
            touches_border(sums, image.grid_shape[1:], axes.tolist()),
            is_clear,
            image.length("T"),
            (shape - 1)[axes] * pixel,
            pixel,
            axes.tolist(),
            diameter,
        )

    def __len__(self) -> int:
        return len(self.frames)

    def rows_in(self, frame: int) -> Indices:
        return np.arange(*self._firsts[frame : frame + 2])

    def clear_in(self, frame: int) -> Indices:
        rows = self.rows_in(frame)
        return rows[self.is_clear[rows]]

    def shares(self, first: Indices, second: Indices) -> Doubles:
        """The first's part of the size of each pair."""
        return 1 / (1 + np.exp(self.sizes[second] - self.sizes[first]))

    def fullness(self, first: Indices, second: Indices) -> Doubles:
        """The share of its common ellipse that each pair fills. Two discs that touch fill 0.89."""
        share, spreads = self.shares(first, second)[:, None, None], self.spreads
        between = self.places[first] - self.places[second]
        joint = share * spreads[first] + (1 - share) * spreads[second]
        joint += share * (1 - share) * between[:, :, None] * between[:, None]
        one, other, both = np.sqrt(np.linalg.det([spreads[first], spreads[second], joint]))
        return (one + other) / both

    @cached_property
    def clear_counts(self) -> Indices:
        """Of each frame."""
        return np.bincount(self.frames[self.is_clear], minlength=self.n_frames)

    @cached_property
    def is_blank(self) -> Mask:
        """For each frame, whether its objects are missing, as when the lamp or the focus failed."""
        usual = ndimage.median_filter(self.clear_counts, _BLANK_CONTEXT, mode="mirror")
        return (self.clear_counts < _BLANK_SHARE * usual) & (usual >= _FEWEST_TO_MISS)

    @cached_property
    def _firsts(self) -> Indices:
        return np.searchsorted(self.frames, np.arange(self.n_frames + 1))


def _looks(sums: RegionSums, channels: list[int], is_clear: Mask) -> tuple[Doubles, Doubles]:
    """The brightness and the texture; or zeros, if the movie tells nothing about them."""
    nothing, means = np.zeros(len(is_clear)), channel_means(sums)
    if not means.shape[1] or np.array_equal(means[:, 0], sums["label"]):  # Labels for a movie.
        return nothing, nothing
    means, backgrounds = (
        values[:, channels].mean(axis=1) for values in (means, sums["background"])
    )
    is_seen = np.isfinite(backgrounds)
    if is_seen.any():
        backgrounds = np.where(is_seen, backgrounds, np.median(backgrounds[is_seen]))
    else:  # In a confluent sheet, the darkest pixel has to stand for the background.
        backgrounds = np.fmin.reduce(sums["min"][:, channels].mean(axis=1))
    contrasts = np.abs(means - backgrounds)
    known = contrasts[is_clear & (contrasts > 0)]
    if not len(known):
        return nothing, nothing
    typical = np.median(known)
    shares = np.nan_to_num(contrasts / typical, nan=1) + _DIMMEST
    deviations = np.sqrt(sums["squares"][:, channels].mean(axis=1) / sums["count"]) / typical
    return np.log(shares), np.log(deviations / shares + 0.05)
