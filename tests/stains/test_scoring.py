"""Nuclei on stained slides, their tables and their scores, from Python and from the command."""

import json

import numpy as np
import pandas as pd
import pytest
from skimage import data
from stains.drawn_slides import THRESHOLDS, slide
from typer.testing import CliRunner

import napari_meanshift as ms
from benchmarks.score import instance_f1
from napari_meanshift.cli.app import app

DAB = "optical_density-DAB"


@pytest.mark.parametrize(
    ("kind", "share"),
    [("nuclear", 0.03), ("nuclear", 0.95), ("cytoplasm", 0.95), ("membrane", 0.4), ("eosin", 0)],
)
def test_nuclei_are_found_wherever_the_marker_lies(kind, share):
    drawn = slide(kind, share, hidden=0.9)
    parameters = ms.estimate_object_parameters(drawn.rgb, dark=True)
    assert parameters["nuclear_marker"] == (kind == "nuclear")
    assert instance_f1(ms.segment_objects(drawn.rgb, **parameters), drawn.labels) > 0.97


def test_brown_streaks_are_no_nuclei():
    rgb = data.immunohistochemistry()[:320, 150:470]
    parameters = ms.estimate_object_parameters(rgb, dark=True)
    assert 9 < parameters["diameter"] < 16
    table = ms.measure_regions(ms.segment_objects(rgb, **parameters), rgb)
    assert 120 < len(table) < 280
    assert table["optical_density-haematoxylin"].quantile(0.05) > 0.08
    assert 7 < ms.diameter_at(rgb, (228, 132), dark=True) < 20


def test_a_record_without_stains_repeats_its_result():
    rgb = slide("cytoplasm").rgb
    former = {"diameter": 13, "threshold": 0.05, "noise_floor": 0.01, "min_size": 9, "spots": False}
    red, green, blue = -np.log10(np.moveaxis(rgb, -1, 0).astype(np.float32) / 255 + 0.03)
    expected = ms.segment_objects(red + 0.3 * (blue - green), **former)
    np.testing.assert_array_equal(ms.segment_objects(rgb, dark=True, **former), expected)
    assert (ms.segment_objects(rgb, dark=True, stains="H-DAB", **former) != expected).any()


def test_tables_have_the_means_of_the_separated_stains_whatever_the_chunks():
    drawn = slide("eosin")
    table = ms.measure_regions(drawn.labels, drawn.rgb, chunks=50)
    means = ms.measure_regions(drawn.labels, ms.separate_stains(drawn.rgb))
    for name in ("haematoxylin", "eosin"):
        np.testing.assert_allclose(
            table[f"optical_density-{name}"], means[f"intensity_mean-{name}"]
        )
    plain = ms.measure_regions(drawn.labels, drawn.rgb, stains="none")
    pd.testing.assert_frame_equal(plain, table.iloc[:, :-2])
    with pytest.raises(ms.InputError, match="of DAB, only of haematoxylin and eosin"):
        ms.score_stain(table, 0.2)


def test_scores_count_each_frame_and_leave_out_what_is_unknown():
    table = pd.DataFrame({"frame": [0, 0, 0, 0, 0, 2], DAB: [0.1, 0.2, 0.5, 0.7, np.nan, 0]})
    scores = ms.score_stain(table, (0.2, 0.4, 0.6))
    np.testing.assert_array_equal(scores["positive_share"], [0.75, np.nan, 0])
    np.testing.assert_array_equal(scores["h_score"], [150, np.nan, 0])
    assert list(ms.score_stain(table, 0.6)["n_positive"]) == [1, 0, 0]
    for bad in [(0.2, 0.4), (0.4, 0.2, 0.6), np.nan, "high"]:
        with pytest.raises(ms.InputError, match="three rising"):
            ms.score_stain(table, bad)


def cli(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_a_batch_shares_its_stains_and_every_front_gives_its_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    slides = [slide("nuclear", share, seed=seed) for seed, share in enumerate([0, 0.25, 0.8])]
    for name, drawn in zip("abc", slides, strict=True):
        ms.write_image(f"in/{name}.tif", drawn.rgb)
    ms.write_image("in/glass.tif", np.full((64, 64, 3), 242, np.uint8))
    limits = ",".join(map(str, THRESHOLDS))
    cli(f"objects in -o out --dark --table t.csv --positive {limits} --workers 1")
    scores, table = pd.read_csv("t_counts.csv"), pd.read_csv("t.csv")
    shares, h_scores = np.transpose(
        [((x.grades > 0).mean(), 100 * x.grades.mean()) for x in slides]
    )
    np.testing.assert_allclose(scores["positive_share"], [*shares, np.nan], atol=0.01)
    np.testing.assert_allclose(scores["h_score"], [*h_scores, np.nan], atol=8)
    np.testing.assert_allclose(ms.score_stain(table, THRESHOLDS)["h_score"], scores["h_score"][:3])
    images = json.loads((tmp_path / "t.csv.json").read_text())["source"]["images"]
    assert all(image["stains"] == images[0]["stains"] for image in images)

    expected = table[DAB][table["file"].str.endswith("b.tif")]
    cli(f"measure out/b.tif in/b.tif -o b.csv --positive {THRESHOLDS[0]} --workers 1")
    np.testing.assert_array_equal(pd.read_csv("b.csv")[DAB], expected)
    assert pd.read_csv("b_counts.csv")["n_positive"][0] == scores["n_positive"][1]
    labels = ms.open_image("out/b.tif")
    np.testing.assert_allclose(ms.measure_regions(labels, slides[1].rgb)[DAB], expected, atol=1e-6)
    cli("objects in/b.tif -o again.tif --params out/b.tif --workers 1")
    np.testing.assert_array_equal(ms.open_image("again.tif"), labels)
    cli("measure out/b.tif in/b.tif -o e.csv --stains he --workers 1")
    assert "optical_density-eosin" in pd.read_csv("e.csv")


@pytest.mark.parametrize(
    ("kind", "limits"), [("cytoplasm", (0.15, 0.36, 0.56)), ("membrane", (0.06, 0.15, 0.22))]
)
def test_a_marker_around_the_nuclei_is_scored_in_the_cytoplasm(kind, limits):
    drawn = slide(kind)
    nuclei = ms.segment_objects(drawn.rgb, dark=True)
    cells = ms.segment_cells(drawn.rgb, stain="none", nuclei=nuclei)
    table = ms.measure_cells(cells, drawn.rgb, nuclei=nuclei)
    scores = ms.score_stain(table, limits, compartment="cytoplasm")
    assert scores["h_score"][0] == pytest.approx(100 * drawn.grades.mean(), abs=3)
    assert ms.score_stain(table, limits[1], compartment="nucleus")["n_positive"][0] == 0
    with pytest.raises(ms.InputError, match="no cytoplasm to score"):
        ms.score_stain(ms.measure_regions(cells, drawn.rgb), limits, compartment="cytoplasm")


def test_cells_are_measured_with_the_stains_of_their_nuclei(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ms.write_image("a.tif", slide("cytoplasm").rgb)
    cli("objects a.tif -o n.tif --dark --glass 1,1,1 --table n.csv --workers 1")
    scoring = "--positive 0.15,0.36,0.56 --positive-in cytoplasm --workers 1"
    cli(f"cells a.tif -o c.tif --stain none --nuclei n.tif --table c.csv {scoring}")
    cli(f"measure c.tif a.tif -o m.csv --nuclei n.tif {scoring}")
    for name in "cm":
        table = pd.read_csv(f"{name}.csv")
        np.testing.assert_allclose(table[f"nucleus_{DAB}"], pd.read_csv("n.csv")[DAB], atol=1e-6)
        expected = ms.score_stain(table, (0.15, 0.36, 0.56), compartment="cytoplasm")
        pd.testing.assert_frame_equal(pd.read_csv(f"{name}_counts.csv"), expected)


def test_labels_that_were_found_without_stains_are_measured_without(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ms.write_image("a.tif", slide("nuclear").rgb)
    cli("objects a.tif -o n.tif --dark --stains none --table n.csv --workers 1")
    assert DAB not in pd.read_csv("n.csv")
    cli("measure n.tif a.tif -o m.csv --stains H-DAB --workers 1")
    assert DAB in pd.read_csv("m.csv")


def test_scores_that_cannot_be_given_are_refused_before_any_work(tmp_path):
    grey, out, table = tmp_path / "grey.tif", tmp_path / "out.tif", tmp_path / "t.csv"
    ms.write_image(grey, data.coins())
    for options, message in [
        ({"positive": 0.2}, "needs --table"),
        ({"positive": (0.2, 0.1), "table": table}, "--positive must be"),
        ({"positive": 0.2, "table": table}, "RGB image"),
        ({"positive_in": "nucleus", "table": table}, "needs the thresholds"),
        ({"positive": 0.2, "positive_in": "rim", "table": table}, "--positive-in must be"),
        ({"positive": 0.2, "positive_in": "cytoplasm", "table": table}, "needs whole cells"),
    ]:
        with pytest.raises(ms.InputError, match=message):
            ms.run_batch("objects", grey, out, **options)
    assert not out.exists()
