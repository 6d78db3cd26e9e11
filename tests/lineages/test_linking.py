"""Linking labels that are given."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from lineages.scenes import (
    assert_each_keeps_an_id,
    dividing,
    drawn,
    filmed,
    ids_at,
    shuffled,
    walks,
)
from scipy.optimize import linear_sum_assignment

import napari_meanshift as ms
from napari_meanshift.lineages.matching import best_matching


def linked(labels, movie=None, **keywords):
    return ms.track_objects(movie, labels=shuffled(labels), **keywords)


@settings(max_examples=150)
@given(arrays(float, st.tuples(*[st.integers(1, 9)] * 2), elements=st.integers(-4, 6)))
def test_the_matching_gains_as_much_as_a_dense_assignment(gains):
    rows, columns = np.nonzero(gains)
    is_chosen = best_matching(rows, columns, gains[rows, columns])
    assert len(set(rows[is_chosen])) == len(set(columns[is_chosen])) == is_chosen.sum()
    best = gains.clip(0)[linear_sum_assignment(gains.clip(0), maximize=True)].sum()
    assert gains[rows, columns][is_chosen].sum() == best


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(1, 7), st.integers(0, 9))
def test_any_labels_keep_their_outlines_and_give_a_sound_table(seed, n_frames, most):
    random = np.random.default_rng(seed)
    paths = random.uniform(-5, 45, (n_frames, most + 1, 2))
    paths[random.random(paths.shape[:2]) < 0.3] = np.nan
    labels = drawn(paths, (40, 40), random.uniform(1, 8, paths.shape[:2]))
    lineages = ms.track_objects(None, labels=labels)
    tracks = lineages.tracks
    for before, after in zip(labels, lineages.labels, strict=True):
        pairs = np.unique([before.ravel(), after.ravel()], axis=1)
        assert len(pairs.T) == len(np.unique(before)) == len(np.unique(after))
    assert np.array_equal(labels > 0, lineages.labels > 0)
    measured = ms.measure_regions(lineages.labels, axes="TYX").sort_values(["label", "frame"])
    expected = measured[["label", "frame", "centroid-0", "centroid-1"]].to_numpy()
    assert tracks[["track_id", "t", "y", "x"]].to_numpy() == pytest.approx(expected)
    assert tracks["confidence"].between(0, 1).all()
    by_track = tracks.groupby("track_id").agg(
        first=("t", "min"), last=("t", "max"), parent=("parent_track_id", "first")
    )
    assert list(by_track.index) == list(range(1, len(by_track) + 1))
    daughters = by_track.dropna()
    assert (daughters["parent"].value_counts() == 2).all()
    assert (daughters["first"] > daughters["parent"].map(by_track["last"])).all()


@pytest.mark.parametrize("has_movie", [True, False])
def test_a_division_ends_a_track_and_begins_two(has_movie):
    paths, radii = dividing()
    labels = drawn(paths, radii=radii)
    lineages = linked(labels, filmed(labels) if has_movie else None)
    assert_each_keeps_an_id(lineages, paths)
    (mother,) = ids_at(lineages, paths)[5]
    firsts = lineages.tracks.drop_duplicates("track_id").dropna()
    assert (
        firsts[["t", "parent_track_id", "lineage_id"]].to_numpy().tolist()
        == [[8, mother, mother]] * 2
    )
    assert linked(labels, divisions=False).tracks["parent_track_id"].isna().all()


@pytest.mark.parametrize("blank", [[0], [7], [10], [0, 3, 10]])
def test_blank_frames_hide_no_division(blank):
    paths, radii = dividing(n_frames=11)
    paths[blank] = np.nan
    lineages = linked(drawn(paths, radii=radii))
    assert_each_keeps_an_id(lineages, paths)
    assert lineages.tracks.dropna()["track_id"].nunique() == 2


def test_a_cell_that_appears_beside_another_is_no_daughter_but_is_in_doubt():
    paths = walks(16, apart=40, rows=2, columns=3)
    newcomer = np.where(np.arange(16)[:, None] >= 8, paths[:, 1] + (17, 0), np.nan)
    paths = np.concatenate([paths, newcomer[:, None]], axis=1)
    lineages = linked(drawn(paths))
    assert_each_keeps_an_id(lineages, paths)
    assert lineages.tracks["parent_track_id"].isna().all()
    assert lineages.tracks.nsmallest(1, "confidence")[["track_id", "t"]].to_numpy().tolist() == [
        [7, 8]
    ]


@pytest.mark.parametrize("missing", [1, 2, 3])
def test_a_track_goes_on_across_a_short_gap(missing):
    paths = walks()
    paths[4 : 4 + missing, 5] = np.nan
    assert len(ids_at(linked(drawn(paths)), paths)[5]) == (1 if missing <= 2 else 2)
    assert_each_keeps_an_id(linked(drawn(paths), max_gap=missing), paths)


@pytest.mark.parametrize("blank", [[0], [5], [11], [4, 5, 6, 7], [3, 5]])
def test_blank_frames_break_no_track(blank):
    paths = walks()
    paths[blank] = np.nan
    assert_each_keeps_an_id(linked(drawn(paths)), paths)


@pytest.mark.parametrize("n_rows", [1, 2, 4])
@pytest.mark.parametrize("how", ["drifts", "jumps", "shakes", "jumps in the dark"])
def test_the_stage_may_move(how, n_rows):
    frames = np.arange(12)[:, None]
    shifts = {
        "drifts": frames * (5, 7),
        "shakes": np.random.default_rng(0).uniform(0, 50, (12, 2)),
    }.get(how, (frames >= 6) * (30, 47))
    paths = walks(rows=n_rows, columns=3, apart=30) + shifts[:, None]
    paths[6] = np.nan if "dark" in how else paths[6]
    radii = np.random.default_rng(1).uniform(5.5, 8, 3 * n_rows)
    assert_each_keeps_an_id(linked(drawn(paths, (190, 190), radii)), paths)


def test_cells_enter_and_leave():
    frames = np.arange(20)[:, None]
    paths = walks(20, step=0.3) + np.array([[0, 3], [0, -3], [0, 3]]).repeat(4, 0) * (
        frames[..., None] - 10
    )
    lineages = linked(drawn(paths))
    assert_each_keeps_an_id(lineages, paths)
    assert lineages.tracks["parent_track_id"].isna().all()


def test_quick_spots_that_cross_keep_their_course():
    random = np.random.default_rng(0)
    angles = random.uniform(0, 2 * np.pi, 10)
    velocities = 6 * np.column_stack([np.sin(angles), np.cos(angles)])
    paths = random.uniform(60, 140, (10, 2)) + np.arange(-8, 8)[:, None, None] * velocities
    lineages = linked(drawn(paths, (200, 200), 2), divisions=False)
    assert_each_keeps_an_id(lineages, paths)


@pytest.mark.parametrize("n_cells", [1, 2])
def test_one_or_two_cells_with_long_steps(n_cells):
    paths = walks(10, rows=1, columns=n_cells, apart=110, step=9)
    assert_each_keeps_an_id(linked(drawn(paths, (200, 300))), paths)


def test_no_link_is_longer_than_max_step():
    paths = walks(6, rows=1, columns=1, step=0)
    paths[3:, 0, 1] += 12
    assert linked(drawn(paths), max_step=11, max_gap=0).tracks["track_id"].max() == 2
    assert linked(drawn(paths)).tracks["track_id"].max() == 1


def test_distances_follow_the_voxel_size():
    """The cell's successor is 2 slices off, or 5 pixels: which is nearer depends on the spacing."""
    labels = np.zeros((2, 21, 30, 30), int)
    labels[0, 10, 10:13, 10:13], labels[1, 12, 10:13, 10:13], labels[1, 10, 10:13, 15:18] = 1, 1, 2
    for spacing, z in ((1, 1, 1), 12), ((4, 1, 1), 10):
        tracks = ms.track_objects(None, labels=labels, spacing=spacing, divisions=False).tracks
        assert tracks.query("track_id == 1")["z"].tolist() == [10, z]


def test_labels_given_as_their_own_movie_tell_no_brightness():
    labels = shuffled(drawn(*dividing()[:1], radii=dividing()[1]))
    alone, doubled = (ms.track_objects(movie, labels=labels) for movie in (None, labels))
    pd.testing.assert_frame_equal(alone.tracks, doubled.tracks.drop(columns="intensity_mean"))


def test_a_confluent_sheet_with_huge_label_numbers():
    paths = walks()
    labels = drawn(paths, radii=99)
    lineages = ms.track_objects(filmed(labels, np.arange(12) * 9), labels=shuffled(labels) * 2**40)
    assert_each_keeps_an_id(lineages, paths)


@pytest.mark.parametrize(
    ("movie", "labels", "message"),
    [
        (np.ones((40, 50)), None, "no time axis"),
        (None, np.ones((40, 50), int), "no time axis"),
        (None, None, "Give a movie"),
        (np.ones((5, 40, 50)), np.ones((40, 50), int), "does not fit the movie"),
        (np.ones((5, 40, 50)), np.ones((1, 40, 50), int), "does not fit the movie"),
        (np.ones((5, 40, 50)), np.ones((4, 40, 50), int), "does not fit the movie"),
        (np.ones((5, 40, 50)), np.ones((5, 50, 40), int), "does not fit the movie"),
        (np.ones((5, 40, 50)), np.full((5, 40, 50), 0.5), "whole numbers"),
        (None, drawn(walks()) > 0, "binary mask"),
        (drawn(walks()), filmed(drawn(walks())), "grey values"),
    ],
)
def test_what_cannot_be_tracked_is_refused(movie, labels, message):
    with pytest.raises(ms.InputError, match=message):
        ms.track_objects(movie, labels=labels)
