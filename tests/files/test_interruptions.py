import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_meanshift as ms
from napari_meanshift.cli import console
from napari_meanshift.tiling import resources, workspace

SEGMENT = "segment a.tif --spatial-radius 3 --range-radius 60 --chunks 32"


@pytest.fixture
def on_progress(monkeypatch):
    """Call `action()` when a stage that starts with `name` has done `count` steps."""

    def install(name, count, action):
        def report(self, stage, done, total):
            if stage.startswith(name) and done == count:
                action()

        monkeypatch.setattr(console._ProgressLines, "__call__", report)

    return install


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("change", [None, "input", "parameters"])
def test_a_rerun_resumes_unless_something_changed(cli, discs, on_progress, monkeypatch, change):
    image = discs("a.tif")
    line = f"{SEGMENT} -o out.zarr --scratch scratch --workers 1"
    on_progress("searching", 4, interrupt)
    cli(line, status=130)
    assert not Path("out.zarr").exists()
    on_progress("no stage", 0, interrupt)
    image = discs("a.tif", 7) if change == "input" else image
    steps = 2 if change == "parameters" else 20
    stages, save = [], workspace._save_note
    monkeypatch.setattr(
        workspace,
        "_save_note",
        lambda path, note: (stages.append(path.parent.name), save(path, note)),
    )
    cli(line, *(["--max-iter", "2"] if change == "parameters" else []))
    assert stages.count("searching") == (6 if change else 2)
    assert_array_equal(ms.open_image("out.zarr").data, ms.segment(image, 3, 60, max_iter=steps))
    assert sorted(os.listdir()) == [".meanshift", "a.tif", "out.zarr", "scratch"]  # noqa: PTH208
    assert not list(Path("scratch").iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("output", ["out.tif", "out.zarr"])
def test_kills_at_any_moment_leave_nothing_finished_and_change_nothing(cli, discs, output):
    image = np.tile(discs("a.tif"), (2, 3))
    tifffile.imwrite("a.tif", image)
    expected = ms.segment(image, 3, 60)
    line = f"{SEGMENT} -o {output} --table t.csv"
    # Forks of one process share its imports; each is killed just before its nth rename.
    script = f"""
import itertools, os, random, signal, sys
from napari_meanshift.cli.app import app
from napari_meanshift import open_image
app({[*line.split(), "--dry-run"]}, standalone_mode=False)
random.seed(0)
for kills in range(200):
    renames, last = itertools.count(), random.randint(3, 24)
    if not os.fork():
        def count(event, arguments):
            if event == "os.rename" and next(renames) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        os._exit(app({line.split()}, standalone_mode=False) or 0)
    status = os.wait()[1]
    if not os.WIFSIGNALED(status):
        print(kills)
        sys.exit(status > 0)
    if os.path.exists({output!r}):
        assert open_image({output!r}).data.max().compute(scheduler="sync") == {expected.max()}
"""
    kills = subprocess.run(
        [sys.executable, "-c", script], check=True, stdout=subprocess.PIPE
    ).stdout
    assert int(kills) >= 3
    assert_array_equal(ms.open_image(output).data, expected)
    assert len(Path("t.csv").read_text().splitlines()) == expected.max() + 1
    assert not list(Path().rglob("*.partial"))


@pytest.mark.parametrize("output", ["out.tif", "out.zarr"])
def test_a_full_disk_harms_nothing(cli, snapshot, on_progress, output):
    resource = pytest.importorskip("resource")
    tifffile.imwrite("a.tif", np.random.default_rng(0).random((300, 300)))
    line = f"filter a.tif -o {output} --range-radius 0.01 --overwrite"
    cli(line)
    before, limits = snapshot(), resource.getrlimit(resource.RLIMIT_FSIZE)
    last_stage = "filtering, TIFF" if output == "out.tif" else "filtering, pyramid"
    on_progress(
        last_stage, 0, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, limits[1]))
    )
    try:
        said = cli(line, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "disk is full" in said
    assert snapshot() == before


def test_a_cluster_that_loses_a_worker_gives_the_threaded_result(cli, discs, on_progress):
    distributed = pytest.importorskip("distributed")
    image = discs("a.tif")
    expected = ms.segment(image, 3, 60)
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **local) as cluster:
        victim = cluster.workers[0].pid
        on_progress("searching", 2, lambda: os.kill(victim, signal.SIGTERM))
        cli(f"{SEGMENT} -o out.tif --scheduler {cluster.scheduler_address}")
        assert victim not in [child.pid for child in multiprocessing.active_children()]
    assert_array_equal(ms.open_image("out.tif").data, expected)


def test_limits_come_from_a_cgroup_above_the_process(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    for name, text in {
        "own": "0::/job/step",
        "job/memory.max": "123000000",
        "job/cpu.max": "50000 100000",
        "job/step/memory.max": "max",
        "job/step/cpu.max": "max 100000",
    }.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    assert (resources.usable_cpus.__wrapped__(), resources.usable_memory()) == (1, 123_000_000)
