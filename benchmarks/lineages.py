"""Tracking with divisions: its quality beside laptrack, and how its time and memory grow.

python -m benchmarks.lineages [quality] [markers] [harder] [doubts] [speed] [memory]
"""

import sys
import tracemalloc

import dask
import dask.array as da
import numpy as np
from laptrack import LapTrack
from scipy import ndimage

import napari_meanshift as ms
from benchmarks.challenge import (
    BORDERS,
    Sequence,
    objects_of,
    parents_of,
    read_sequence,
    relinked,
    score,
)
from benchmarks.common import best_times, print_table
from benchmarks.dividing import SOURCES, dividing_stack

DIAMETERS = {"Fluo-N2DL-HeLa": 26, "Fluo-N2DH-GOWT1": 62, "PhC-C2DL-PSC": 10}
"""Of a typical cell, in pixels: laptrack has to be told how far one may go."""
REACH = 1.5
"""In diameters. It gave laptrack better scores than 2.5."""


def laptrack_links(centres, reach):
    """For each frame's array of centres, in one run of rows: the row before each, or -1."""
    limit, firsts = reach**2, np.cumsum([0, *map(len, centres)])
    tracker = LapTrack(cutoff=limit, splitting_cutoff=limit, gap_closing_cutoff=limit)
    earlier = np.full(firsts[-1], -1)
    for old, new in map(sorted, tracker.predict(centres).edges):
        earlier[firsts[new[0]] + new[1]] = firsts[old[0]] + old[1]
    return earlier


def laptrack(labels, reach, spacing=None):
    """The same objects, numbered by laptrack's tracks; and each track's parent."""
    table = objects_of(labels)
    centres = table.filter(["z", "y", "x"]).to_numpy() * (spacing or 1)
    earlier = laptrack_links([centres[table["t"] == t] for t in range(len(labels))], reach)
    return relinked(labels, table, earlier)


def compared(name, sequence, diameter=None, given=None):
    """A row of a table. With `given` labels every object is scored, and LNK takes TRA's place."""
    ours = ms.track_objects(sequence.frames, labels=given, spacing=sequence.spacing)
    found = ours.tracks.attrs["napari_meanshift"]["parameters"]["diameter"]
    reach = REACH * (diameter or found * min(sequence.spacing))
    metric, border = ("TRA", None) if given is None else ("LNK", 0)
    results = (ours.labels, parents_of(ours.tracks)), laptrack(ours.labels, reach, sequence.spacing)
    scores = [score(sequence, *result, border) for result in results]
    return [name, *(f"{s[metric]:.4f} | {s['F1']:.3f} | {s['false']}" for s in scores)]


def print_scores(title, metric, rows):
    own = [metric, "division F1", "false divisions"]
    print_table(title, ["movie", *own, f"laptrack's {metric}", *own[1:]], rows)


def quality():
    rows = (compared(name, read_sequence(name), DIAMETERS[name]) for name in BORDERS)
    print_scores("Nothing set", "TRA", rows)


def markers():
    def row(name):
        sequence = read_sequence(name)
        return compared(name, sequence, DIAMETERS[name], given=sequence.markers)

    print_scores("Given the true markers", "LNK", map(row, BORDERS))


def harder():
    def rows():
        hela, diameter = read_sequence("Fluo-N2DL-HeLa"), DIAMETERS["Fluo-N2DL-HeLa"]
        yield compared("HeLa, every third frame", hela.every(3), diameter * 3**0.5)
        yield compared("HeLa, a jump of 3 diameters", hela.jumping(3 * diameter), diameter)
        for source in SOURCES:
            stack = dividing_stack(source, seed=5)
            sequence = Sequence(stack.frames, stack.labels, stack.parents, 0, stack.spacing)
            yield compared(f"3D, from {source}", sequence)

    print_scores("Nothing set", "TRA", rows())


def doubts():
    """How many of the wrong links between true markers are among the least confident 2%."""

    def row(name):
        sequence = read_sequence(name)
        lineages = ms.track_objects(sequence.frames, labels=sequence.markers)
        tracks, true = lineages.tracks, {}
        for t, (ours, theirs) in enumerate(zip(lineages.labels, sequence.markers, strict=True)):
            pairs = np.unique([ours[ours > 0], theirs[ours > 0]], axis=1)
            true |= {(t, ours_id): true_id for ours_id, true_id in pairs.T.tolist()}
        now = tracks.assign(
            true=[true[key] for key in zip(tracks["t"], tracks["track_id"], strict=True)]
        )
        by_track = now.groupby("track_id")["true"]
        before = (
            by_track.shift()
            .fillna(now["parent_track_id"].map(by_track.last()).astype(float))
            .fillna(0)
        )
        is_first = now["t"] == now.groupby("true")["t"].transform("min")
        is_wrong = before != now["true"].mask(is_first, now["true"].map(sequence.parents))
        is_listed = now["confidence"].rank(method="first", pct=True) <= 0.02
        return [name, is_wrong.sum(), f"{is_listed[is_wrong].mean():.0%}"]

    print_table("Doubts", ["movie", "wrong links", "among the first 2%"], map(row, BORDERS))


def wandering(n_objects, n_frames):
    """Lazy labels of squares that walk at random, at a density like HeLa's; and their centres."""
    random, side = np.random.default_rng(0), round(14 * n_objects**0.5)
    walks = random.uniform(0, side, (n_objects, 2))
    walks = walks + random.normal(0, 0.7, (n_frames, n_objects, 2)).cumsum(axis=0)
    centres = np.abs((walks + side - 1) % (2 * side - 2) - (side - 1))

    def frame(block_id):
        labels = np.zeros((1, side, side), np.uint16)
        labels[0, *np.rint(centres[block_id[0]]).astype(int).T] = np.arange(n_objects) + 1
        return ndimage.maximum_filter(labels, (1, 5, 5))

    chunks = ((1,) * n_frames, (side,), (side,))
    return da.map_blocks(frame, chunks=chunks, dtype=np.uint16), list(centres)


def speed():
    """Ours includes measuring the labels. laptrack is handed their centres."""

    def row(n_frames):
        labels, centres = wandering(1000, n_frames)
        labels = labels.compute()
        works = (
            lambda: ms.track_objects(None, labels=labels),
            lambda: laptrack_links(centres, REACH * 5.6),
        )
        ours, theirs = best_times(works, 2)
        return [f"{1000 * n_frames:,}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"]

    with dask.config.set(scheduler="synchronous"):
        header = ["objects", "seconds", "laptrack's", "ratio"]
        print_table("Linking 1,000 objects a frame", header, map(row, (100, 1000)))


def memory():
    def row(n_frames):
        labels = (
            wandering(100, n_frames)[0].repeat(3, axis=1).repeat(3, axis=2).rechunk((1, -1, -1))
        )
        noise = da.random.default_rng(0).normal(100, 5, labels.shape, chunks=labels.chunks)
        movie = (noise + 100 * (labels > 0)).astype(np.uint16)
        tracemalloc.start()
        tracks = ms.track_objects(movie, **parameters).tracks
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = movie.nbytes, tracks.memory_usage().sum(), peak
        return [n_frames, f"{len(tracks):,}", *(f"{size / 2**20:.0f}" for size in sizes)]

    parameters = {"diameter": 17, "threshold": 20, "noise_floor": 5}
    row(10)  # So that nothing is compiled or loaded while it counts.
    header = ["frames", "objects", "movie", "table", "peak"]
    print_table("Memory in MiB", header, map(row, (100, 1000)))


def main(topics=()):
    parts = {part.__name__: part for part in (quality, markers, harder, doubts, speed, memory)}
    for topic in topics or parts:
        parts[topic]()


if __name__ == "__main__":
    main(sys.argv[1:])
