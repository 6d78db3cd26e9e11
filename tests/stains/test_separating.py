"""Separating stains gives back the amounts from which a slide was drawn."""

import io

import dask.array as da
import numpy as np
import PIL.Image
import pytest
from skimage import color, data, transform
from stains.drawn_slides import BLUE, BROWN, PINK, slide

import napari_meanshift as ms

SLIDE = slide("nuclear")


def turns(densities, vectors):
    """The angle between each recorded vector and the true one, in degrees."""
    pair = np.reshape([densities.record["parameters"]["stains"], np.ravel(vectors)], (2, 2, 3))
    found, true = pair / np.linalg.norm(pair, axis=-1, keepdims=True)
    return np.degrees(np.arccos((found * true).sum(axis=1).clip(max=1)))


def error(densities, drawn):
    side = len(drawn.labels)
    return np.abs(np.asarray(densities)[:side, :side] - drawn.densities)[drawn.labels > 0].mean()


@pytest.mark.parametrize(
    ("kind", "vectors", "name"),
    [
        ("nuclear", (BLUE, BROWN), "DAB"),
        ("cytoplasm", ((0.75, 0.62, 0.22), (0.22, 0.47, 0.85)), "DAB"),
        ("membrane", ((0.58, 0.75, 0.32), (0.30, 0.50, 0.81)), "DAB"),
        ("eosin", (BLUE, PINK), "eosin"),
        ("eosin", ((0.72, 0.66, 0.2), (0.07, 0.99, 0.11)), "eosin"),
    ],
)
def test_the_kind_the_vectors_and_the_amounts_are_found(kind, vectors, name):
    drawn = slide(kind, vectors=vectors)
    densities = ms.separate_stains(drawn.rgb)
    assert densities.channel_names == ("haematoxylin", name)
    # In H&E neither stain is pure anywhere.
    assert turns(densities, vectors).max() < (9 if name == "eosin" else 4)
    assert error(densities, drawn) < (0.09 if name == "eosin" else 0.025)


def as_jpeg(rgb):
    file = io.BytesIO()
    PIL.Image.fromarray(rgb).save(file, "JPEG", quality=80)
    return np.asarray(PIL.Image.open(file))


def beside(rgb, colour, noise=1.5):
    wide = np.random.default_rng(0).normal(colour, noise, (len(rgb), 300, 3))
    return np.hstack([rgb, wide.round().clip(0, 255).astype(np.uint8)])


def under_pen(rgb, colour):
    return np.hstack([rgb, (rgb[:, :90] * np.divide(colour, 255)).astype(np.uint8)])


CHANGES = {
    "12 bits": lambda rgb: rgb.astype(np.uint16) * 16,
    "16 bits": lambda rgb: rgb.astype(np.uint16) * 257,
    "float": lambda rgb: rgb / 255,
    "alpha": lambda rgb: np.dstack([rgb, np.full_like(rgb[..., 0], 255)]),
    "dim warm lamp": lambda rgb: (rgb * (0.8, 0.77, 0.72)).round().astype(np.uint8),
    "jpeg": as_jpeg,
    "glass": lambda rgb: beside(rgb, (242, 240, 243)),
    "black fill": lambda rgb: beside(rgb, 0, 0),
    "white fill": lambda rgb: beside(rgb, 255, 0),
    "red pen": lambda rgb: beside(rgb, (200, 50, 90)),
    "black pen": lambda rgb: beside(rgb, (30, 28, 35)),
    "blue pen on tissue": lambda rgb: under_pen(rgb, (50, 90, 200)),
    "green pen on tissue": lambda rgb: under_pen(rgb, (40, 150, 100)),
}


@pytest.mark.parametrize("name", CHANGES)
def test_depth_light_and_blemishes_do_not_decide(name):
    changed = CHANGES[name](SLIDE.rgb)
    densities = ms.separate_stains(changed)
    assert densities.channel_names[1] == "DAB"
    assert np.isfinite(densities).all()
    assert turns(densities, (BLUE, BROWN)).max() < 4
    assert error(densities, SLIDE) < (0.05 if name == "jpeg" else 0.025)
    known = {"diameter": 13, "threshold": 0.05, "noise_floor": 0}
    assert ms.estimate_object_parameters(changed, dark=True, **known)["nuclear_marker"]


def has_stains(rgb):
    return ms.measure_regions(np.ones(rgb.shape[:2], int), rgb).attrs["stains"]["stains"] != "none"


def test_shade_tells_a_photograph_from_a_slide_of_its_colours():
    light = (data.gravel() / 255)[..., None]
    photograph = (light * np.where(np.arange(512)[:, None] < 256, (255, 225, 190), 255)).astype(
        "u1"
    )
    assert not has_stains(photograph)
    assert ms.separate_stains(photograph, "H-DAB").channel_names[1] == "DAB"


def test_dense_grey_and_compressed_slides_are_still_slides():
    real = data.immunohistochemistry()
    dense = (255 * (real[:200, :200] / 255) ** 2).astype(np.uint8)
    grey_nuclei = slide("nuclear", 1, vectors=((0.72, 0.62, 0.3), BROWN), hidden=0).rgb
    for rgb in (real[::4, ::4], real[384:, 384:], dense, grey_nuclei):
        assert has_stains(as_jpeg(rgb))
        assert has_stains(transform.rescale(rgb, 4, channel_axis=-1))


def test_few_real_photographs_pass_for_slides(request):
    paths = sorted((request.getfixturevalue("data") / "bsds500").glob("*.jpg"))
    assert len(paths) == 20
    assert sum(has_stains(np.asarray(PIL.Image.open(path))) for path in paths) <= 2


def test_a_stain_that_is_absent_reads_zero():
    drawn = slide("nuclear", share=0, vectors=((0.72, 0.65, 0.24), BROWN))
    assert error(ms.separate_stains(drawn.rgb), drawn) < 0.015
    glass = beside(drawn.rgb[:, :0], 235)
    assert np.abs(np.mean(ms.separate_stains(glass).array, axis=(0, 1))).max() < 0.01
    assert not ms.segment_objects(glass, dark=True).any()


def test_given_vectors_agree_with_scikit_image():
    rgb, vectors = data.immunohistochemistry()[:64, :64].clip(1), color.rgb_from_hdx[:2]
    ours = ms.separate_stains(rgb, vectors, glass=(1, 1, 1))
    # It counts in millionths of the light, along vectors that are not quite of length 1.
    theirs = 6 * color.separate_stains(rgb, color.hdx_from_rgb)[..., :2]
    np.testing.assert_allclose(ours.array.clip(0), theirs, atol=0.003)
    assert ours.record["parameters"]["stains"] == vectors.ravel().tolist()


def test_chunks_never_show_and_the_record_repeats(tmp_path):
    whole = ms.separate_stains(SLIDE.rgb)
    lazy = ms.separate_stains(da.from_array(SLIDE.rgb, (50, 71, 1)), chunks=67)
    assert isinstance(lazy.array, da.Array)
    np.testing.assert_array_equal(lazy, whole)
    ms.separate_stains(SLIDE.rgb, out=tmp_path / "stains.zarr")
    stored = ms.open_image(tmp_path / "stains.zarr")
    assert stored.channel_names == whole.channel_names
    part = ms.separate_stains(SLIDE.rgb[:40], **stored.record["parameters"])
    np.testing.assert_array_equal(part, whole.array[:40])


def test_masked_pixels_count_for_nothing():
    mixed = np.hstack([SLIDE.rgb, slide("eosin").rgb])
    densities = ms.separate_stains(mixed, mask=np.arange(384) < 192)
    assert error(densities, SLIDE) < 0.025
    assert np.isnan(densities.array[:, 192:]).all()


@pytest.mark.parametrize(
    ("image", "stains", "message"),
    [
        (SLIDE.rgb[..., 0], None, "RGB image"),
        (SLIDE.rgb[..., [1, 1, 1]], None, "no stains to separate"),
        (255 - SLIDE.rgb, None, "no stains to separate"),
        (0 * SLIDE.rgb, None, "no stains to separate"),
        (SLIDE.rgb, "PAS", "stains must be"),
        (SLIDE.rgb, (BLUE, BLUE), "two different vectors"),
        (SLIDE.rgb, (BLUE, (0, 0, 0)), "two different vectors"),
        (SLIDE.rgb, (BLUE, (1, 2)), "two different vectors"),
    ],
)
def test_bad_input_is_named(image, stains, message):
    with pytest.raises(ms.InputError, match=message):
        ms.separate_stains(image, stains)
