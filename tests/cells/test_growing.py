"""Cells that are grown from their nuclei: the kernels, the promises, and awkward fields."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from skimage.measure import label
from skimage.segmentation import expand_labels, find_boundaries

import napari_meanshift as ms
from benchmarks import growth
from benchmarks.blemishes import BLEMISHES
from benchmarks.score import instance_f1
from napari_meanshift.cells.cell_operation import CELLS
from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.cells.growth.growth_fronts import spread
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.samples.cultured import cultured_cells
from napari_meanshift.tiling.gathering import to_dask

CULTURE = cultured_cells((200, 240), seed=1)
IMAGE, NUCLEI, TRUTH = CULTURE.channel("reporter"), CULTURE.nuclei, CULTURE.cells
STAINS = ["cytoplasm", "phase", "none"]
SEEDS = st.integers(0, 2**16)


def grow(image=IMAGE, nuclei=NUCLEI, stain="cytoplasm", **keywords):
    return ms.segment_cells(image, stain=stain, nuclei=nuclei, **keywords)


def estimate(images, stain="cytoplasm", nuclei=NUCLEI):
    seeded = [Image.of(image).with_inputs(nuclei=nuclei) for image in images]
    return CELLS.estimate(seeded, CellParameters(stain=stain), Context()).model_dump()


def assert_rooted(cells, nuclei):
    """Each cell holds all of its nucleus, and no part of it is apart from that."""
    assert cells.dtype == np.uint32
    np.testing.assert_array_equal(cells[nuclei > 0], nuclei[nuclei > 0])
    parts = label(cells, connectivity=1)
    assert set(parts[cells > 0]) == set(parts[nuclei > 0])


def ratio_errors(image, cells, culture):
    """Against the ratios in the true outlines, as the nuclei are the same."""
    found, ideal = (
        ndimage.mean(image, outlines * (culture.nuclei == 0), culture.table.index)
        for outlines in (cells, culture.cells)
    )
    return np.abs(ideal / found - 1)


def disc(shape, centre, radius):
    y, x = np.indices(shape)
    return np.hypot(y - centre[0], x - centre[1]) <= radius


@pytest.fixture
def small_blocks(monkeypatch):
    def lattice(image, *_):
        return Grid.regular(image.grid_shape, (1, 9, 75, 83))

    def use():
        for name in "growth_passes.block_lattice", "growth_rings._lattice":
            monkeypatch.setattr(f"napari_meanshift.cells.growth.{name}", lattice)
        monkeypatch.setattr(
            "napari_meanshift.cells.growth.growth_passes._survey_lattice",
            lambda shape, _: Grid.regular(shape, (1, 20, 20, 20)),
        )

    return use


def naive_spread(seeds, costs, steps, limit):
    """Fast marching, with a search in place of the heap and a root finder for each arrival."""
    steps = np.array(steps)

    def arrival(pixel, values, owner, cost):
        behind = [
            min((values[p] for p in beside(pixel, [axis]) if final.get(p) == owner), default=np.inf)
            for axis in range(3)
        ]
        excess = lambda t: np.linalg.norm((t - np.array(behind)).clip(0) / steps) - cost  # noqa: E731
        return brentq(excess, min(behind), min(behind) + 2 * cost * steps.max())

    def beside(pixel, axes):
        moved = (np.add(pixel, sign * np.eye(3, dtype=int)[a]) for a in axes for sign in (-1, 1))
        return [tuple(p) for p in moved if (p >= 0).all() and (p < seeds.shape).all()]

    labels, lengths = seeds.copy(), np.zeros(seeds.shape)
    times = np.where(seeds > 0, 0, np.inf)
    final = {p: seeds[p] for p in np.ndindex(seeds.shape) if seeds[p]}
    front = set(final)
    while front:
        front.remove(pixel := min(front, key=lambda p: (times[p], p)))
        final[pixel] = owner = labels[pixel]
        for ahead in beside(pixel, range(3)):
            if ahead not in final and costs[ahead] < np.inf:
                time, length = (
                    arrival(ahead, times, owner, costs[ahead]),
                    arrival(ahead, lengths, owner, 1),
                )
                if time < times[ahead] - 1e-9 and length <= limit:
                    times[ahead], lengths[ahead], labels[ahead] = time, length, owner
                    front.add(ahead)
    return labels


@settings(max_examples=8)
@given(SEEDS, st.sampled_from([(1, 9, 11), (4, 5, 6)]))
def test_fronts_match_their_naive_twin(seed, shape):
    random = np.random.default_rng(seed)
    seeds = (random.integers(1, 4, shape) * (random.random(shape) < 0.05)).astype(np.int32)
    costs = np.where(random.random(shape) < 0.2, np.inf, random.uniform(1, 4, shape)).astype("f4")
    given = seeds, costs, random.uniform(0.5, 2, 3), random.uniform(2, 9)
    np.testing.assert_array_equal(spread(*given), naive_spread(*given))


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 0.5, 0.5), (1, 2, 3)])
def test_a_ring_is_exact_across_blocks(small_blocks, spacing):
    small_blocks()
    nuclei, random = np.zeros((12, 20, 100), int), np.random.default_rng(0)
    nuclei.flat[random.choice(nuclei.size, 30, replace=False)] = np.arange(1, 31)
    cells = grow(np.zeros(nuclei.shape), nuclei, "none", spacing=spacing, distance=6).ravel()
    places = np.indices(nuclei.shape).reshape(3, -1).T * spacing / min(spacing)
    distances = cdist(places, places[np.argsort(nuclei.ravel())[-30:]])
    np.testing.assert_array_equal(cells > 0, distances.min(axis=1) <= 6)
    inside = distances[cells > 0]
    np.testing.assert_allclose(
        inside[np.arange(len(inside)), cells[cells > 0] - 1], inside.min(axis=1)
    )


def test_a_ring_and_set_parameters_read_no_stain():
    def unreadable(_):
        raise AssertionError("The stain was read.")

    image = da.from_array(IMAGE).map_blocks(unreadable, meta=IMAGE[:0, :0])
    np.testing.assert_array_equal(
        grow(image, stain="none", distance=4) > 0, expand_labels(NUCLEI, 4) > 0
    )
    known = CellParameters(**estimate([IMAGE]))
    assert CELLS.estimate([Image.of(image).with_inputs(nuclei=image)], known, Context()) == known


@pytest.mark.parametrize(
    ("scene", "least_f1"),
    [
        ({"shape": (256, 256)}, 0.95),
        ({"shape": (384, 384), "spacing": (0.2, 0.2)}, 0.95),
        ({"shape": (200, 200), "confluent": True}, 0.85),
        ({"shape": (20, 100, 100)}, 0.95),
    ],
)
def test_outlines_and_ratios_of_generated_cells(scene, least_f1):
    culture = cultured_cells(**scene)
    image = culture.channel("reporter")
    cells = grow(image, culture.nuclei, spacing=culture.spacing)
    assert_rooted(cells, culture.nuclei)
    assert instance_f1(cells, culture.cells, 0.75) >= least_f1
    assert np.quantile(ratio_errors(image, cells, culture), 0.6) < 0.05
    assert np.count_nonzero(cells) == pytest.approx(np.count_nonzero(culture.cells), rel=0.04)


@settings(max_examples=6)
@given(st.tuples(st.integers(40, 200), st.integers(40, 240)), st.sampled_from(STAINS))
def test_chunks_never_show(chunks, stain):
    whole = grow(stain=stain)
    np.testing.assert_array_equal(grow(stain=stain, chunks=chunks), whole)
    with dask.config.set(scheduler="synchronous"):
        lazy = grow(da.from_array(IMAGE, chunks), da.from_array(NUCLEI, chunks[::-1]), stain)
        np.testing.assert_array_equal(lazy, whole)


@pytest.mark.parametrize("stain", ["cytoplasm", "phase"])
def test_blocks_leave_no_seams(small_blocks, stain):
    whole = grow(stain=stain, distance=40)
    small_blocks()
    cells = grow(stain=stain, distance=40)
    assert_rooted(cells, NUCLEI)
    assert np.mean(cells != whole) < 0.003


@settings(max_examples=6)
@given(st.floats(-9, 9), st.floats(-1e6, 1e6), st.sampled_from(STAINS[:2]))
def test_units_never_matter(exponent, offset, stain):
    assert np.mean(grow((IMAGE + offset) * 10**exponent, stain=stain) != grow(stain=stain)) < 1e-4


@pytest.mark.parametrize("stain", STAINS)
def test_recorded_parameters_give_the_same_cells(tmp_path, stain):
    image = CULTURE.sample("nuclei", "reporter").calibrated()
    grow(image, "nuclei", stain, out=tmp_path / "cells.zarr")
    stored = ms.open_image(tmp_path / "cells.zarr")
    again = ms.segment_cells(image, nuclei="nuclei", **stored.record["parameters"])
    assert stored.record["parameters"]["distance"] > 0
    np.testing.assert_array_equal(again, stored.data)


def test_a_run_resumes_without_reading_again(tmp_path):
    image, given = Image.of(IMAGE).with_inputs(nuclei=NUCLEI), CellParameters(**estimate([IMAGE]))
    CELLS.apply(image, given, Context(resume_in=tmp_path))
    blank = Image.of(0 * IMAGE).with_inputs(nuclei=NUCLEI)
    np.testing.assert_array_equal(
        to_dask(CELLS.apply(blank, given, Context(resume_in=tmp_path))), grow()
    )


@pytest.mark.parametrize("name", BLEMISHES)
def test_blemishes_never_decide(name):
    image, nuclei, truth = growth.blemished(BLEMISHES[name])(IMAGE, NUCLEI, TRUTH)
    assert instance_f1(grow(image, nuclei), truth, 0.75) > 0.9


def test_one_set_of_levels_serves_dim_and_bright_wells():
    noise = np.random.default_rng(0).normal(100, 2, IMAGE.shape)
    wells = [IMAGE * gain + noise for gain in (0.1, 1, 10)]
    shared = estimate(wells)
    for well in wells:
        assert instance_f1(grow(well, **shared), TRUTH, 0.75) > 0.9


def test_frames_grow_apart_and_keep_their_labels():
    shared, blank = estimate([IMAGE]), np.zeros_like(NUCLEI)
    cells = grow(np.stack([IMAGE] * 3), np.stack([NUCLEI, blank, NUCLEI]), axes="TYX", **shared)
    np.testing.assert_array_equal(cells, [grow(), blank, grow()])


def test_a_dark_stain_is_the_negative_of_a_bright_one():
    assert np.mean(grow(60_000 - IMAGE, dark=True) != grow()) < 1e-4


def test_a_higher_edge_or_a_shorter_distance_makes_cells_smaller():
    usual = np.count_nonzero(grow())
    assert np.count_nonzero(grow(edge_level=0.8)) < 0.9 * usual
    assert np.count_nonzero(grow(threshold=250)) < 0.9 * usual
    assert ndimage.distance_transform_edt(NUCLEI == 0)[grow(distance=5) > 0].max() <= 5


@pytest.mark.parametrize("stain", STAINS)
def test_a_mask_keeps_cells_out_and_hides_what_is_under_it(stain):
    mask = ~disc(IMAGE.shape, (100, 120), 50)
    mask[:, 40:42] = False
    cells = grow(stain=stain, mask=mask)
    assert not cells[~mask].any()
    np.testing.assert_array_equal(grow(np.where(mask, IMAGE, 9999), stain=stain, mask=mask), cells)
    if stain != "none":
        assert_rooted(cells, NUCLEI * mask)


def test_cells_grow_around_missing_pixels():
    is_missing = np.random.default_rng(0).random(IMAGE.shape) < 0.03
    cells = grow(np.where(is_missing, np.nan, IMAGE))
    assert_rooted(cells, NUCLEI)
    assert not cells[is_missing & (NUCLEI == 0)].any()
    assert instance_f1(cells, TRUTH, 0.75) > 0.9
    np.testing.assert_array_equal(grow(np.full(IMAGE.shape, np.nan)), NUCLEI)


@pytest.mark.parametrize("stain", STAINS)
def test_no_nuclei_give_no_cells(stain):
    assert not grow(nuclei=0 * NUCLEI, stain=stain).any()
    empty = np.random.default_rng(0).normal(100, 5, (2, 90, 90))
    assert not grow(empty, 0, stain, axes="CYX").any()


@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize("stain", STAINS[:2])
def test_a_nucleus_outside_any_stain_keeps_a_thin_ring(stain, noise):
    nucleus = disc((150, 150), (70, 60), 10)
    cell = grow(np.random.default_rng(0).normal(100, noise, nucleus.shape), 5 * nucleus, stain) == 5
    assert cell[ndimage.binary_dilation(nucleus)].all()
    assert cell.sum() < 1.5 * nucleus.sum()


@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize("stain", STAINS[:2])
def test_an_even_sheet_is_filled(stain, noise):
    nuclei = label(np.tile(disc((40, 40), (20, 20), 8), (4, 4)))
    assert grow(np.random.default_rng(0).normal(100, noise, nuclei.shape), nuclei, stain).all()


def test_a_colony_wider_than_any_cell_is_not_taken_for_background():
    nuclei = np.pad(label(np.tile(disc((24, 24), (12, 12), 5), (12, 12))), 50)
    colony = np.pad(np.ones((288, 288), bool), 50)
    cells = grow(np.random.default_rng(0).normal(100 + 50 * colony, 5), nuclei)
    assert np.mean((cells > 0) != colony) < 0.01


@pytest.mark.parametrize("nuclear", [0, 0.3, 1, 8])
def test_a_large_cell_has_a_smooth_true_edge_whatever_its_nucleus_shows(nuclear):
    cell, nucleus = (disc((420, 420), (200, 215), radius) for radius in (130, 48))
    light = ndimage.gaussian_filter(100.0 * np.where(nucleus, nuclear, cell), 2)
    found = grow(np.random.default_rng(0).normal(light, 5), nucleus.astype(int))
    radii = np.hypot(*(np.argwhere(find_boundaries(found)) - (200, 215)).T)
    assert radii.mean() == pytest.approx(130, abs=2)
    assert radii.std() < 1.2


@pytest.mark.parametrize(("stain", "sign"), [("cytoplasm", 1), ("phase", 1), ("phase", -1)])
def test_neighbours_meet_at_the_border_that_the_image_shows(stain, sign):
    shape, random = (160, 200), np.random.default_rng(0)
    nuclei = disc(shape, (80, 70), 11) + 2 * disc(shape, (80, 130), 11)
    light = disc(shape, (80, 100), 60) * (
        100 + 10 * ndimage.gaussian_filter(random.normal(size=shape), 1.5)
    )
    light[:, 103:108] *= 0.5
    light += 60 * ndimage.gaussian_filter(1.0 * (nuclei > 0), 8)  # Cells are thickest there.
    light = random.normal(ndimage.gaussian_filter(light, 1), 0.3)
    cells = grow(sign * light, nuclei, stain)
    assert np.argmax(cells[70:90] == 2, axis=1).mean() == pytest.approx(105.5, abs=2)


@pytest.mark.parametrize("stain", STAINS)
def test_labels_may_have_gaps_and_be_large(stain):
    names = np.r_[0, 2**32 - 1 - 1000 * np.arange(NUCLEI.max())[::-1]]
    np.testing.assert_array_equal(grow(nuclei=names[NUCLEI], stain=stain), names[grow(stain=stain)])


@pytest.mark.parametrize(
    ("factor", "cause"),
    [(2**32, "at most 4,294,967,295"), (-1, "whole numbers"), (0.5, "whole numbers")],
)
def test_labels_that_no_cell_can_have_are_refused(factor, cause):
    with pytest.raises(ms.InputError, match=cause):
        grow(nuclei=NUCLEI.astype(np.int64) * factor)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 3), (2, 30, 30), (30, 1, 30)])
@pytest.mark.parametrize("stain", STAINS)
def test_tiny_and_thin_images(shape, stain):
    nuclei = np.zeros(shape, int)
    nuclei[tuple(slice(0, 4) for _ in shape)] = 3
    image = np.random.default_rng(0).random(shape)
    assert_rooted(grow(image, nuclei, stain, axes="ZYX"[-len(shape) :]), nuclei)


@pytest.mark.skipif(not os.environ.get("MEANSHIFT_DATA"), reason="needs real data")
def test_real_cells_in_transmitted_light():
    at_half, at_three_quarters = growth.f1_from_channels()
    assert at_half >= 0.9
    assert at_three_quarters >= 0.5
