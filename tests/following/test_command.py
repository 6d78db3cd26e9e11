"""The `follow` command, on files as people save them."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from following.scenes import MOVIE, PATHS, SEEDS, disc, errors
from typer.testing import CliRunner

from napari_meanshift import follow_points, label_centres, open_image, read_tracks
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
        " ,Area,X (px),Y (px),Slice\n1,0,24.6,20.3,1\n2,0,66.5,55,1\n",
        " ,X (um),Y (um),Frame\n1,12.3,10.15,1\n2,33.25,27.5,1\n",
        "file,frame,centroid-0,centroid-1,unit\nother.tif,0,9,9,pixel\n"
        "in/movie.ome.tif,0,10150,12300,nanometer\nin/movie.ome.tif,0,27500,33250,nanometer\n"
        "in/movie.ome.tif,1,9000,9000,nanometer\n",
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


def run(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def assert_on_paths(paths, frames):
    tracks = pd.read_csv("tracks.csv")
    assert tracks["t"].tolist() == [*frames] * len(paths)
    assert errors(tracks, paths).max() < 0.7


@pytest.mark.parametrize("points", ["part.ome.tif", "part.zarr", "part.csv"])
def test_objects_of_a_part_start_in_its_frame_and_place(follow, points):
    labels = points.replace(".csv", ".tif")
    run(
        f"objects movie.ome.tif --crop t=5:7,y=45:,x=30: --diameter 16 -o {labels} --table part.csv"
    )
    assert "frame 5" in run(f"follow movie.ome.tif --points {points} -o tracks.csv")
    assert_on_paths(PATHS[1:], range(5, 20))
    if points == labels:
        movie = open_image("movie.ome.tif").crop(np.s_[2:, 10:, :])
        seeds = label_centres(open_image(labels), movie=movie)
        np.testing.assert_allclose(np.add(seeds.points, [2, 10, 0]), [[5, *PATHS[1, 5]]], atol=0.5)
        assert label_centres(open_image(labels)).points[:, 0].tolist() == [5]


def test_a_crop_limits_the_work_and_moves_nothing(follow):
    rows = "".join(f"5,{y},{x}\n" for y, x in PATHS[:, 5])
    result = follow(f"t,y,x\n{rows}", "--radius", "8", "--crop", "t=3:12,y=45:,x=30:")
    assert "Left out 1 of 2 points" in result.output
    assert "Reached the last frame: 1." in result.output
    tracks = pd.read_csv("tracks.csv")
    assert tracks[["track_id", "t"]].to_numpy().tolist() == [[1, t] for t in range(5, 12)]
    assert errors(tracks, PATHS).max() < 0.5


def test_the_unnamed_axis_of_a_plain_file_is_time(follow, tmp_path):
    tifffile.imwrite("plain.tif", MOVIE)
    rows = "".join(f"{n},{x},{y},4\n" for n, (y, x) in enumerate(PATHS[:, 3], 1))
    (tmp_path / "fiji.csv").write_text(f" ,X,Y,Slice\n{rows}")
    run("follow plain.tif --points fiji.csv --radius 8 --crop t=:15 -o tracks.csv")
    assert_on_paths(PATHS, range(3, 15))
    run("objects plain.tif --crop z=3:4 --diameter 16 -o fourth.tif")
    run("follow plain.tif --points fourth.tif -o tracks.csv --overwrite")
    assert_on_paths(PATHS, range(3, 20))
    expected = follow_points(MOVIE, SEEDS, 8)
    pd.testing.assert_frame_equal(follow_points(open_image("plain.tif"), SEEDS, 8), expected)
    swapped = CliRunner().invoke(app, "follow fourth.tif --axes TYX --points plain.tif -o x.csv")
    assert "holds the labels" in swapped.output


def test_a_header_alone_gives_an_empty_table(follow):
    assert follow("t,y,x\n", "--radius", "8").exit_code == 0
    assert pd.read_csv("tracks.csv").empty


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ("t,y,x\n0,20,24\n", "", "Give --radius"),
        ("t,y,x\n0,20,240\n", "--radius 8", "outside the movie"),
        ("t,y,x\n0,20,24\n", "--radius 0", "positive number"),
        ("t,y,x\n0,20,24\n", "--radius 8 --axes ZYX", "call it T in --axes"),
        ("t,y,x\n0,20,24\n", "--radius 8 --crop t=5:", "No point lies in the --crop"),
        (" ,X,Y,Slice\n1,12.3,10.15,4\n", "--radius 8", "pixels or lengths"),
        ("centroid-0,centroid-1,bbox-0,bbox-2\n20,24,12,28\n", "", "another pixel size"),
        (MOVIE, "", "grey values, not labels"),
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
