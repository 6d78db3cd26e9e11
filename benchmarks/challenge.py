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
from napari_meanshift.lineages.lineage_table import track_ids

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
        """A track that falls between two frames leaves its daughters to its own mother."""
        present, parents = set(np.unique(self.markers[::step])) | {0}, dict(self.parents)
        for track in parents:
            while parents[track] not in present:
                parents[track] = self.parents[parents[track]]
        return Sequence(self.frames[::step], self.markers[::step], parents, self.border)

    def jumping(self, pixels):
        """Half way through, the field moves this far to the right, and it is that much narrower."""
        half = len(self.frames) // 2
        frames, markers = (
            np.concatenate([x[:half, :, :-pixels], x[half:, :, pixels:]])
            for x in (self.frames, self.markers)
        )
        markers, parents = within(markers, self.parents, self.border)
        return replace(self, frames=frames, markers=markers, parents=parents)


def read_sequence(name):
    folder = movies_folder() / name
    frames, markers = (
        np.stack([tifffile.imread(path) for path in sorted(folder.glob(pattern))])
        for pattern in ("01/t*.tif", "01_GT/TRA/*.tif")
    )
    lines = np.loadtxt(folder / "01_GT/TRA/man_track.txt", int)
    return Sequence(frames, markers, dict(lines[:, [0, 3]].tolist()), BORDERS[name])


def objects_of(labels):
    """A row for each object, with `track_id`, `t`, its centroid and its bounding box."""
    axes = "T" + "ZYX"[4 - labels.ndim :]
    names = {f"centroid-{i}": letter for i, letter in enumerate(axes[1:].lower())}
    table = ms.measure_regions(labels, axes=axes)
    return table.rename(columns=names | {"label": "track_id", "frame": "t"})


def relinked(labels, table, earlier, is_kept=True):
    """Labels and parents for other links: `earlier` has each row's row before, or -1."""
    frames = table["t"].to_numpy()
    ids = track_ids(earlier, frames, 1)[0] * is_kept
    tracked = np.zeros(labels.shape, np.uint32)
    for t, frame in enumerate(labels):
        numbers = np.zeros(int(frame.max()) + 1, np.uint32)
        numbers[table["track_id"][frames == t]] = ids[frames == t]
        tracked[t] = numbers[frame]
    born = np.flatnonzero((earlier >= 0) & (ids != ids[earlier]))
    return tracked, dict(zip(ids[born], ids[earlier[born]], strict=True))


def within(labels, parents, border):
    """Without the objects that lie wholly in the border of 2D frames, and without their links."""
    if not border:
        return labels, parents
    table = objects_of(labels)
    starts, stops = np.hsplit(table.filter(like="bbox").to_numpy(), 2)
    is_kept = ((stops > border) & (starts < np.subtract(labels.shape[1:], border))).all(axis=1)
    rows = table.index.to_series().groupby(table["track_id"])
    mothers = table["track_id"].map(parents).map(rows.last())
    earlier = rows.shift().fillna(mothers).fillna(-1).to_numpy(int)
    return relinked(labels, table, np.where(is_kept & is_kept[earlier], earlier, -1), is_kept)


def score(sequence, labels, parents, border=None):
    """TRA, LNK, and the divisions within 2 frames. `labels` are numbered by track."""
    labels, parents = within(labels, parents, sequence.border if border is None else border)
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
        result, truth = Path(name) / "result", Path(name) / "TRA"
        _write(result, labels, parents)
        _write(truth, sequence.markers, sequence.parents)
        for path in sorted(truth.glob("mask*.tif")):
            _shrink(path, result / path.name)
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
    table = objects_of(labels).filter(["track_id", "t", "z", "y", "x"])
    table["parent_track_id"] = table["track_id"].map(parents).astype("Int64").replace(0, pd.NA)
    table.attrs = {}
    ms.write_tracks(folder, table, labels=labels)


def _shrink(*paths):
    """Keep the markers' pixels and one of each label. The scores need no more, and are quick."""
    truth, result = (tifffile.imread(path).ravel() for path in paths)
    kept = np.union1d(np.flatnonzero(truth), np.unique(result, return_index=True)[1])
    for path, mask in zip(paths, (truth, result), strict=True):
        tifffile.imwrite(path, np.append(0, mask[kept]).astype(mask.dtype)[None])
