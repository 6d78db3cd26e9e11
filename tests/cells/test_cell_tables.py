"""`measure_cells` and `measure_spots`, against scikit-image and against generated truth."""

from collections import Counter

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import data
from skimage.measure import regionprops

import napari_meanshift as ms
from napari_meanshift.samples.cultured import CHANNELS, cultured_cells


@pytest.fixture(scope="module")
def culture():
    return cultured_cells((256, 256), seed=3)


def patches(random, shape, count, reach):
    """Labels with gaps in their numbers, each around a random point."""
    seeds = np.zeros(shape, np.int64)
    seeds.flat[random.choice(seeds.size, count, replace=False)] = (
        random.choice(999, count, False) + 1
    )
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    return seeds[tuple(nearest)] * (distance <= reach)


def naive_rows(cells, image, nuclei, spots, spacing):
    owners, rim = {}, [3 if size <= 2 * min(spacing) else 1 for size in spacing]
    for nucleus in regionprops(nuclei):
        shares = Counter(cells[nuclei == nucleus.label].tolist())
        owners[nucleus.label] = max(
            shares, key=lambda c: (shares[c], c > 0, c == nucleus.label, -c)
        )
    places = [tuple(np.floor(np.add(s.centroid, 0.5)).astype(int)) for s in regionprops(spots)]
    for label in np.unique(cells[cells > 0]):
        cell, own = cells == label, [n for n, owner in owners.items() if owner == label]
        row = {"label": label, "n_nuclei": len(own), "background": np.median(image[cells == 0])}
        row["n_neighbours"] = len(set(cells[ndimage.binary_dilation(cell)]) - {0, label})
        row["n_spots"] = sum(cell[at] for at in places)
        row["nucleus_n_spots"] = sum(cell[at] and nuclei[at] > 0 for at in places)
        parts = {
            "": cell,
            "nucleus_": cell & np.isin(nuclei, own),
            "cytoplasm_": cell & (nuclei == 0),
        }
        for prefix, part in parts.items():
            for found in regionprops(part.astype(int), image, spacing=spacing):
                for name in ("area", "num_pixels", "intensity_mean", "intensity_max"):
                    row[prefix + name] = found[name]
                row[prefix + "centroid-1"] = found.centroid[1]
                row[prefix + "bbox-0"] = found.bbox[0]
        cores = ndimage.minimum_filter(nuclei, rim) == ndimage.maximum_filter(nuclei, rim)
        if (inner := parts["nucleus_"]).any():
            row["nucleus_core_mean"] = image[inner & cores if cores[inner].any() else inner].mean()
        means = [row.get(f"{part}_intensity_mean", np.nan) for part in ("nucleus", "cytoplasm")]
        yield row | {"nucleus_to_cytoplasm": means[0] / means[1]}


@pytest.mark.parametrize("seed", range(6))
def test_the_table_is_that_of_a_naive_twin(seed):
    random = np.random.default_rng(seed)
    # The volume spans two blocks of the sums.
    shape, spacing = [((50, 60), (0.5, 0.7)), ((40, 20, 22), (2.0, 0.5, 0.5))][seed % 2]
    cells, nuclei, spots = (patches(random, shape, *x) for x in ((14, 9), (16, 4), (30, 1)))
    image = random.uniform(1, 100, shape)
    table = ms.measure_cells(cells, image, nuclei=nuclei, spots=spots, spacing=spacing)
    expected = pd.DataFrame(naive_rows(cells, image, nuclei, spots, spacing))
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)
    assert (table["nucleus_n_spots"] + table["cytoplasm_n_spots"]).equals(table["n_spots"])
    regions = ms.measure_regions(cells, image, spacing=spacing)
    pd.testing.assert_frame_equal(table[regions.columns], regions, check_exact=True)


def test_chunks_and_laziness_never_change_a_digit():
    random, shape = np.random.default_rng(0), (2, 40, 1100)
    cells, nuclei, spots = (
        np.stack([patches(random, shape[1:], *x) for _ in range(2)])
        for x in ((200, 14), (200, 4), (300, 1))
    )
    image = random.uniform(1, 100, shape)
    whole = ms.measure_cells(cells, image, nuclei=nuclei, spots=spots, axes="TYX", chunks=2048)
    lazy = [da.from_array(x, (1, 25, 300)) for x in (cells, image, nuclei, spots)]
    tiled = ms.measure_cells(*lazy[:2], nuclei=lazy[2], spots=lazy[3], axes="TYX", chunks=64)
    pd.testing.assert_frame_equal(tiled, whole, check_exact=True)
    alone = ms.measure_cells(cells[1], image[1], nuclei=nuclei[1], spots=spots[1]).assign(frame=1)
    pd.testing.assert_frame_equal(whole[whole["frame"] == 1].reset_index(drop=True), alone)


def test_what_cannot_be_measured_is_nan():
    cells, nuclei = np.zeros((2, 10, 50), int)
    cells[:, :10], cells[:, 10:20], cells[:, 20:30], cells[:, 30:40] = 1, 2, 3, 4
    nuclei[:, 10:20], nuclei[2:5, 22:25], nuclei[2:5, 39:45] = 7, 8, 9
    table = ms.measure_cells(cells, 5.0 * (nuclei > 0), nuclei=nuclei)
    assert table["nucleus_label"].tolist() == [0, 7, 8, 0]
    assert table["nucleus_area"].isna().tolist() == [True, False, False, True]
    assert table["cytoplasm_area"].isna().tolist() == [False, True, False, False]
    assert table[["nucleus_to_cytoplasm", "corrected_ratio"]].isna().all(axis=None)
    assert ms.measure_cells(cells[:, :40], np.ones((10, 40)))["background"].isna().all()


def test_an_empty_field_has_every_column(culture):
    options = {"nuclei": 0, "spots": 3, "axes": "CYX"}
    full = ms.measure_cells(culture.cells, culture.image, **options)
    empty = ms.measure_cells(0 * culture.cells, 0 * culture.image, **options)
    assert empty.empty
    assert empty.dtypes.equals(full.dtypes)
    spots = [
        ms.measure_spots(3, x * culture.image, cells=culture.cells, axes="CYX") for x in (0, 1)
    ]
    assert spots[0].empty
    assert spots[0].dtypes.equals(spots[1].dtypes)


def test_ratios_and_counts_are_those_drawn():
    drawn = cultured_cells((256, 256), seed=1, offset=500, blur=0)
    table = ms.measure_cells(
        drawn.cells, drawn.image, nuclei=drawn.nuclei, spots="spots", axes="CYX",
        channel_names=CHANNELS, channels="reporter",
    ).set_index("label")  # fmt: skip
    assert np.allclose(table["corrected_ratio-reporter"], drawn.table["ratio"], rtol=0.05)
    assert not np.allclose(table["nucleus_to_cytoplasm-reporter"], drawn.table["ratio"], rtol=0.2)
    assert table["n_spots"].equals(drawn.table["n_spots"])


@pytest.mark.parametrize("shape", [(200, 200), (24, 100, 100)])
def test_spots_lie_where_they_were_drawn(shape):
    drawn = cultured_cells(shape, seed=2)
    letters = [*"zyx"[-len(shape) :]]
    table = ms.measure_spots(0, drawn.channel("spots"), cells=drawn.cells, spacing=drawn.spacing)
    distances, rows = KDTree(table[letters]).query(drawn.spots[letters])
    assert len(table) == len(drawn.spots)
    assert np.median(distances) < 0.12
    assert table["cell"][rows].tolist() == drawn.spots["cell"].tolist()
    assert np.allclose(table["centroid-0"], table[letters[0]] * drawn.spacing[0])


def test_a_crop_has_the_positions_of_its_file(culture, tmp_path):
    ms.write_image(tmp_path / "a.tif", culture.channel("spots"), spacing="0.5,0.5um")
    image = ms.open_image(tmp_path / "a.tif")
    whole = ms.measure_spots(0, image)
    part = ms.measure_spots(0, image.crop(np.s_[100:, 60:]), **whole.attrs["parameters"])
    columns = ["y", "x", "centroid-1"]
    inner = [x.loc[(x["y"] > 110) & (x["x"] > 70), columns].to_numpy() for x in (whole, part)]
    assert len(inner[0]) > 5
    assert np.allclose(*inner)


def test_nuclei_in_a_channel_are_those_of_the_cells(culture, tmp_path):
    options = {"nuclei": 0, "axes": "CYX"}
    usual = ms.segment_objects(culture.image[0], tightness=0.5)
    ms.segment_cells(
        culture.image, stain="none", nucleus_diameter=9, out=tmp_path / "c.zarr", **options
    )
    cells = ms.open_image(tmp_path / "c.zarr")
    for given, nuclei in (
        (cells, ms.segment_objects(culture.image[0], 9, tightness=0.5)),
        (np.array(cells), usual),
    ):
        found = ms.measure_cells(given, culture.image, **options)
        expected = ms.measure_cells(given, culture.image, nuclei=nuclei, axes="CYX")
        pd.testing.assert_frame_equal(found, expected)
        assert (found.attrs["parameters"]["nucleus_diameter"] == 9) == (given is cells)


def test_joined_tables_convert_the_parts_too(culture):
    tables = {
        (name, None): ms.measure_cells(culture.cells, nuclei=culture.nuclei, spacing=spacing)
        for name, spacing in (("a", "0.5,0.5um"), ("b", "500,500nm"))
    }
    first, second = (x.select_dtypes(float) for _, x in ms.join_tables(tables)[0].groupby("file"))
    assert np.allclose(first, second)


def test_a_slide_has_its_stains_in_each_part():
    slide, random = data.immunohistochemistry()[:96, :96], np.random.default_rng(0)
    nuclei = patches(random, (96, 96), 1, 6)
    table = ms.measure_cells(np.ones((96, 96), int), slide, nuclei=nuclei, stains="H-DAB")
    alone = ms.measure_regions(nuclei, slide, stains="H-DAB")
    assert np.allclose(table["nucleus_optical_density-DAB"], alone["optical_density-DAB"])


def test_bad_input_is_named(culture):
    cells, image = culture.cells, culture.image[1]
    for cause, options in {
        "give the image as well": {"nuclei": 0, "image": None},
        "no channel 'DAPI'": {"nuclei": "DAPI"},
        "of the nuclei": {"nuclei": culture.nuclei[:100]},
        "of the spots": {"spots": culture.nuclei[0]},
        "grey values": {"nuclei": culture.image[0]},
        "binary mask": {"nuclei": (culture.nuclei > 0).astype(int)},
        "spot_diameter must be": {"spots": 0, "spot_diameter": -1},
    }.items():
        with pytest.raises(ms.InputError, match=cause):
            ms.measure_cells(cells, **{"image": image} | options)


@pytest.mark.parametrize(("glow", "blur"), [(100, 0), (400, 1)])
def test_a_glow_in_the_cells_is_not_spots(culture, glow, blur):
    random = np.random.default_rng(0)
    light = ndimage.gaussian_filter(glow * (culture.cells > 0.0), blur, output=float)
    assert ms.measure_spots(0, random.normal(100 + random.poisson(light), 3)).empty
    points = np.zeros(light.shape)
    points[*culture.spots[["y", "x"]][:4].round().astype(int).to_numpy().T] = 4000
    image = random.normal(100 + random.poisson(light + ndimage.gaussian_filter(points, 1.3)), 3)
    found = ms.measure_spots(0, image, cells=culture.cells)
    assert sorted(found["cell"]) == sorted(culture.spots["cell"][:4])


@pytest.mark.parametrize("chunks", [None, 67])
def test_padding_is_no_background(chunks):
    drawn = cultured_cells((128, 128), offset=200)
    image = np.stack([drawn.channel("reporter"), np.where(drawn.cells, 90, 0)])
    plain = ms.measure_cells(drawn.cells, image, axes="CYX")
    around = ((30, 60), (0, 90))
    cells, padded = np.pad(drawn.cells, around), np.pad(image, ((0, 0), *around))
    table = ms.measure_cells(cells, padded, axes="CYX", chunks=chunks)
    assert table["background-0"][0] == pytest.approx(plain["background-0"][0], abs=1)
    assert table["background-1"][0] == plain["background-1"][0] == 0
