"""What a file leaves open is asked for, and what is plainly not labels is refused."""

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from skimage import data, measure

import napari_meanshift as ms
from napari_meanshift.core.axes import channel_spelling, parsed_channels

FILTER = "filter a.tif -o out.tif --spatial-radius 1 --range-radius 1"
GREY, PLANAR = {"photometric": "minisblack"}, {"photometric": "rgb", "planarconfig": "separate"}


def imagej(**fields):
    return {"imagej": True, "metadata": {"axes": "ZYX", **fields}}


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "axes"),
    [
        ((70, 80, 2), "u2", GREY, "YXC"),
        ((70, 80, 7), "f4", {**GREY, "metadata": None}, "YXC"),
        ((70, 80, 4), "u2", {"photometric": "rgb"}, "YXC"),
        ((70, 80, 2), "u2", {"imagej": True}, "YXC"),
        ((4, 20, 30), "u2", {**PLANAR, "ome": True}, "CYX"),
        ((2, 20, 30), "u2", GREY, "CYX"),
        ((3, 20, 30), "u2", PLANAR, "ZYX"),
        ((4, 20, 30), "u1", PLANAR, "CYX"),
        ((6, 20, 30), "u2", imagej(finterval=2), "TYX"),
        ((6, 20, 30), "u2", imagej(fps=7, unit="um"), "ZYX"),
    ],
)
def test_doubtful_axes_are_asked_for(cli, shape, dtype, options, axes):
    tifffile.imwrite("a.tif", np.ones(shape, dtype), **options)
    with pytest.raises(ms.InputError, match="in axes"):
        ms.segment_objects(ms.open_image("a.tif"))
    assert "--axes" in cli(FILTER, status=1)
    cli(f"{FILTER} --axes {axes}")
    assert sorted(ms.open_image("out.tif").axes) == sorted(axes)


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "axes"),
    [
        ((5, 20, 30), "u2", GREY, "ZYX"),
        ((70, 80, 30), "u2", GREY, "ZYX"),
        ((70, 80, 3), "u2", {"photometric": "rgb"}, "YXS"),
        ((70, 80, 4), "u1", {"photometric": "rgb"}, "YXS"),
        ((3, 20, 30), "u1", PLANAR, "SYX"),
        ((3, 20, 30), "u2", {**PLANAR, "metadata": None}, "SYX"),
        ((2, 20, 30), "u2", {**GREY, "metadata": {"axes": "ZYX"}}, "ZYX"),
        ((6, 20, 30), "u2", {**GREY, "metadata": {"axes": "EYX"}}, "CYX"),
        ((6, 20, 30), "u2", imagej(finterval=2, spacing=3), "ZYX"),
    ],
)
def test_plain_cases_are_not(tmp_path, shape, dtype, options, axes):
    tifffile.imwrite(tmp_path / "a.tif", np.ones(shape, dtype), **options)
    assert ms.Image.of(ms.open_image(tmp_path / "a.tif")).axes == axes


def test_the_tiles_of_a_mosaic_are_not_slices(cli):
    tifffile.imwrite("a.tif", np.ones((6, 20, 30), "u2"), metadata={"axes": "MYX"})
    assert "--axes" in cli(FILTER, status=1)


def test_picking_a_channel_settles_that_they_are_channels(cli):
    pixels = np.ones((70, 80, 2), "u2")
    tifffile.imwrite("a.tif", pixels, **GREY)
    zarr.create_array("a.zarr", data=pixels)
    cli(f"{FILTER} --channels 1")
    assert ms.open_image("out.tif").shape == (2, 70, 80)
    for image in (pixels, ms.open_image("a.zarr")):
        with pytest.raises(ms.InputError, match="may hold channels"):
            ms.filter_image(image, 1, 1)
        assert ms.filter_image(image, 1, 1, channels=1).shape == pixels.shape


@pytest.mark.parametrize("options", [GREY, imagej(finterval=2)])
def test_doubtful_planes_are_frames_for_following(cli, discs, options):
    tifffile.imwrite("a.tif", np.stack([discs("one.tif")] * 3), **options)
    pd.DataFrame({"t": [0], "y": [16], "x": [14]}).to_csv("points.csv", index=False)
    cli("follow a.tif --points points.csv --radius 6 -o tracks.csv")
    assert pd.read_csv("tracks.csv")["t"].tolist() == [0, 1, 2]


def test_a_number_that_names_one_channel_and_counts_another(cli):
    fields = {"axes": "CYX", "Channel": {"Name": ["1", "2", "3"]}}
    tifffile.imwrite("a.tif", np.ones((3, 8, 9), "u2"), ome=True, metadata=fields, **GREY)
    assert "name:1 or index:1 in --channels" in cli(f"{FILTER} --channels 0,1", status=1)
    for spelling, name in [("name:1", "1"), ("index:1", "2"), ("0", "1"), ("3", "3")]:
        cli(f"{FILTER} --overwrite --channels {spelling}")
        assert ms.open_image("out.tif").record["source"]["channels"] == [name]


def test_a_number_that_names_one_scene_and_counts_another(cli):
    with tifffile.TiffWriter("a.tif", ome=True) as writer:
        for name in "12":
            writer.write(np.full((8, 9), int(name), "u2"), metadata={"Name": name})
    assert "--scene name:1 or --scene index:1" in cli(f"{FILTER} --scene 1", status=1)
    for spelling, name in [("name:1", "1"), ("index:1", "2"), ("2", "2")]:
        cli(f"{FILTER} --overwrite --scene {spelling}")
        assert ms.open_image("out.tif").record["source"]["scene"] == name
    cli(FILTER.replace("out.tif", "every"))
    assert [ms.open_image(f"every/a_{name}.tif").data.max().compute() for name in "12"] == [1, 2]


def test_spellings_of_channels():
    names = ("0", "a, b", "1", "488")
    assert parsed_channels("0, 488,-1", names) == [0, "488", -1]
    assert parsed_channels("a, b", names) == parsed_channels("name:a, b", names) == ["a, b"]
    spelled = ",".join(channel_spelling(index, names) for index in range(4))
    assert parsed_channels(spelled, names) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["coins", "cell", "camera", "moon", "noise"])
def test_an_image_is_not_labels(name):
    noise = np.random.default_rng(0).poisson(100, (64, 64))
    with pytest.raises(ms.InputError, match="grey values, not labels"):
        ms.measure_regions(noise if name == "noise" else getattr(data, name)())


def test_odd_labels_are_still_labels():
    specks = np.zeros((90, 90), int)
    specks[::3, ::3] = np.arange(900).reshape(30, 30)
    scattered = np.random.default_rng(0).integers(0, 20, (90, 90))
    fragments = measure.label(data.coins() // 8, connectivity=1)
    for labels in (specks, scattered, fragments, np.arange(8100).reshape(90, 90)):
        assert len(ms.measure_regions(labels)) == labels.max()


@pytest.mark.parametrize("value", [True, np.uint8(1), np.uint8(255)])
def test_a_mask_is_refused_with_a_way_to_number_it(cli, discs, value):
    mask = (discs("image.tif") > 800) * value
    tifffile.imwrite("mask.tif", mask)
    assert "objects MASK -o LABELS" in cli("measure mask.tif image.tif -o t.csv", status=1)
    cli("objects mask.tif -o labels.tif")
    cli("measure labels.tif image.tif -o t.csv")
    sizes = pd.read_csv("t.csv")["num_pixels"].tolist()
    assert sizes == pytest.approx([np.count_nonzero(mask) / 4] * 4, rel=0.15)


def test_one_region_is_no_mask(tmp_path, discs):
    several, one = discs("a.tif") > 800, discs("b.tif", count=1) > 800
    with pytest.raises(ms.InputError, match="binary mask"):
        ms.measure_regions(several)
    ms.write_image(tmp_path / "labels.tif", several, is_labels=True)
    for labels in (one, several.astype(int), ms.open_image(tmp_path / "labels.tif")):
        assert len(ms.measure_regions(labels)) == 1
