"""The samples of a file become the brightness, colour or label that they stand for."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import color, data, draw

from napari_meanshift import InputError, measure_regions, open_image

TISSUE = data.immunohistochemistry()[:96, :128]
GREY = data.coins()[:96, :128]
LABELS = np.zeros((96, 128), np.uint8)
for number in range(1, 7):
    LABELS[draw.disk((15 * number - 5, 18 * number), 7)] = number
SCRAMBLED = np.random.default_rng(0).integers(0, 256, (256, 3)).astype(np.uint8)
both_formats = pytest.mark.parametrize("name", ["a.png", "a.tif"])


def reopened(pixels, **options):
    tifffile.imwrite("a.tif", pixels, **options)
    image = open_image("a.tif")
    part = tuple(slice(n // 3, n // 2 + 1) for n in image.shape)
    assert_array_equal(image.pixels[part], image.data.compute()[part])
    return image


def with_palette(name, indices, palette):
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(name)
    return open_image(name)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65_535), ("i2", -1), ("f4", 0)])
def test_min_is_white(dtype, white):
    stack = np.stack([GREY] * 5).astype(dtype)
    assert_array_equal(reopened(white - stack, photometric="miniswhite").data, stack, strict=True)


def test_min_is_white_of_one_bit():
    mask = LABELS > 0
    assert_array_equal(reopened(mask).data, mask)
    other = reopened(~mask, photometric="miniswhite", metadata=None, software="scanner")
    assert_array_equal(other.data, mask)


def test_imagej_keeps_its_values_under_any_lookup_table():
    fields = {"description": "ImageJ=1.54f\n", "metadata": None}
    assert_array_equal(reopened(GREY, photometric="miniswhite", **fields).data, GREY)
    rainbow = (color.hsv2rgb(np.c_[np.linspace(0, 1, 256), np.ones((256, 2))]) * 65_535).T
    assert_array_equal(reopened(GREY, colormap=rainbow.astype("u2"), **fields).data, GREY)


@both_formats
@pytest.mark.parametrize("labels", [LABELS, LABELS * 40, np.minimum(LABELS, 1)])
def test_indexed_labels(name, labels):
    image = with_palette(name, labels, SCRAMBLED)
    assert (image.axes, image.is_labels) == ("YX", True)
    assert measure_regions(image)["label"].tolist() == np.unique(labels)[1:].tolist()


@both_formats
@pytest.mark.parametrize("count", [16, 256])
def test_a_picture_with_a_palette_is_its_colours(name, count):
    picture = Image.fromarray(TISSUE).quantize(count)
    picture.save(name)
    image = open_image(name)
    assert (image.axes, image.is_labels) == ("YXS", False)
    assert_array_equal(image.data, picture.convert("RGB"))


@both_formats
def test_a_palette_of_greys_or_of_one_hue_gives_brightness(name):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    greys = np.argsort(order).astype(np.uint8).repeat(3).reshape(-1, 3)
    green = np.outer(range(256), [0, 1, 0]).astype(np.uint8)
    for number, (indices, palette) in enumerate([(order[GREY], greys), (GREY, green)]):
        image = with_palette(f"{number}{name}", indices, palette)
        assert not image.is_labels
        assert_array_equal(image.data, GREY)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_other_colour_spaces_as_pillow_writes_them(mode):
    Image.fromarray(TISSUE).convert(mode).save("a.tif")
    image = open_image("a.tif")
    assert image.axes == "YXS"
    assert_allclose(image.data.astype(int), TISSUE, atol=3)


def test_black_ink_in_separate_planes():
    inks = np.array([0, 65_535, 13_107, 13_107], np.uint16).reshape(4, 1, 1) * np.ones((8, 9), "u2")
    image = reopened(inks, photometric="separated", planarconfig="separate")
    assert (image.axes, image.data[0, 0].compute().tolist()) == ("YXS", [52_428, 0, 41_942])


def test_jpeg_is_not_converted_twice():
    image = reopened(TISSUE, compression="jpeg", compressionargs={"level": 100}, subsampling=(1, 1))
    assert_allclose(image.data.astype(int), TISSUE, atol=6)


@pytest.mark.parametrize(("kind", "offset"), [("cielab", 0), ("icclab", 128)])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_lab(kind, offset, dtype):
    white = np.iinfo(dtype).max
    steps = [white / 100, (white + 1) / 256, (white + 1) / 256]
    stored = np.rint((color.rgb2lab(TISSUE) + np.array([0, offset, offset])) * steps)
    image = reopened(stored.astype(int).astype(dtype), photometric=kind)
    assert image.axes == "YXS"
    assert_allclose(image.data * (255 / white), TISSUE, atol=3)


def test_alpha_is_no_channel_and_a_fourth_channel_is_no_alpha():
    pair = np.stack([GREY, np.full_like(GREY, 255)], -1)
    grey = reopened(pair, photometric="minisblack", extrasamples=["unassalpha"])
    assert_array_equal(grey.data, GREY)
    assert reopened(pair, photometric="minisblack", planarconfig="contig").axes == "YXC"
    four = np.dstack([TISSUE, GREY]).astype(np.uint16)
    for sample, axes in [("unassalpha", "YXS"), ("unspecified", "YXC")]:
        assert reopened(four, photometric="rgb", extrasamples=[sample], metadata=None).axes == axes


def test_the_levels_of_a_pyramid_are_converted_too():
    with tifffile.TiffWriter("a.tif") as writer:
        writer.write(~GREY, photometric="miniswhite", subifds=1)
        writer.write(~GREY[::2, ::2], photometric="miniswhite", subfiletype=1)
    assert_array_equal(open_image("a.tif", level=1).data, GREY[::2, ::2])


def test_a_cameras_mosaic_is_refused():
    with pytest.raises(InputError, match=r"CFA.*grey or RGB"):
        reopened(GREY, photometric="cfa")


def test_colour_nd2_is_stored_blue_first(data):
    nd2, path = pytest.importorskip("nd2"), data / "image_files/ND2_dims_rgb.nd2"
    assert_array_equal(open_image(path).data, nd2.imread(path)[..., ::-1])


@pytest.mark.parametrize(
    ("markers", "names"), [(("", ""), ("DAPI", "Cy5")), (("", "CD8 & α"), ("DAPI", "CD8 & α"))]
)
def test_channel_names_of_a_qptiff(markers, names):
    with tifffile.TiffWriter("a.qptiff") as writer:
        for name, marker in zip(("DAPI", "Cy5"), markers, strict=True):
            fields = f"<Name>{name}</Name><Biomarker>{marker.replace('&', '&amp;')}</Biomarker>"
            root = "PerkinElmer-QPI-ImageDescription"
            xml = f'<?xml version="1.0" encoding="utf-16"?><{root}>{fields}</{root}>'
            writer.write(GREY, description=xml.encode(), software="PerkinElmer-QPI", metadata=None)
        writer.write(TISSUE[:9], software="PerkinElmer-QPI", metadata=None)
    image = open_image("a.qptiff")
    assert (image.axes, image.channel_names) == ("CYX", names)
