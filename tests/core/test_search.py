import os
import subprocess
import sys
from itertools import pairwise

import cv2
import numpy as np
import pytest
from core import naive
from core.scenes import blobs
from scipy import ndimage
from skimage import color, data

import napari_meanshift as ms
from napari_meanshift.core.colour import luv_to_srgb, srgb_to_luv
from napari_meanshift.core.image import Image
from napari_meanshift.filtering.filter_parameters import FilterParameters, NoiseModel
from napari_meanshift.filtering.filter_passes import search_of
from napari_meanshift.filtering.inspecting import trace_path
from napari_meanshift.filtering.space import FeatureSpace
from napari_meanshift.filtering.window import make_window


def assert_agree(found, expected, atol):
    """To rounding, but for the rare pixel whose path a tie changes."""
    assert np.isclose(found, expected, rtol=0, atol=atol, equal_nan=True).mean() > 0.99


@pytest.mark.parametrize(
    ("shape", "radius", "range_radius", "options"),
    [
        ((1, 21, 37, 1), 4, 20, {}),
        ((1, 21, 37, 1), 2.5, 20, {"window": "box", "max_iter": 3}),
        ((1, 21, 19, 1), 3, 20, {"kernel": "gaussian"}),
        ((1, 21, 19, 1), 1, 60, {"tolerance": 0, "max_iter": 40}),
        ((1, 17, 19, 3), 5, (20, 30, 45), {}),
        ((7, 9, 18, 1), 3, 20, {}),
        ((7, 9, 18, 1), 3, 20, {"spacing": (2.5, 1, 1.2), "window": "box"}),
        ((4, 9, 18, 1), 3, 20, {"spacing": (4, 1, 1)}),
        ((9, 1, 30, 1), 3, 20, {}),
        ((9, 10, 11, 1), 9, 20, {"window": "box", "max_iter": 4}),
    ],
)
def test_search_agrees_with_its_naive_twin(shape, radius, range_radius, options):
    image = blobs(shape)
    image[np.random.default_rng(1).random(shape[:3]) < 0.05] = np.nan
    values, positions = ms.find_modes(image, radius, range_radius, axes="ZYXC", **options)
    expected_values, expected_positions = naive.modes(image, radius, range_radius, **options)
    assert_agree(values, expected_values, 1e-3)
    assert_agree(positions, expected_positions, 1e-3)
    assert np.nanmean(np.abs(values - image)) > 1


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
@pytest.mark.parametrize(("shape", "radius"), [((1, 21, 37, 1), 2), ((7, 9, 18, 1), 3)])
def test_the_cheaper_test_for_whole_grey_values_agrees_with_the_naive_twin(shape, radius, dtype):
    image = blobs(shape).clip(0, 255).astype(dtype)
    parameters = FilterParameters(spatial_radius=radius, range_radius=20.5)
    assert search_of(Image.of(image, "ZYXC"), parameters).is_from_the_top
    values, positions = ms.find_modes(image, radius, 20.5, axes="ZYXC")
    expected_values, expected_positions = naive.modes(image.astype(float), radius, 20.5)
    assert_agree(values, expected_values, 0.501)
    assert_agree(positions, expected_positions, 1e-3)


@pytest.mark.parametrize("range_radius", [2**14, 1e5, 1e12])
def test_a_range_radius_that_takes_in_everything_gives_the_plain_mean(range_radius):
    image = blobs((30, 40)).astype(np.int16)
    filtered = ms.filter_image(image, 2, range_radius, window="box", max_iter=1)
    mean = ndimage.uniform_filter(image.astype(float), 5)
    np.testing.assert_array_equal(filtered[2:-2, 2:-2], mean[2:-2, 2:-2].round())


@pytest.mark.parametrize("reach", [(3, 3, 3), (0, 16, 16), (8, 9, 9), (0, 511, 40), (50, 2, 50)])
@pytest.mark.parametrize("shape", ["ball", "box"])
def test_no_bit_field_overflows_within_its_group(reach, shape):
    window = make_window(max(reach), (1, 1, 1), reach, shape, "uniform")
    bits, offsets = window.tallies[0].view(np.int32), window.offsets[:, -len(window.steps) :]
    assert len(window.groups) > 2 or max(reach) == 3
    for (start, stop), middle in zip(pairwise(window.groups[:, 0]), window.middles.T, strict=True):
        own = offsets[start:stop] - middle[1:].astype(int)
        for chosen in (*(own > 0).T, *(own < 0).T, np.ones(len(own), bool)):
            rest, fields = int(bits[start:stop][chosen].sum(dtype=np.int32)), []
            for width in window.field_widths:
                fields.append((rest + 2 ** (width - 1)) % 2**width - 2 ** (width - 1))
                rest = (rest - fields[-1]) >> width
            assert [*fields, rest] == [chosen.sum(), *own[chosen].sum(axis=0)]


def test_the_leash_stops_a_long_path():
    columns = np.arange(60)
    wedge = np.where(np.abs(np.arange(41)[:, None] - 20) <= columns / 3, 0.0, np.nan)
    cone = wedge + np.exp(-columns / 6) * 8
    positions = ms.find_modes(cone, 2.9, 1, tolerance=0, max_iter=200).positions
    expected = naive.modes(cone[None, ..., None], 2.9, 1, tolerance=0, max_iter=200)[1]
    assert_agree(positions, expected[0, ..., 1:], 1e-3)
    assert (
        np.nanmax(np.linalg.norm(positions - np.moveaxis(np.indices(cone.shape), 0, -1), axis=-1))
        < 8.7
    )


@pytest.mark.parametrize(
    ("shape", "gaps"), [((1, 23, 35, 3), (1, 3, 3)), ((8, 11, 17, 1), (3, 3, 3))]
)
def test_scouts_agree_with_their_naive_twin(shape, gaps):
    image = blobs(shape)
    exact = ms.filter_image(image, 4, 25, axes="ZYXC")
    fast = ms.find_modes(image, 4, 25, axes="ZYXC", fast=True)
    assert_agree(fast.values, naive.join_scouts(image, exact, 25, gaps), 1e-3)
    assert 0 < np.abs(fast.values - exact).mean() < 0.1 * 25
    exact_positions = ms.find_modes(image, 4, 25, axes="ZYXC").positions
    assert np.abs(fast.positions - exact_positions).mean() < 0.7


def test_one_gaussian_step_is_the_bilateral_filter():
    image = blobs((15, 15))
    y, x = np.mgrid[-7:8, -7:8]
    distances = (y**2 + x**2) / 4**2, ((image - image[7, 7]) / 30) ** 2
    weights = np.exp(-2 * sum(distances)) * (distances[0] <= 1) * (distances[1] <= 1)
    filtered = ms.filter_image(image, 4, 30, kernel="gaussian", max_iter=1)
    assert filtered[7, 7] == pytest.approx(np.average(image, weights=weights), abs=0.01)


def test_the_documented_settings_match_opencv():
    image = np.ascontiguousarray(data.astronaut()[60:220, 140:300])
    theirs = cv2.pyrMeanShiftFiltering(image, 8, 16, maxLevel=0).astype(int)
    ours = ms.filter_image(image, 8, 16, axes="YXC", window="box", max_iter=5)
    assert np.abs(ours - theirs).mean() < min(1, np.abs(image - theirs).mean() / 2)


def test_colour_conversion_matches_scikit_image_and_comes_back():
    colours = np.random.default_rng(0).integers(0, 256, (3, 500), np.uint8)
    colours[:, :2] = 0, 255
    luv = srgb_to_luv(colours, 255)
    np.testing.assert_allclose(luv.T, color.rgb2luv(colours.T), atol=0.05)
    np.testing.assert_allclose(srgb_to_luv(colours / 255, 1), luv, atol=1e-9)
    np.testing.assert_allclose(luv_to_srgb(luv) * 255, colours, atol=1e-6)


def test_rgb_is_searched_in_luv_and_alpha_passes_through():
    rgb = data.astronaut()[100:140, 200:240]
    alpha = np.random.default_rng(0).integers(0, 256, (40, 40, 1), np.uint8)
    filtered = ms.filter_image(np.dstack([rgb, alpha]), 4, 7)
    luv = ms.filter_image(srgb_to_luv(rgb.transpose(2, 0, 1), 255), 4, 7, axes="CYX")
    assert_agree(filtered[..., :3], luv_to_srgb(luv).transpose(1, 2, 0) * 255, 0.501)
    np.testing.assert_array_equal(filtered[..., 3:], alpha)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float64])
def test_a_noise_model_searches_in_stabilised_values(dtype):
    image = blobs((30, 30)).astype(dtype)
    model = {"level": [10], "radius": [5], "growth": [4]}
    stable = 2 / 4 * np.sqrt(5**2 + 4 * (image - 10.0))
    expected = 10 + ((ms.filter_image(stable, 3, 1) * 4 / 2) ** 2 - 5**2) / 4
    assert_agree(ms.filter_image(image, 3, model), expected, 0.01 if dtype == np.float64 else 0.51)


def test_a_traced_path_runs_from_the_pixel_to_its_mode():
    image = blobs((30, 30))
    parameters = FilterParameters(spatial_radius=5, range_radius=20)
    positions, values = trace_path(Image.of(image), parameters, (0, 0, 3, 4))
    modes = ms.find_modes(image, 5, 20)
    np.testing.assert_allclose(values[[0, -1], 0], [image[3, 4], modes.values[3, 4]])
    np.testing.assert_allclose(positions[[0, -1], 1:], [(3, 4), modes.positions[3, 4]], atol=1e-5)


def test_the_generic_target_gives_the_same_modes(tmp_path):
    """It has rows of 8 lanes, whatever this processor has."""
    image = blobs((6, 20, 20)).astype(np.int16)
    np.save(tmp_path / "image.npy", image)
    script = (
        "import numpy as np, napari_meanshift as ms;"
        "np.save('found.npy', ms.filter_image(np.load('image.npy'), 3, 20))"
    )
    target = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | target, check=True
    )
    assert_agree(np.load(tmp_path / "found.npy"), ms.filter_image(image, 3, 20), 0)


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2"])
def test_counts_are_shifted_as_other_integers_are(dtype):
    rng, top = np.random.default_rng(0), np.iinfo(dtype).max
    model = NoiseModel(level=(10, 40), radius=(top / 20, 3), growth=(top / 50, 0))
    space, shape = FeatureSpace.of(model, 2, None), (2, 3, 20, 30)
    values, shifts = rng.integers(0, top + 1, shape), rng.normal(size=shape).astype(np.float32)
    expected = space.shifted(values.astype(np.int32), shifts).clip(0, top)
    np.testing.assert_array_equal(space.shifted(values.astype(dtype), shifts), expected)
