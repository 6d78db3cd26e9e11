"""Tracking from a movie, in which time mends what single frames show."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lineages.scenes import (
    FOUND_WITH,
    assert_each_keeps_an_id,
    dividing,
    drawn,
    filmed,
    ids_at,
    walks,
)
from scipy import ndimage

import napari_meanshift as ms

PATHS = walks()


def tracked(movie, **keywords):
    return ms.track_objects(movie, **(FOUND_WITH | keywords))


def assert_same(first, second):
    assert np.array_equal(first.labels, second.labels)
    pd.testing.assert_frame_equal(first.tracks, second.tracks, check_exact=True)


def test_with_nothing_set_and_again_with_the_recorded_parameters():
    paths, radii = dividing()
    movie = filmed(drawn(paths, radii=radii))
    lineages = ms.track_objects(movie)
    assert_each_keeps_an_id(lineages, paths)
    assert lineages.tracks.dropna()["t"].min() == 8
    parameters = lineages.tracks.attrs["napari_meanshift"]["parameters"]
    assert parameters["max_step"] > parameters["diameter"] > 0
    assert_same(ms.track_objects(movie, **parameters), lineages)


def test_dim_cells_that_persist_are_kept():
    movie = filmed(drawn(PATHS), [100, 100, 12] * 4)
    assert ms.segment_objects(movie[0], **FOUND_WITH).max() == 8
    assert_each_keeps_an_id(tracked(movie), PATHS)
    assert tracked(movie, faintest=1).tracks["track_id"].max() == 8


@pytest.mark.parametrize(
    ("level", "radius", "lasting"), [(12, 6, 1), (100, 3, 1), (100, 7, 1), (150, 5, 2)]
)
def test_debris_that_flickers_is_dropped(level, radius, lasting):
    paths = walks(apart=60, rows=2, columns=3)
    spots = np.array([(78, 78), (20, 138), (140, 80), (78, 198), (140, 140), (18, 78)])
    debris = spots[np.arange(12) // lasting % 6][:, None]
    labels = drawn(np.concatenate([paths, debris], axis=1), (160, 220), [*[7] * 6, radius])
    movie = filmed(labels, [*[100] * 6, level])
    assert_each_keeps_an_id(tracked(movie), paths)
    if level > 20 and radius > 3:
        assert len(tracked(movie, min_frames=1).tracks) == 12 * 7


def test_cells_that_run_together_are_parted():
    paths = PATHS.copy()
    paths[:, 1] = paths[:, 0] + np.outer(np.abs(np.arange(12) - 6).clip(1, 4) * 4 + 2, (0, 1))
    movie = filmed(drawn(paths))
    assert ms.segment_objects(movie[6], **FOUND_WITH).max() == 11
    assert_each_keeps_an_id(tracked(movie), paths)


def test_a_cell_that_falls_in_two_for_a_frame_stays_one():
    movie = filmed(drawn(PATHS, radii=[*[7] * 5, 11, *[7] * 6]))
    y, x = np.rint(PATHS[6, 5]).astype(int)
    movie[6, y - 12 : y + 13, x] = 200
    assert ms.segment_objects(movie[6], **FOUND_WITH).max() == 13
    lineages = tracked(movie)
    assert lineages.tracks["track_id"].value_counts().tolist() == [12] * 12
    assert lineages.labels[6, y, x - 5] == lineages.labels[6, y, x + 6] > 0


def test_a_cell_that_was_missed_is_drawn_where_it_is_and_one_that_was_away_is_not():
    radii = np.full((12, 12), 7.0)
    radii[5, 2] = 4.5
    paths = PATHS.copy()
    paths[7, 9] = np.nan
    paths[5, 2] += 2
    movie = filmed(drawn(paths, radii=radii))
    assert ms.segment_objects(movie[5], min_size=120, **FOUND_WITH).max() == 11
    lineages = tracked(movie, min_size=120)
    assert_each_keeps_an_id(lineages, paths)
    assert lineages.tracks.groupby("t").size().tolist() == [*[12] * 7, 11, *[12] * 4]
    (missed,) = ids_at(lineages, paths)[2]
    found = lineages.tracks.query(f"t == 5 and track_id == {missed}")[["y", "x"]].to_numpy()
    assert found[0] == pytest.approx(paths[5, 2], abs=0.5)


@pytest.mark.parametrize("fill", ["noise", 0, np.nan])
def test_a_blank_frame_has_no_objects_and_breaks_no_track(fill):
    paths = PATHS.copy()
    paths[6] = np.nan
    movie = filmed(drawn(paths)).astype(np.float32)
    movie[6] = movie[6] if fill == "noise" else fill
    lineages = tracked(movie)
    assert_each_keeps_an_id(lineages, paths)
    assert not lineages.labels[6].any()


@pytest.mark.parametrize("n_frames", [1, 2, 4])
def test_a_short_movie_has_the_objects_of_its_frames(n_frames):
    movie = filmed(drawn(PATHS[:n_frames]), [100, 100, 12] * 4)
    lineages = tracked(movie)
    assert np.array_equal(
        lineages.labels > 0, ms.segment_objects(movie, axes="TYX", **FOUND_WITH) > 0
    )
    assert lineages.tracks["track_id"].value_counts().tolist() == [n_frames] * 8


@pytest.mark.parametrize(("noise", "blur"), [(0, 0), (3, 0), (5, 2)])
def test_an_empty_movie_has_an_empty_table(noise, blur):
    movie = np.random.default_rng(0).normal(100, noise, (8, 120, 120))
    lineages = ms.track_objects(ndimage.gaussian_filter(movie, (0, blur, blur)))
    assert not lineages.labels.any()
    assert lineages.tracks.empty
    assert lineages.tracks.dtypes.equals(tracked(filmed(drawn(PATHS[:1]))).tracks.dtypes)


def test_dark_cells_in_one_of_several_channels_with_time_last_and_a_mask():
    bright = filmed(drawn(PATHS))
    movie = np.stack([bright[::-1], 1000 - bright]).transpose(2, 3, 0, 1)
    mask = np.broadcast_to((np.arange(124) < 78)[:, None, None], (124, 158, 12))
    lineages = tracked(movie, axes="YXCT", channels=1, dark=True, mask=mask)
    expected = tracked(bright, mask=mask.transpose(2, 0, 1))
    assert np.array_equal(lineages.labels.transpose(2, 0, 1) > 0, expected.labels > 0)
    assert lineages.tracks["track_id"].value_counts().tolist() == [12] * 8
    assert not lineages.labels[78:].any()
    assert lineages.tracks["intensity_mean-1"].between(700, 740).all()


@pytest.fixture(scope="module")
def eventful():
    """A division, two cells that run together and one that is missed; and their tracks."""
    paths, radii = dividing()
    paths[:, 1] = paths[:, 0] + np.outer(np.abs(np.arange(16) - 6).clip(1, 4) * 4 + 2, (0, 1))
    radii = np.tile(np.array(radii, float), (16, 1))
    radii[5, 10] = 4
    movie = filmed(drawn(paths, radii=radii))
    lineages = tracked(movie, min_size=75)
    assert_each_keeps_an_id(lineages, paths)
    return movie, lineages


@settings(max_examples=2)
@given(st.tuples(st.integers(1, 9), st.integers(70, 130), st.integers(80, 160)), st.integers(1, 3))
def test_chunks_and_workers_never_show(eventful, chunks, workers):
    movie, expected = eventful
    with dask.config.set(num_workers=workers):
        lineages = tracked(da.from_array(movie, chunks), min_size=75, chunks=chunks[:0:-1])
        assert isinstance(lineages.labels, da.Array)
        assert_same(lineages, expected)


def test_units_never_matter(eventful):
    movie, expected = eventful
    lineages = tracked(movie / 256 - 5, min_size=75, threshold=20 / 256, noise_floor=3 / 256)
    assert np.array_equal(lineages.labels, expected.labels)
    assert lineages.tracks["confidence"].to_numpy() == pytest.approx(expected.tracks["confidence"])


def test_repairs_reach_across_the_blocks_of_a_wide_movie(eventful):
    """The blocks end at 1,024, between the cells that run together or in the one that is missed."""
    movie, expected = eventful
    for x in 30, round(expected.tracks.query("t == 5")["x"].iloc[-2]):
        wide = np.random.default_rng(0).normal(200, 2, (16, 124, 1200)).astype(np.uint16)
        wide[..., 1024 - x : 1182 - x] = movie
        tracks = tracked(wide[:8], min_size=75).tracks
        assert tracks["track_id"].value_counts().tolist() == [8] * 12


def test_a_stack_with_uneven_voxels():
    paths, radii = dividing()
    slices = [np.multiply(radii, share) for share in (0.01, 0.7, 1, 1, 0.7, 0.01)]
    labels = np.stack([drawn(paths, radii=each) for each in slices], axis=1)
    lineages = tracked(filmed(labels), spacing=(3, 1, 1))
    assert lineages.tracks["track_id"].value_counts().tolist() == [*[16] * 11, 8, 8, 8]
    assert lineages.tracks["parent_track_id"].count() == 16
    assert lineages.tracks["z"].to_numpy() == pytest.approx(2.5, abs=0.2)
