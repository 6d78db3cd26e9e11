"""What `segment_objects` finds."""

import numpy as np
import pytest
from objects.scenes import balls, lattice, nuclei, photograph, spots
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import perimeter, regionprops

import napari_meanshift as ms
from benchmarks.dividing import dividing_stack
from benchmarks.objects import mean_f1, spot_scores, unaided
from benchmarks.score import instance_f1
from napari_meanshift.objects import object_estimates


def counts(movie):
    return [len(np.unique(frame)) - 1 for frame in movie]


@pytest.mark.parametrize("diameter", [8, 18, 45])
def test_nuclei_are_found_unaided(diameter):
    image, truth = nuclei((8 * diameter, 9 * diameter), diameter)
    assert ms.estimate_object_parameters(image)["diameter"] == pytest.approx(diameter, rel=0.12)
    assert instance_f1(ms.segment_objects(image), truth, iou=0.75) == 1


def test_dim_beside_bright_on_an_uneven_background():
    truth = nuclei()[1]
    image = photograph(truth, np.resize([300, 60], truth.max() + 1), noise=2)
    image += 150 * np.sin(np.arange(200) / 200 * np.pi)
    assert instance_f1(ms.segment_objects(image, 18), truth, iou=0.75) == 1


@pytest.mark.parametrize("ratio", [4, 25, 100])
@pytest.mark.parametrize("gap", [0, 3])
def test_a_dim_object_is_whole_beside_a_far_brighter_one(ratio, gap):
    left = lattice((190, 200), 62) - (0, 10)
    truth = balls((190, 200), np.concatenate([left, left + np.array([0, 20 + gap])]), 20)
    image = photograph(truth, [0, *[60 * ratio] * len(left), *[60] * len(left)])
    assert instance_f1(ms.segment_objects(image), truth, iou=0.7) == 1


def test_faint_cytoplasm_around_a_nucleus_is_no_second_object():
    centres = lattice((220, 220), 70)
    truth = balls((220, 220), centres, 20)
    image = photograph(truth, 600) + 60 * (balls(truth.shape, centres, 40) > 0)
    assert instance_f1(ms.segment_objects(image), truth) == 1


@pytest.mark.parametrize(("side", "diameter"), [(40, 20), (64, 40), (200, 150)])
def test_one_object_may_fill_the_image(side, diameter):
    truth = balls((side, side), np.full((1, 2), side / 2), diameter)
    assert instance_f1(ms.segment_objects(photograph(truth)), truth, iou=0.8) == 1


def test_outlines_are_smooth_and_of_the_true_size():
    truth = balls((260, 330), np.array([[90, 90], [130, 170], [150, 255]]), 100)
    labels = ms.segment_objects(photograph(truth, noise=40), 100)
    assert instance_f1(labels, truth, iou=0.88) == 1
    assert np.sum(labels > 0) == pytest.approx(np.sum(truth > 0), rel=0.15)
    # A staircase or a spur would make an outline longer than its convex hull's.
    for region in regionprops(labels):
        assert region.perimeter < 1.02 * perimeter(region.image_convex)


def test_an_object_trails_no_tail_through_z():
    truth = balls((70, 50, 50), np.array([[20, 25, 25]]), 24)
    tailed = truth.copy()
    tailed[20:55, 24:27, 24:27] = 1
    labels = ms.segment_objects(photograph(tailed), 24)
    assert instance_f1(labels, truth, iou=0.8) == 1
    assert not labels[38:].any()


def test_asking_for_spots_measures_them_and_not_their_nuclei():
    centres = np.concatenate([lattice((60, 60), 18) + corner for corner in (40, 160)])
    nuclei_ = balls((260, 260), np.array([[70, 70], [190, 190]]), 100)
    image = spots(nuclei_.shape, centres, 30) + ndimage.gaussian_filter(60.0 * (nuclei_ > 0), 4)
    assert ms.estimate_object_parameters(image, spots=True)["diameter"] < 7
    assert ms.segment_objects(image, spots=True).max() == len(centres)


def test_touching_objects_come_apart_unless_split_is_zero():
    truth = balls((90, 120), np.array([[30, 30], [35, 52], [50, 72]]), 30)
    assert instance_f1(ms.segment_objects(photograph(truth), 30), truth, iou=0.8) == 1
    assert ms.segment_objects(photograph(truth), 30, split=0).max() == 1


def test_a_packed_sheet_comes_apart():
    truth = balls((200, 200), lattice((200, 200), 19, jitter=0), 20)
    assert instance_f1(ms.segment_objects(photograph(truth), 20), truth) > 0.95


def test_nucleoli_are_filled():
    image, truth = nuclei((200, 200), 30)
    image[balls(truth.shape, lattice(truth.shape, 48), 9) > 0] = 50
    labels = ms.segment_objects(image, 30)
    assert instance_f1(labels, truth, iou=0.8) == 1
    assert labels[truth > 0].all()


def test_spacing_makes_flattened_balls_round():
    spacing = (3, 1, 1)
    truth = balls((20, 80, 80), lattice((60, 80, 80), 26), 18, spacing)
    settings = ms.estimate_object_parameters(photograph(truth), spacing=spacing)
    assert settings["diameter"] == pytest.approx(18, rel=0.15)
    assert instance_f1(ms.segment_objects(photograph(truth), spacing=spacing), truth) == 1


@pytest.mark.parametrize("slices", [1, 2, 5])
def test_a_thin_stack_is_like_its_plane(slices):
    truth = np.stack([nuclei()[1]] * slices)
    assert instance_f1(ms.segment_objects(photograph(truth)), truth, iou=0.75) == 1


def test_dark_objects_in_grey_and_in_haematoxylin():
    image, truth = nuclei()
    np.testing.assert_array_equal(ms.segment_objects(-image, dark=True), ms.segment_objects(image))
    eosin = np.where(np.arange(200)[:, None] % 50 < 25, [235, 130, 190], [240, 235, 240])
    slide = np.where(truth[..., None], [80, 45, 125], eosin) + (image[..., None] % 7)
    assert instance_f1(ms.segment_objects(slide.astype(np.uint8), dark=True), truth) == 1


@pytest.mark.parametrize("diameter", [None, 4, 6])
@pytest.mark.parametrize("shape", [(200, 200), (24, 64, 64)])
def test_faint_spots_are_found_by_position(shape, diameter):
    centres = lattice(shape, 12)
    table = ms.measure_regions(ms.segment_objects(spots(shape, centres, 5), diameter))
    distances = KDTree(table.filter(like="centroid")).query(centres)[0]
    assert 2 * np.sum(distances < 1.5) / (len(table) + len(centres)) >= 0.98


@pytest.mark.parametrize("diameter", [None, 3, 8, 25])
@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(300, 300)),
        lambda rng: rng.normal(size=(20, 50, 50)),
        lambda rng: rng.poisson(0.2, (300, 300)),
        lambda rng: np.pad(rng.normal(size=(100, 100)), 150),
        lambda rng: np.full((80, 80), 0.3),
        lambda rng: np.full((80, 80), np.nan),
    ],
    ids=["normal", "volume", "photons", "padded", "constant", "missing"],
)
def test_nothing_is_found_in_nothing(make, diameter):
    assert not ms.segment_objects(make(np.random.default_rng(0)), diameter).any()


def test_objects_that_the_sample_misses_are_looked_for(monkeypatch):
    monkeypatch.setattr("napari_meanshift.objects.field_sample._SAMPLE_PIXELS", 1)
    monkeypatch.setattr("napari_meanshift.objects.object_estimates._LADDER_PIXELS", 1)
    image, truth = nuclei()
    movie = np.random.default_rng(1).normal(50, 4, (12, *image.shape))
    movie[0] = image
    stages = set()
    labels = ms.segment_objects(movie, axes="TYX", progress=lambda stage, *_: stages.add(stage))
    assert "looking for objects" in stages
    assert counts(labels) == [truth.max()] + [0] * 11


def test_counts_hold_in_a_bleaching_movie_with_an_empty_frame():
    truth = nuclei()[1]
    own = np.random.default_rng(0).uniform(40, 100, truth.max() + 1)
    shares = (1, 0.8, 0, 0.6, 0.4)
    movie = np.stack([photograph(truth, own * share, seed=t) for t, share in enumerate(shares)])
    assert counts(ms.segment_objects(movie, axes="TYX")) == [truth.max() * (s > 0) for s in shares]


def test_threshold_floor_and_size_each_drop_objects():
    truth = nuclei()[1]
    image = photograph(truth, np.resize([200, 50], truth.max() + 1))
    assert ms.segment_objects(image, 18).max() == truth.max()
    assert ms.segment_objects(image, 18, threshold=110).max() == truth.max() // 2
    assert ms.segment_objects(image, 18, noise_floor=110).max() == truth.max() // 2
    assert not ms.segment_objects(image, 18, min_size=400).any()


def test_a_dab_gives_its_own_object_s_diameter():
    truth = balls((150, 200), np.array([[70, 60]]), 50) + balls(
        (150, 200), np.array([[70, 150]]), 14
    )
    image = photograph(truth)
    assert ms.diameter_at(image, (80, 55)) == pytest.approx(50, rel=0.1)
    assert ms.diameter_at(image, (70.2, 151)) == pytest.approx(14, rel=0.15)
    with pytest.raises(ms.InputError, match="no bright object"):
        ms.diameter_at(image, (10, 180))
    with pytest.raises(ms.InputError, match="not inside"):
        ms.diameter_at(image, (150, 0))


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("dsb2018", 0.84),
        ("ctc_hela", 0.89),
        ("ctc_gowt1", 0.91),
        ("nih3t3", 0.88),
        ("deepcell", 0.93),
        ("tissue", 0.8),
        ("plant_nuclei3d", 0.79),
        ("stardist3d", 0.82),
        ("embryo3d", 0.85),
        ("monuseg", 0.75),
    ],
)
def test_real_nuclei(name, least):
    assert mean_f1(name, unaided) >= least


@pytest.mark.usefixtures("data")
def test_real_spots():
    assert min(spot_scores().values()) > 0.75


def test_blurred_dim_nuclei_near_a_bright_one_are_no_glow(data):
    stack = dividing_stack("embryo3d", seed=5, n_frames=2)
    given = {"threshold": 5, "noise_floor": 30, "spacing": stack.spacing}
    labels, truth = ms.segment_objects(stack.frames[1], 12.4, **given), stack.labels[1]
    assert set(truth[labels > 0]) | {0} == set(np.unique(truth))


def test_speckled_nuclei_stay_whole(data):
    """About 115 are to be seen, and at the first diameter they fall into 179 pieces."""
    image = ms.open_image(data / "cells/membrane_nuclei/cell_00849_img.tif").array[1]
    assert 105 < ms.segment_objects(np.asarray(image)).max() < 130


def test_a_tight_outline_lies_where_the_brightness_has_halved():
    truth = np.linalg.norm(np.indices((90, 90)) - 44.5, axis=0) < 14
    image = np.random.default_rng(0).normal(100 * ndimage.gaussian_filter(truth * 1.0, 1.5), 2)
    usual, tight = (np.mean(ms.segment_objects(image, 28, tightness=t)) for t in (0.38, 0.5))
    assert tight == pytest.approx(truth.mean(), rel=0.04)
    assert usual > 1.08 * tight


def test_a_movies_diameter_comes_from_more_frames_than_the_ladder_sees(monkeypatch):
    monkeypatch.setattr(object_estimates, "_LADDER_PIXELS", 1)  # Frames 1, 3, 8 and 10.
    sizes = [15 if frame in (1, 3, 8, 10) else 18 for frame in range(12)]
    movie = np.stack([nuclei(diameter=size, seed=seed)[0] for seed, size in enumerate(sizes)])
    usual = ms.estimate_object_parameters(movie[0])["diameter"]
    found = ms.estimate_object_parameters(movie, axes="TYX")["diameter"]
    assert found == pytest.approx(usual, rel=0.05)
