"""Where tracks go, and where they end."""

import numpy as np
import pytest
import tifffile
from following.scenes import MOVIE, PATHS, SEEDS, disc, errors, exposed, loop, movie_of, seeds_of
from scipy import ndimage
from skimage.measure import regionprops

from benchmarks.movies import flowing
from napari_meanshift import cluster_tracks, follow_points, label_centres, segment_objects
from napari_meanshift.samples.movie import circling_nuclei, circling_paths


@pytest.mark.parametrize("movie", [MOVIE, 1000 - MOVIE], ids=["bright", "dark"])
def test_tracks_are_sub_pixel(movie):
    tracks = follow_points(movie, SEEDS, 8)
    assert list(tracks) == ["track_id", "t", "y", "x", "similarity"]
    assert tracks[["track_id", "t"]].values.tolist() == [[i, t] for i in (0, 1) for t in range(20)]
    assert errors(tracks, PATHS).max() < 0.4
    assert tracks["similarity"].between(0.9, 1).all()


def test_a_volume_with_coarse_slices():
    path = loop((7.0, 14.0, 24.0), 3, 10) + np.outer(np.arange(10), [0.6, 0, 0])
    movie = exposed([disc((20, 48, 48), centre, 7, np.array([2, 1, 1])) for centre in path])
    tracks = follow_points(movie, seeds_of([path]), 7, spacing=(0.5, 0.25, 0.25), adapt_size=True)
    assert len(tracks) == 10
    assert errors(tracks, [path]).max() < 0.3
    np.testing.assert_allclose(tracks[["major_radius", "minor_radius"]], 7, rtol=0.15)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_thin_stack(depth):
    movie = np.repeat(MOVIE[:, None], depth, axis=1)
    tracks = follow_points(movie, np.insert(SEEDS, 1, (depth - 1) / 2, axis=1), 8)
    assert len(tracks) == 40
    assert errors(tracks.drop(columns="z"), PATHS).max() < 0.5


def test_a_loud_channel_of_noise_does_not_drown_the_signal():
    noise = np.random.default_rng(0).integers(0, 60_000, MOVIE.shape, np.uint16)
    tracks = follow_points(np.stack([noise, MOVIE, 0 * noise], axis=1), SEEDS, 8, axes="TCYX")
    assert len(tracks) == 40
    assert errors(tracks, PATHS).max() < 0.5


def test_colour_alone_is_enough():
    shapes = np.array([disc((96, 96), centre, 8) for centre in PATHS[0]])[..., None]
    noise = np.random.default_rng(0).normal(0, 4, (*shapes.shape[:3], 3))
    movie = (120 + shapes * [50, -50, 0] + noise).astype(np.uint8)
    tracks = follow_points(movie, SEEDS[:1], 8)
    assert len(tracks) == 20
    assert errors(tracks, PATHS).max() < 0.4


def test_pixels_that_are_not_finite_are_ignored():
    movie = MOVIE.astype(np.float32)
    draws = np.random.default_rng(0).random(movie.shape)
    movie[draws < 0.005], movie[draws > 0.998] = np.nan, np.inf
    tracks = follow_points(movie, SEEDS, 8)
    assert len(tracks) == 40
    assert errors(tracks, PATHS).max() < 0.6


def test_points_start_in_any_frame():
    tracks = follow_points(MOVIE, [[12, *PATHS[0, 12]], [19, *PATHS[1, 19]], SEEDS[0]], 8)
    spans = tracks.groupby("track_id")["t"].agg(["min", "max"])
    assert spans.values.tolist() == [[12, 19], [19, 19], [0, 19]]
    assert errors(tracks, PATHS[[0, 1, 0]]).max() < 0.4


@pytest.mark.parametrize("gap", [16, 20, 60])
def test_a_track_ends_with_its_target_and_leaves_the_neighbour(gap):
    path = loop((30.0, 20.0), 2)
    frames = [
        disc((96, 96), c, 8) * (t < 9) + disc((96, 96), c + np.array([0, gap]), 8)
        for t, c in enumerate(path)
    ]
    assert follow_points(exposed(frames), seeds_of([path]), 8)["t"].max() == 8


@pytest.mark.parametrize("radius", [3, 8])
def test_a_track_ends_when_its_target_has_faded_away(radius):
    centres = 12 + 24 * np.indices((4, 4)).reshape(2, -1).T
    scene = sum(disc((96, 96), centre, radius) for centre in centres)
    movie = exposed([scene * max(1 - t / 15, 0) for t in range(30)], photons=30)
    tracks = follow_points(movie, np.insert(centres, 0, 0, axis=1), radius)
    assert tracks.groupby("track_id")["t"].max().between(10, 17).all()


def test_a_track_ends_at_the_border():
    path = np.array([40, 70]) + np.outer(np.arange(20), [0, 3])
    tracks = follow_points(movie_of([path]), seeds_of([path]), 8)
    assert tracks["t"].max() in (7, 8)
    assert errors(tracks, [path]).max() < 1


def test_a_track_does_not_leave_with_a_brighter_target():
    paths = np.array([[48.0, 60.0], [49.0, 25.0]])[:, None] + np.outer([0, 1.5], range(40))[
        ..., None
    ] * [0, 1]
    frames = [0.2 * disc((96, 96), a, 8) + disc((96, 96), b, 8) for a, b in paths.swapaxes(0, 1)]
    tracks = follow_points(exposed(frames, 200), seeds_of(paths), 8)
    assert (tracks["track_id"] == 1).sum() == 40
    assert errors(tracks, paths).max() < 4


@pytest.mark.parametrize("radius", [0.5, 3, 10, 1000])
def test_background_gives_no_tracks(radius):
    points = np.insert(np.random.default_rng(0).uniform(0, 95, (30, 2)), 0, 0, axis=1)
    for movie in (exposed(np.zeros((6, 96, 96))), np.full((6, 96, 96), 7, np.uint16)):
        assert 30 <= len(follow_points(movie, points, radius)) <= (30 if radius < 96 else 40)


@pytest.mark.parametrize("blur", [0, 0.4], ids=["sharp", "soft"])
def test_the_window_follows_growth(blur):
    radii = np.linspace(8, 16, 20)
    frames = [ndimage.gaussian_filter(disc((96, 96), 48, r), blur * r) for r in radii]
    sizes = follow_points(exposed(frames), [[0, 48, 48]], 8, adapt_size=True)["radius"]
    np.testing.assert_allclose(sizes / sizes[0], radii / 8, rtol=0.08)
    assert blur or sizes[0] == pytest.approx(8, rel=0.05)


def test_the_ellipse_is_that_of_regionprops():
    shape = disc((96, 96), 47.5, np.array([15, 7]))
    frames = [ndimage.rotate(shape, 10 + 5 * t, reshape=False, order=1) for t in range(24)]
    tracks = follow_points(exposed(frames), [[0, 47.5, 47.5]], 10, adapt_size=True)
    for t in (0, 10, 23):
        (region,) = regionprops((frames[t] > 0.5).astype(int))
        assert tracks["orientation"][t] == pytest.approx(region.orientation, abs=0.05)
        assert tracks["major_radius"][t] == pytest.approx(region.axis_major_length / 2, rel=0.07)
        assert tracks["minor_radius"][t] == pytest.approx(region.axis_minor_length / 2, rel=0.15)


def test_crowded_real_nuclei(data):
    image, labels = (
        tifffile.imread(data / f"nuclei/ctc_hela/t75_{part}.tif")[200:500, 400:700]
        for part in ("img", "labels")
    )
    movie = flowing(image, labels)
    final = movie.final_errors(
        movie.positions(follow_points(movie.frames, movie.points, movie.radius))
    )
    assert np.mean(final < movie.radius / 2) >= 0.95
    assert np.median(final) < 0.5


def test_the_sample_goes_from_objects_to_tracks_to_groups():
    movie, (paths, populations) = circling_nuclei().image, circling_paths()
    points, radius = label_centres(segment_objects(movie[0]))
    tracks = follow_points(movie, points, radius)
    assert len(tracks) == paths[..., 0].size
    nearest = np.linalg.norm(points[:, None, 1:] - paths[0], axis=-1).argmin(axis=1)
    clusters = cluster_tracks(tracks)["cluster"]
    assert len(set(zip(clusters, populations[nearest], strict=True))) == clusters.nunique() == 2
