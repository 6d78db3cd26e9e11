"""Blemishes never decide what `segment_objects` finds."""

import io

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from objects.scenes import balls, lattice, nuclei, photograph, spots
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import napari_meanshift as ms
from benchmarks.blemishes import BLEMISHES
from benchmarks.objects import blemished_scores, with_sheet
from benchmarks.score import instance_f1

IMAGE, TRUTH = nuclei((200, 230))
IMAGE = np.rint(IMAGE + 1000)
VOLUME_TRUTH = balls((40, 70, 70), lattice((40, 70, 70), 22), 14)
VOLUME = np.rint(photograph(VOLUME_TRUTH) + 1000)


def compressed(image, quality=75):
    file = io.BytesIO()
    Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("name", BLEMISHES)
@pytest.mark.parametrize("dark", [False, True])
def test_each_blemish_leaves_the_objects(name, dark):
    image, truth = BLEMISHES[name](-IMAGE if dark else IMAGE, TRUTH, np.random.default_rng(0))
    assert instance_f1(ms.segment_objects(image, dark=dark), truth) > 0.97


@settings(max_examples=12, deadline=None)
@given(st.sampled_from([0, 1050, 1100, 4095, -1e6]), st.tuples(*[st.integers(1, 150)] * 2))
def test_fill_of_any_value_and_width_gets_no_label(value, widths):
    labels = ms.segment_objects(np.pad(IMAGE, widths, constant_values=value))
    assert instance_f1(labels, np.pad(TRUTH, widths), iou=0.75) == 1


def test_a_montage_with_gutters():
    image = np.tile(np.pad(IMAGE[:, 15:], 6), (2, 2))
    labels = ms.segment_objects(image)
    assert labels.max() == 4 * TRUTH.max()
    assert not labels[image == 0].any()


def test_objects_cut_out_of_their_background_are_no_fields():
    assert instance_f1(ms.segment_objects(IMAGE * (TRUTH > 0)), TRUTH, iou=0.8) == 1


@pytest.mark.parametrize("size", [11, 20])
@pytest.mark.parametrize("smoothing", ["1", "L"])
def test_burnt_in_text_is_no_object(size, smoothing):
    ink = Image.new("L", (230, 240))
    pen = ImageDraw.Draw(ink)
    pen.fontmode = smoothing
    pen.text((20, 205), "12:40 min   50 um", 255, ImageFont.load_default(size))
    pen.rectangle((150, 230, 215, 233), 255)
    truth = np.pad(TRUTH, ((0, 40), (0, 0)))
    share = np.asarray(ink) / 255
    image = np.rint(np.rint(photograph(truth) + 1000) * (1 - share) + 4095 * share)
    labels = ms.segment_objects(image)
    assert instance_f1(labels[:200], TRUTH) == 1
    # Small smoothed letters are neither constant nor apart, and a word of them may be left.
    assert labels.max() <= TRUTH.max() + ((size, smoothing) == (11, "L"))


def test_a_nucleus_goes_on_under_a_bar():
    image = IMAGE.copy()
    image[44:48, 10:120] = 65535
    assert instance_f1(ms.segment_objects(image), TRUTH, iou=0.7) == 1


def test_a_stack_with_fill_defects_and_blank_slices():
    image, rng = VOLUME.copy(), np.random.default_rng(0)
    image[:, rng.integers(0, 70, 8), rng.integers(0, 70, 8)] = 65535
    image[rng.random(image.shape) < 1e-3] = 0
    widths = ((5, 0), (9, 30), (20, 3))
    labels = ms.segment_objects(np.pad(image, widths))
    assert instance_f1(labels, np.pad(VOLUME_TRUTH, widths), iou=0.7) == 1


@pytest.mark.parametrize("normal", [(1, 0, 0), (0, 1, 0), (2, 3, 4)])
def test_a_sheet_is_no_object(normal):
    image = with_sheet(VOLUME, VOLUME_TRUTH, normal)
    assert instance_f1(ms.segment_objects(image), VOLUME_TRUTH, iou=0.7) == 1


def test_fibres_neither_join_objects_nor_pass_for_them():
    y, x = np.indices(IMAGE.shape)
    fibres = sum(np.exp(-0.5 * (d / 1.2) ** 2) for d in (y - 46, (x - y - 9) / 1.4, x - 90 - y / 9))
    assert instance_f1(ms.segment_objects(IMAGE + 200 * fibres), TRUTH, iou=0.7) == 1


def test_slender_cells_that_lie_end_to_end_are_no_fibre():
    def areas(apart):
        y, x = np.indices((120, 150))
        places = [(row, column) for row in (20, 45, 70, 95) for column in range(24, 135, apart)]
        cells = sum(np.exp(-(((y - v) / 2.2) ** 2) - ((x - u) / 7) ** 2) for v, u in places)
        image = np.random.default_rng(0).normal(100 + 150 * cells, 1)
        labels = ms.segment_objects(image, 10.4, threshold=4, noise_floor=1)
        return np.bincount(labels.ravel())[[labels[place] for place in places]]

    assert areas(20).mean() == pytest.approx(areas(40).mean(), rel=0.15)


def test_hot_pixels_are_no_spots():
    centres = lattice((200, 200), 25)
    image = spots((200, 200), centres, 20)
    image[5::37, 3::50] += 500
    assert ms.segment_objects(image).max() == len(centres)


@pytest.mark.parametrize(("dust", "width"), [(2000, 15), (65535, 15), (65535, 30)])
def test_dust_hides_no_spots(dust, width):
    centres, rng = lattice((200, 300), 14), np.random.default_rng(0)
    image = spots((240, 300), [], 0)
    for share in np.array_split(rng.permutation(centres), 8):
        image += spots(image.shape, share, rng.uniform(4, 9) ** 1.5) - spots(image.shape, [], 0)
    image[-width - 2 : -2, 100 : 100 + width] = dust
    assert len(np.unique(ms.segment_objects(image)[:201])) - 1 >= 0.98 * len(centres)


Y, X = np.ogrid[-1:1:240j, -1:1:240j]
EMPTY = {
    "smoothed": lambda noise: ndimage.gaussian_filter(noise, 2),
    "enlarged": lambda noise: ndimage.zoom(noise[:80, :80], 3, order=3),
    "blocky": lambda noise: np.kron(noise[:80, :80], np.ones((3, 3))),
    "median": lambda noise: ndimage.median_filter(noise, 3),
    "compressed": lambda noise: compressed(noise / 6),
    "clipped and compressed": lambda noise: compressed((noise - 105) / 2),
    "vignetted": lambda noise: (noise + 2000) * (1 - (X**2 + Y**2) / 4),
    "lit by a laser": lambda noise: noise + 2000 * np.exp(-2 * (X**2 + Y**2)),
    "padded": lambda noise: np.pad(noise + 1000, 30),
    "hot": lambda noise: np.where(noise > 135, 65535, noise),
    "stack": lambda noise: ndimage.gaussian_filter(noise.reshape(16, 60, 60), 1),
}


@pytest.mark.parametrize("diameter", [None, 4, 20])
@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_field_has_no_objects(name, diameter):
    noise = np.random.default_rng(2).poisson(100, (240, 240)).astype(float)
    assert not ms.segment_objects(EMPTY[name](noise), diameter).any()


def test_a_lone_nucleus_in_smoothed_noise():
    truth = balls((300, 300), np.array([[120, 170]]), 20)
    image = ndimage.gaussian_filter(photograph(truth, noise=15), 1.5)
    assert instance_f1(ms.segment_objects(image), truth) == 1


@pytest.mark.parametrize(
    "odd",
    [
        100 * IMAGE,
        np.pad(IMAGE, 50),
        photograph(balls(TRUTH.shape, np.array([[90, 90]]), 70), 60_000),
        ndimage.gaussian_filter(photograph(0 * TRUTH, noise=200), 1.5),
        spots(TRUTH.shape, lattice(TRUTH.shape, 12), 5000),
    ],
    ids=["bright", "padded", "dust", "empty", "precipitate"],
)
def test_one_odd_well_decides_nothing_for_a_plate(odd):
    wells = [nuclei((130, 130), seed=seed) for seed in range(3)]
    shared = ms.estimate_object_parameters([odd, *(image for image, _ in wells)])
    for image, truth in wells:
        assert instance_f1(ms.segment_objects(image, **shared), truth, iou=0.75) == 1


@settings(max_examples=6, deadline=None)
@given(st.tuples(st.integers(12, 200), st.integers(12, 200)))
def test_chunks_never_show_among_blemishes(chunks):
    image = IMAGE.copy()
    image[::31, ::43], image[150:154, 20:100] = 60_000, 65535
    image = ndimage.shift(np.pad(image, 9), (0.4, 5.3), order=1).round().astype(np.uint16)
    lazy = ms.segment_objects(da.from_array(image, chunks), chunks=chunks)
    np.testing.assert_array_equal(lazy, ms.segment_objects(image))
    assert lazy.max() >= TRUTH.max()


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("name", BLEMISHES)
def test_real_nuclei_with_a_blemish(name):
    assert np.mean(blemished_scores(BLEMISHES[name], ["ctc_hela"])) > 0.89
