"""The estimates of `segment` and `filter_image` are those of the clean image."""

import io

import dask.array as da
import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import napari_meanshift as ms
from napari_meanshift.filtering.empty_fields import is_only_noise

Y, X = np.mgrid[:160, :160]
CENTRES = np.s_[20:120:40, 20::40]
"""Of 12 discs. The last rows are left free for blemishes."""
DISCS = (np.hypot(Y % 40 - 20, X % 40 - 20) < 9) & (Y < 120)
SPECK = np.hypot(Y - 140, X - 40) < 10


def light(contrast=200):
    return 600 + contrast * ndimage.gaussian_filter(DISCS * 1.0, 1)


def well(seed=0, contrast=200):
    return np.random.default_rng(seed).poisson(light(contrast)).astype(float)


def scattered(share):
    return np.random.default_rng(5).random(Y.shape) < share


def jpeg(image):
    file = io.BytesIO()
    PIL.Image.fromarray(np.uint8(image / 4)).save(file, "JPEG", quality=70)
    return 4.0 * np.asarray(PIL.Image.open(file))


def padded(image, value):
    return np.pad(image, [(0, 0)] * (image.ndim - 2) + [(0, 50)] * 2, constant_values=value)


BLEMISHES = {
    "black fill": lambda image: padded(image, 0),
    "grey fill": lambda image: padded(image, 700),
    "white fill": lambda image: padded(image, 65535),
    "hot pixels": lambda image: np.where(scattered(0.002), 65535, image),
    "dead pixels": lambda image: np.where(scattered(0.002), 0, image),
    "saturated dust": lambda image: np.where(SPECK, 65535, image),
    "blurred dust": lambda image: image + ndimage.gaussian_filter(5000.0 * SPECK, 1.5),
    "bar": lambda image: np.where((abs(Y - 145) < 3) & (X > 100), 4095, image),
}
SHARING = {
    "shifted": lambda image: ndimage.shift(image, 0.5, order=1, mode="reflect"),
    "smoothed": lambda image: ndimage.gaussian_filter(image, 0.8),
    "enlarged": lambda image: ndimage.zoom(image, 2, order=1),
    "jpeg": jpeg,
}


def assert_discs_stand_alone(labels):
    own = labels[CENTRES][:3, :4].ravel()
    sizes = np.bincount(labels.ravel())[own]
    assert len(set(own)) == 12
    assert np.all((sizes > 180) & (sizes < 350))
    assert len(np.unique(labels[:120, :160])) < 16


@pytest.mark.parametrize("blemish", BLEMISHES)
def test_regions_are_those_of_the_clean_image(blemish):
    image = BLEMISHES[blemish](well())
    labels = ms.segment(image)
    assert_discs_stand_alone(labels)
    assert np.array_equal(ms.segment(da.from_array(image, 70), chunks=45), labels)
    assert np.array_equal(ms.segment(image, **ms.estimate_parameters(image)), labels)
    assert np.array_equal(ms.segment(image / 64 - 9), labels)


@pytest.mark.parametrize("blemish", ["black fill", "hot pixels", "saturated dust", "bar"])
@pytest.mark.parametrize("axes", ["ZYX", "CYX", "TYX"])
def test_so_are_those_of_stacks_channels_and_frames(blemish, axes):
    image = BLEMISHES[blemish](np.stack([well(seed) for seed in range(3)]))
    labels = ms.segment(image, axes=axes)
    plane = labels if axes == "CYX" else labels[1]
    assert len(set(plane[CENTRES][:3, :4].ravel()) - {plane[0, 0]}) == 12
    assert len(np.unique(plane[:120, :160])) < 30


@pytest.mark.parametrize("blemish", ["black fill", "white fill", "hot pixels", "bar"])
def test_so_are_those_of_a_colour_picture(blemish):
    picture = BLEMISHES[blemish](np.stack([well(0), well(1), well(2, 100)])) / 8
    picture = np.moveaxis(picture.clip(0, 255), 0, -1).astype(np.uint8)
    assert_discs_stand_alone(ms.segment(picture))


@pytest.mark.parametrize("blemish", ["black fill", "saturated dust"])
def test_so_are_those_of_an_image_larger_than_its_sample(blemish, monkeypatch):
    for module in ("regions.level_estimates", "filtering.pixel_sample"):
        monkeypatch.setattr(f"napari_meanshift.{module}.SAMPLE_PIXELS", 2**14)
    assert_discs_stand_alone(ms.segment(BLEMISHES[blemish](well())))


def test_the_only_objects_are_no_dust_however_bright():
    assert_discs_stand_alone(ms.segment(well(contrast=20000)))


def test_uneven_light_hides_no_object():
    labels = ms.segment(well() * (1 - np.hypot(Y - 80, X - 80) ** 2 / 25000))
    sizes = np.bincount(labels.ravel())[labels[CENTRES]]
    assert np.all((sizes > 150) & (sizes < 400))


@pytest.mark.parametrize("blemish", BLEMISHES)
def test_the_noise_model_is_that_of_the_clean_image(blemish):
    model = ms.estimate_parameters(BLEMISHES[blemish](well()), task="filter")["range_radius"]
    (level,), (radius,), (growth,) = model.values()
    for value in (600, 800):
        assert np.sqrt(radius**2 + growth * (value - level)) == pytest.approx(4 * value**0.5, 0.1)


@pytest.mark.parametrize("how", SHARING)
def test_noise_that_neighbours_share_is_removed(how):
    image, is_flat = SHARING[how](well()), np.s_[-30:]
    assert ms.filter_image(image)[is_flat].std() < 0.85 * image[is_flat].std()


EMPTY = {
    "plain": lambda noise: noise,
    "photons": lambda noise: np.random.default_rng(0).poisson(0.1, noise.shape),
    "hot pixels": BLEMISHES["hot pixels"],
    "fill": BLEMISHES["black fill"],
    **SHARING,
}


@pytest.mark.parametrize("how", EMPTY)
def test_an_empty_field_is_one_region(how):
    image = EMPTY[how](well(contrast=0))
    assert len(np.unique(ms.segment(image)[:150, :150])) <= 2
    assert is_only_noise(ms.Image.of(image))


@pytest.mark.parametrize("contrast", [60, 20000])
@pytest.mark.parametrize("how", ["plain", "smoothed", "hot pixels"])
def test_a_field_with_objects_is_not_empty(how, contrast):
    assert not is_only_noise(ms.Image.of(EMPTY[how](well(contrast=contrast))))


@pytest.mark.parametrize("task", ["segment", "filter"])
@pytest.mark.parametrize(
    "odd",
    [
        [100 * well()],
        [well() + 30000],
        [well(contrast=20000)],
        [well(contrast=0)] * 5,
        [0 * well()],
    ],
    ids=["gain", "offset", "bright", "empty", "blank"],
)
def test_odd_wells_set_no_estimate(task, odd):
    wells = [well(seed) for seed in range(3)]
    expected = ms.estimate_parameters(wells, task=task)
    assert ms.estimate_parameters([*odd, *wells], task=task) == expected


@pytest.mark.parametrize("blemish", ["black fill", "saturated dust"])
def test_a_blemished_well_leaves_the_others_their_regions(blemish):
    wells = [well(1), well(2), BLEMISHES[blemish](well())]
    estimates = ms.estimate_parameters(wells)
    for image in wells:
        assert_discs_stand_alone(ms.segment(image, **estimates))


def test_one_filled_well_among_empty_ones_sets_all_the_estimates():
    assert ms.estimate_parameters([well(contrast=0), well()]) == ms.estimate_parameters(well())
