"""The Cell Tracking Challenge's movies, and scoring tracks by its rules with py-ctcmetrics."""

import contextlib
import io
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from ctc_metrics import evaluate_sequence

import napari_meanshift as ms
from benchmarks.common import movies_folder

BORDERS = {"Fluo-N2DL-HeLa": 25, "Fluo-N2DH-GOWT1": 50, "PhC-C2DL-PSC": 25}
"""In pixels. The challenge does not score objects that lie wholly this near to the border."""


@dataclass(frozen=True)
class Sequence:
    frames: np.ndarray
    markers: np.ndarray
    """Numbered by track."""
    parents: dict[int, int]
    border: int = 0
    spacing: tuple[float, ...] | None = None

    def every(self, step):
        return replace(self, frames=self.frames[::step], markers=self.markers[::step])

    def jumping(self, pixels):
        """Half way through, the field moves this far to the right, and it is that much narrower."""
        half = len(self.frames) // 2
        frames, markers = (
            np.concatenate([x[:half, :, :-pixels], x[half:, :, pixels:]])
            for x in (self.frames, self.markers)
        )
        return replace(self, frames=frames, markers=without_border(markers, self.border))


def read_sequence(name):
    folder = movies_folder() / name
    frames, markers = (
        np.stack([tifffile.imread(path) for path in sorted(folder.glob(pattern))])
        for pattern in ("01/t*.tif", "01_GT/TRA/*.tif")
    )
    lines = np.loadtxt(folder / "01_GT/TRA/man_track.txt", int)
    return Sequence(frames, markers, dict(lines[:, [0, 3]].tolist()), BORDERS[name])


def without_border(labels, border):
    if not border:
        return labels
    inner = (np.unique(frame[..., border:-border, border:-border]) for frame in labels)
    return np.stack([f * np.isin(f, kept) for f, kept in zip(labels, inner, strict=True)])


def score(sequence, labels, parents, border=None):
    """TRA, LNK, and the divisions within 2 frames. `labels` are numbered by track."""
    labels = without_border(labels, sequence.border if border is None else border)
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
        result, truth = Path(name) / "result", Path(name) / "TRA"
        _write(result, labels, parents)
        _write(truth, sequence.markers, sequence.parents)
        for path in truth.glob("mask*.tif"):
            path.rename(truth / path.name.replace("mask", "man_track"))
        (truth / "res_track.txt").rename(truth / "man_track.txt")
        scores = evaluate_sequence(str(result), name, ["TRA", "LNK", "BC"], threads=1)
    found, false, missed = (scores[f"{kind}_div(2)"] for kind in ("tp", "fp", "fn"))
    f1 = 2 * found / max(2 * found + false + missed, 1)
    return {"TRA": scores["TRA"], "LNK": scores["LNK"], "F1": f1, "false": false}


def parents_of(tracks):
    firsts = tracks.drop_duplicates("track_id")
    return dict(zip(firsts["track_id"], firsts["parent_track_id"].fillna(0), strict=True))


def _write(folder, labels, parents):
    """A track whose parent is not in the labels descends from the nearest ancestor that is."""
    axes = "T" + "ZYX"[4 - labels.ndim :]
    table = ms.measure_regions(labels, axes=axes).rename(
        columns={"label": "track_id", "frame": "t"}
    )
    table = table.rename(columns={f"centroid-{i}": a.lower() for i, a in enumerate(axes[1:])})
    present = set(table["track_id"])

    def ancestor(track):
        parent = parents.get(track, 0)
        return parent if parent in present else ancestor(parent) if parent else pd.NA

    table["parent_track_id"] = (
        table["track_id"].map({t: ancestor(t) for t in present}).astype("Int64")
    )
    table.attrs = {}
    ms.write_tracks(
        folder, table[["track_id", "t", *axes[1:].lower(), "parent_track_id"]], labels=labels
    )
