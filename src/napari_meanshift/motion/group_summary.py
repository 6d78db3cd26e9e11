"""What each group of tracks is like."""

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles, Indices


def summarize(
    track: Indices,
    frame: Indices,
    positions: Doubles,
    labels: Indices,
    confidence: Doubles,
    axes: list[str],
) -> pd.DataFrame:
    """Each cluster's count, mean velocity and speed per frame, coherence and mean confidence.

    Coherence is the length of the sum of the tracks' velocities over the sum of their lengths:
    1 when all head the same way, near 0 for a rotation or for random walks, NaN at rest.
    """
    last = np.cumsum(np.bincount(track)) - 1
    first = np.concatenate([[0], last[:-1] + 1])
    velocity = (positions[last] - positions[first]) / (frame[last] - frame[first])[:, None]
    names = [f"velocity_{axis}" for axis in axes]
    each = pd.DataFrame(velocity, columns=names).assign(
        speed=np.linalg.norm(velocity, axis=1), confidence=confidence, cluster=labels
    )
    groups = each[labels >= 0].groupby("cluster")
    summary = groups.mean()
    summary.insert(0, "count", groups.size())
    coherence = np.linalg.norm(summary[names], axis=1) / summary["speed"]
    summary.insert(len(names) + 2, "coherence", coherence.clip(upper=1))
    return summary
