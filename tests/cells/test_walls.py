"""Cells within membranes: what is found, and the promises."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.draw import disk
from skimage.segmentation import find_boundaries

import napari_meanshift as ms
from benchmarks import cells as benchmark
from benchmarks.blemishes import BLEMISHES
from benchmarks.score import instance_f1
from napari_meanshift.cells.cell_operation import CELLS
from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.core.boxes import Grid
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.samples.cultured import cultured_cells
from napari_meanshift.tiling.gathering import to_numpy


def tissue(shape=(150, 180), width=30, seed=0):
    """Confluent cells on a shaken grid, and their noisy walls."""
    rng = np.random.default_rng(seed)
    centres = np.stack(np.meshgrid(*(np.arange(width / 2, n, width) for n in shape)), -1)
    centres = centres.reshape(-1, len(shape))
    centres += rng.uniform(-0.2, 0.2, centres.shape) * width
    truth = KDTree(centres).query(np.moveaxis(np.indices(shape), 0, -1))[1] + 1
    return walls_of(truth, rng), truth


def walls_of(truth, rng):
    is_wall = ndimage.morphological_gradient(truth, 3) > 0
    return rng.normal(100 + 80 * ndimage.gaussian_filter(is_wall * 1.0, 1), 6).astype(np.float32)


def nuclei_at(shape, radius=5, **centres):
    nuclei = np.zeros(shape, np.uint32)
    for name, centre in centres.items():
        nuclei[disk(centre, radius, shape=shape)] = int(name[1:])
    return nuclei


IMAGE, TRUTH = tissue()


@pytest.fixture(scope="module")
def whole():
    return ms.segment_cells(IMAGE)


@pytest.fixture
def small_blocks(monkeypatch):
    def lattice(image, *_):
        return Grid.regular(image.grid_shape, (1, 22, 38, 46))

    return lambda: monkeypatch.setattr(
        "napari_meanshift.cells.walls.wall_passes.block_lattice", lattice
    )


def test_a_confluent_field_is_all_cells_numbered_in_raster_order(whole):
    numbers, firsts = np.unique(whole, return_index=True)
    assert whole.dtype == np.uint32
    assert numbers.tolist() == list(range(1, TRUTH.max() + 1))
    assert np.all(np.diff(firsts) > 0)
    assert instance_f1(whole, TRUTH, 0.85) == 1


@pytest.mark.parametrize("width", [12, 55, 130])
def test_the_diameter_is_found_at_any_scale(width):
    image, truth = tissue((5 * width, 6 * width), width)
    parameters = ms.estimate_cell_parameters(image)
    assert parameters["diameter"] == pytest.approx(1.13 * width, rel=0.15)
    assert instance_f1(ms.segment_cells(image, **parameters), truth, 0.7) > 0.95


def test_uneven_voxels():
    image, truth = (x[1::3] for x in tissue((60, 90, 90)))
    assert instance_f1(ms.segment_cells(image, spacing=(3, 1, 1)), truth, 0.75) == 1


def test_dark_walls_are_bright_ones_upside_down(whole):
    assert instance_f1(ms.segment_cells(300 - IMAGE, dark=True), whole, 0.98) == 1


@settings(max_examples=4)
@given(st.tuples(st.integers(20, 150), st.integers(20, 180)))
def test_chunks_never_show(whole, chunks):
    lazy = ms.segment_cells(da.from_array(IMAGE, chunks), chunks=chunks[::-1])
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(lazy, whole)


@settings(max_examples=4)
@given(st.sampled_from([1e-6, 0.3, 700]), st.sampled_from([-5000, 0, 30_000]))
def test_units_never_matter(whole, gain, offset):
    labels = ms.segment_cells((IMAGE.astype(float) + offset) * gain)
    assert np.mean(labels == whole) > 0.999


@pytest.mark.parametrize(
    ("shape", "width"), [((150, 180), 30), ((220, 220), 55), ((48, 72, 72), 24)]
)
def test_blocks_leave_no_seams(small_blocks, shape, width):
    image, truth = tissue(shape, width)
    nuclei = np.where(truth % 2, truth, 0) * (
        ndimage.morphological_gradient(truth, width // 2) == 0
    )
    one_block = ms.segment_cells(image, width, nuclei=nuclei)
    small_blocks()
    labels = ms.segment_cells(image, width, nuclei=nuclei)
    assert instance_f1(labels, one_block, 0.9) == instance_f1(labels, truth) == 1
    np.testing.assert_array_equal(labels[nuclei > 0], nuclei[nuclei > 0])


def test_recorded_parameters_repeat_a_result(whole, tmp_path):
    ms.segment_cells(IMAGE, out=tmp_path / "cells.zarr")
    parameters = ms.open_image(tmp_path / "cells.zarr").record["parameters"]
    assert None not in map(parameters.get, ["diameter", "merge", "wall_contrast"])
    np.testing.assert_array_equal(ms.segment_cells(IMAGE, **parameters), whole)


@pytest.mark.parametrize("name", BLEMISHES)
def test_blemishes_never_decide(name):
    image, truth = BLEMISHES[name](IMAGE, TRUTH, np.random.default_rng(0))
    # In a confluent field, the speck hides the walls between three cells.
    assert instance_f1(ms.segment_cells(image), truth) > (0.85 if "speck" in name else 0.93)


@pytest.mark.parametrize(("wall", "inside", "noise"), [(255, 30, 5), (0, 130, 9), (1, 0, 0)])
def test_walls_of_one_value_are_not_taken_for_text(wall, inside, noise):
    image = np.random.default_rng(0).normal(inside, noise, TRUTH.shape).astype(np.uint8)
    image[find_boundaries(TRUTH)] = wall
    assert instance_f1(ms.segment_cells(image, dark=wall < inside), TRUTH, 0.8) == 1


@pytest.mark.parametrize("seed", range(6))
def test_photon_noise_encloses_nothing(seed):
    assert not ms.segment_cells(np.random.default_rng(seed).poisson(100, (200, 220))).any()


def test_a_few_stray_photons_enclose_nothing():
    assert not ms.segment_cells(np.random.default_rng(0).poisson(0.05, (300, 300))).any()


def test_masked_and_missing_pixels_get_no_label():
    mask, image = np.ones(IMAGE.shape, bool), IMAGE.copy()
    mask[:, 120:], image[:30] = False, np.nan
    is_usable = mask & ~np.isnan(image)
    labels = ms.segment_cells(image, mask=mask)
    assert not labels[~is_usable].any()
    assert instance_f1(labels[40:, :110], TRUTH[40:, :110]) > 0.9
    np.testing.assert_array_equal(ms.segment_cells(np.where(mask, image, 1e6), mask=mask), labels)


@pytest.mark.parametrize("blur", [0, 1, 3, np.inf])
def test_an_empty_field_has_no_cells(blur):
    noise = np.random.default_rng(0).normal(100, 5, (200, 200))
    image = np.ones_like(noise) if blur == np.inf else ndimage.gaussian_filter(noise, blur)
    assert not ms.segment_cells(image).any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 3), (2, 5, 1)])
def test_tiny_images(shape):
    image, axes = np.random.default_rng(0).random(shape), "ZYX"[-len(shape) :]
    nuclei = np.zeros(shape, int)
    nuclei.flat[0] = 3
    labels = ms.segment_cells(image, nuclei=nuclei, axes=axes)
    assert (labels.shape, labels.flat[0]) == (shape, 3)


def test_gaps_between_cultured_cells_are_background():
    culture = cultured_cells(seed=2)
    labels = ms.segment_cells(culture.channel("membrane"))
    on_glass = ndimage.mean(culture.cells == 0, labels, np.arange(labels.max()) + 1)
    assert np.sum(on_glass > 0.5) <= 1  # Of seven that membranes enclose.
    assert instance_f1(labels, culture.cells) > 0.98


def test_nuclei_name_their_cells_and_others_follow():
    nuclei = nuclei_at(IMAGE.shape, n900=(45, 45), n4=(105, 135))
    labels = ms.segment_cells(IMAGE, nuclei=nuclei)
    np.testing.assert_array_equal(labels[nuclei > 0], nuclei[nuclei > 0])
    assert np.unique(labels).tolist() == [4, *range(900, 929)]
    assert instance_f1(labels, TRUTH, 0.85) == 1


def test_no_nuclei_at_all_is_the_same_as_none(whole):
    np.testing.assert_array_equal(ms.segment_cells(IMAGE, nuclei=0 * TRUTH), whole)


def test_two_nuclei_share_a_membrane_and_a_stray_one_keeps_a_ring():
    truth = nuclei_at((160, 240), 24, **{f"n{i + 1}": (40, 30 + 60 * i) for i in range(4)})
    nuclei = nuclei_at(truth.shape, n1=(40, 20), n2=(40, 40), n3=(120, 120))
    labels = ms.segment_cells(walls_of(truth, np.random.default_rng(0)), nuclei=nuclei)
    assert instance_f1(np.isin(labels, [1, 2]) * 1, (truth == 1) * 1, 0.9) == 1
    assert min(np.sum(labels == 1), np.sum(labels == 2)) > 0.25 * np.sum(truth == 1)
    distances = ndimage.distance_transform_edt(nuclei != 3)
    assert np.all(labels[distances <= 2] == 3)
    assert distances[labels == 3].max() < 8
    assert labels.max() == 6


def test_a_nucleus_smaller_than_a_bin_still_names_its_cell():
    image, truth = tissue((360, 360), 120)
    nuclei = np.zeros_like(truth)
    nuclei[180, 180] = 50
    labels = ms.segment_cells(image, 135, nuclei=nuclei)
    assert instance_f1((labels == 50) * 1, (truth == truth[180, 180]) * 1, 0.9) == 1


def test_tracked_nuclei_keep_their_cells_apart_in_each_frame():
    nuclei = np.stack([nuclei_at(IMAGE.shape, n1=centre) for centre in ((45, 45), (105, 135))])
    labels = ms.segment_cells(np.stack([IMAGE] * 2), nuclei=nuclei, axes="TYX")
    assert labels[0, 45, 45] == labels[1, 105, 135] == 1
    assert [instance_f1(frame, TRUTH, 0.85) for frame in labels] == [1, 1]
    assert labels[0].max() < labels[1][labels[1] > 1].min()


def test_one_search_gives_the_cells_at_every_merge():
    culture = cultured_cells((200, 200), confluent=True)
    image = Image.of(culture.channel("membrane"))
    tree, counts = CELLS.tree(image, CellParameters(), Context()), []
    for merge in 0.2, 1.2, 1.6, 100:
        labels = to_numpy(tree.result(merge), "labelling", lambda *_: None)
        np.testing.assert_array_equal(labels, ms.segment_cells(image, merge=merge))
        counts.append(labels.max())
    assert counts == sorted(counts, reverse=True)
    assert counts[0] > counts[2] > counts[3] == 0


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"nuclei": TRUTH[:-1]}, "shape"),
        ({"nuclei": TRUTH[:1]}, "does not fit"),
        ({"nuclei": IMAGE}, "labels"),
        ({"nuclei": TRUTH % 12 == 1}, "binary mask"),
        ({"nuclei": 0}, "No channel is left"),
        ({"nuclei": "DAPI"}, "no channel 'DAPI'"),
        ({"nuclei": (2**32 - 1) * (TRUTH == 1)}, "leaves no numbers"),
        ({"stain": "cytoplasm"}, "give nuclei"),
        ({"stain": "wall"}, "'membrane' or"),
        ({"merge": 0}, "merge must be"),
    ],
)
def test_bad_input_names_its_cause(keywords, cause):
    with pytest.raises(ms.InputError, match=cause):
        ms.segment_cells(IMAGE, **keywords)


@pytest.mark.parametrize(
    ("name", "least"), [("cornea", 0.97), ("plant3d", 0.8), ("membrane_nuclei", 0.72)]
)
def test_real_membranes(data, name, least):
    assert benchmark.mean_f1(name)[0] >= least


def test_one_cell_that_fills_most_of_a_stack(data):
    image = ms.open_image(data / "image_files/cells3d2ch_legacy.tiff")
    labels = np.asarray(ms.segment_cells(image, channels=0))
    assert labels[30, 33, 42] > 0
    assert 0.35 < np.mean(labels == labels[30, 33, 42]) < 0.55
