"""The `follow` command, on files as people save them."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from following.scenes import MOVIE, PATHS, SEEDS, disc, errors
from typer.testing import CliRunner

from napari_meanshift import follow_points, read_tracks
from napari_meanshift.cli.app import app

LABELS = sum(n * (disc((96, 96), c, 8) > 0.5) for n, c in enumerate(PATHS[:, 0], 1)).astype("u2")


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs the command on a movie with pixels of 0.5 µm, and points given as text or labels."""
    monkeypatch.chdir(tmp_path)
    metadata = {"axes": "TYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite("movie.ome.tif", MOVIE, metadata=metadata)

    def run(points, *options):
        name = "points.csv" if isinstance(points, str) else "labels.tif"
        if isinstance(points, str):
            (tmp_path / name).write_text(points, encoding="utf-8")
        else:
            tifffile.imwrite(name, points)
        arguments = ["follow", "movie.ome.tif", "--points", name, "-o", "tracks.csv", *options]
        return CliRunner().invoke(app, arguments)

    return run


@pytest.mark.parametrize(
    "points",
    [
        "t,y,x\n0,20.3,24.6\n0,55,66.5\n",
        "My seeds\n\nX;Y;Frame\n24,6;20,3;0\n;;\n66,5;55;0\n",
        "index,axis-0,axis-1,axis-2\n0.0,0.0,20.3,24.6\n1.0,0.0,55,66.5\n",
        "index,axis-0,axis-1\n0,20.3,24.6\n1,55,66.5\n",
        "x (µm),y (nm)\n12.3,10150\n33.25,27500\n",
    ],
)
def test_any_table_of_points_gives_the_same_tracks(follow, tmp_path, points):
    assert follow(points, "--radius", "4um").exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv("tracks.csv"), follow_points(MOVIE, SEEDS, 8))
    assert json.loads((tmp_path / "tracks.csv.json").read_text())["parameters"]["radius"] == 8


@pytest.mark.parametrize("labels", [LABELS, np.stack([LABELS] * 20)], ids=["frame", "movie"])
def test_labels_give_the_points_and_the_radius(follow, labels):
    result = follow(labels, "--adapt-size")
    assert "Reached the last frame: 2." in result.output
    tracks = read_tracks("tracks.csv")
    assert errors(tracks, PATHS).max() < 0.5
    np.testing.assert_allclose(tracks["radius"], 8, rtol=0.1)


def test_a_header_alone_gives_an_empty_table(follow):
    assert follow("t,y,x\n", "--radius", "8").exit_code == 0
    assert pd.read_csv("tracks.csv").empty


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ("t,y,x\n0,20,24\n", "", "Give --radius"),
        ("t,y,x\n0,20,240\n", "--radius 8", "outside the movie"),
        ("t,y,x\n0,20,24\n", "--radius 0", "positive number"),
        ("t,y,x\n0,20,24\n", "--radius 8 --axes ZYX", "no time axis"),
        ("t,y,x\n0,20,24\n0,,3\n", "--radius 8", "no y at line 3"),
        ("t,row,x\n0,20,24\n", "--radius 8", "no column for y"),
        ("t (s),y,x\n0,20,24\n", "--radius 8", "need frames"),
        (LABELS[:50], "", "fits neither"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(follow, tmp_path, points, options, message):
    result = follow(points, *options.split())
    assert result.exit_code != 0
    assert message in " ".join(result.output.split())
    assert not list(tmp_path.glob("tracks*"))


def test_an_earlier_table_is_kept(follow, tmp_path):
    (tmp_path / "tracks.csv").write_text("mine")
    assert follow(LABELS).exit_code != 0
    assert (tmp_path / "tracks.csv").read_text() == "mine"
    assert follow(LABELS, "--overwrite").exit_code == 0
