"""A batch of small files: how its time grows, what it adds to the functions, and two workers."""

import argparse
import logging
import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import dask
import numpy as np
import psutil
import tifffile

import napari_meanshift as ms
from benchmarks.common import best_time, print_table
from napari_meanshift.samples.cultured import cultured_cells

SIDE, NUCLEI, SCENES = 512, 72, 384


class Times(NamedTuple):
    clock: float
    own: float
    """CPU seconds of this process."""
    workers: float
    """And of its worker processes, where the system tells."""


def fields(count):
    """Eight generated ones, each shifted further in every round."""
    random = np.random.default_rng(0)
    cultures = (cultured_cells((SIDE, SIDE), n_cells=NUCLEI, seed=seed) for seed in range(8))
    noisy = [x.image[0] + random.normal(100, 4, (SIDE, SIDE)) for x in cultures]
    images = [image.round().clip(0, 4095).astype(np.uint16) for image in noisy]
    return [np.roll(images[number % 8], number // 8, axis=0) for number in range(count)]


def saved(folder, images, count):
    """More files than there are images are compressed copies of the first few."""
    folder.mkdir()
    for number in range(count):
        path = folder / f"{number:05}.tif"
        if count <= len(images):
            tifffile.imwrite(path, images[number])
        elif number < 8:
            tifffile.imwrite(path, images[number], compression="zlib")
        else:
            shutil.copyfile(folder / f"{number % 8:05}.tif", path)
    return folder


def saved_as_scenes(path, images, count):
    with tifffile.TiffWriter(path, ome=True) as writer:
        for number in range(count):
            writer.write(images[number % len(images)])
    return path


def batch(source, workers=1, **options):
    def now():
        used = psutil.Process().cpu_times()
        children = used.children_user + used.children_system
        return np.array([time.perf_counter(), time.process_time(), children])

    # Not over an earlier result: files are slow to create just after many were deleted.
    output = Path(tempfile.mkdtemp(prefix=f"out-{source.name}-", dir=source.parent))
    start, table = now(), output / "nuclei.csv"
    summary = ms.run_batch("objects", source, output, table=table, workers=workers, **options)
    assert set(summary["status"]) <= {"done", "planned"}
    return Times(*(now() - start))


def plain_loop(images, parameters):
    """With the batch's estimates given, so that it makes none."""
    with dask.config.set(num_workers=1):
        for image in images:
            ms.measure_regions(ms.segment_objects(image, **parameters), image)


def compared(name, seconds, other):
    return name, f"{seconds:.1f}", f"{other:.1f}", f"{seconds / other:.2f}"


def rows(place, count):
    images = fields(count)
    few, many = (saved(place / f"files-{n}", images, n) for n in (count // 10, count))
    batch(saved(place / "warming", images, 2))
    turns = [(batch(few), batch(many), batch(many, workers=2)) for _ in range(2)]
    tenth, one, two = map(min, zip(*turns, strict=True))
    yield compared(f"{count:,} files, against a tenth as many", one.own, tenth.own)
    parameters = ms.open_image(next(place.glob(f"out-{many.name}-*/00000.tif"))).record[
        "parameters"
    ]
    loop = best_time(lambda: plain_loop(images, parameters), repeats=2)
    yield compared("the same, against the functions in a loop", one.own, loop)
    yield compared("one worker against two, by the clock", one.clock, two.clock)
    yield compared("two workers against one, in CPU time", two.own + two.workers, one.own)
    dry = [saved(place / f"dry-{n}", images[:8], n) for n in (10 * count, count)]
    seconds = (batch(folder, dry_run=True).own for folder in dry)
    yield compared(f"a dry run on {10 * count:,} files, against a tenth as many", *seconds)
    dry = [saved_as_scenes(place / f"{n}.ome.tif", images, n) for n in (SCENES, SCENES // 10)]
    seconds = (batch(path, dry_run=True).own for path in dry)
    yield compared(f"a dry run on {SCENES} scenes, against a tenth as many", *seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000, help="each needs 4 MB of temporary disk")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        header = ["`objects --table`", "seconds", "against", "ratio"]
        title = f"Files of {SIDE}², in CPU time on one thread unless stated"
        print_table(title, header, rows(Path(temporary), parser.parse_args().files))
