"""The size and orientation of each target, from its moments within its window."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def covariances(tracks: NDArray[Any]) -> NDArray[np.float64]:
    """Each target's covariance over z, y and x, in pixels."""
    warps = tracks["pose"][:, :, :3]
    return warps @ tracks["spread"] @ warps.transpose(0, 2, 1)


def ellipse_columns(
    covariances: NDArray[np.float64], spacing: Sequence[float], dimensions: int
) -> dict[str, NDArray[np.float64]]:
    """The solid ellipses or ellipsoids with these covariances, in pixels of the finest axis."""
    physical = (covariances * np.outer(spacing, spacing))[:, -dimensions:, -dimensions:]
    variances, directions = np.linalg.eigh(physical)
    radii = np.sqrt((dimensions + 2) * np.maximum(variances, 0))
    longest = directions[:, :, -1] * np.where(directions[:, -2:-1, -1] < 0, -1, 1)
    columns = {
        "radius": radii.prod(axis=1) ** (1 / dimensions),
        "major_radius": radii[:, -1],
        "minor_radius": radii[:, 0],
        "orientation": np.arctan2(longest[:, -1], longest[:, -2]),
    }
    if dimensions == 3:
        columns["elevation"] = np.arcsin(np.clip(longest[:, 0], -1, 1))
    return columns
