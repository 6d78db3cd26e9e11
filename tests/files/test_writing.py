import json
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_meanshift import Image, InputError, open_image, write_image
from napari_meanshift.core.arrays import arrange
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.io import tiff_writer
from napari_meanshift.io.opening import open_levels
from napari_meanshift.tiling.pyramid import reduce

RECORD = {"format": 1, "parameters": {"spatial_radius": 3.0}, "source": {"file": 'µ <a> & "b"'}}
CALIBRATED = Geometry(
    "TCZYX",
    spacing=(2.0, 0.5, 0.25),
    units="micrometer",
    origin=(4.0, 10.0, -3.5),
    time_step=1.5,
    channel_names=('α <"DAPI"> & co', "GFP"),
    first_frame=7,
)
both_formats = pytest.mark.parametrize("suffix", [".tif", ".zarr"])


def noise(shape, dtype="uint16"):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


def placed(pixels, geometry):
    return replace(Image.whole(pixels, geometry), record=RECORD)


@st.composite
def layouts(draw):
    letters = draw(st.sampled_from(["YX", "ZYX", "CYX", "YXS", "TZYXS", "TCZYX", "ZX", "TX"]))
    axes = "".join(draw(st.permutations(letters)))
    shape = [draw(st.sampled_from([3, 4] if a == "S" else [1, 2, 3, 4, 17])) for a in axes]
    chunks = [draw(st.integers(-(-length // 2), length)) for length in shape]
    return axes, shape, chunks


@both_formats
@given(layouts(), st.sampled_from(["u1", ">u2", "i2", "u4", "q", "Q", "f2", "f4", "f8"]))
def test_any_layout_and_dtype_comes_back(tmp_path_factory, suffix, layout, dtype):
    axes, shape, chunks = layout
    image, path = noise(shape, dtype), tmp_path_factory.mktemp("out") / f"a{suffix}"
    write_image(path, da.from_array(image, chunks), axes=axes)
    opened = open_image(path)
    assert set(opened.axes) == set(axes + "YX")
    assert opened.data.dtype == image.dtype.newbyteorder("=")
    np.testing.assert_array_equal(opened.data, arrange(image, axes, opened.axes))


@both_formats
@pytest.mark.parametrize("dtype", ["uint16", "int64"])
def test_metadata_comes_back(tmp_path, suffix, dtype):
    write_image(tmp_path / f"a{suffix}", placed(noise((2, 2, 3, 20, 300), dtype), CALIBRATED))
    full, half = open_levels(tmp_path / f"a{suffix}")
    assert (full.geometry, full.record) == (CALIBRATED, RECORD)
    assert half.data.shape == (2, 2, 3, 10, 150)
    assert (half.spacing, half.origin) == ((2.0, 1.0, 0.5), (4.0, 10.25, -3.375))


@both_formats
def test_spacing_and_position_without_a_unit_come_back(tmp_path, suffix):
    for name, spacing in [("none", None), ("relative", (3.0, 1.0))]:
        geometry = Geometry("YX", spacing, origin=(6.0, 2.0))
        write_image(tmp_path / f"{name}{suffix}", placed(noise((5, 6)), geometry))
        assert open_image(tmp_path / f"{name}{suffix}").geometry == geometry


@both_formats
def test_pyramid_averages_images_and_never_labels(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(tiff_writer, "_SLAB_BYTES", 700_000)  # Less than the finest plane.
    image = noise((3, 601, 1030)) * 500
    for name in ("image", "labels"):
        write_image(
            tmp_path / f"{name}{suffix}",
            da.from_array(image, (2, 211, 333)),
            is_labels=name == "labels",
        )
    labels = open_levels(tmp_path / f"labels{suffix}")
    assert [level.data.shape[1:] for level in labels][1:] == [(301, 515), (151, 258), (76, 129)]
    for number, level in enumerate(labels):
        assert level.is_labels
        np.testing.assert_array_equal(level.data, image[:, :: 2**number, :: 2**number])
    means = image[:, :600].reshape(3, 300, 2, 515, 2).mean(axis=(2, 4))
    np.testing.assert_allclose(
        open_image(tmp_path / f"image{suffix}", level=1).data[:, :300], means
    )


@given(st.sampled_from(["u1", "i1", "u2", "i4"]), st.integers(1, 7), st.integers(1, 7))
def test_reduce_matches_a_naive_mean_up_to_the_limits_of_a_dtype(dtype, rows, columns):
    limits = np.iinfo(dtype)
    block = np.random.default_rng(rows).integers(
        limits.min, limits.max, (rows, columns), dtype, True
    )
    naive = [
        [block[y : y + 2, x : x + 2].mean() for x in range(0, columns, 2)]
        for y in range(0, rows, 2)
    ]
    np.testing.assert_allclose(reduce(block, (2, 2), False), naive, rtol=0, atol=0.75)


def test_a_deep_zarr_pyramid_halves_z(tmp_path):
    write_image(tmp_path / "a.zarr", np.ones((260, 4, 260), np.uint8))
    assert open_image(tmp_path / "a.zarr", level=1).data.shape == (130, 2, 130)


def test_other_programs_read_the_tiff(tmp_path):
    ome_types = pytest.importorskip("ome_types")
    image = noise((2, 2, 3, 20, 300))
    write_image(tmp_path / "a.ome.tif", placed(image, CALIBRATED))
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as tiff:
        assert (tiff.series[0].axes, len(tiff.series[0].levels)) == ("TCZYX", 2)
        np.testing.assert_array_equal(tiff.asarray(), image)
        described = ome_types.from_xml(tiff.ome_metadata, validate=True).images[0]
    assert described.pixels.physical_size_z == 2.0
    assert tuple(channel.name for channel in described.pixels.channels) == CALIBRATED.channel_names
    assert json.loads(described.description)["napari_meanshift"] == RECORD


@pytest.mark.parametrize("geometry", [CALIBRATED, Geometry("YXS"), Geometry("TYX", (1.0, 2.0))])
def test_the_validator_accepts_the_store(tmp_path, geometry):
    yaozarrs = pytest.importorskip("yaozarrs")
    is_labels = geometry.axes == "TYX"
    shape = [{"S": 3, "X": 300}.get(letter, 2) for letter in geometry.axes]
    write_image(tmp_path / "a.zarr", placed(noise(shape), geometry), is_labels=is_labels)
    described = yaozarrs.validate_zarr_store(tmp_path / "a.zarr").ome_metadata()
    assert type(described).__name__ == ("LabelImage" if is_labels else "Image")
    assert [dataset.path for dataset in described.multiscales[0].datasets] == ["0", "1"]


@both_formats
def test_a_cancelled_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_image(path, np.ones((4, 4)))

    def cancel(stage, done, total):
        if "pyramid" in stage:
            raise KeyboardInterrupt

    with pytest.raises(InputError, match="already exists"):
        write_image(path, noise((300, 300)))
    with pytest.raises(KeyboardInterrupt):
        write_image(path, noise((300, 300)), overwrite=True, progress=cancel)
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(open_image(path).data, np.ones((4, 4)))
    write_image(path, noise((300, 300)), overwrite=True)
    assert (list(tmp_path.iterdir()), open_image(path).data.shape) == ([path], (300, 300))
