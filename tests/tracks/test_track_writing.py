import json
import sys
from xml.etree import ElementTree

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from geff.core_io import read_to_memory, write_arrays
from geff.validate.data import ValidationConfig
from geff_spec import Axis, GeffMetadata

import napari_meanshift as ms
from napari_meanshift.core.record import RECORD_KEY, make_record
from napari_meanshift.io.formats import is_image
from napari_meanshift.io.tracks_table import position_columns, scale_of_tracks

GRAPHS = ["a.csv", "a.GEFF", "a.Xml"]
FORMATS = [*GRAPHS, "01_RES"]
# By id: its frames and its parent. 1 has a gap and three daughters, 4 one, and 7 buds off 6.
FAMILY = {1: ([0, 1, 3], None), 2: ([4], 1), 3: ([4, 5], 1), 4: ([5], 1), 5: ([6, 7], 4)}
FAMILY |= {6: ([0, 1, 2, 3], None), 7: ([2, 3], 6), 70_000: ([7], None)}
COLUMNS = ["track_id", "t", "parent_track_id", "lineage_id"]


def lineages(is_volume=False):
    labels, rows = np.zeros((9, 3, 12, 20), np.uint32), []
    for place, (track, (frames, parent)) in enumerate(FAMILY.items()):
        for t in frames:
            labels[t, 1, t : t + 2, 2 * place] = track
            founder = 1 if track <= 5 else 6 if track <= 7 else track
            rows.append((track, t, 1.0, t + 0.5, 2.0 * place, founder, parent, t / 7, 2))
    names = ["track_id", "t", *"zyx", "lineage_id", "parent_track_id", "confidence", "num_pixels"]
    table = pd.DataFrame(rows, columns=names).astype({"parent_track_id": "Int64"})
    axes, spacing = ("TZYX", [2, 0.5, 0.25]) if is_volume else ("TCYX", [0.5, 0.25])
    source = {"axes": axes, "spacing": spacing, "units": "micrometer", "time_step": 90.0}
    table.attrs[RECORD_KEY] = make_record("track_objects", {}, **source)
    if is_volume:
        return ms.Lineages(da.from_array(labels, 5), table)
    return ms.Lineages(labels[:, 1], table.drop(columns="z"))


def again(path, tracks):
    ms.write_tracks(path, tracks)
    return ms.read_tracks(path)


def assert_same_tracks(read, table):
    ids = [each[COLUMNS].astype("string").fillna("").to_numpy().tolist() for each in (read, table)]
    assert ids[0] == ids[1]
    measured = [ms.measure_tracks(each)[["mean_speed", "speed_unit"]] for each in (read, table)]
    pd.testing.assert_frame_equal(*(each.reset_index(drop=True) for each in measured))
    scales = scale_of_tracks(read), scale_of_tracks(table)
    assert scales[0][1:] == scales[1][1:]
    np.testing.assert_allclose(
        read[position_columns(read)] * np.array(scales[0].spacing),
        table[position_columns(table)] * np.array(scales[1].spacing),
    )


def read_validly(path):
    checks = ValidationConfig(graph=True, lineage=True, tracklet=True)
    return read_to_memory(path, data_validation=checks)


@pytest.mark.parametrize("is_volume", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_tracks_parents_and_calibration_come_back(tmp_path, name, is_volume):
    tracked = lineages(is_volume)
    read = again(tmp_path / name, tracked)
    assert_same_tracks(read, tracked.tracks)
    assert (read["track_id"].dtype, read["parent_track_id"].dtype) == ("int64", "Int64")
    assert read.attrs["skipped_rows"] == 0
    assert read["num_pixels"].tolist() == [2] * len(read)
    assert_same_tracks(again(tmp_path / "then.csv", read), tracked.tracks)


@pytest.mark.parametrize("name", FORMATS)
def test_an_uncalibrated_movie_stays_in_pixels(tmp_path, name):
    tracked = lineages()
    tracked.tracks.attrs[RECORD_KEY]["source"] |= {
        "spacing": [1, 1],
        "units": None,
        "time_step": None,
    }
    read = again(tmp_path / "then.geff", again(tmp_path / name, tracked))
    assert set(ms.measure_tracks(read)["speed_unit"]) == {"pixel/frame"}


@pytest.mark.parametrize("name", FORMATS)
def test_no_objects(tmp_path, name):
    tracked = lineages()
    read = again(tmp_path / name, ms.Lineages(0 * tracked.labels, tracked.tracks[:0]))
    assert read.empty
    assert_same_tracks(read, tracked.tracks[:0])


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("spell", ['=<b a="{}">&µ'.format, lambda track: 2**62 + track])
def test_any_ids_and_further_columns(tmp_path, name, spell):
    table = lineages().tracks
    for column in ("track_id", "lineage_id", "parent_track_id"):
        ids = [None if pd.isna(cell) else spell(int(cell)) for cell in table[column]]
        table[column] = pd.array(ids)
    numbers = {"frame": 3, "X": 1.5, "a/b <µm>": np.inf, "some": table["t"].where(table["t"] > 2)}
    table = table.assign(**numbers, kind=np.where(table["t"] > 1, "late", None))
    read = again(tmp_path / name, table[::-1])
    assert_same_tracks(read, table)
    np.testing.assert_allclose(read[["confidence", *numbers]], table[["confidence", *numbers]])
    if name != "a.Xml":
        assert read["kind"].fillna("").tolist() == table["kind"].fillna("").tolist()
    if name == "a.GEFF":
        assert len(read_validly(tmp_path / name)["edge_ids"]) == 13


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("trackmate_FakeTracks.xml", "a.csv"),
        ("trackmate_FakeTracks.xml", "a.xml"),
        ("motile_hela.csv", "a.geff"),
    ],
)
def test_real_exports_survive(data, tmp_path, name, source):
    table = ms.read_tracks(data / "track_files" / source)
    read = again(tmp_path / name, table)
    assert_same_tracks(read, table)
    assert read.attrs["pixel_size"] == table.attrs["pixel_size"]


@pytest.mark.parametrize("name", GRAPHS)
def test_merges_and_a_table_with_nothing_else(tmp_path, name):
    rows = [(0, 0, 1, 1, None, None), (1, 0, 2, 2, None, 2), (2, 1, 3, 3, 0, None)]
    table = pd.DataFrame(rows, columns=["track_id", *"tyx", "parent_track_id", "merged_into"])
    read = again(tmp_path / name, table)
    assert read[[*table]].fillna(-1).to_numpy().tolist() == table.fillna(-1).to_numpy().tolist()
    assert scale_of_tracks(read) == ((1, 1), None, None, None)


def test_geff_names_its_axes_and_tracks(tmp_path):
    table = lineages().tracks.query("track_id <= 4")
    ms.write_tracks(tmp_path / "a.geff", table)
    metadata = read_validly(tmp_path / "a.geff")["metadata"]
    assert metadata.track_node_props == {"tracklet": "track_id", "lineage": "lineage_id"}
    assert [(a.name, a.unit, a.scale, a.scaled_unit) for a in metadata.axes] == [
        ("t", "frame", 90, "second"),
        ("y", "pixel", 0.5, "micrometer"),
        ("x", "pixel", 0.25, "micrometer"),
    ]
    assert not is_image(tmp_path / "a.geff")
    with pytest.raises(ms.InputError, match="holds tracks"):
        ms.open_image(tmp_path / "a.geff")


@pytest.mark.parametrize(
    ("time", "space", "times", "scale"),
    [
        ({}, {}, [0, 1, 2, 2], ((1, 1), None, None, None)),
        (
            {"unit": "minute"},
            {"unit": "nanometer"},
            [0, 5, 10, 10],
            ((1, 1), "nanometer", 5, "minute"),
        ),
        (
            {"unit": "frame", "scale": 2, "scaled_unit": "hour"},
            {"unit": "pixel", "scale": 0.5, "scaled_unit": "micrometer"},
            [0, 1, 2, 2],
            ((0.5, 0.5), "micrometer", 2, "hour"),
        ),
    ],
)
def test_another_programs_geff(tmp_path, time, space, times, scale):
    axes = [Axis(name=f"POSITION_{axis}", type="space", **space) for axis in "XY"]
    axes.append(Axis(name="when", type="time", **time))
    columns = {"when": times, "POSITION_X": [1.0, 2, 3, 4], "POSITION_Y": [0.0] * 4}
    columns["box"] = np.ones((4, 2))
    write_arrays(
        tmp_path / "all.zarr/tracks",
        np.array([30, 10, 20, 40]),
        {name: {"values": np.array(cells), "missing": None} for name, cells in columns.items()},
        np.array([[30, 10], [20, 10], [10, 40]]),
        {},
        GeffMetadata(directed=False, axes=axes, node_props_metadata={}, edge_props_metadata={}),
        zarr_format=3,
    )
    table = ms.read_tracks(tmp_path / "all.zarr")
    rows = table[["track_id", "t", "x", "parent_track_id"]].fillna(0).to_numpy().tolist()
    assert rows == [[1, 0, 1, 0], [1, 1, 2, 0], [2, 2, 3, 1], [3, 2, 4, 1]]
    assert scale_of_tracks(table) == scale


def test_without_geff(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "geff", None)
    with pytest.raises(ms.InputError, match="pip install geff"):
        ms.write_tracks(tmp_path / "a.geff", lineages())


def test_a_session_has_what_trackmate_reads(tmp_path):
    ms.write_tracks(tmp_path / "a.xml", lineages(is_volume=True))
    root = ElementTree.parse(tmp_path / "a.xml").getroot()
    assert root.find("Model").attrib == {"spatialunits": "micron", "timeunits": "sec"}
    needed = ["ImageData", "InitialSpotFilter", "SpotFilterCollection", "TrackFilterCollection"]
    assert {*needed, "DetectorSettings", "TrackerSettings"} <= {
        e.tag for e in root.find("Settings")
    }
    declared = {feature.get("feature") for feature in root.find(".//SpotFeatures")}
    spots = [spot.attrib for spot in root.iter("Spot")]
    assert all(spot.keys() - {"ID", "name"} == declared for spot in spots)
    assert np.isfinite([float(spot[key]) for spot in spots for key in declared]).all()
    place = [float(spots[-1][f"POSITION_{axis}"]) for axis in "TZYX"]
    assert place == [7 * 90, 2, 7.5 * 0.5, 14 * 0.25]
    assert [len(track) for track in root.iter("Track")] == [8, 5]

    root.remove(root.find("Log"))  # Now it is read as any of TrackMate's own.
    ElementTree.ElementTree(root).write(tmp_path / "b.xml")
    read = ms.read_tracks(tmp_path / "b.xml")
    assert (len(read), read.attrs["pixel_size"]) == (15, (2, 0.5, 0.25))
    assert scale_of_tracks(read)[1:] == ("micrometer", 90, "second")


def test_corrections_in_trackmate_count(tmp_path):
    rows = [(5, 0), (5, 1), (8, 3), (9, 0), (9, 1), (9, 2)]
    ms.write_tracks(
        tmp_path / "a.xml", pd.DataFrame(rows, columns=["track_id", "t"]).assign(y=1, x=1)
    )
    tree = ElementTree.parse(tmp_path / "a.xml")
    joined, cut = tree.iter("Track")
    place = {f"POSITION_{axis}": "1.0" for axis in "XYZ"}
    ElementTree.SubElement(
        tree.find(".//SpotsInFrame"), "Spot", place, ID="6", name="ID6", FRAME="2"
    )
    for source, target in ["16", "62"]:
        ElementTree.SubElement(joined, "Edge", SPOT_SOURCE_ID=source, SPOT_TARGET_ID=target)
    cut.remove(cut[1])
    tree.write(tmp_path / "a.xml")
    frames = ms.read_tracks(tmp_path / "a.xml").groupby("track_id")["t"].agg(list)
    assert frames.to_dict() == {5: [0, 1, 2, 3], 9: [0, 1], 10: [2]}


def test_challenge_layout(tmp_path):
    tracked = lineages()
    ms.write_tracks(tmp_path / "res", tracked.tracks.query("track_id <= 4"), labels=tracked.labels)
    lines = (tmp_path / "res/res_track.txt").read_text().splitlines()
    assert lines == ["1 0 1 0", "2 4 4 5", "3 4 5 5", "4 5 5 5", "5 3 3 1"]
    masks = np.array([tifffile.imread(tmp_path / f"res/mask00{t}.tif") for t in range(9)])
    expected = np.where(tracked.labels <= 4, tracked.labels, 0)
    expected[3] *= 5
    assert masks.dtype == np.uint16
    np.testing.assert_array_equal(masks, expected)


def test_another_programs_challenge_folder(tmp_path):
    (folder := tmp_path / "01_GT/TRA").mkdir(parents=True)
    (folder / "man_track.txt").write_bytes(b"9 0 0 0\r\n4 2 2 9\r\n\r\n2 3 3 4\r\n3 3 3 4\r\n")
    for t, row in enumerate([[9, 9], [0, 0], [0, 4], [2, 3]]):
        tifffile.imwrite(folder / f"man_track{t:03}.tif", np.array([row], np.uint16))
    for path in (folder.parent, folder, folder / "man_track.txt"):
        table = ms.read_tracks(path)[["track_id", "t", "x", "parent_track_id"]].fillna(0)
        assert table.to_numpy().tolist() == [
            [2, 3, 0, 9],
            [3, 3, 1, 9],
            [9, 0, 0.5, 0],
            [9, 2, 1, 0],
        ]
    (folder / "man_track003.tif").unlink()
    with pytest.raises(ms.InputError, match="label 2 from frame 3, and no mask"):
        ms.read_tracks(folder)


def test_more_labels_than_16_bits_hold(tmp_path, caplog):
    labels = np.arange(1, 2**16 + 1, dtype=np.uint32).reshape(1, 256, 256)
    table = pd.DataFrame({"track_id": labels.ravel(), "t": 0, "y": 0, "x": 0})
    ms.write_tracks(tmp_path / "res", table, labels=labels)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "res/mask000.tif"), labels[0])
    assert "do not fit in 16 bits" in caplog.text


@pytest.mark.parametrize("name", FORMATS)
def test_replaces_only_when_asked(tmp_path, name):
    tracked = lineages()
    ms.write_tracks(tmp_path / name, tracked)
    fewer = ms.Lineages(tracked.labels, tracked.tracks[:2])
    with pytest.raises(ms.InputError, match="already exists"):
        ms.write_tracks(tmp_path / name, fewer)
    ms.write_tracks(tmp_path / name, fewer, overwrite=True)
    assert len(ms.read_tracks(tmp_path / name)) == 2


def test_refusals_leave_nothing(tmp_path):
    tracked = lineages()
    for name, tracks, message in [
        ("a.json", tracked, "end the name in .csv"),
        ("res", tracked.tracks, "needs the tracks' labels"),
        ("res", ms.Lineages(tracked.labels[::-1], tracked.tracks), "has no object"),
        ("res", ms.Lineages(tracked.labels[:3], tracked.tracks), "end at frame 2"),
        ("res", ms.Lineages(tracked.labels[0], tracked.tracks), "axes TYX"),
        ("a.xml", tracked.tracks.assign(**{"\x01": 1}), "control character"),
    ]:
        with pytest.raises(ms.InputError, match=message):
            ms.write_tracks(tmp_path / name, tracks)
    assert not list(tmp_path.iterdir())
    ms.write_tracks(tmp_path / "res", tracked)
    (tmp_path / "res/notes.txt").write_text("mine")
    with pytest.raises(ms.InputError, match="never replaced"):
        ms.write_tracks(tmp_path / "res", tracked, overwrite=True)


def test_naming_columns_keeps_the_calibration_only_of_the_same_positions(tmp_path):
    ms.write_tracks(tmp_path / "a.csv", lineages().tracks[:3].assign(cell=9, far=1.0))
    renamed = ms.read_tracks(tmp_path / "a.csv", columns={"track_id": "Cell"})
    assert (set(renamed["track_id"]), scale_of_tracks(renamed).spacing) == ({9}, (0.5, 0.25))
    assert scale_of_tracks(ms.read_tracks(tmp_path / "a.csv", columns={"x": "far"})).units is None


def test_a_later_record_is_refused(tmp_path):
    ms.write_tracks(tmp_path / "a.csv", lineages())
    record = json.loads((tmp_path / "a.csv.json").read_text())
    (tmp_path / "a.csv.json").write_text(json.dumps(record | {"format": 2}))
    with pytest.raises(ms.InputError, match="upgrade"):
        ms.read_tracks(tmp_path / "a.csv")


def test_a_header_in_another_case_keeps_the_calibration(tmp_path):
    path, tracks = tmp_path / "a.csv", lineages().tracks
    ms.write_tracks(path, tracks)
    header, rows = path.read_text("utf-8").split("\n", 1)
    path.write_text(f"{header.replace('_', ' ').title()}\n{rows}", "utf-8")
    read = ms.read_tracks(path)
    assert_same_tracks(read, tracks)
    assert scale_of_tracks(read) == scale_of_tracks(tracks)
