"""Corrections keep a track table valid, whatever is asked."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from napari_meanshift import InputError
from napari_meanshift.lineages.corrected_labels import CorrectedLabels
from napari_meanshift.lineages.editing import TrackEditor
from napari_meanshift.lineages.tree_layout import lineage_tree

# By track: its frames, its mother and its founder. Track 6 has a gap.
FAMILY = {
    1: (range(3), None, 1),
    2: (range(3, 6), 1, 1),
    3: (range(3, 9), 1, 1),
    4: (range(6, 9), 2, 1),
    5: (range(6, 9), 2, 1),
    6: ([0, 1, 2, 4, 5, 6, 7, 8], None, 6),
    7: (range(4), None, 7),
    8: (range(5, 9), None, 8),
}


def table_of(family):
    """`x` is the original track, so that each cell can be told after any correction."""
    rows = [
        (track, t, 0.0, float(track), founder, mother)
        for track, (frames, mother, founder) in family.items()
        for t in frames
    ]
    table = pd.DataFrame(rows, columns=["track_id", "t", "y", "x", "lineage_id", "parent_track_id"])
    table["parent_track_id"] = table["parent_track_id"].astype("Int64")
    table["confidence"] = np.linspace(0.9, 0.1, len(table))
    table.attrs["napari_meanshift"] = {"source": {}}
    return table


TABLE = table_of(FAMILY)
LABELS = np.zeros((9, 1, 10), np.uint32)
LABELS[TABLE["t"], 0, TABLE["track_id"]] = TABLE["track_id"]


def cell(track, t):
    return int(TABLE.index[(TABLE["track_id"] == track) & (TABLE["t"] == t)][0])


def spans(editor):
    """The first frame, last frame and mother of each track."""
    tracks = editor.pedigree.table().fillna(0).groupby("track_id")
    return {k: (v["t"].min(), v["t"].max(), v["parent_track_id"].iloc[0]) for k, v in tracks}


def changes(editor):
    before, after = spans(TrackEditor(TABLE)), spans(editor)
    return {k: after.get(k) for k in before | after if before.get(k) != after.get(k)}


@pytest.mark.parametrize(
    ("action", "cells", "expected"),
    [
        ("cut", [(2, 4)], {2: (3, 3, 1), 9: (4, 5, 0), 4: (6, 8, 9), 5: (6, 8, 9)}),
        ("cut", [(4, 6)], {2: (3, 8, 1), 4: (6, 8, 0), 5: None}),
        ("join", [(8, 7), (7, 1)], {7: (0, 8, 0), 8: None}),
        ("join", [(2, 5), (5, 6)], {2: (3, 8, 1), 4: (6, 8, 0), 5: None}),
        ("join", [(7, 3), (6, 4)], {6: (0, 2, 0), 7: (0, 8, 0)}),
        ("join", [(2, 3), (4, 7)], {2: (3, 8, 1), 4: None, 5: (6, 8, 0)}),
        ("divide", [(6, 8), (6, 0), (8, 8)], {6: (0, 4, 0), 8: (5, 8, 6), 9: (5, 8, 6)}),
        ("divide", [(7, 3), (6, 4), (8, 5)], {6: (0, 2, 0), 8: (5, 8, 7), 9: (4, 8, 7)}),
        ("delete", [(2, 4)], {1: (0, 8, 0), 2: None, 3: None, 4: (6, 8, 0), 5: (6, 8, 0)}),
    ],
)
def test_a_correction_changes_these_tracks_and_no_others(action, cells, expected):
    editor = TrackEditor(TABLE)
    getattr(editor, action)(*(cell(*each) for each in cells))
    assert changes(editor) == expected


def test_two_joins_swap_two_tracks_and_the_loose_end_between_them_is_most_doubtful():
    editor = TrackEditor(TABLE)
    editor.join(cell(3, 6), cell(6, 7))
    assert editor.pedigree.most_doubtful(1).tolist() == [cell(3, 7)]
    editor.join(cell(6, 6), cell(3, 7))
    assert changes(editor) == {}
    table = editor.pedigree.table()
    assert table.loc[table["track_id"] == 3, "x"].tolist() == [3, 3, 3, 3, 6, 6]
    assert not {cell(3, 7), cell(6, 7)} & set(editor.pedigree.most_doubtful(99))


def test_an_accepted_link_leaves_the_doubtful_ones():
    editor, last = TrackEditor(TABLE), len(TABLE) - 1
    assert editor.pedigree.most_doubtful(2).tolist() == [last, last - 1]
    editor.accept(last)
    assert editor.pedigree.most_doubtful(2).tolist() == [last - 1, last - 2]


@pytest.mark.parametrize(
    ("action", "cells", "message"),
    [
        ("cut", [(8, 5)], "no link to cut"),
        ("join", [(6, 0), (6, 5)], "in track 6 already"),
        ("join", [(6, 1), (7, 1)], "same frame"),
        ("divide", [(6, 1), (7, 1), (3, 4)], "two daughters later"),
        ("divide", [(7, 1), (8, 5), (8, 6)], "Both daughters are track 8"),
        ("divide", [(1, 0), (2, 4), (3, 8)], "marked already"),
        ("undo", [], "nothing to undo"),
        ("redo", [], "nothing to redo"),
    ],
)
def test_what_is_impossible_is_refused(action, cells, message):
    with pytest.raises(InputError, match=message):
        getattr(TrackEditor(TABLE), action)(*(cell(*each) for each in cells))


def assert_valid(table):
    assert table.dtypes.equals(TABLE.dtypes)
    keys = list(zip(table["track_id"], table["t"], strict=True))
    assert keys == sorted(set(keys))
    tracks = {}
    for row in table.fillna(0).itertuples():
        tracks.setdefault(row.track_id, []).append(row)
    mothers = [rows[0].parent_track_id for rows in tracks.values()]
    for track, rows in tracks.items():
        ((mother, founder),) = {(row.parent_track_id, row.lineage_id) for row in rows}
        assert founder == (tracks[mother][0].lineage_id if mother else track)
        assert not mother or tracks[mother][-1].t < rows[0].t
        assert mothers.count(track) in (0, 2)


N_CELLS = {"cut": 1, "join": 2, "divide": 3, "delete": 1, "accept": 1, "undo": 0, "redo": 0}
CELLS = st.permutations(range(len(TABLE))).map(lambda cells: cells[:3])
REQUESTS = st.tuples(st.sampled_from([*N_CELLS, "join", "divide", "divide"]), CELLS)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(REQUESTS, min_size=6, max_size=14))
@example([("divide", [cell(4, 6), cell(1, 1), cell(1, 2)])])
@example([("divide", [cell(7, 0), cell(1, 1), cell(3, 5)])])
def test_any_corrections_leave_a_valid_table_and_can_be_taken_back(requests):
    editor = TrackEditor(TABLE)
    for action, cells in requests:
        before, cells = editor.pedigree, cells[: N_CELLS[action]]
        try:
            getattr(editor, action)(*cells)
        except InputError:
            assert editor.pedigree is before
            continue
        after, table = editor.pedigree, editor.pedigree.table()
        assert_valid(table)
        assert table.attrs["napari_meanshift"]["source"].get("corrected", False) == editor.can_undo
        expected = np.zeros_like(LABELS)
        expected[table["t"], 0, table["x"].astype(int)] = table["track_id"]
        np.testing.assert_array_equal(CorrectedLabels(LABELS, 0, after)[...], expected)
        if cells:
            is_apart = ~np.isin(before.founders[before.track], before.founders[before.track[cells]])
            np.testing.assert_array_equal(after.track[is_apart], before.track[is_apart])
        if action == "join":
            assert after.track[cells[0]] == after.track[cells[1]]
        if action == "divide":
            mother, *daughters = after.track[sorted(cells, key=after.frame.__getitem__)]
            assert after.mothers[daughters].tolist() == [mother, mother]
        if action != "delete" and cells:
            np.testing.assert_array_equal(after.track > 0, before.track > 0)

    final, steps = editor.pedigree.table(), 0
    while editor.can_undo:
        editor.undo()
        steps += 1
    pd.testing.assert_frame_equal(editor.pedigree.table(), TABLE)
    np.testing.assert_array_equal(editor.pedigree.previous, TrackEditor(TABLE).pedigree.previous)
    for _ in range(steps):
        editor.redo()
    pd.testing.assert_frame_equal(editor.pedigree.table(), final)


@pytest.mark.parametrize("box", [np.s_[0, 4], np.s_[:, 2:7, 1:], np.s_[0, 5, 2], np.s_[..., 2]])
def test_corrected_labels_are_right_in_any_box_with_time_on_any_axis(box):
    editor = TrackEditor(TABLE)
    editor.cut(cell(2, 4))
    expected = LABELS.copy()
    expected[4:6, 0, 2] = 9
    labels = CorrectedLabels(LABELS.swapaxes(0, 1), 1, editor.pedigree)
    np.testing.assert_array_equal(labels[box], expected.swapaxes(0, 1)[box])
    assert LABELS.max() == 8


def test_a_tree_has_each_mother_between_her_daughters():
    tree = lineage_tree(TrackEditor(TABLE).pedigree, 5)
    assert tree["level"].to_dict() == {1: 1.25, 2: 0.5, 3: 2, 4: 0, 5: 1}
    assert tree.loc[2, ["first", "last", "mother"]].tolist() == [3, 5, 1]
