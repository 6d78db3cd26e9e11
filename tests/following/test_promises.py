"""Units and storage never matter, and bad input gets a clear message."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from following.scenes import MOVIE, SEEDS
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from napari_meanshift import InputError, follow_points, label_centres

CORNERED = np.vstack([SEEDS, [[3, 0, 0], [5, 95, 40]]])


@given(st.sampled_from([1e-12, 1 / 4095, 1, 37, 1e12]), st.floats(-1e7, 1e7), st.booleans())
def test_units_never_matter(scale, offset, adapt_size):
    rescaled = follow_points((MOVIE + offset) * scale, SEEDS, 8, adapt_size=adapt_size)
    assert_frame_equal(rescaled, follow_points(MOVIE, SEEDS, 8, adapt_size=adapt_size), atol=1e-3)


@pytest.mark.parametrize("radius", [8, 14])
@pytest.mark.parametrize("chunks", [(1, 96, 96), (7, 33, 20)])
def test_lazy_movies_give_the_same_table(radius, chunks):
    expected = follow_points(MOVIE, CORNERED, radius, adapt_size=True)
    for lazy in (da.from_array(MOVIE, chunks), zarr.array(MOVIE, chunks=chunks)):
        found = follow_points(lazy, CORNERED, radius, adapt_size=True)
        assert_frame_equal(found, expected, check_exact=True)


def test_the_number_of_threads_does_not_matter():
    tables = []
    for workers in (1, 3):
        with dask.config.set(num_workers=workers):
            tables.append(follow_points(MOVIE[:6], np.tile(CORNERED, (600, 1)), 8))
    assert_frame_equal(*tables, check_exact=True)


def test_the_order_of_axes_and_bytes_does_not_matter():
    turned = MOVIE.transpose(2, 0, 1).astype(">u2")
    assert_frame_equal(follow_points(turned, SEEDS, 8, axes="xty"), follow_points(MOVIE, SEEDS, 8))


def test_a_lazy_movie_is_read_only_near_the_targets():
    reads = []

    class Vast:
        shape, dtype, ndim = (20, 100_000, 100_000), MOVIE.dtype, 3

        def __getitem__(self, box):
            reads.append([side.stop - side.start for side in box])
            return np.pad(MOVIE, ((0, 0), (0, 60), (0, 60)), "edge")[box]

    assert len(follow_points(Vast(), SEEDS[:1], 8)) == 20
    assert len(reads) == 20
    assert (np.max(reads, axis=0) <= [1, 60, 60]).all()


def test_progress_counts_frames_and_cancels():
    seen = []

    def progress(stage, done, total):
        seen.append((done, total))
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        follow_points(MOVIE, SEEDS, 8, progress=progress)
    assert seen == [(t, 20) for t in range(4)]


def test_one_frame_or_no_points_give_a_short_table():
    assert follow_points(MOVIE[:1], SEEDS, 8)[["t", "y", "x"]].values.tolist() == SEEDS.tolist()
    for adapt_size in (False, True):
        empty = follow_points(MOVIE, [], 8, adapt_size=adapt_size)
        assert_frame_equal(empty, follow_points(MOVIE, SEEDS, 8, adapt_size=adapt_size)[:0])


def test_points_may_be_a_table():
    table = pd.DataFrame({"x": SEEDS[:, 2], "name": "a", "y": SEEDS[:, 1], "t": 0})
    assert_frame_equal(follow_points(MOVIE, table, 8), follow_points(MOVIE, SEEDS, 8))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": [[0, 5, 5], [0, 5, 96]]}, r"Point 1 \(t = 0, y = 5, x = 96\) lies outside"),
        ({"points": [[20, 5, 5]]}, "outside the movie"),
        ({"points": [[-1, 5, 5]]}, "outside the movie"),
        ({"points": [[0.5, 5, 5]]}, "between two frames"),
        ({"points": [[np.inf, np.nan, 5]]}, "not finite"),
        ({"points": [[5, 5]]}, "rows of t, y, x"),
        ({"points": "seeds.csv"}, "all of them numbers"),
        ({"movie": MOVIE[0]}, "no time axis"),
        ({"movie": np.zeros((96, 96, 3))}, "no time axis"),
        ({"axes": "ZYX"}, "no time axis"),
        ({"axes": "TCX"}, "needs the axes Y and X"),
        *(({"radius": bad}, "radius must be a positive") for bad in (0, -2, np.nan, None, True)),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        follow_points(**{"movie": MOVIE, "points": SEEDS, "radius": 8, **change})


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array, zarr.array])
def test_label_centres_come_from_the_first_frame_that_has_any(wrap):
    labels = np.zeros((4, 6, 30, 30), np.uint16)
    labels[2:, 1:3, 4:8, 10:14], labels[2:, 3:5, 20:24, 0:4] = 9, 4
    points, radius = label_centres(wrap(labels), axes="TZYX", spacing=(1, 0.5, 0.5))
    np.testing.assert_allclose(points, [[2, 3.5, 21.5, 1.5], [2, 1.5, 5.5, 11.5]])
    assert 4 / 3 * np.pi * radius**3 == pytest.approx(4**3)
    assert follow_points(labels, *label_centres(wrap(labels[:2]), axes="TZYX")).empty
