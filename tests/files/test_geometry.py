"""Any geometry survives any operation, from Python, the command line and a batch, in any file."""

import numpy as np
import pandas as pd
import pytest
from geometries import FUNCTIONS, PARAMETERS, assert_same_geometry, images
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import napari_meanshift as ms
from napari_meanshift.cli.app import app

suffixes = st.sampled_from([".tif", ".zarr"])


def position_of(geometry, index):
    """The naive twin of `Geometry.moved`."""
    turn = np.array(geometry.direction or np.eye(len(index)))
    return np.array(geometry.origin or 0) + turn @ np.multiply(geometry.sizes, index)


@given(images(), suffixes)
def test_a_crop_lies_where_its_first_pixel_did(tmp_path_factory, image, suffix):
    path = tmp_path_factory.mktemp("crop") / f"a{suffix}"
    part = image.part({"T": slice(1, 2), "Y": slice(3, 20), "X": slice(5, None)})
    ms.write_image(path, part)
    opened, index = ms.open_image(path), [0, 3, 5][-len(image.geometry.sizes) :]
    assert_same_geometry(opened.geometry, part.geometry)
    assert_allclose(
        position_of(opened.geometry, 0 * np.array(index)),
        position_of(image.geometry, index),
        atol=1e-9,
    )
    assert opened.first_frame == image.first_frame + ("T" in image.axes)
    corner = opened.corner_on(image)
    assert (corner["Y"], corner["X"]) == (3, 5)


@pytest.mark.parametrize("front", ["out", "write_image", "command", "batch"])
@given(
    image=images(),
    command=st.sampled_from(list(PARAMETERS)),
    suffixes=st.tuples(suffixes, suffixes),
)
def test_through_any_operation_to_a_file_and_back(
    tmp_path_factory, front, image, command, suffixes
):
    folder, sides = tmp_path_factory.mktemp(front), {"Y": slice(2, 25), "X": slice(3, None)}
    source, output = folder / f"in{suffixes[0]}", folder / f"out{suffixes[1]}"
    ms.write_image(source, image)
    function, part = getattr(ms, FUNCTIONS[command]), ms.open_image(source).part(sides)
    keywords = PARAMETERS[command] | {"channels": 0}
    if front == "out":
        function(part, out=(output := output.with_suffix(".zarr")), **keywords)
    elif front == "write_image":
        ms.write_image(output, function(part, **keywords), like=part)
    elif front == "batch":
        ms.run_batch(command, source, output, crop="y=2:25,x=3:", **keywords)
    else:
        options = [f"--{name.replace('_', '-')}={value}" for name, value in keywords.items()]
        line = [command, str(source), "-o", str(output), "--crop=y=2:25,x=3:", *options]
        assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0

    result, wanted = ms.open_image(output), image.part(sides)
    assert result.is_labels == (command != "filter")
    assert_same_geometry(
        result.geometry, wanted.geometry.of_labels() if result.is_labels else wanted.geometry
    )
    plain = function(wanted.array, axes=image.axes, spacing=image.spacing, **keywords)
    assert_array_equal(result.data, plain)


@given(images())
def test_painting_keeps_the_geometry(tmp_path_factory, image):
    folder = tmp_path_factory.mktemp("painting")
    labels = ms.segment(image, **PARAMETERS["segment"])
    table = ms.measure_regions(labels, image)
    ms.paint_means(labels, image, out=folder / "means.zarr")
    ms.paint_classes(labels, table, 1 + table["label"] % 2, out=folder / "classes.zarr")
    assert_same_geometry(ms.open_image(folder / "means.zarr").geometry, image.geometry)
    assert_same_geometry(
        ms.open_image(folder / "classes.zarr").geometry, image.geometry.of_labels()
    )


def test_a_batch_from_python_equals_the_command(cli, discs):
    for count in (3, 5):
        discs(f"in/{count}.tif", count)
    cli("objects in -o shell --diameter 6um --table shell.csv")
    summary = ms.run_batch(
        "objects", ["in"], "python", diameter="6um", table="python.csv", workers=1
    )
    assert summary[["output", "status", "diameter"]].to_numpy().tolist() == [
        ["3.tif", "done", 12],
        ["5.tif", "done", 12],
    ]
    pd.testing.assert_frame_equal(pd.read_csv("python.csv"), pd.read_csv("shell.csv"))
    assert set(ms.run_batch("objects", "in", "shell", diameter="6um")["status"]) == {"skipped"}


@pytest.mark.parametrize(
    ("operation", "options", "cause"),
    [
        ("nuclei", {}, "one of filter, segment, objects"),
        ("filter", {"table": "t.csv"}, "no option called 'table'"),
        ("objects", {"diametre": 3}, "no option called 'diametre'"),
        ("objects", {"diameter": -1}, "--diameter must be"),
        ("objects", {"mask": np.ones((2, 2))}, "mask must be a path"),
        ("objects", {"format": "png"}, "'tiff' or 'zarr'"),
    ],
)
def test_a_batch_refuses_bad_options(cli, discs, snapshot, operation, options, cause):
    discs("in/a.tif")
    before = snapshot()
    with pytest.raises(ms.InputError, match=cause):
        ms.run_batch(operation, "in", "out", **options)
    assert snapshot() == before


def test_progress_cancels_a_whole_batch(cli, discs):
    def cancel(stage, done, total):
        if stage == "finding objects":
            raise TimeoutError

    for name in "ab":
        discs(f"in/{name}.tif")
    with pytest.raises(TimeoutError):
        ms.run_batch("objects", "in", "out", progress=cancel)
    assert ms.run_batch("objects", "in", "out")["status"].tolist() == ["done", "done"]


def test_a_length_counts_pixels_of_an_axis_that_has_any(cli, discs):
    ms.write_image("a.tif", np.stack([discs("one.tif")] * 3), spacing="0.1,0.5,0.5um")
    cli("objects a.tif -o out.tif --crop z=1:2 --diameter 6um")
    assert ms.open_image("out.tif").record["parameters"]["diameter"] == 12


@pytest.mark.parametrize(
    ("array", "options", "cause"),
    [
        (np.zeros((5, 5)), {}, "does not fit that of like"),
        (np.zeros((64, 96)), {"like": np.zeros((64, 96))}, "from open_image"),
        (np.zeros((64, 96)), {"path": "a.tif", "overwrite": True}, "is the input"),
        (np.zeros((64, 96)), {"path": "a.png"}, "end its name in .tif"),
    ],
)
def test_write_image_refuses_and_harms_nothing(cli, discs, snapshot, array, options, cause):
    discs("a.tif")
    before = snapshot()
    with pytest.raises(ms.InputError, match=cause):
        ms.write_image(
            **{"path": "b.tif", "array": array, "like": ms.open_image("a.tif")} | options
        )
    assert snapshot() == before
