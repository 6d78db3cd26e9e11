"""The motion data sets, and the score that they are reported in."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix


class Sequence(NamedTuple):
    name: str
    pixels: np.ndarray
    """Tracks × frames × (x, y), with NaN for a gap."""
    published: np.ndarray
    """One row a track, in the coordinates of the published tables."""
    labels: np.ndarray

    @property
    def n_motions(self) -> int:
        return len(np.unique(self.labels))


def sequences(path: Path) -> Iterator[Sequence]:
    """The sequences of an `.npz`, or of a folder of Hopkins 155's `*_truth.mat` files."""
    if path.is_dir():
        for file in sorted(path.rglob("*_truth.mat")):
            truth = loadmat(file)
            # x and y are homogeneous, 3 × tracks × frames: normalised, and in pixels.
            normalised, pixels = (truth[key][:2].transpose(1, 2, 0) for key in "xy")
            name = file.name.removesuffix("_truth.mat")
            yield Sequence(name, pixels, normalised.reshape(len(pixels), -1), truth["s"].ravel())
        return
    with np.load(path) as archive:
        for name in sorted({key.split("/")[0] for key in archive}):
            pixels = archive[f"{name}/xy"].astype(float)
            norm = archive.get(f"{name}/norm", np.array([1, 1, 0, 0]))
            published = ((pixels - norm[2:]) / norm[:2]).reshape(len(pixels), -1)
            yield Sequence(name, pixels, published, archive[f"{name}/labels"])


def as_table(positions: np.ndarray) -> pd.DataFrame:
    """Tracks × frames × coordinates, with NaN for a gap, as a track table."""
    track, t = np.nonzero(np.isfinite(positions[..., 0]))
    return pd.DataFrame(
        {"track_id": track, "t": t, **dict(zip("xyz", positions[track, t].T, strict=False))}
    )


def cut_short(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each track cut to a random 50 to 100% of its length, starting anywhere."""
    n, n_frames = positions.shape[:2]
    length = np.ceil(rng.uniform(0.5, 1, n) * n_frames).astype(int)
    age = np.arange(n_frames) - rng.integers(0, n_frames - length + 1)[:, None]
    return np.where(((age >= 0) & (age < length[:, None]))[..., None], positions, np.nan)


def misassigned(found: np.ndarray, truth: np.ndarray) -> float:
    """The percentage wrong under the best matching of groups; −1 is always wrong."""
    found, truth = np.asarray(found), np.asarray(truth)
    counts = contingency_matrix(truth[found >= 0], found[found >= 0])
    return 100 * (1 - counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth))
