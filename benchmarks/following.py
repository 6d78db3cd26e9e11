"""Following nuclei, beside OpenCV's meanShift and pyramidal Lucas-Kanade.

    python -m benchmarks.following [accuracy] [endings] [growth] [groups] [speed] [memory]

No labelled real movie is at hand, so the movies are real images moved along known fields.
"""

from __future__ import annotations

import sys
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import cv2
import dask
import dask.array as da
import numpy as np
import tifffile
from scipy import ndimage

import napari_meanshift as ms
from benchmarks.common import best_time, data_folder, print_table
from benchmarks.movies import FRAMES, Array, Movie, camera, flowing, nuclei, two_populations
from benchmarks.score import labelled_cases

SETS = {
    "dsb2018": None,
    "ctc_hela": None,
    "ctc_gowt1": None,
    "nih3t3": None,
    "monuseg": None,
    "plant_nuclei3d": (2.24, 1.0, 1.0),
    "stardist3d": None,
    "cells3d": (1.115, 1.0, 1.0),
}
"""Each with its voxel size, if that is not the same along every axis."""


def cases(name: str) -> Iterator[tuple[Array, Array]]:
    """Images and their labels, up to 600 pixels wide."""
    if name == "cells3d":
        files = ("nuclei.tif", "nuclei_labels_unverified.tif")
        image, labels = (tifffile.imread(data_folder() / name / file) for file in files)
        yield image, labels
        return
    for _, image, labels in labelled_cases(data_folder() / "nuclei" / name):
        middle = tuple(slice(max(side // 2 - 300, 0), side // 2 + 300) for side in labels.shape)
        yield image[middle], labels[middle]


def follow(movie: Movie) -> Array:
    return movie.positions(
        ms.follow_points(
            movie.frames, movie.points, movie.radius, axes=movie.axes, spacing=movie.spacing
        )
    )


def eight_bit(movie: Movie) -> Array:
    grey = movie.frames.mean(axis=-1) if "S" in movie.axes else movie.frames
    low, high = np.percentile(grey[0], [0, 99.9])
    return np.clip((grey - low) * (255 / (high - low)), 0, 255).astype(np.uint8)


def opencv_mean_shift(frames: Array, centres: Array, radius: float) -> Array:
    """A 16-bin histogram for each target, back-projected within a radius of its window."""
    r = round(radius)
    side, criteria = 2 * r + 1, (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 10, 1)
    corners = np.maximum(np.rint(centres).astype(int) - r, 0).tolist()
    models = []
    for y, x in corners:
        counts = cv2.calcHist([frames[0, y : y + side, x : x + side]], [0], None, [16], [0, 256])
        models.append(cv2.normalize(counts, None, 0, 255, cv2.NORM_MINMAX))
    found = [corners]
    for frame in frames[1:]:
        corners = []
        for (y, x), model in zip(found[-1], models, strict=True):
            top, left = max(y - r, 0), max(x - r, 0)
            near = frame[top : y + side + r, left : x + side + r]
            weights = cv2.calcBackProject([near], [0], model, [0, 256], 1)
            _, window = cv2.meanShift(weights, (x - left, y - top, side, side), criteria)
            corners.append([top + window[1], left + window[0]])
        found.append(corners)
    return np.array(found) - found[0] + centres


def opencv_lucas_kanade(frames: Array, centres: Array, radius: float) -> Array:
    side = max(2 * round(1.5 * radius) + 1, 21)
    found = [centres[:, ::-1].astype(np.float32)]
    is_lost = np.zeros(len(centres), bool)
    for t in range(1, len(frames)):
        points, status, _ = cv2.calcOpticalFlowPyrLK(
            frames[t - 1], frames[t], found[-1], None, winSize=(side, side)
        )
        is_lost |= status[:, 0] == 0
        found.append(points)
    return np.where(is_lost[:, None], np.nan, np.array(found)[..., ::-1])


def accuracy() -> None:
    def row(name: str) -> list[object]:
        errors: list[list[Array]] = [[], [], []]
        limits = []
        for seed, (image, labels) in enumerate(cases(name)):
            movie = flowing(image, labels, SETS[name], seed=seed)
            errors[0].append(movie.final_errors(follow(movie)))
            limits.append(np.full(len(errors[0][-1]), movie.radius / 2))
            for k, peer in enumerate((opencv_mean_shift, opencv_lucas_kanade), 1):
                if labels.ndim == 2:
                    found = peer(eight_bit(movie), movie.truth[0], movie.radius)
                    errors[k].append(movie.final_errors(found))
        limit = np.concatenate(limits)
        pooled = [np.concatenate(each) for each in errors if each]
        cells = [f"{np.mean(e <= limit):.1%}, {np.median(e):.2f} px" for e in pooled]
        return [name, len(limit), *cells, "", ""][:5]

    header = ["images", "nuclei", "follow_points", "meanShift", "Lucas-Kanade"]
    print_table("Kept within half a radius, and median error, at the end", header, map(row, SETS))


def endings() -> None:
    def row(name: str) -> list[object]:
        image, labels = max(cases(name), key=lambda case: len(np.unique(case[1])))
        vanishing = nuclei(labels, (1.0,) * labels.ndim)[0][::4]
        movie = flowing(image, labels, SETS[name], vanishing=vanishing)
        is_followed = np.isfinite(follow(movie)[:, ::4, 0])
        lives_on = is_followed[FRAMES // 2 :, is_followed[FRAMES // 2 - 1]].sum(axis=0)
        return [name, len(lives_on), (lives_on == 0).sum(), (lives_on <= 3).sum()]

    header = ["images", "vanish", "end at once", "end within 3 frames"]
    print_table("A quarter of the nuclei vanish in mid-movie", header, map(row, SETS))


def growth() -> None:
    def row(name: str) -> list[object]:
        image, labels = next(cases(name))
        _, centres, radius = nuclei(labels, SETS[name] or (1.0,) * labels.ndim)
        middle = (np.array(labels.shape) - 1) / 2
        steps = np.array(SETS[name] or (1.0,) * labels.ndim)
        shape = tuple(np.minimum(8 * radius / steps, labels.shape).astype(int))
        expose, ratios = camera(image, 50, np.random.default_rng(0)), []
        for centre in centres[np.argsort(np.linalg.norm(centres - middle, axis=1))[:8]]:
            start, frames = np.array(shape) / 2, []
            for t, zoom in enumerate(np.linspace(1, 2, FRAMES)):
                scale, offset = [1 / zoom] * labels.ndim, centre - start / zoom
                scene = ndimage.affine_transform(image, scale, offset, shape, float, 1, "nearest")
                frames.append(expose(scene, t))
            sizes = ms.follow_points(
                np.array(frames), [[0, *start]], radius, spacing=steps, adapt_size=True
            )["radius"]
            ratios.append(sizes.iloc[-1] / sizes.iloc[0] if len(sizes) == FRAMES else np.nan)
        return [name, len(ratios), f"{np.min(ratios):.2f} to {np.max(ratios):.2f}"]

    names = [name for name in SETS if name not in ("monuseg", "cells3d")]
    print_table("Nuclei grow to twice their width", ["images", "nuclei", "growth"], map(row, names))


def groups() -> None:
    def row(name: str) -> list[object]:
        wrong = unassigned = total = 0
        for seed, (image, labels) in enumerate(islice(cases(name), 6)):
            movie, population = two_populations(image, labels, seed=seed)
            objects = ms.segment_objects(movie.frames[0], 2 * movie.radius)
            points, radius = ms.label_centres(objects)
            owners = labels[tuple(np.rint(points[:, 1:]).astype(int).T)]
            points, owners = points[owners > 0], owners[owners > 0]
            if len(points) < 10:
                continue
            truth = population[np.searchsorted(np.unique(labels)[1:], owners)]
            clusters = ms.cluster_tracks(ms.follow_points(movie.frames, points, radius), 2)
            found = clusters["cluster"].to_numpy()
            wrong += min((found == truth).sum(), (found == 1 - truth).sum())
            unassigned += (found < 0).sum()
            total += len(found)
        return [name, total, f"{wrong / total:.1%}", f"{unassigned / total:.1%}"]

    header = ["images", "objects", "misassigned", "unassigned"]
    print_table("Objects, then tracks, then groups", header, map(row, list(SETS)[:4]))


def thousand_targets() -> Movie:
    """A mosaic of one movie, whose nuclei have a radius of about 10."""
    image, labels = min(cases("dsb2018"), key=lambda case: abs(nuclei(case[1], (1, 1))[2] - 10))
    movie = flowing(image, labels)
    truth = movie.truth[:, np.isfinite(movie.truth[-1, :, 0])]
    side = int(np.ceil(np.sqrt(1000 / truth.shape[1])))
    corners = np.indices((side, side)).reshape(2, -1).T * labels.shape
    truth = np.concatenate([truth + corner for corner in corners], axis=1)[:, :1000]
    return replace(movie, frames=np.tile(eight_bit(movie), (side, side)), truth=truth, radius=10)


def speed() -> None:
    movie, clock = thousand_targets(), time.perf_counter
    follow(movie)

    def row(threads: int) -> list[object]:
        cv2.setNumThreads(threads)
        with dask.config.set(num_workers=threads):
            ours = best_time(partial(ms.follow_points, movie.frames, movie.points, 10), 7, clock)
        peer = best_time(partial(opencv_mean_shift, movie.frames, movie.truth[0], 10), 7, clock)
        cells = [f"{1000 * seconds / FRAMES:.1f} ms" for seconds in (ours, peer)]
        return [threads, *cells, f"{ours / peer:.2f}"]

    header = ["threads", "follow_points", "meanShift", "ratio"]
    print_table("1,000 targets: time a frame", header, map(row, (1, 2)))


def memory() -> None:
    movie = thousand_targets()
    there_and_back = np.r_[:FRAMES, FRAMES - 2 : 0 : -1]

    def frame(block_id: tuple[int, ...]) -> Array:
        return movie.frames[[there_and_back[block_id[0] % len(there_and_back)]]]

    def row(length: int) -> list[object]:
        chunks = ((1,) * length, *movie.frames.shape[1:])
        lazy = da.map_blocks(frame, chunks=chunks, meta=movie.frames[:0])
        tracemalloc.start()
        table = ms.follow_points(lazy, movie.points, 10)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = lazy.nbytes, table.memory_usage().sum(), peak
        return [length, *(f"{size / 2**20:.0f} MiB" for size in sizes)]

    follow(movie)
    header = ["frames", "movie", "table", "peak"]
    print_table("1,000 targets in a lazy movie: memory", header, map(row, (30, 120, 480)))


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, endings, growth, groups, speed, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
