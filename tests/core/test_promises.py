import gc
import json
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from core.scenes import assert_well_formed, blobs
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import napari_meanshift as ms
from napari_meanshift.core.operation import Context
from napari_meanshift.core.record import RECORD_KEY, recorded_values
from napari_meanshift.regions.segment_operation import SEGMENT
from napari_meanshift.regions.segment_parameters import SegmentParameters
from napari_meanshift.tiling.gathering import to_dask


@st.composite
def chunked_cases(draw):
    shape = draw(st.sampled_from([(37, 45), (1, 70), (9, 20, 23), (12, 1, 30)]))
    cuts = [sorted({0, n} | draw(st.sets(st.integers(0, n), max_size=3))) for n in shape]
    options = {
        "spatial_radius": draw(st.sampled_from([None, 1, 2.5, 4])),
        "range_radius": draw(st.sampled_from([None, 18, 0.02])),
        "window": draw(st.sampled_from(["ball", "box"])),
        "max_iter": draw(st.sampled_from([1, 2, 20])),
        "fast": draw(st.booleans()),
        "spacing": draw(st.sampled_from([None, (2, 1, 1.5)[-len(shape) :]])),
    }
    if draw(st.booleans()):
        options["mask"] = blobs(shape, 5) < 125
    image = blobs(shape, draw(st.integers(0, 9))).astype(draw(st.sampled_from(["u2", "f4"])))
    return image, tuple(tuple(np.diff(each).tolist()) for each in cuts), options


@pytest.mark.parametrize("function", [ms.filter_image, ms.segment])
@given(case=chunked_cases())
def test_tiles_never_show(function, case):
    image, chunks, options = case
    expected = function(image, chunks=-1, **options)
    np.testing.assert_array_equal(function(image, chunks=chunks, **options), expected)
    lazy = function(da.from_array(image, chunks), **options)
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(lazy, expected)


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("chunks", [(1, 60), (50, 1), 7])
def test_tiles_thinner_than_the_halo_never_show_in_colour(chunks, fast):
    image = blobs((50, 60, 3), width=(6, 6, 0)).clip(0, 255).astype(np.uint8)
    whole, tiled = (ms.find_modes(image, 3, fast=fast, chunks=c, tolerance=0) for c in (-1, chunks))
    np.testing.assert_array_equal(tiled.values, whole.values)
    np.testing.assert_array_equal(tiled.positions, whole.positions)


def test_schedulers_never_show():
    image = blobs((10, 40, 140)).astype(np.float32)
    expected = ms.filter_image(image), ms.segment(image)

    def check():
        for source in (image, da.from_array(image, 32)):
            np.testing.assert_array_equal(ms.filter_image(source, chunks=40), expected[0])
            np.testing.assert_array_equal(ms.segment(source, chunks=40), expected[1])

    for config in ({"scheduler": "sync"}, {"num_workers": 1}, {"num_workers": 5}):
        with dask.config.set(config):
            check()
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster),
    ):
        check()
        np.testing.assert_array_equal(ms.segment(da.from_array(image, 32).persist()), expected[1])


@given(
    scale=st.sampled_from([1e-30, 1 / 255, 1, 257, 1e30]),
    offset=st.sampled_from([0, -1e3, 1e9]),
    radius=st.sampled_from([None, 16]),
)
def test_units_never_matter(scale, offset, radius):
    image = np.rint(blobs((60, 60), noise=1) + np.random.default_rng(0).poisson(blobs((60, 60))))
    other, other_radius = (image + offset) * scale, radius and radius * scale
    filtered = ms.filter_image(other, None, other_radius) / scale - offset
    assert np.mean(np.abs(filtered - ms.filter_image(image, None, radius)) < 0.01) > 0.995
    np.testing.assert_array_equal(
        ms.segment(other, None, other_radius), ms.segment(image, None, radius)
    )


@pytest.mark.parametrize("shape", [(50, 60), (40, 40, 3), (10, 30, 30)])
def test_estimates_are_json_and_repeat_the_result(shape):
    image = np.random.default_rng(0).poisson(blobs(shape) ** 2 / 150).astype(np.uint8)
    for task, function in (("segment", ms.segment), ("filter", ms.filter_image)):
        estimate = json.loads(json.dumps(ms.estimate_parameters(image, task=task)))
        np.testing.assert_array_equal(function(image, **estimate), function(image))


def test_estimates_of_an_image_larger_than_the_sample_repeat_the_result(monkeypatch):
    for module in ("regions.level_estimates", "filtering.pixel_sample"):
        monkeypatch.setattr(f"napari_meanshift.{module}.SAMPLE_PIXELS", 2**17)
    image = blobs((100, 2100), width=8)
    estimate = ms.estimate_parameters(da.from_array(image, 300))
    labels = ms.segment(image)
    assert_well_formed(labels)
    np.testing.assert_array_equal(ms.segment(image, **estimate), labels)


def test_the_noise_model_recovers_gain_and_read_noise():
    rng = np.random.default_rng(0)
    light = np.broadcast_to(np.linspace(0, 400, 300), (300, 300))
    image = 100 + 3 * rng.poisson(light) + rng.normal(0, 10, light.shape)
    model = ms.estimate_parameters(image, task="filter")["range_radius"]
    assert model["growth"][0] == pytest.approx(4**2 * 3, rel=0.1)
    assert model["radius"][0] == pytest.approx(
        4 * np.sqrt(100 + 3 * (model["level"][0] - 100)), rel=0.15
    )


def test_a_batch_is_estimated_as_a_whole():
    quiet, noisy = blobs((60, 60), noise=2), blobs((60, 60), noise=12)
    models = [
        ms.estimate_parameters(each, task="filter") for each in (quiet, [quiet, noisy], noisy)
    ]
    radii = [model["range_radius"]["radius"] for model in models]
    assert radii[0] < radii[1] < radii[2]


def test_a_huge_lazy_image_is_read_only_around_the_tile():
    read = []

    def chunk(block_id=None):
        read.append(block_id)
        return np.full((64, 64, 64), 7, np.uint16)

    image = da.map_blocks(chunk, chunks=((64,) * 20,) * 3, meta=np.empty((0, 0, 0), np.uint16))
    filtered = ms.filter_image(image, 2, 5, chunks=64)
    assert not read
    assert filtered[70, 70, 70].compute() == 7
    assert len(read) == 27


@pytest.mark.parametrize("function", [ms.filter_image, ms.segment])
def test_out_holds_the_result_and_its_record_and_replaces_nothing(function, tmp_path):
    image, out = blobs((40, 50)), tmp_path / "result.zarr"
    result = function(da.from_array(image, 16), chunks=((3, 37), (20, 9, 21)), out=out)
    np.testing.assert_array_equal(result, function(image))
    recorded = recorded_values(zarr.open(out).attrs[RECORD_KEY], SegmentParameters)
    np.testing.assert_array_equal(function(image, **recorded), result)
    with pytest.raises(ms.InputError, match="already exists"):
        function(image + 50, out=out)
    np.testing.assert_array_equal(zarr.open(out), function(image))


class Cancelled(Exception):
    pass


def cancel_in(wanted, after=1):
    def progress(stage, done, total):
        if stage == wanted and done == after:
            raise Cancelled

    return progress


@pytest.mark.parametrize("stage", ["sampling", "searching", "grouping", "labelling"])
def test_cancelling_leaves_nothing_behind(stage, tmp_path):
    with pytest.raises(Cancelled):
        ms.segment(
            blobs((30, 600)),
            out=tmp_path / "labels.zarr",
            scratch=tmp_path,
            progress=cancel_in(stage),
        )
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_run_on_a_workspace_resumes(tmp_path):
    image, reports = blobs((40, 600)), []

    def run(progress):
        context = Context(progress, chunks=50, resume_in=tmp_path)
        return to_dask(SEGMENT.apply(ms.Image.of(image), SegmentParameters(), context))

    with dask.config.set(scheduler="sync"), pytest.raises(Cancelled):
        run(cancel_in("searching", 5))
    labels = run(lambda *report: reports.append(report))
    assert [r[1:] for r in reports if r[0] == "searching"] == [(done, 12) for done in range(5, 13)]
    np.testing.assert_array_equal(labels, ms.segment(image))


def test_the_temporary_store_lasts_as_long_as_any_array_from_it(tmp_path):
    image = blobs((40, 50))
    derived = ms.segment(da.from_array(image), scratch=tmp_path)[5:] + 1
    gc.collect()
    np.testing.assert_array_equal(derived, ms.segment(image)[5:] + 1)
    del derived
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_the_core_is_headless():
    script = (
        "import sys, napari_meanshift as ms; assert 'numpy' not in sys.modules;"
        "[getattr(ms, name) for name in ms.__all__]; import napari_meanshift.cli.app;"
        "assert not {'napari', 'qtpy', 'PyQt6', 'magicgui'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
