import pandas as pd
import pytest

from napari_meanshift import InputError, read_tracks
from napari_meanshift.io.tables import read_table, record_path, write_table
from napari_meanshift.io.tracks_table import scale_of_tracks

CLEAN = "track_id,t,y,x\n1,0,1.5,2.25\n1,1,2.5,3.25\n2,0,7.5,8.75\n"
ROWS = [[1, 0, 1.5, 2.25], [1, 1, 2.5, 3.25], [2, 0, 7.5, 8.75]]
# Spot 11 divides into 12 and 13.
SPOTS = [(10, 0, 0, 1), (11, 0, 1, 2), (12, 0, 2, 3), (13, 0, 2, 9), (14, 0, 3, 4), (20, 5, 0, 1)]
SPOTS += [(21, 5, 1, 1)]
EDGES = [(10, 11), (12, 11), (11, 13), (12, 14), (20, 21)]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="tracks.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize(
    ("name", "rows", "tracks", "last_frame", "units"),
    [
        ("trackmate_spots.csv", 9343, 73, 180, None),
        ("trackmate_FakeTracks.xml", 84, 6, 49, "micrometer"),
        ("imaris_tcells_Position.csv", 29535, 321, 612, "micrometer"),
        ("motile_hela.csv", 8601, 263, 91, None),
        ("trackpy_linked.csv", 215, 43, 4, None),
        ("napari_points.csv", 4, 2, 1, None),
    ],
)
def test_real_exports(data, name, rows, tracks, last_frame, units):
    table = read_tracks(data / "track_files" / name)
    assert (len(table), table["track_id"].nunique()) == (rows, tracks)
    assert (table["t"].min(), table["t"].max(), table.attrs["units"]) == (0, last_frame, units)
    assert ("z" in table) == name.startswith("imaris")


def test_detections_without_ids_are_refused(data):
    with pytest.raises(InputError, match="No track ids"):
        read_tracks(data / "track_files/btrack_input_detections.csv")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n") + ",,,,\n",
        "sep=,\nMy tracks, as of Monday\n\n" + CLEAN.upper().replace("\n1,1", "\n\n1,1"),
        CLEAN.replace("track_id,t,y,x", "Track ID,Frame,Y (µm),X (µm)\n,,(µm),(µm)"),
        CLEAN.replace("track_id", "ID").replace(",", " "),
        CLEAN.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.000e+00,"),
        "track_id;t;y;x\n1,0;0;1,5;2,25\n1,0;1;2,5;3,25\n2,0;0;7,5;8,75\n",
        CLEAN + ",1,5,5\n2,1,,\n",
        "track_id,t_s,y_um,x_um\n1,0,1.5,2.25\n1,24,2.5,3.25\n2,0,7.5,8.75\n",
    ],
)
def test_spreadsheet_forms(saved, text):
    assert read_tracks(saved(text))[["track_id", "t", "y", "x"]].to_numpy().tolist() == ROWS


@pytest.mark.parametrize("ids", [["007", "7"], [2**62, 2**62 + 1], ["1.1", "1.10"], ["=1+1", "b"]])
def test_ids_stay_as_they_are(saved, ids):
    path = saved(lines("track_id,t,y,x", [(name, 0, 1, 1) for name in [*ids, ""]]))
    table = read_tracks(path)
    assert (table["track_id"].tolist(), table.attrs["skipped_rows"]) == (ids, 1)


def test_columns_can_be_named(saved):
    path = saved("cell,t,y,x (px),x (um)\n1,0,1,10,5\n")
    with pytest.raises(InputError, match="could mean the same"):
        read_tracks(path, columns={"track_id": "cell"})
    table = read_tracks(path, columns={"track_id": "Cell", "x": "x (um)"})
    assert (table["x"].tolist(), table.attrs["units"]) == ([5], "micrometer")


def assert_divides(table):
    tracks = table.groupby("track_id").agg(
        spots=("x", list), lineage=("lineage_id", "first"), parent=("parent_track_id", "first")
    )
    assert tracks.fillna(-1).to_dict("split")["data"] == [
        [[1, 2], 0, -1],
        [[1, 1], 5, -1],
        [[3, 4], 0, 0],
        [[9], 0, 0],
    ]


def test_divisions_need_and_use_the_edges_file(saved):
    header = "ID,TRACK_ID,FRAME,POSITION_X,POSITION_Y"
    path = saved(lines(header, [(*spot, 0) for spot in SPOTS]), "run_spots.csv")
    with pytest.raises(InputError, match=r"run_edges\.csv"):
        read_tracks(path)
    with pytest.raises(InputError, match="do not join"):
        read_tracks(path, edges=saved(lines("SPOT_SOURCE_ID,SPOT_TARGET_ID", EDGES[:2])))
    saved(lines("SPOT_SOURCE_ID,SPOT_TARGET_ID\nSource,Target", EDGES), "run_edges.csv")
    assert_divides(read_tracks(path))


def test_divisions_in_xml(saved):
    spots = "".join(
        f'<Spot ID="{spot}" FRAME="{t}" POSITION_X="{x}" POSITION_Y="0" POSITION_Z="0"/>'
        for spot, _, t, x in SPOTS
    )
    edges = [f'<Edge SPOT_SOURCE_ID="{a}" SPOT_TARGET_ID="{b}"/>' for a, b in EDGES]
    tracks = (
        f'<Track TRACK_ID="0">{"".join(edges[:4])}</Track><Track TRACK_ID="5">{edges[4]}</Track>'
    )
    assert_divides(
        read_tracks(saved(f"<TrackMate><Model>{spots}{tracks}</Model></TrackMate>", "a.XML"))
    )


@pytest.mark.parametrize(
    "text",
    [
        "t,y,x,id,parent_id,track_id\n0,1,1,8,,1\n1,1,1,9,8,2\n1,2,2,10,8,3\n",
        "ID t x y z parent\n1 0 1 1 0 1\n2 1 1 1 0 1\n3 1 2 2 0 1\n3 2 2 2 0 1\n",
    ],
    ids=["motile", "btrack"],
)
def test_parents_of_split_tracks(saved, text):
    tracks = read_tracks(saved(text)).drop_duplicates("track_id")
    assert tracks["parent_track_id"].fillna(0).tolist() == [0, 1, 1]
    assert tracks["lineage_id"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("track_id,t,y,x\n", "no rows"),
        (CLEAN.replace("2.5", "about 2.5"), "'about 2.5' at line 3"),
        (CLEAN.replace(".", ","), "more cells"),
        (CLEAN + "2,0,1,1\n", "Track 2 has two positions in frame 0"),
        (CLEAN + "2,,1,1\n", "empty at line 5"),
        ("track_id,t,y,x\n,0,1,1\n", "has a track id"),
        ("track_id,t,y,x\n1,0,1,1\n1,1,1,1\n1,2.45,1,1\n1,3,1,1\n1,4.7,1,1\n", "evenly"),
    ],
)
def test_names_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_tracks(saved(text))


def test_written_text_stays_text_and_reads_back(tmp_path):
    table = pd.DataFrame(
        {"=name": ["=1+1", "@a", "-b", "'=c", "plain"], "value": [-1.5, 0, 1, 2, 3]}
    )
    path = tmp_path / "table.csv"
    write_table(table, path, record={"format": 1})
    assert path.read_text().splitlines()[:3] == ["'=name,value", "'=1+1,-1.5", "'@a,0.0"]
    assert read_table(path).to_dict("list") == table.to_dict("list")
    assert '"format": 1' in record_path(path).read_text()
    with pytest.raises(InputError, match="already exists"):
        write_table(table, path)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("track_id,t (min),y (um),x (um)\n1,0,1,1\n1,2.5,1,1\n", "a.csv"),
        (
            "TRACK_ID,FRAME,POSITION_T,POSITION_Y,POSITION_X\n,,(min),(µm),(µm)\n"
            "1,1,2.5,1,1\n1,3,7.5,1,1\n",
            "a.csv",
        ),
        (
            '<Tracks spaceUnits="micron" frameInterval="2.5" timeUnits="min"><particle>'
            '<detection t="0" x="1" y="1" z="0"/></particle></Tracks>',
            "a.xml",
        ),
    ],
)
def test_the_time_scale_is_kept(saved, text, name):
    assert scale_of_tracks(read_tracks(saved(text, name))) == ((1, 1), "micrometer", 2.5, "minute")
