import operator
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import wait
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_meanshift as ms
from napari_meanshift.batch import job_writing, schedule, side_by_side, small_jobs
from napari_meanshift.batch.measure_schedule import PairMeasuring
from napari_meanshift.batch.resuming import claimed
from napari_meanshift.tiling.processes import ProcessPool

LINE = "objects in -o out --diameter 12 --table out/t.csv"


@pytest.fixture
def folder(cli, discs):
    """Nine fields, two of them in one file, and a file whose pixels cannot be read."""
    images = [discs(f"in/{count}.tif", count) for count in range(7)]
    with tifffile.TiffWriter("in/wells.ome.tif") as writer:
        for image in images[2:4]:
            writer.write(image, compression="zlib")
    sizes = {"axes": "YX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite("in/3b.tif", images[3], compression="zlib", ome=True, metadata=sizes)
    with Path("in/3b.tif").open("r+b") as file:
        file.seek(2000)
        file.write(bytes(900))


@pytest.fixture
def eager(monkeypatch):
    """Any batch is long enough for processes. Collects the jobs that this one does itself."""
    here, write = [], job_writing.write_job
    monkeypatch.setattr(side_by_side, "SECONDS_FOR_A_PROCESS", 1e-9)
    monkeypatch.setattr(small_jobs, "write_job", lambda *x: here.append(x[2]) or write(*x))
    return here


def children():
    return {child.pid for child in psutil.Process().children()}


def outputs(cli, *options):
    """All that a run says and leaves, when it replaces a result that someone has drawn."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    tifffile.imwrite("out/5.tif", np.ones((64, 96), np.uint16))
    said = cli(LINE, "--overwrite", *options, status=1).splitlines()
    receipts = (path.read_text() for path in sorted(Path("out/.meanshift").glob("*.tif.json")))
    assert not list(Path("out").rglob("*.partial"))
    return {
        "said": [x for x in said if not re.search(r": \d+/\d+$|^Expected|^Compiling", x)],
        "labels": [tifffile.imread(path).tolist() for path in sorted(Path("out").glob("*.tif"))],
        "receipts": [text.partition('"seen"')[0] for text in receipts],
        "summary": pd.read_csv("out/meanshift-summary.csv").drop(columns="seconds").to_csv(),
        **{x: Path("out", x).read_text() for x in ("t.csv", "t.csv.json", "meanshift-report.html")},
    }


def test_tiles_memory_and_processes_say_and_leave_the_same(cli, folder, eager):
    before, by_tiles = children(), outputs(cli, "--chunks", "40")
    assert "9 done, 1 failed" in by_tiles["said"]
    assert "meanshift-corrections" in by_tiles["summary"]
    assert not eager
    assert outputs(cli, "--workers", "1") == by_tiles
    assert len(eager) == 9
    assert outputs(cli, "--workers", "2") == by_tiles
    assert 9 < len(eager) < 2 * 9 - 2
    assert children() == before


def test_so_does_a_cluster_with_another_working_directory(cli, folder, eager, tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with distributed.LocalCluster(n_workers=1, **local) as cluster:
        with distributed.Client(cluster) as client:
            client.run(os.chdir, elsewhere := tmp_path_factory.mktemp("elsewhere"))
        on_cluster = outputs(cli, "--scheduler", cluster.scheduler_address)
    assert not eager
    assert not list(elsewhere.iterdir())
    assert on_cluster == outputs(cli, "--workers", "1")


def test_folders_are_measured_alike_by_tiles_and_in_processes(cli, folder, eager, monkeypatch):
    cli(LINE, "--workers", "1", status=1)
    shutil.copy("out/3.tif", "out/3b.tif")
    here, measure = [], PairMeasuring.measure
    monkeypatch.setattr(PairMeasuring, "measure", lambda *x: here.append(x[1]) or measure(*x))

    def measured(*options):
        here.clear()
        said = cli("measure out in -o m.csv --overwrite", *options, status=1).splitlines()
        files = (Path(name).read_text() for name in ("m.csv", "m.csv.json", "m_report.html"))
        return [x for x in said if not re.search(r": \d+/\d+$|^Compiling", x)], *files

    before, by_tiles = children(), measured("--chunks", "40")
    assert len(here) == 10
    assert measured("--workers", "2") == by_tiles
    assert 0 < len(here) < 10
    assert children() == before


def test_a_cancel_ends_the_processes_and_a_rerun_goes_on(cli, folder, eager):
    def cancel(stage, done, total):
        if stage == schedule.STEP and done >= 3:
            raise LookupError

    before = children()
    with claimed(Path("out/1.tif")), pytest.raises(LookupError):
        ms.run_batch("objects", "in", "out", diameter=12, workers=2, progress=cancel)
    assert children() == before
    summary = pd.read_csv("out/meanshift-summary.csv")
    done = summary["output"][summary["status"] == "done"].tolist()
    assert {"0.tif", "2.tif"} <= set(done)
    assert "1.tif" not in done
    assert done == sorted(path.name for path in Path("out").glob("*.tif"))
    said = cli(LINE, "--workers", "1", status=1)
    assert f"{len(done)} skipped, {9 - len(done)} done, 1 failed" in said
    assert pd.read_csv("out/t_counts.csv")["count"].tolist() == [*range(7), 2, 3]


def test_without_processes_the_jobs_are_done_here(cli, folder, eager, monkeypatch):
    monkeypatch.setattr(sys, "executable", "no-such-python")
    assert "9 done, 1 failed" in cli(LINE, "--workers", "2", status=1)
    assert len(eager) == 9


def test_only_the_first_of_many_quick_files_tells_its_stages(cli, folder, monkeypatch):
    stages = []
    monkeypatch.setattr(side_by_side, "_SECONDS_TO_WATCH", np.inf)
    ms.run_batch(
        "objects", "in", "out", diameter=12, workers=1, progress=lambda *x: stages.append(x)
    )
    assert stages.count(("finding objects", 1, 1)) == 1


def test_a_short_batch_starts_no_process(cli, folder, monkeypatch):
    sizes = []
    monkeypatch.setattr(ProcessPool, "grow_to", lambda pool, size: sizes.append(size))
    cli(LINE, "--workers", "2", status=1)
    assert set(sizes) == {0}


def test_a_large_file_among_small_ones_keeps_its_turn(cli, discs, eager, monkeypatch):
    images = {"a": discs("in/a.tif"), "b": np.tile(discs("in/b.tif"), 2), "c": discs("in/c.tif")}
    tifffile.imwrite("in/b.tif", images["b"])
    monkeypatch.setattr(small_jobs, "LARGEST_SMALL", images["a"].size)
    said = cli("filter in -o out --range-radius 60 --format zarr --workers 1")
    assert re.findall(r"Wrote out.(\w)", said) == [*images]
    assert [job.output.stem for job in eager] == ["a", "c"]
    for name, image in images.items():
        assert_array_equal(ms.open_image(f"out/{name}.zarr"), ms.filter_image(image, None, 60))


def test_a_worker_that_dies_or_raises_fails_one_task_alone():
    with ProcessPool(1) as pool:
        pool.grow_to(1)
        tasks = [(os._exit, 1), (operator.neg, "a"), (print, "noise"), (operator.neg, 2)]
        died, raised, printed, sound = (pool.submit(*task) for task in tasks)
        wait([sound])
    assert "process died" in str(died.exception())
    assert isinstance(raised.exception(), TypeError)
    assert (printed.result(), sound.result()) == (None, -2)


def test_no_task_waits_for_all_later_ones_in_a_pool_that_is_not_full():
    with ProcessPool(2) as pool:
        pool.grow_to(1)
        times = [future.result() for future in [pool.submit(time.monotonic) for _ in range(200)]]
    assert max(times[:3]) < times[-1]


def test_workers_end_with_a_killed_script_that_has_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os, time\n"
        "from napari_meanshift.tiling.processes import ProcessPool\n"
        "(pool := ProcessPool(2)).grow_to(2)\n"
        "pool.submit(time.sleep, 600)\n"
        "print(pool.submit(os.getpid).result(), flush=True)\n"
        "time.sleep(600)\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as parent:
        idle = int(parent.stdout.readline())
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert idle in [worker.pid for worker in workers]

    def is_alive(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(is_alive, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_batch_parses_each_file_once(cli, discs, monkeypatch, options):
    image, parsed, parse = discs("in/a.tif"), [], tifffile.TiffFile.__init__
    with tifffile.TiffWriter("in/wells.ome.tif") as writer:
        for _ in range(5):
            writer.write(image)
    monkeypatch.setattr(
        tifffile.TiffFile, "__init__", lambda *x, **k: parsed.append(x[1].name) or parse(*x, **k)
    )
    cli(LINE, "--workers", "1", *options)
    assert parsed == ["a.tif", "wells.ome.tif"]
