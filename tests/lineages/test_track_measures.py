"""`measure_tracks`, beside a naive twin and on tables of every origin."""

import io
import math
import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_meanshift as ms
from napari_meanshift.core.geometry import Geometry

UNITS = ["length_unit", "time_unit", "speed_unit"]
WALK = pd.DataFrame({"track_id": 1, "t": [0, 1, 2], "y": [0.0, 0, 8], "x": [0.0, 6, 6]})


def forest(seed):
    """Shuffled 3D tracks that divide, continue or end, with gaps and unknown values."""
    random, rows = np.random.default_rng(seed), []
    waiting, track = [(None, random.integers(5)) for _ in range(8)], 0
    for parent, start in waiting:
        track += random.integers(1, 9)
        frames = start + np.sort(random.choice(9, random.integers(1, 8), replace=False))
        rows += [(track, t, *random.normal(size=4), parent) for t in frames]
        if frames[-1] < 30:
            waiting += [(track, frames[-1] + 1)] * random.choice(4, p=[0.2, 0.2, 0.5, 0.1])
    names = ["track_id", "t", "z", "y", "x", "intensity_mean", "parent_track_id"]
    table = pd.DataFrame(rows, columns=names)
    for name in ("y", "intensity_mean"):
        table.loc[table.duplicated("track_id") & (random.random(len(table)) < 0.1), name] = np.nan
    return table.sample(frac=1, random_state=seed)


def naive(table, spacing, step):
    tracks = {
        name: rows.dropna(subset="y") for name, rows in table.sort_values("t").groupby("track_id")
    }
    parent = {name: rows["parent_track_id"].iloc[0] for name, rows in tracks.items()}
    children = {name: [x for x in tracks if parent[x] == name] for name in tracks}
    measures = {}
    for name, rows in tracks.items():
        points, frames = rows[["z", "y", "x"]].to_numpy() * spacing, list(rows["t"])
        path = sum(math.dist(a, b) for a, b in pairwise(points))
        duration, displacement = (frames[-1] - frames[0]) * step, math.dist(points[0], points[-1])
        ancestors = [name]
        while parent[ancestors[-1]] in tracks:
            ancestors.append(parent[ancestors[-1]])
        divided = [len(children[x]) > 1 for x in ancestors]
        division = min((tracks[x]["t"].min() for x in children[name]), default=np.nan)
        lit = rows.dropna(subset="intensity_mean")
        values = list(lit["intensity_mean"])
        measures[name] = {
            "first_frame": frames[0],
            "last_frame": frames[-1],
            "num_points": len(frames),
            "duration": duration,
            "path_length": path,
            "displacement": displacement,
            "mean_speed": path / duration if duration else np.nan,
            "straightness": displacement / path if path else np.nan,
            "parent_track_id": parent[name],
            "lineage_id": ancestors[-1],
            "generation": sum(divided[1:]),
            "divides": divided[0],
            "cycle_length": (division - frames[0]) * step if divided[:2] == [True] * 2 else np.nan,
            "intensity_mean": np.mean(values),
            "intensity_start": values[0],
            "intensity_end": values[-1],
            "intensity_slope": np.polyfit(lit["t"] * step, values, 1)[0] if values[1:] else np.nan,
        }
    return pd.DataFrame.from_dict(measures, orient="index").rename_axis("track_id")


def family(*tracks):
    """Still tracks, each from its id, first frame, last frame and parent."""
    rows = [(name, t, 0, 0, parent) for name, *ends, parent in tracks for t in sorted({*ends})]
    return pd.DataFrame(rows, columns=["track_id", "t", "y", "x", "parent_track_id"])


@pytest.mark.parametrize("seed", range(3))
def test_equals_its_naive_twin(seed):
    table = forest(seed)
    before = table.copy()
    measures = ms.measure_tracks(table, spacing=(2, 0.5, 0.4), time_step=30).drop(columns=UNITS)
    assert measures["cycle_length"].count() > 5
    expected = naive(table, (2, 0.5, 0.4), 30)
    pd.testing.assert_frame_equal(measures.astype(float), expected.astype(float))
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_ids_may_be_text(dtype):
    table = forest(0)
    named = table.copy()
    for name in ("track_id", "parent_track_id"):
        named[name] = table[name].map("cell {:04.0f}".format, na_action="ignore").astype(dtype)
    measures, expected = ms.measure_tracks(named), ms.measure_tracks(table)
    assert list(measures["lineage_id"]) == [f"cell {x:04}" for x in expected["lineage_id"]]
    assert np.array_equal(measures["cycle_length"], expected["cycle_length"], equal_nan=True)


def test_a_csv_whose_parents_alone_look_like_numbers():
    table = family(("1", 0, 1, None), ("1a", 2, 3, "1"), ("1b", 2, 3, "1"))
    measures = ms.measure_tracks(pd.read_csv(io.StringIO(table.to_csv())))
    assert list(measures["generation"]) == [0, 1, 1]


@pytest.mark.parametrize("none", [None, 0, -1, 99])
def test_a_parent_that_is_not_in_the_table_is_no_division(none):
    table = family((1, 0, 4, none), (2, 0, 9, none), (3, 5, 9, 1), (4, 5, 9, 1))
    measures = ms.measure_tracks(table)
    assert list(measures["generation"]) == [0, 0, 1, 1]
    assert list(measures["lineage_id"]) == [1, 2, 1, 1]
    assert measures["cycle_length"].isna().all()


def test_buds_are_a_generation_but_end_no_cycle():
    measures = ms.measure_tracks(family((1, 0, 9, None), (2, 3, 9, 1), (3, 6, 9, 1)))
    assert list(measures["generation"]) == [0, 1, 1]
    assert not measures["divides"].any()


def test_a_deep_lineage():
    ids = np.arange(20_001)
    depth = (ids + 1) // 2
    parents = np.maximum(2 * depth - 3, depth - 1)
    table = pd.DataFrame({"track_id": ids, "t": depth, "y": 0, "x": 0, "parent_track_id": parents})
    measures = ms.measure_tracks(table)
    assert np.array_equal(measures["generation"], depth)
    assert set(measures["lineage_id"]) == {0}


@pytest.mark.parametrize(
    ("tracks", "message"),
    [
        ([(1, 0, 1, 1)], "Track 1 is its own ancestor"),
        ([(1, 4, 5, 2), (2, 0, 1, 3), (3, 2, 3, 2)], "Track [23] is its own ancestor"),
        ([(1, 0, 1, None), (2, 0, 1, None), (3, 2, 2, 1), (3, 3, 3, 2)], "Track 3 has more than"),
    ],
)
def test_impossible_families_are_refused(tracks, message):
    with pytest.raises(ms.InputError, match=message):
        ms.measure_tracks(family(*tracks))


def test_no_rows_give_the_same_columns():
    table = forest(0)
    for rows in (table, table[["track_id", "t", "y", "x"]].to_numpy()):
        empty = ms.measure_tracks(rows[:0])
        assert empty.empty
        assert list(empty.columns) == list(ms.measure_tracks(rows).columns)


def test_tracks_that_stand_still_or_have_no_position():
    rows = [[1, 3, 5, 5], [2, 0, np.nan, np.nan], [3, 0, 1, 1], [3, 4, 1, 1]]
    measures = ms.measure_tracks(rows)[["num_points", "duration", "mean_speed", "straightness"]]
    expected = [[1, 0, np.nan, np.nan], [0, np.nan, np.nan, np.nan], [2, 4, 0, np.nan]]
    assert np.array_equal(measures, expected, equal_nan=True)


def summary(tracks, **given):
    (row,) = ms.measure_tracks(tracks, **given)[["path_length", "duration", *UNITS]].to_numpy()
    return [pytest.approx(row[0]), *row[1:]]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [14, 2, "unknown", "frame", "unknown"]),
        ({"spacing": 2, "time_step": 1e-5}, [28, 2e-5, "unknown", "second", "unknown"]),
        ({"spacing": "1,2um"}, [20, 2, "micrometer", "frame", "micrometer/frame"]),
        ({"spacing": "5nm", "time_step": ".5 h"}, [70, 1, "nanometer", "hour", "nanometer/hour"]),
    ],
)
def test_given_units(given, expected):
    assert summary(WALK, **given) == summary(WALK.to_numpy(), **given) == expected


@pytest.mark.parametrize(
    "given",
    [{"time_step": x} for x in (0, -1, np.nan, np.inf, "5um", "soon", "", True)]
    + [{"spacing": x} for x in (0, (1, 1, 1), "5min", (1, np.nan))],
    ids=str,
)
def test_bad_units_are_refused(given):
    with pytest.raises(ms.InputError, match=f"{next(iter(given))} must be"):
        ms.measure_tracks(WALK, **given)


def test_a_movie_gives_its_units_and_is_scaled_once():
    labels = np.zeros((3, 40, 40), np.uint8)
    for t in range(3):
        labels[t, 10:22, 10 + 2 * t : 22 + 2 * t] = 1
    movie = labels * np.array([100, 110, 120], np.uint8)[:, None, None]
    calibrated = ms.Image.whole(movie, Geometry("TYX", (0.5, 0.5), "micrometer", time_step=60))
    lineages = ms.track_objects(calibrated, labels=labels)
    assert summary(lineages) == [2, 120, "micrometer", "second", "micrometer/second"]
    assert summary(lineages, spacing="3um", time_step="2min")[:2] == [12, 4]
    assert ms.measure_tracks(lineages)["intensity_slope"].item() == pytest.approx(10 / 60)
    assert summary(ms.track_objects(None, labels=labels)) == [4, 2, "pixel", "frame", "pixel/frame"]


def test_a_file_gives_its_units_and_is_scaled_once(tmp_path):
    rows = ["track,time (min),x (um),y (um),MEAN_INTENSITY_CH2", "1,0,0,0,9", "1,2.5,3,4,4"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    tracks = ms.read_tracks(tmp_path / "a.csv")
    assert summary(tracks) == [5, 2.5, "micrometer", "minute", "micrometer/minute"]
    assert ms.measure_tracks(tracks)["intensity_slope-CH2"].item() == -2
    with pytest.raises(ms.InputError, match="scale them twice"):
        ms.measure_tracks(tracks, spacing="0.5um")
    tracks.attrs["pixel_size"] = (0.5, 0.5)
    assert summary(tracks, spacing="0.5um")[0] == 5
    assert summary(tracks, spacing="1um")[0] == 10
    tracks.attrs["units"] = "pixel"
    assert summary(tracks)[2] == "pixel"
    assert summary(tracks, spacing="2um")[0] == 10


@pytest.mark.skipif("MEANSHIFT_DATA" not in os.environ, reason="needs the real data")
def test_agrees_with_trackmate():
    from xml.etree import ElementTree

    path = Path(os.environ["MEANSHIFT_DATA"], "track_files", "trackmate_FakeTracks.xml")
    measures = ms.measure_tracks(ms.read_tracks(path))
    unbranched = measures.drop_duplicates("lineage_id", keep=False).set_index("lineage_id")
    theirs = {int(x.get("TRACK_ID")): x.attrib for x in ElementTree.parse(path).iter("Track")}
    assert len(unbranched)
    for ours, name in [
        ("duration", "TRACK_DURATION"),
        ("displacement", "TRACK_DISPLACEMENT"),
        ("path_length", "TOTAL_DISTANCE_TRAVELED"),
        ("straightness", "CONFINEMENT_RATIO"),
    ]:
        assert np.allclose(unbranched[ours], [float(theirs[x][name]) for x in unbranched.index])


@pytest.mark.parametrize("function", [ms.measure_tracks, ms.cluster_tracks])
def test_lineages_stand_for_their_table_and_a_path_does_not(function):
    pd.testing.assert_frame_equal(function(ms.Lineages(np.zeros(0), WALK)), function(WALK))
    with pytest.raises(ms.InputError, match="open it with read_tracks"):
        function("tracks.csv")
