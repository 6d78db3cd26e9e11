"""What a command's tables mean: their units, positions and frames, and failures on the way."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import napari_meanshift as ms
from napari_meanshift.core.record import make_record
from napari_meanshift.objects.object_parameters import ObjectParameters

PLACES = ["frame", "centroid-0", "centroid-1", "bbox-0", "bbox-1", "bbox-2", "bbox-3"]


def pixels_of(size, unit):
    return {f"PhysicalSize{a}{k}": v for a in "YX" for k, v in {"": size, "Unit": unit}.items()}


@pytest.fixture
def movie(discs, tmp_path):
    frames = np.stack([discs("frame.tif", count) for count in (2, 8, 7)])
    fields = {"axes": "TYX", **pixels_of(0.5, "µm")}
    tifffile.imwrite(tmp_path / "movie.tif", frames, ome=True, metadata=fields)
    return ms.open_image(tmp_path / "movie.tif")


def test_a_batch_has_one_unit_and_names_it(cli, discs):
    for size, unit in [(0.0005, "mm"), (500, "nm"), (0.5, "µm")]:
        image = discs(f"in/{size}.tif", **pixels_of(size, unit))
    assert "Warning" not in cli("objects in -o out --table t.csv")
    table = pd.read_csv("t.csv")
    assert set(table["unit"]) == {"micrometer"}
    expected = ms.measure_regions(ms.open_image("out/0.5.tif"), image, spacing=(0.5, 0.5))
    for _, rows in table.groupby("file"):
        assert_allclose(rows[expected.columns].astype(float), expected.astype(float))
    assert ms.count_regions(table)["count"].tolist() == [4, 4, 4]

    tifffile.imwrite("in/plain.tif", image)
    assert "rows differ in their unit" in cli("objects in -o out --table t.csv")
    assert pd.read_csv("t.csv")["unit"].tolist() == ["micrometer"] * 12 + ["pixel"] * 4


def test_volumes_are_converted_as_volumes(tmp_path):
    tables = {}
    for size, unit in [(2, "µm"), (2000, "nm")]:
        fields = {"axes": "ZYX", "unit": unit.replace("µ", "u"), "spacing": size}
        labels, path = np.ones((2, 5, 6), np.uint8), tmp_path / f"{size}.tif"
        tifffile.imwrite(path, labels, imagej=True, resolution=(1 / size,) * 2, metadata=fields)
        tables[path, None] = ms.measure_regions(ms.open_image(path))
    assert_allclose(ms.join_tables(tables)[0]["area"], [480, 480])


def test_a_crops_table_has_the_files_positions_and_frames(cli, movie):
    cli("objects movie.tif -o all.tif --diameter 12 --table all.csv")
    wanted = pd.read_csv("all.csv").query("frame > 0 and `bbox-0` > 30 and `bbox-1` > 25")
    crop = "--crop t=1:,y=30:,x=25: --classes c.tif --n-classes 2"
    cli(f"objects movie.tif -o part.tif --params all.tif --table part.csv {crop}")
    cli("measure part.tif movie.tif -o again.csv")
    for name in ("part", "again"):
        assert_allclose(pd.read_csv(f"{name}.csv")[PLACES], wanted[PLACES])
        counts = pd.read_csv(f"{name}_counts.csv")
        assert counts[["frame", "count"]].to_numpy().tolist() == [[1, 3], [2, 2]]
    assert_array_equal(ms.open_image("c.tif").data > 0, ms.open_image("part.tif").data > 0)


@pytest.mark.parametrize("box", [np.s_[0:3, 0:64, 0:96], np.s_[1:2, 30:64, 25:96]])
def test_labels_saved_from_a_panel_are_measured_where_they_lie(cli, movie, box):
    part = movie.crop(box)
    labels = ms.segment_objects(part, 12)
    sides = [[side.start, side.stop] for side in box]
    record = make_record("objects", ObjectParameters(), layers=["movie"], crop=sides)
    ms.write_image(
        "saved.tif", replace(ms.Image.of(labels, "TYX"), record=record), like=part, is_labels=True
    )
    cli("measure saved.tif movie.tif -o t.csv")
    columns = [*PLACES, "intensity_mean"]
    assert_allclose(pd.read_csv("t.csv")[columns], ms.measure_regions(labels, part)[columns])
    assert "give the LABELS first" in cli("measure movie.tif saved.tif -o u.csv", status=1)


def test_the_suffix_picks_the_separator(cli, discs):
    discs("a.tif")
    assert "in .csv" in cli("objects a.tif -o o.tif --table t.xlsx", status=1)
    assert not Path("o.tif").exists()
    cli("objects a.tif -o o.tif --table t.TSV")
    assert pd.read_csv("t.TSV", sep="\t")["label"].tolist() == [1, 2, 3, 4]
    assert pd.read_csv("t_counts.TSV", sep="\t")["count"].tolist() == [4]


def test_a_corrected_command_reuses_its_labels(cli, discs):
    image = discs("a.tif")
    line = "objects a.tif -o o.tif --table t.csv --save-classes classes.json --n-classes"
    assert "Cannot make 50 classes" in cli(line, "50", status=1)
    assert "already exists" in cli(line, "2", "--diameter", "9", status=1)
    assert "Wrote o.tif" not in cli(line, "2")
    assert pd.read_csv("t.csv")["class"].tolist() == [1, 2, 1, 2]
    assert "already exists" in cli(line, "2", status=1)

    tifffile.imwrite("two.tif", np.stack([image] * 2), ome=True, metadata={"axes": "CYX"})
    said = cli("objects two.tif -o p.tif --channels 0 --apply-classes classes.json", status=1)
    assert "two.tif gives no intensity_mean" in said
    assert not Path("p.tif").exists()
