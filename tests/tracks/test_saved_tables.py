"""Tables as spreadsheets, Fiji and Windows programs save them."""

import numpy as np
import pandas as pd
import pytest

import napari_meanshift as ms
from napari_meanshift.io.points import read_points

MOVIE = ms.Image.of(np.zeros((4, 64, 64)), "TYX")
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]


@pytest.fixture
def save(tmp_path):
    def write(*lines, encoding="utf-8", name="table.csv"):
        (tmp_path / name).write_bytes("\r\n".join(lines).encode(encoding))
        return tmp_path / name

    return write


def track(name, row="{name},{t},{y},7"):
    return [row.format(name=name, t=t, y=10 + 2 * t) for t in range(3)]


@pytest.mark.parametrize("names", [(1, 2, 3), ("a", "b", "c")])
@pytest.mark.parametrize(
    "foot",
    [
        ["Mean,1,12,7"],
        ["Total,9,108,63"],
        ["Mean:,1,12,7", "SD,0.87,1.7,0", "Min,0,10,7", "MAX,2,14,7", "n,9,9,9"],
        ["", "Grand Total,,108,63"],
        ["Average (all),1,12,7", "Std. Dev.,0.87,1.7,0"],
        ["Mittelwert,1,12,7"],
        [",Sum,108,63"],
    ],
)
def test_summary_rows_are_no_tracks(save, names, foot):
    rows = ["track,t,y,x", *(row for name in names for row in track(name))]
    clean, tracks = ms.read_tracks(save(*rows)), ms.read_tracks(save(*rows, *foot))
    pd.testing.assert_frame_equal(tracks, clean)
    assert tracks.attrs["skipped_rows"] == len([*filter(None, foot)])


@pytest.mark.parametrize("names", [(1, 2), ("a", "b")])
@pytest.mark.parametrize("label", ["Mean", "{} Total"])
def test_nor_are_those_above_and_between_the_tracks(save, names, label):
    rows = [row for name in names for row in (*track(name), f"{label.format(name)},1,12,7")]
    tracks = ms.read_tracks(save("track,t,y,x", "Total,6,72,42", *rows, "Mean,1,12,7"))
    assert tracks["track_id"].tolist() == np.repeat(names, 3).tolist()


def test_a_summary_may_be_named_in_any_column_and_below_numbers_in_any_language(save):
    rows = [*track(1, "{t};{y},5;7;{name}"), *track(2, "{t};{y},5;7;{name}")]
    for foot in ("Mean;12,5;7;1,5", "1;12,5;7;Mean", "1;12,5;7;平均"):
        tracks = ms.read_tracks(save("t;y;x;track", *rows, foot))
        assert tracks[["track_id", "y"]].to_numpy().tolist()[2:4] == [[1, 14.5], [2, 10.5]]
        assert len(tracks) == 6


@pytest.mark.parametrize(
    ("other", "order"), [("Anna", range(6)), ("1", range(6)), ("Anna", [0, 3, 1, 4, 2, 5])]
)
def test_a_track_called_max_and_a_remark_are_no_summaries(save, other, order):
    rows = np.array([*track(other), *track("Max")])[order].tolist()
    rows[-1] += ",total loss of signal"
    assert len(ms.read_tracks(save("track,t,y,x,remark", *rows))) == 6


def test_summary_rows_are_no_points(save):
    rows = [" ,Label,X,Y", "1,,10.5,20", "2,,30.5,40"]
    foot = ["3,Mean,20.5,30", "4,SD,14.1,14.1", "5,Min,10.5,20", "6,Max,30.5,40"]
    assert read_points(save(*rows, *foot), MOVIE)[0].tolist() == [[0, 20, 10.5], [0, 40, 30.5]]
    assert len(read_points(save("t,y,x", "0,1,2", "0,3,4", "Mean,2,3"), MOVIE)[0]) == 2
    named = ["name,y,x", "Max,1,2", "MAX_a.tif,3,4", "Eve,5,6"]
    assert len(read_points(save(*named, "Total,9,12"), MOVIE)[0]) == 3


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("length", [0, 30_000])
def test_encodings(save, encoding, length):
    rows = [f"a,{t},1.5,2.5" for t in range(length)]
    header = ["BMP4 at 37 °C", "track,t,y (µm),x (µm)"]
    tracks = ms.read_tracks(save(*header, *rows, "Zelle ä,0,1,2", encoding=encoding))
    assert (tracks["track_id"][0], tracks.attrs["units"]) == ("Zelle ä", "micrometer")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_one_micro_sign_is_enough(save, encoding):
    movie = ms.Image.of(MOVIE, spacing="0.5,0.5um")
    assert read_points(save("y,x (µm)", "1,2", encoding=encoding), movie)[0].tolist() == [[0, 1, 4]]
    with pytest.raises(ms.InputError, match="Fiji does not say"):
        read_points(save(" ,X,Y", "1,2,3", encoding=encoding), movie)
    xml = '<Tracks spaceUnits="µm"><particle><detection t="0" x="1" y="2"/></particle></Tracks>'
    path = save('<?xml version="1.0" encoding="UTF-8"?>', xml, encoding=encoding, name="t.xml")
    assert ms.read_tracks(path).attrs["units"] == "micrometer"


def test_what_cannot_be_decoded_is_refused(save):
    with pytest.raises(ms.InputError, match="cannot be read as text"):
        ms.read_tracks(save("PK\x03\x04\x14\0\0\0\x08\0", name="tracks.xlsx"))
    with pytest.raises(ms.InputError, match="unknown unit"):
        read_points(save("y (μm),x (μm)", "1,2", encoding="cp932"), MOVIE)


@pytest.mark.parametrize("unit", ["s", "Seconds", "msec", "minutes", "hr", "days"])
def test_whole_times_with_a_unit_are_no_frames(save, unit):
    tracks = ms.read_tracks(save(f"track,time ({unit}),y,x", "1,0,1,1", "1,30,2,2", "1,60,3,3"))
    assert (tracks["t"].tolist(), tracks.attrs["time_step"]) == ([0, 1, 2], 30)
