"""The kernels against naive twins."""

import numpy as np
import pytest
from following.scenes import PATHS, disc, movie_of
from scipy import ndimage
from skimage.measure import block_reduce

from napari_meanshift.follow.compiling import entry
from napari_meanshift.follow.follower import Follower
from napari_meanshift.follow.lattice import REACH, make_lattice
from napari_meanshift.follow.merges import own_rows
from napari_meanshift.follow.patches import PATCH, cut_patches, plan_patches, smooth_patches
from napari_meanshift.follow.shifting import mean_shift
from napari_meanshift.follow.state import BINS, Scratch, Target

ORIGIN = np.zeros(3, int)


def started(frame, centre, radius):
    """A follower that has learnt one target in a (Z, Y, X) frame."""
    follower = Follower(frame.shape, 1, (1, 1, 1), radius, False, 0.5)
    follower.add(np.array([0]), np.array([centre]))
    follower.show(lambda starts, stops: [(np.array([0]), frame[None], ORIGIN)])
    return follower


def cut(follower, frame, zero=0.0):
    patches, pixels = np.zeros(1, PATCH), frame[None].view()
    pixels.flags.writeable = False
    plan_patches(follower.tracks, np.array(frame.shape), patches)
    values, spare = np.empty((2, 1, patches["volume"][0]), np.float32)
    cut_patches(pixels, ORIGIN, np.array([[zero]]), patches, values)
    smooth_patches(patches, values, spare[0])
    return values, patches[0]


@pytest.mark.parametrize("radius", [5, 13, 30])
@pytest.mark.parametrize("depth", [1, 40])
def test_a_patch_is_the_frame_binned_and_smoothed(radius, depth):
    frame = np.random.default_rng(0).integers(0, 1000, (depth, 60, 70), np.uint16)
    values, patch = cut(started(frame, (depth // 2, 4.3, 50.8), radius), frame, 100.0)
    sides = zip(patch["corner"], patch["cell"] * patch["sides"], frame.shape, strict=True)
    pixels = frame[np.ix_(*(np.arange(a, a + n).clip(0, end - 1) for a, n, end in sides))]
    expected = block_reduce(pixels - 100.0, tuple(patch["cell"].tolist()), np.mean)
    for axis in range(3):
        expected = ndimage.convolve1d(expected, [0.25, 0.5, 0.25], axis)
    inner = tuple(
        slice(int(a), int(b) + 1) for a, b in zip(patch["low"], patch["high"], strict=True)
    )
    np.testing.assert_allclose(values.reshape(patch["sides"])[inner], expected[inner], atol=1e-3)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_lattice_is_symmetric_and_ordered_outwards(dimensions):
    lattice = make_lattice(dimensions)
    assert {*map(tuple, lattice.points[:3].T)} == {*map(tuple, -lattice.points[:3].T)}
    assert (lattice.kernel > 0).all()
    assert (lattice.inward < np.arange(len(lattice.inward)))[lattice.core == 0].all()


def test_mean_shift_is_that_of_the_paper():
    first, second = movie_of(PATHS[:1, :2] + 20)[:, None]
    centre, lattice = np.array([0, *PATHS[0, 0] + 20]), make_lattice(2)
    follower = started(first, centre, 8)
    target = Target(*(column[0] for column in follower._targets))
    (channel,) = target.channels
    smooth = ndimage.convolve(second[0] - channel["zero"], np.outer([1, 2, 1], [1, 2, 1]) / 16)

    expected, points = centre[1:].copy(), lattice.points[1:3]
    while True:
        samples = ndimage.map_coordinates(smooth, expected[:, None] + 8 * REACH * points, order=1)
        samples = (samples - channel["level"]) * channel["scale"]
        bins = ((samples - channel["first_edge"]) * channel["bins_per_unit"]).clip(0, BINS - 1)
        candidate = np.bincount(bins.astype(int), lattice.kernel, BINS)
        weights = np.sqrt(channel["histogram"][bins.astype(int)] / candidate[bins.astype(int)])
        shift = points @ weights / weights.sum() - target.track["resting_shift"][1:]
        if np.linalg.norm(shift) < 0.08:
            break
        expected += 8 * REACH * shift

    @entry
    def call(values, patch, target, lattice, scratch):
        mean_shift(values, patch, target, lattice, scratch)

    scratch = Scratch.blank(1, lattice)
    scratch.pose[:] = target.track["pose"]
    call(*cut(follower, second, channel["zero"]), target, lattice, scratch)
    np.testing.assert_allclose(scratch.pose[1:, 3], expected, atol=0.05)
    assert np.linalg.norm(expected - PATHS[0, 1] - 20) < 2.5  # It started 4 away.


def test_the_template_recovers_a_fractional_shift():
    frames = [100 * disc((1, 64, 64), (0, 30 + y, 30 + x), 8) for y, x in [(0, 0), (1.3, -2.6)]]
    follower = started(frames[0], (0, 30, 30), 8)
    follower.show(lambda starts, stops: [(np.array([0]), frames[1][None], ORIGIN)])
    np.testing.assert_allclose(follower.tracks["pose"][0, 1:, 3], [31.3, 27.4], atol=0.05)


def test_only_a_track_that_is_carried_off_is_cut_short():
    steady = np.outer(np.arange(20), [0, 0.5])
    carried = np.maximum(steady, [0, 5])
    crossing = np.array([0, 3]) + np.outer(np.arange(20) - 6, [0.5, 0])
    rows = np.vstack([carried, steady, crossing, steady + 50, steady + 50])
    kept = own_rows(np.full(5, 20), np.zeros(5, int), lambda picked: rows[picked])
    assert kept.tolist() == [7, 20, 20, 20, 20]
