"""The `cells` command: a plate to one table, and what a rerun does."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

import napari_meanshift as ms
from napari_meanshift.cli.app import app
from napari_meanshift.samples.cultured import cultured_cells

PLATE = "cells plate -o out --nuclei DAPI --channels GFP --stain cytoplasm --table cells.csv"
RINGS = "cells plate -o out --stain none --distance 12 --table cells.csv"


def cli(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr


def read(name):
    return pd.read_csv(name, float_precision="round_trip")


def parameters_of(name):
    return json.loads(Path(f"{name}.json").read_text())["parameters"]


def save(name, seed):
    drawn = cultured_cells((128, 128), seed=seed)
    metadata = {"axes": "CYX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    metadata["Channel"] = {"Name": ["DAPI", "GFP", "Cy5"]}
    Path(name).parent.mkdir(exist_ok=True)
    tifffile.imwrite(name, drawn.image[[0, 1, 3]], ome=True, metadata=metadata, photometric=1)
    return drawn


@pytest.fixture
def wells(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {name: save(f"plate/{name}.tif", seed) for seed, name in enumerate("ab")}


def assert_rows_of(table, name, expected):
    rows = table[table["file"] == str(Path(name))].drop(columns=["file", "scene", "unit"])
    pd.testing.assert_frame_equal(rows.reset_index(drop=True), expected, check_dtype=False, rtol=0)


@pytest.mark.parametrize("crop", [0, 20])
def test_the_tables_are_those_of_the_functions(wells, crop):
    cli(f"{PLATE} --spots Cy5 --spot-diameter 2um --crop y={crop}:")
    used = parameters_of("cells.csv")
    of_spots = {name: used.pop(name) for name in list(used) if name.startswith("spot_")}
    assert of_spots["spot_diameter"] == 4
    image = ms.open_image("plate/b.tif").crop(np.s_[:, crop:, :])
    cells = ms.segment_cells(image, nuclei="DAPI", channels="GFP", **used)
    options = {name: used[name] for name in used if name.startswith("nucleus_")} | of_spots
    expected = ms.measure_cells(cells, image, nuclei="DAPI", spots="Cy5", **options)
    assert expected["n_spots"].sum() > 0
    assert_rows_of(read("cells.csv"), "plate/b.tif", expected)
    spots = ms.measure_spots("Cy5", image, cells=cells, nuclei="DAPI", **options)
    assert_rows_of(read("cells_spots.csv"), "plate/b.tif", spots)
    cli("measure out/b.tif plate/b.tif -o b.csv --nuclei DAPI --spots Cy5 --params cells.csv")
    assert_rows_of(read("b.csv"), "plate/b.tif", expected)


def test_a_rerun_measures_again_for_other_spots_and_refuses_other_nuclei(wells):
    cli(f"{RINGS} --nuclei 0 --spots Cy5")
    first, stamp = read("cells.csv"), Path("out/a.tif").stat().st_mtime_ns
    assert "is up to date" in cli(f"{RINGS} --nuclei DAPI --spots 2")
    assert "2 skipped" in cli(f"{RINGS} --nuclei DAPI --spots Cy5 --spot-threshold 1e6")
    assert first["n_spots"].any()
    assert not read("cells.csv")["n_spots"].any()
    assert "or other --nuclei" in cli(f"{RINGS} --nuclei GFP", status=1)
    assert Path("out/a.tif").stat().st_mtime_ns == stamp


def test_a_rerun_moves_aside_its_own_tables_that_it_no_longer_makes(wells):
    cli(f"{PLATE} --spots Cy5")
    cli("measure out/a.tif -o cells_classes.csv")
    spots = read("cells_spots.csv")
    assert "cells_spots.csv is no longer made with cells.csv" in cli(PLATE)
    assert "n_spots" not in read("cells.csv")
    assert not list(Path().glob("cells_spots.*"))
    pd.testing.assert_frame_equal(read("meanshift-corrections/1/cells_spots.csv"), spots)
    assert parameters_of("meanshift-corrections/1/cells_spots.csv")["spot_diameter"]
    assert Path("cells_classes.csv").exists()


def test_measure_takes_the_mask_of_the_cells(wells):
    mask = np.zeros((128, 128), np.uint8)
    mask[:, 50:] = 255
    tifffile.imwrite("mask.tif", mask)
    shared = "--nuclei DAPI --spots Cy5 --mask mask.tif"
    cli(f"cells plate/a.tif -o a.tif --stain none --table cells.csv {shared}")
    cli(f"measure a.tif plate/a.tif -o again.csv {shared}")
    assert read("cells_spots.csv")["x"].min() > 49
    for name in (".csv", "_spots.csv"):
        pd.testing.assert_frame_equal(read(f"again{name}"), read(f"cells{name}"))

    tifffile.imwrite("all.tif", labels := wells["a"].cells)
    cli("measure all.tif -o part.csv --mask mask.tif")
    assert read("part.csv")["num_pixels"].sum() == np.count_nonzero(labels[:, 50:])


def test_a_file_for_each_channel_is_refused_until_they_are_joined(wells):
    channels = wells["a"].image[[0, 3]]
    for name, channel in zip(("dapi.tif", "cy5.tif"), channels, strict=True):
        tifffile.imwrite(name, channel)
    rings = "-o a.tif --stain none --table cells.csv"
    assert "find the nuclei in it" in cli(f"cells cy5.tif {rings} --nuclei dapi.tif", status=1)
    refusal = cli(f"cells dapi.tif {rings} --nuclei 0 --spots cy5.tif", status=1)
    assert "find the spots in it" in refusal
    assert not Path("a.tif").exists()

    for keywords in ({"nuclei": 0}, {"nuclei": 1}, {"channels": 1}):
        with pytest.raises(ms.InputError, match="taken as ZYX: if one holds channels"):
            ms.segment_cells(channels, **keywords)
    ms.write_image("joined.tif", channels, axes="CYX", channel_names=["DAPI", "Cy5"])
    cli(f"cells joined.tif {rings} --nuclei DAPI --spots Cy5")
    assert read("cells.csv")["n_spots"].sum() > 0


def test_an_option_of_another_stain_is_named(wells):
    rings = "cells plate/a.tif -o a.tif --nuclei DAPI --channels GFP --distance 5 --dry-run"
    assert "--distance has no effect with --stain membrane" in cli(rings)
    assert "no effect" not in cli(f"{rings} --stain none")


def test_added_files_share_the_estimates_and_a_bad_one_fails_alone(wells):
    options = {"stain": "none", "nuclei": 0, "spots": "Cy5", "table": "cells.csv"}
    first = ms.run_batch("cells", "plate", "out", **options)
    save("plate/c.tif", 5)
    Path("plate/d.tif").write_text("no image")
    second = ms.run_batch("cells", "plate", "out", **options)
    assert second["status"].tolist() == ["skipped", "skipped", "done", "failed"]
    assert {*second["spot_threshold"][:3]} == {first["spot_threshold"][0]}
    assert read("cells_spots.csv")["file"].nunique() == 3


def test_the_table_follows_corrected_cells_and_nuclei(wells):
    line = f"{RINGS} --nuclei DAPI --nucleus-labels DAPI"
    cli(line)
    for name, removed in (("out/a.tif", 1), ("DAPI/b.tif", 2)):
        labels = np.array(ms.open_image(name))
        tifffile.imwrite(name, labels * (labels != removed))
    edited = Path("DAPI/b.tif").read_bytes()
    cli(line)
    a, b = (rows.set_index("label") for _, rows in read("cells.csv").groupby("file"))
    assert 1 not in a.index
    assert b.index[b["n_nuclei"] == 0].tolist() == [2]
    assert Path("DAPI/b.tif").read_bytes() == edited


def test_params_give_the_same_nuclei_to_labels_that_lost_their_record(wells):
    cli(f"{RINGS} --nuclei DAPI --nucleus-diameter 26 --spots Cy5")
    tifffile.imwrite("resaved.tif", np.array(ms.open_image("out/a.tif")))
    cli("measure resaved.tif plate/a.tif -o one.csv --nuclei DAPI --spots Cy5 --params cells.csv")
    one = read("one.csv")
    pd.testing.assert_frame_equal(one, read("cells.csv")[: len(one)])
    assert parameters_of("one.csv")["nucleus_diameter"] == 26


def test_nuclei_and_spots_may_be_folders_of_labels(wells):
    for name, drawn in wells.items():
        ms.write_image(f"DAPI/{name}.tif", drawn.nuclei + 10 * (drawn.nuclei > 0))
    shutil.copytree("DAPI", "foci")
    line = f"{RINGS} --nuclei ./DAPI --spots foci"
    cli(line)
    table = read("cells.csv")
    assert table["label"].min() == 11
    assert (table["nucleus_n_spots"] == 1).all()
    tifffile.imwrite("foci/a.tif", 0 * wells["a"].nuclei)
    cli(line)
    assert read("cells.csv")["n_spots"].sum() == wells["b"].nuclei.max()
    assert "contains the input" in cli(f"{line} --means foci", status=1)


def test_a_dry_run_shows_the_estimates_and_writes_nothing(wells):
    assert "spot_threshold=" in cli(f"{RINGS} --nuclei DAPI --spots Cy5 --dry-run")
    assert [path.name for path in Path().iterdir()] == ["plate"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--stain phase", "With --stain phase, cells are grown from their nuclei: give --nuclei"),
        ("--nuclei Hoechst", "neither a file, a folder nor one of the channels 0 (DAPI)"),
        ("--nuclei 0 --stain phase", "pick the one that shows the stain in --channels"),
        ("--nuclei small.tif", "of the nuclei"),
        ("--nuclei 0 --spots small.tif --table t.csv", "of the spots"),
        ("--nuclei 0 --spots Cy5", "--spots needs --table"),
        ("--channels GFP --nucleus-labels n", "needs a channel as --nuclei"),
    ],
)
def test_a_mistake_for_all_files_is_named_once(wells, options, cause):
    tifffile.imwrite("small.tif", np.ones((9, 9), np.uint8))
    assert cli(f"cells plate -o out {options}", status=1).count(cause) == 1
    assert not list(Path().glob("out/*.tif"))
