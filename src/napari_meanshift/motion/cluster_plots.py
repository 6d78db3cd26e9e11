"""Drawings of clustered tracks, on matplotlib axes: for the widget, and for a picture file."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from napari_meanshift.motion.cluster_api import ClusterEvidence

# Grey is kept for unassigned tracks.
_COLOURS = [to_hex(colormaps["tab10"](index)) for index in (0, 1, 2, 3, 4, 9, 6, 8, 5)]
_COLOURS += [to_hex(colormaps["tab20"](index)) for index in (1, 3, 5, 7, 9, 19, 13, 17, 11)]
_COLOURS += [
    to_hex(colormaps["tab20b"](index)) for index in (2, 6, 10, 14, 18, 0, 4, 8, 12, 16, 1, 9)
]
_MOST_DRAWN = 5_000


def cluster_colour(cluster: int) -> str:
    return "#808080" if cluster < 0 else _COLOURS[cluster]


def draw_tracks(axes: Axes, tracks: pd.DataFrame, clusters: pd.DataFrame) -> None:
    """The tracks from above, coloured by cluster; of very many, an even share."""
    shown = clusters["cluster"].iloc[:: 1 + len(clusters) // _MOST_DRAWN]
    rows = tracks[tracks["track_id"].isin(shown.index)]
    paths = {name: path.to_numpy() for name, path in rows.groupby("track_id")[["x", "y"]]}
    for cluster, count in clusters["cluster"].value_counts().sort_index().items():
        lines = [paths[name] for name in shown.index[shown == cluster]]
        label = f"{'unassigned' if cluster < 0 else cluster} ({count:,})"
        colour = cluster_colour(cluster)
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.8, label=label))
    axes.autoscale()
    axes.set(aspect="equal", xlabel="x", ylabel="y")
    axes.invert_yaxis()
    axes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def draw_affinity(axes: Axes, affinity: pd.DataFrame, clusters: pd.DataFrame, ink: str) -> None:
    """The RSSC graph's links, with a frame around each cluster's block."""
    rows, columns = np.nonzero(affinity.to_numpy())
    strength = affinity.to_numpy()[rows, columns]
    size = len(affinity)
    alpha = np.clip(strength / np.median(strength) / 2, 0.1, 1) if len(rows) else None
    axes.scatter(columns + 0.5, rows + 0.5, s=max((120 / size) ** 2, 0.3), c=ink, alpha=alpha, lw=0)
    first = 0
    for cluster, count in clusters["cluster"][affinity.index].value_counts().sort_index().items():
        colour = cluster_colour(cluster)
        axes.add_patch(Rectangle((first, first), count, count, ec=colour, fc=colour + "30"))
        first += count
    tracks = (
        f"{size:,} tracks" if size == len(clusters) else f"{size:,} of {len(clusters):,} tracks"
    )
    axes.set(xlim=(0, size), ylim=(size, 0), aspect="equal", xticks=[], yticks=[])
    axes.set_title(f"RSSC affinity of {tracks}", fontsize="medium")


def draw_evidence(axes: Axes, scores: pd.DataFrame, chosen: int, ink: str) -> None:
    """The mixture's score as a line, and the graph's eigengap as bars, by number of groups."""
    bars = axes.twinx()
    bars.bar(scores.index, scores["eigengap"], color="#808080", alpha=0.4)
    bars.set_ylabel("eigengap (bars)")
    bars.spines["right"].set_visible(True)
    axes.plot(scores.index, scores["score"], "o-", color=ink, markersize=4)
    axes.axvline(chosen, color=_COLOURS[1], linestyle=":")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="number of groups", ylabel="mixture score (line)")


def save_picture(
    path: Path,
    tracks: pd.DataFrame,
    clusters: pd.DataFrame,
    evidence: ClusterEvidence,
    description: str,
) -> None:
    """The three drawings in one PNG, SVG or PDF, with `description` in its metadata."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplot_mosaic("TA;TE", width_ratios=(2, 1), height_ratios=(3, 2))
    draw_tracks(panels["T"], tracks, clusters)
    draw_affinity(panels["A"], evidence.affinity, clusters, "black")
    draw_evidence(panels["E"], evidence.scores, evidence.n_clusters, "black")
    key = "Subject" if path.suffix.lower() == ".pdf" else "Description"
    figure.savefig(path, dpi=100, metadata={key: description})
