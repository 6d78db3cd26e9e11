import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import napari_meanshift as ms
from napari_meanshift.batch import engine, forecast
from napari_meanshift.core.units import in_pixels


@pytest.mark.parametrize(
    ("command", "function", "output"),
    [
        ("filter", "filter_image", "out.tif"),
        ("segment", "segment", "out.ome.zarr"),
        ("objects", "segment_objects", "deep/out.ome.tiff"),
    ],
)
def test_a_command_equals_its_function_and_says_how(cli, discs, command, function, output):
    image = discs("a.tif")
    said = cli(f"{command} a.tif -o {output}")
    result = ms.open_image(output)
    assert_array_equal(result.data, getattr(ms, function)(image))
    assert_array_equal(result.data, getattr(ms, function)(image, **result.record["parameters"]))
    assert (result.spacing, result.is_labels) == ((0.5, 0.5), command != "filter")
    assert result.record["version"] == ms.__version__
    estimated = "diameter=" if command == "objects" else "range_radius="
    assert all(word in said for word in (estimated, "memory", "scratch", "time"))
    assert not list(Path().rglob(".*partial"))


def test_a_part_keeps_its_scale_and_position(cli):
    stack = np.random.default_rng(0).integers(0, 200, (6, 2, 30, 40)).astype(np.uint16)
    fields = {"axes": "ZCYX", "unit": "um", "spacing": 2.0, "Labels": ["DAPI", "GFP"]}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(2, 2), metadata=fields)
    tifffile.imwrite("mask.tif", (stack[0, 0] > 20).astype(np.uint8))
    options = "--crop z=1:5,x=10: --channels GFP --mask mask.tif --spatial-radius 2um"
    cli(f"filter a.tif -o out.zarr --range-radius 50 {options}")
    result = ms.open_image("out.zarr")
    assert (result.axes, result.spacing, result.origin) == ("CZYX", (2, 0.5, 0.5), (2, 0, 5))
    keywords = {"axes": "ZCYX", "spacing": (2, 0.5, 0.5), "mask": stack[0, 0, :, 10:] > 20}
    expected = ms.filter_image(stack[1:5, ..., 10:], 4, 50, channels=1, **keywords)
    assert_array_equal(result.data, expected.swapaxes(0, 1))


def test_axes_and_spacing_override_the_file(cli, discs):
    tifffile.imwrite("a.tif", np.stack([discs("one.tif"), discs("two.tif", 2)]))
    cli("objects a.tif -o out.tif --axes tyx --spacing 250,250nm --diameter 3um --table t.csv")
    result = ms.open_image("out.tif")
    assert (result.axes, result.spacing, result.units) == ("TYX", (250, 250), "nanometer")
    assert result.record["parameters"]["diameter"] == 12
    assert pd.read_csv("t_counts.csv")["count"].tolist() == [4, 2]
    cli("objects a.tif -o part.tif --axes tyx --spacing 250,250nm --params out.tif --crop x=25:")
    cli("measure part.tif a.tif -o part.csv")
    whole = pd.read_csv("t.csv").query("`bbox-1` > 25")
    assert pd.read_csv("part.csv")[["frame", "area"]].equals(
        whole[["frame", "area"]].reset_index(drop=True)
    )


@pytest.mark.parametrize("length", ["8um", "8 µm", "8μm", "8 microns", "8000nm", "16", "16px"])
def test_lengths(length):
    assert in_pixels(length, 0.5, "micrometer") == 16


def test_params_come_from_any_result_and_options_win(cli, discs):
    discs("a.tif")
    discs("b.tif", noise=60, PhysicalSizeX=0.25)
    cli("segment a.tif -o a.zarr --max-iter 5 --table a.csv")
    wanted = ms.open_image("a.zarr").record["parameters"] | {"min_size": 3}
    for source in ("a.zarr", "a.csv", "a.csv.json"):
        cli(f"segment b.tif -o b.zarr --params {source} --min-size 3 --overwrite")
        result = ms.open_image("b.zarr")
        assert (result.record["parameters"], result.spacing) == (wanted, (0.5, 0.25))


def test_a_new_diameter_renews_what_was_estimated_from_the_old(cli, discs):
    image = discs("a.tif")
    cli("objects a.tif -o first.tif --diameter 24 --threshold 77")
    cli("objects a.tif -o old.tif --params first.tif")
    assert "estimated anew" in cli("objects a.tif -o new.tif --params old.tif --diameter 8")
    wanted = ms.estimate_object_parameters(image, 8, threshold=77)
    assert ms.open_image("new.tif").record["parameters"] == wanted
    assert "settings differ" in cli("segment a.tif -o s.tif --params old.tif", status=1)


def test_a_radius_under_a_pixel_is_pointed_out(cli, discs):
    discs("a.tif")
    said = cli("filter a.tif -o o.tif --spatial-radius 0.1um")
    assert "a spatial radius of 0.2 pixels reaches no neighbour" in said


def test_mode_positions_and_a_noise_model(cli, discs):
    image, model = discs("a.tif"), {"level": [500], "radius": [40], "growth": [2]}
    cli("filter a.tif -o out.tif --modes modes.tif --range-radius", json.dumps(model))
    modes = ms.open_image("modes.tif")
    assert (modes.axes, modes.channel_names) == ("CYX", ("y", "x"))
    assert_array_equal(np.moveaxis(modes.data, 0, -1), ms.find_modes(image, None, model).positions)


def test_measuring_corrected_labels_with_means_and_classes(cli, discs):
    image = discs("a.tif")
    labels = ms.segment_objects(image, 12)
    labels[labels == 1] = 70
    tifffile.imwrite("labels.tif", labels)
    further = "--means means.tif --classes classes.zarr --n-classes 2 --save-classes classes.json"
    cli(f"measure labels.tif a.tif -o t.csv {further}")
    table = pd.read_csv("t.csv").set_index("label")
    assert table.loc[70, "area"] == np.sum(labels == 70) / 4
    assert table["class"].to_dict() == {2: 2, 3: 1, 4: 2, 70: 1}
    means, classes = (np.asarray(ms.open_image(p).data) for p in ("means.tif", "classes.zarr"))
    assert set(means[labels == 70]) == {round(image[labels == 70].mean())}
    assert_array_equal(classes, np.isin(labels, [3, 70]) + 2 * np.isin(labels, [2, 4]))
    cli("measure labels.tif a.tif -o left.csv --crop x=:25 --apply-classes classes.json")
    assert pd.read_csv("left.csv")[["label", "class"]].to_numpy().tolist() == [[70, 1]]
    cli("measure labels.tif -o shapes.csv")
    assert pd.read_csv("shapes.csv")["num_pixels"].tolist() == table["num_pixels"].tolist()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("filter a.tif -o o.tif --spatial-radius 0", "--spatial-radius must be a positive number"),
        ("filter a.tif -o o.tif --spatial-radius wide", "must be a positive number"),
        ("filter a.tif -o o.tif --range-radius nan", "--range-radius must be"),
        ("filter a.tif -o o.tif --spatial-radius 9999", "radius of 511"),
        ("filter plain.tif -o o.tif --spatial-radius 2um", "needs a pixel size"),
        ("filter a.tif -o o.tif --axes ZYX", "names 3 axes"),
        ("filter a.tif -o o.tif --spacing 1,1,1", "spacing must be 2"),
        ("filter a.tif -o o.tif --crop z=0:4", "does not fit the axes YX"),
        ("filter a.tif -o o.tif --crop y=70:80", "crop is empty"),
        ("filter a.tif -o o.tif --channels 3", "no channel 3"),
        ("filter a.tif -o o.tif --chunks 0", "chunks must be"),
        ("objects a.tif -o o.tif --chunks 1,2,3,4", "chunks must be"),
        ("filter a.tif -o o.tif --workers 0", "--workers must be"),
        ("filter a.tif -o o.tif --params a.tif", "carries no record"),
        ("filter 4d.tif -o o.tif", "give --axes"),
        ("filter complex.tif -o o.tif", "real numbers"),
        ("segment missing.tif -o o.tif", "does not exist"),
        ("segment cut.tif -o o.tif", "truncated"),
        ("segment *.png -o out", "no images"),
        ("segment a.tif -o o.png", "end its name in .tif"),
        ("segment a.tif plain.tif -o o.tif", "must be a folder"),
        ("segment a.tif -o plain.tif", "already exists"),
        ("segment a.tif -o o.tif --table plain.tif", "already exists"),
        ("segment a.tif -o o.tif --means o.tif", "another output"),
        ("segment a.tif -o a.tif --overwrite", "is the input"),
        ("segment a.tif -o link.tif --overwrite", "is the input"),
        ("segment a.tif -o o.tif --table a.tif --overwrite", "is the input"),
        ("segment a.tif -o plain.tif --mask plain.tif --overwrite", "is the input"),
        ("segment own.zarr/a.tif -o own.zarr --overwrite", "contains the input"),
        ("segment a.tif plain.tif -o . --overwrite", "contains the input"),
        ("segment a.tif -o own.zarr --overwrite", "never replaced"),
        ("segment a.tif own.zarr/a.tif -o out --overwrite", "have the same name"),
        ("segment a.tif -o plain.tif/o.tif --overwrite", "is a file, not a folder"),
        ("segment corrupt.tif -o plain.tif --overwrite", "is corrupt"),
        ("measure plain.tif -o t.csv --means m.tif", "need the IMAGE"),
    ],
)
def test_bad_input_gets_one_sentence_and_harms_nothing(cli, discs, snapshot, line, cause):
    image = discs("a.tif")
    discs("own.zarr/a.tif")
    os.link("a.tif", "link.tif")
    tifffile.imwrite("plain.tif", image)
    tifffile.imwrite("4d.tif", np.zeros((2, 2, 8, 8)))
    tifffile.imwrite("complex.tif", image * 1j)
    Path("cut.tif").write_bytes(Path("a.tif").read_bytes()[:5000])
    tifffile.imwrite("corrupt.tif", image, compression="zlib")
    Path("corrupt.tif").write_bytes(Path("corrupt.tif").read_bytes()[:-900] + bytes(900))
    before = snapshot()
    last_line = cli(line, status=1).splitlines()[-1]
    assert last_line.startswith("Error: ")
    assert cause in last_line
    assert snapshot() == before


def test_bad_chunks_are_refused_before_estimating(cli, discs, monkeypatch):
    discs("a.tif")
    monkeypatch.delattr(engine, "SharedEstimates")
    assert "chunks must be" in cli("objects a.tif -o o.tif --chunks 0", status=1)


def test_an_unwritable_folder_is_refused(cli, discs, monkeypatch):
    discs("a.tif")
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)  # Even for root.
    assert "no permission to write" in cli("filter a.tif -o out/a.tif", status=1)


def test_a_dry_run_writes_nothing_and_what_cannot_fit_is_refused(cli, discs, snapshot, monkeypatch):
    discs("a.tif")
    before = snapshot()
    said = cli("segment a.tif -o out/a.tif --dry-run --workers 3")
    assert "merge=" in said
    assert "Expected with 3 workers" in said
    monkeypatch.setattr(forecast, "usable_memory", lambda: 400 * 2**20)
    assert "Expected with 1 worker:" in cli("filter a.tif -o out.tif --dry-run")
    assert "fewer --workers" in cli("filter a.tif -o out.tif --workers 3", status=1)
    full = forecast.shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(forecast.shutil, "disk_usage", lambda path: full)
    assert "disk space" in cli("filter a.tif -o out.tif", status=1)
    assert snapshot() == before


def test_a_malformed_line_ends_with_status_2(cli):
    assert "--output" in cli("filter a.tif", status=2)


def test_demo(cli):
    cli("demo -o demo")
    for name in ("tissue", "nuclei"):
        assert 10 < ms.open_image(f"demo/{name}_labels.tif").data.max() < 5000
    assert np.std(Image.open("demo/demo.png")) > 20
    assert "already exists" in cli("demo -o demo", status=1)


def test_help_needs_no_heavy_module_and_a_run_no_qt():
    script = """
import sys
sys.modules["xarray"] = None  # Older versions of dask import it if they can, and it imports pandas.
import napari_meanshift.cli.app
assert not {"dask", "numba", "pandas", "scipy", "zarr"} & set(sys.modules)
import napari_meanshift.batch.engine
assert not {"napari", "qtpy", "pandas", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
