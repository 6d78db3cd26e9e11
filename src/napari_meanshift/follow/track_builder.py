"""Gathering each frame's targets into a track table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.follow.algebra import TINY
from napari_meanshift.follow.merges import own_rows
from napari_meanshift.follow.state import TRACK, Records


class TableBuilder:
    """For targets that start in `first_frames`; `names` are those of z, y and x to report."""

    def __init__(
        self,
        first_frames: Indices,
        names: Sequence[str],
        spacing: Sequence[float],
        radius: float,
        ellipse_dimensions: int | None,
    ) -> None:
        self._first_frames, self._names, self._radius = first_frames, names, radius
        self._spacing, self._ellipse_dimensions = np.array(spacing), ellipse_dimensions
        self._lengths = np.zeros_like(first_frames)
        self._parts: dict[str, list[Doubles | Indices]] = {}
        self.add(0, np.zeros(0, TRACK))  # An empty table has its columns too.

    def add(self, frame: int, tracks: Records) -> None:
        """Note the `TRACK` records of the targets found in a frame."""
        columns = {"track_id": tracks["id"], "t": np.full(len(tracks), frame)}
        columns |= {name: tracks["pose"][:, "zyx".index(name), 3] for name in self._names}
        columns["similarity"] = tracks["similarity"]
        if self._ellipse_dimensions:
            columns |= _ellipses(tracks, self._spacing, self._ellipse_dimensions)
        for name, values in columns.items():
            self._parts.setdefault(name, []).append(values.copy())
        self._lengths[tracks["id"]] += 1

    def finish(self) -> pd.DataFrame:
        """The table. It is sorted a column at a time, so as to need little more than itself."""
        order = np.argsort(np.concatenate(self._parts["track_id"]), kind="stable")
        columns = {name: np.concatenate(self._parts.pop(name))[order] for name in list(self._parts)}
        scale = self._spacing[-len(self._names) :] / self._radius

        def places(rows: Indices) -> Doubles:
            return np.stack([columns[name][rows] for name in self._names], axis=-1) * scale

        kept = own_rows(self._lengths, self._first_frames, places)
        is_own = columns["t"] < np.repeat(self._first_frames + kept, self._lengths)
        for name, values in columns.items():
            columns[name] = values[is_own]
        return pd.DataFrame(columns, copy=False)


def _ellipses(tracks: Records, spacing: Doubles, dimensions: int) -> dict[str, Doubles]:
    """The solid ellipses or ellipsoids with the targets' moments, in pixels of the finest axis."""
    warps = (tracks["pose"][:, :, :3] * spacing[:, None])[:, -dimensions:]
    # The moments give the shape. The size owes more to the window's own growth, which touching
    # neighbours disturb less.
    first, latest = (tracks[name].trace(0, 1, 2) + TINY for name in ("first_spread", "spread"))
    spreads = tracks["spread"] * ((first / latest) ** 0.7)[:, None, None]
    variances, directions = np.linalg.eigh(warps @ spreads @ warps.transpose(0, 2, 1))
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
