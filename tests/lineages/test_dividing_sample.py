"""The movie of dividing cells is what its truth says."""

import numpy as np
import pytest

import napari_meanshift as ms
from napari_meanshift.samples.dividing import (
    CYCLE_HOURS,
    PIXEL_SIZE,
    dividing_cells,
    dividing_tracks,
)


@pytest.fixture(scope="module")
def sample():
    return dividing_cells()


@pytest.fixture(scope="module")
def truth():
    return dividing_tracks()


def test_the_true_labels_lie_on_the_true_tracks(sample, truth):
    y, x = truth[["y", "x"]].round().to_numpy(int).T
    assert np.array_equal(sample.truth[truth["t"], y, x], truth["track_id"])
    assert sum(len(np.unique(frame)) - 1 for frame in sample.truth) == len(truth)
    chromatin = sample.image[:, 0]
    assert np.percentile(chromatin[sample.truth > 0], 5) > chromatin[sample.truth == 0].mean() + 100


def test_a_mother_ends_where_two_daughters_begin(truth):
    tracks = truth.groupby("track_id")
    daughters = tracks.first().dropna(subset="parent_track_id")
    assert set(daughters["parent_track_id"].value_counts()) == {2}
    assert np.array_equal(daughters["t"], tracks["t"].max()[daughters["parent_track_id"]] + 1)


def test_the_truth_is_what_the_tutorial_says(truth):
    counts = truth.groupby("t").size()
    assert [counts[0], counts[59]] == [24, 103]
    assert round(0.5 / np.polyfit(counts.index, np.log2(counts), 1)[0], 1) == 13.9
    measures = ms.measure_tracks(truth, spacing=PIXEL_SIZE, time_step="0.5h")
    assert measures["divides"].sum() == 79
    assert measures["cycle_length"].median() == CYCLE_HOURS == 14
    migrates = truth.groupby("track_id")["migrates"].first()
    speeds = measures.query("num_points >= 5").groupby(migrates)["mean_speed"].median()
    assert list(speeds.round(1)) == [1.4, 4.0]
