"""Tracks are those of the clean movie, and the kernels that see to it match naive twins."""

import dask.array as da
import numpy as np
import pytest
from following.scenes import errors, movie_of, seeds_of
from pandas.testing import assert_frame_equal
from scipy import ndimage

from napari_meanshift import follow_points
from napari_meanshift.follow.intruders import _hide
from napari_meanshift.follow.painted import _have_runs
from napari_meanshift.follow.state import CHANNEL

PATHS = np.array([[(y, 20 + 2.5 * t) for t in range(20)] for y in (13.0, 60.0)])
MOVIE, SEEDS = movie_of(PATHS) + 1000.0, seeds_of(PATHS)
T, Y, X = np.indices(MOVIE.shape)
SCATTERED = np.random.default_rng(0).random((96, 96)) < 0.003
SPECK = np.hypot(Y - 68, X - 45) < 3
BORDER = Y < 2 + 2 * T % 5

BLEMISHED = {
    "hot pixels": np.where(SCATTERED, 65535, MOVIE),
    "dead pixels": np.where(SCATTERED, 0, MOVIE),
    "moving border": np.where(BORDER, 0, MOVIE),
    "grey border": np.where(BORDER, 1190, MOVIE),
    "smeared border": MOVIE * ndimage.uniform_filter1d(1.0 - BORDER, 2, axis=1),
    "speck": np.where(SPECK, 30000, MOVIE),
    "blurred speck": MOVIE + ndimage.gaussian_filter(3000.0 * SPECK, (0, 1, 1)),
    "bar": np.where((abs(Y - 68) < 2) & (abs(X - 35) < 20), 1250, MOVIE),
}


@pytest.mark.parametrize("blemish", BLEMISHED)
def test_no_track_is_held_back(blemish):
    movie = BLEMISHED[blemish]
    tracks = follow_points(movie, SEEDS, 8)
    assert len(tracks) == 40
    assert errors(tracks, PATHS).max() < 1
    lazy = follow_points(da.from_array(movie, (1, 30, 40)), SEEDS, 8)
    assert_frame_equal(lazy, tracks, check_exact=True)
    assert_frame_equal(follow_points(movie / 64 - 7, SEEDS, 8), tracks, atol=1e-3)


@pytest.mark.parametrize("blemish", BLEMISHED)
def test_the_radius_is_that_of_the_clean_movie(blemish):
    found, clean = (
        follow_points(x, SEEDS, 8, adapt_size=True) for x in (BLEMISHED[blemish], MOVIE)
    )
    np.testing.assert_allclose(found["radius"], clean["radius"], rtol=0.15)


def test_in_a_stack_and_in_colour():
    paths = np.insert(PATHS, 0, 10, axis=2)
    stack = np.where(BORDER[:, None], 0, np.where(SCATTERED, 65535, movie_of(paths, (20, 96, 96))))
    colour = np.where(BORDER, 0, np.where(SCATTERED, 65535, MOVIE))[..., None].repeat(3, -1)
    for movie, own in ((stack, paths), (colour, PATHS)):
        tracks = follow_points(movie, seeds_of(own), 8)
        assert len(tracks) == 40
        assert errors(tracks, own).max() < 1


def test_a_target_that_grows_far_brighter_is_no_intruder():
    tracks = follow_points((MOVIE - 1105) * 1.2**T, SEEDS, 8)
    assert len(tracks) == 40
    assert errors(tracks, PATHS).max() < 1


def test_intruders_are_hidden_with_their_rims():
    cells = np.random.default_rng(0).standard_cauchy((2, 30, 40)).astype(np.float32)
    channel = np.zeros(1, CHANNEL)[0]
    channel["lowest"], channel["highest"] = -1, 1
    cross = ndimage.generate_binary_structure(2, 1)[None]
    is_hidden = ndimage.binary_dilation(abs(cells) > 11.002, cross, 3, mask=abs(cells) > 1.602)
    left = np.pad(
        np.where(is_hidden, np.nan, cells), ((0, 0), (0, 0), (1, 1)), constant_values=np.nan
    )
    expected = np.where(is_hidden, (left[..., :-2] + left[..., 2:]) / 2, cells)
    _hide(cells, channel)
    np.testing.assert_allclose(cells, expected, atol=1e-6)
    assert np.isnan(cells).any()


def test_the_probes_miss_no_run():
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 2, (1, 1, 60, 60))
    starts = rng.integers(0, 45, (200, 3)) * (0, 1, 1)
    stops = starts + rng.integers(8, 15, (200, 3)) * (0, 1, 1) + (1, 0, 0)
    expected = []
    for start, stop in zip(starts, stops, strict=True):
        box = pixels[0, *map(slice, start, stop)]
        runs = (np.lib.stride_tricks.sliding_window_view(box, 8, axis) for axis in (1, 2))
        expected.append(any((np.ptp(run, axis=-1) == 0).any() for run in runs))
    assert _have_runs(pixels, starts, stops).tolist() == expected
    assert 0 < sum(expected) < 200
