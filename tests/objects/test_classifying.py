import json

import numpy as np
import pandas as pd
import pytest

import napari_meanshift as ms
from benchmarks.score import foreground_dice, labelled_cases


def regions(levels, count=300, seed=0):
    """A table of kinds of region with those mean brightnesses, and each row's kind from 1."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(len(levels), size=count)
    means = np.take(levels, kinds)[:, None] + rng.normal(size=(count, 2))
    table = pd.DataFrame(means, columns=["intensity_mean-0", "intensity_mean-1"])
    return table.assign(area=rng.integers(20, 200, count)).set_axis(np.arange(count) * 2), kinds + 1


@pytest.mark.parametrize("levels", [[50], [10, 30], [10, 35, 200], [0, 15, 30, 45, 60]])
@pytest.mark.parametrize("is_told", [False, True])
def test_kinds_are_found_and_ordered_by_brightness(levels, is_told):
    table, kinds = regions(levels, 2000)
    classes = ms.classify_regions(table, len(levels) if is_told else None)
    assert classes.index.equals(table.index)
    np.testing.assert_array_equal(classes, kinds)


@pytest.mark.parametrize("n_classes", [1, 2, 7])
def test_the_number_asked_for_is_made(n_classes):
    classes = ms.classify_regions(regions([10, 20, 90])[0], n_classes)
    assert sorted(set(classes)) == list(range(1, n_classes + 1))


def test_a_vast_background_does_not_hide_the_objects():
    table, kinds = regions([50, 100], 40)
    table.loc[-1] = [0, 0, 1e9]
    np.testing.assert_array_equal(ms.classify_regions(table, 3), [*(kinds + 1), 1])


def test_units_never_matter():
    table = regions([10, 13, 17])[0]
    rescaled = table * [1e-6, 40, 0.01] + [5, -1e4, 0]
    assert ms.classify_regions(rescaled, 3).equals(ms.classify_regions(table, 3))


def test_other_features_and_missing_values():
    table = pd.DataFrame({"elongation": [1, 1.1, 5, np.nan, 5.2]})
    assert ms.classify_regions(table, 2, features=["elongation"]).tolist() == [1, 1, 2, 0, 2]
    assert ms.classify_regions(table[:0]).empty


def test_saved_classes_apply_to_another_slide(tmp_path):
    path = tmp_path / "classes.json"
    classes = ms.fit_classes(regions([10, 40, 70])[0])
    classes.save(path)
    assert ms.RegionClasses.load(path) == classes
    other, kinds = regions([41, 69], seed=1)
    np.testing.assert_array_equal(ms.classify_regions(other, classes=path), kinds + 1)
    summary = classes.summary(other)
    assert summary.area.tolist() == [other.area[kinds == kind].sum() for kind in range(3)]
    assert summary.area_fraction.sum() == pytest.approx(1)
    assert summary["intensity_mean-0"][2] == pytest.approx(69, abs=0.5)
    with pytest.raises(ms.InputError, match="already exists"):
        classes.save(path)

    saved = json.loads(path.read_text())
    for damaged in ({**saved, "format": 2}, {**saved, "scales": [1]}, []):
        path.write_text(json.dumps(damaged))
        with pytest.raises(ms.InputError, match="saved classes"):
            ms.RegionClasses.load(path)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"area": [1, 2]}, {}, "no features"),
        ({"intensity_mean": [1, 1, 2]}, {"n_classes": 3}, "3 classes of 2 different"),
        ({"intensity_mean": [1, 2]}, {"n_classes": 0}, "n_classes must be"),
        ({"intensity_mean": [1, 2]}, {"features": ["size"]}, "no column 'size'"),
        ({"file": ["a", "b"]}, {"features": ["file"]}, "must hold numbers"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(ms.InputError, match=message):
        ms.classify_regions(pd.DataFrame(table), **options)


def test_the_class_layer_follows_each_frame_s_rows():
    labels = np.array([[[1, 2, 0]], [[1, 2, 9]]])
    image = np.array([[[10, 90, 0]], [[90, 10, 11]]])
    table = ms.measure_regions(labels, image, axes="TYX")[::-1]
    layer = ms.paint_classes(labels, table, ms.classify_regions(table, 2), axes="TYX")
    assert (layer.dtype, layer.tolist()) == (np.uint8, [[[1, 2, 0]], [[2, 1, 1]]])


def test_the_darkest_of_three_classes_in_tissue_is_the_nuclei(data):
    for _, image, truth in labelled_cases(data / "nuclei" / "monuseg"):
        squares = np.arange(200**2).reshape(200, 200).repeat(5, 0).repeat(5, 1) + 1
        table = ms.measure_regions(squares, image)
        classes = ms.classify_regions(table, 3)
        assert classes.nunique() == 3
        assert foreground_dice(ms.paint_classes(squares, table, classes) == 1, truth) > 0.6
