"""The Track panel, driven with the mouse in a real viewer."""

import shlex
from copy import deepcopy
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QApplication
from scipy import ndimage
from typer.testing import CliRunner
from widgets.scene import click, settle

import napari_meanshift as ms
from napari_meanshift.cli.app import app
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.lineages.track_operation import TRACKING
from napari_meanshift.widgets.tracking import tracked_movie
from napari_meanshift.widgets.tracking.track_panel import TrackWidget

FRAMES, ROWS = 6, (15, 40, 65)
FORK = [(2, 3), (1, 4), (2, 4)]
"""The cells and frames of a division to mark."""


def place(cell, t):
    return t, ROWS[cell], 20 + 2 * t


def three_cells():
    """Discs that move side by side, under other numbers in each frame."""
    y, x = np.indices((80, 70))
    labels = np.zeros((FRAMES, 80, 70), np.uint16)
    for cell, t in np.ndindex(3, FRAMES):
        _, row, column = place(cell, t)
        labels[t, np.hypot(y - row, x - column) < 7] = 1 + (cell + t) % 3
    return labels


LABELS = three_cells()
NOISE = np.random.default_rng(0).normal(100, 3, LABELS.shape)
MOVIE = (ndimage.gaussian_filter(200.0 * (LABELS > 0), (0, 1, 1)) + NOISE).astype(np.uint16)


@pytest.fixture
def doubtful(monkeypatch):
    """The links into frame 3 are in doubt, the most so at the top, and no others are."""
    apply = TRACKING.apply

    def with_doubts(*arguments):
        result = apply(*arguments)
        table = result.tracks
        confidence = (table["y"] / 100).where(table["t"] == 3, 1.0)
        return replace(result, tracks=table.assign(confidence=confidence))

    monkeypatch.setattr(TRACKING, "apply", with_doubts)


@pytest.fixture
def panel(viewer, dock, press, doubtful):
    """After a run on a lazy, scaled and shifted movie with its labels."""
    where = {"scale": (1, 0.5, 0.5), "translate": (0, 30, -8), "units": (None, "um", "um")}
    viewer.add_image(da.from_array(MOVIE, (1, 80, 70)), name="movie", **where)
    labels = viewer.add_labels(LABELS, name="cells", **where)
    panel = dock(TrackWidget)
    panel.inputs.further["labels"].value = labels
    press(panel, panel.run_button)
    assert panel.status.text == "3 tracks, 0 divisions."
    return panel


@pytest.fixture
def pick(qtbot, viewer):
    def click_cell(panel, cell, t):
        viewer.dims.set_current_step(0, t)
        click(qtbot, viewer, panel.focus.movie.labels, place(cell, t))

    return click_cell


def numbers(layer, cell):
    return [int(layer.data[place(cell, t)]) for t in range(FRAMES)]


def cell_of(movie, cell, t):
    return movie.pedigree.cell_at(t, numbers(movie.labels, cell)[t])


def test_a_movie_in_two_layers_is_previewed_and_tracked_as_by_the_function(
    viewer, dock, press, qtbot
):
    movie = np.stack([1000 - MOVIE, MOVIE])
    red, green = viewer.add_image(movie, channel_axis=0, name=["red", "green"])
    panel = dock(TrackWidget)
    assert panel.inputs.image.value is red
    panel.inputs.image.value = green
    panel.form.set({"diameter": 14})
    panel.preview.switch.value = True
    settle(qtbot, panel)
    assert len(np.unique(panel.preview.layers[0].data)) == 4

    press(panel, panel.run_button)
    expected = ms.track_objects(movie[::-1], 14, axes="CTYX", channels=0)
    np.testing.assert_array_equal(viewer.layers["green tracked"].data, expected.labels)
    table = panel.focus.movie.pedigree.table()
    assert list(table.columns[-2:]) == ["intensity_mean-green", "intensity_mean-red"]
    pd.testing.assert_frame_equal(table.set_axis(expected.tracks.columns, axis=1), expected.tracks)
    np.testing.assert_array_equal(
        viewer.layers["green tracks"].data, table[["track_id", "t", "y", "x"]]
    )
    panel.focus.go_to(0)
    legend = panel.checking.plot.figure.axes[1].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["green", "red"]


def test_clicks_swap_divide_cut_and_delete_and_all_is_undone(panel, press, pick):
    tools, movie = panel.checking.tools, panel.focus.movie
    top, middle, bottom = (numbers(movie.labels, cell)[0] for cell in range(3))
    before = np.asarray(movie.labels.data)
    press(panel, tools.cut_button)
    assert panel.status.text == "Click a cell in the canvas first."

    for one, other in [(0, 1), (1, 0)]:
        pick(panel, one, 1)
        press(panel, tools.join_button)
        pick(panel, other, 2)
    assert numbers(movie.labels, 0) == [top] * 2 + [middle] * 4
    assert numbers(movie.labels, 1) == [middle] * 2 + [top] * 4

    pick(panel, 1, 3)
    press(panel, tools.divide_button)
    pick(panel, 1, 4)
    pick(panel, 2, 4)
    daughters = [numbers(movie.labels, cell)[4] for cell in (1, 2)]
    assert movie.tracks.graph == {daughter: [top] for daughter in daughters}
    panel.checking.colours.value = "lineage"
    colours = movie.labels.colormap.map(np.array([top, *daughters, bottom]))
    assert (colours == colours[0]).all(axis=1).tolist() == [True, True, True, False]

    pick(panel, 2, 4)
    press(panel, tools.cut_button)
    assert (numbers(movie.labels, 1)[5], movie.tracks.graph) == (top, {})
    press(panel, tools.delete_button)
    assert numbers(movie.labels, 2) == [bottom] * 4 + [0] * 2
    assert movie.tracks.color_by == "lineage_id"
    assert all(layer.metadata[RECORD_KEY]["source"]["corrected"] for layer in movie.layers)

    for _ in range(5):
        press(panel, tools.undo_button)
    np.testing.assert_array_equal(movie.labels.data, before)
    assert not any("corrected" in layer.metadata[RECORD_KEY]["source"] for layer in movie.layers)
    press(panel, tools.redo_button)
    assert numbers(movie.labels, 1)[2] == top


def test_the_doubtful_links_and_the_tree_move_the_view(panel, viewer, press, qtbot):
    doubts, movie = panel.checking.doubts, panel.focus.movie

    def assert_at(cell, t):
        position = movie.labels.data_to_world(place(cell, t))
        assert viewer.dims.point[0] == t
        np.testing.assert_allclose(viewer.scene.camera.center[-2:], position[1:])
        np.testing.assert_allclose(panel.checking.rings.layer.data, [place(cell, t)])

    press(panel, doubts.next_button)
    assert_at(0, 3)
    press(panel, doubts.accept_button)
    assert_at(1, 3)
    press(panel, doubts.next_button)
    press(panel, doubts.previous_button)
    press(panel, panel.checking.tools.cut_button)
    press(panel, doubts.next_button)
    assert_at(2, 3)
    assert doubts.view.count() == 1
    assert doubts.view.item(0).text().endswith("goes on (65%)")

    panel.focus.correct(lambda editor: editor.divide(*(cell_of(movie, *x) for x in FORK)))
    canvas = panel.checking.plot.canvas
    qtbot.wait(20)
    canvas.draw()
    tree = canvas.figure.axes[0]
    lower = max((1, 2), key=lambda cell: numbers(movie.labels, cell)[5])
    x, y = tree.transData.transform((5, 1)) / canvas.devicePixelRatioF()
    qtbot.mouseClick(
        canvas, Qt.MouseButton.LeftButton, pos=QPoint(round(x), round(canvas.height() - y))
    )
    assert_at(lower, 5)
    (curve, _) = canvas.figure.axes[1].lines
    assert list(curve.get_xdata()) == list(range(FRAMES))


def test_every_saved_file_has_the_corrections(panel, press, tmp_path, monkeypatch):
    movie, saving = panel.focus.movie, panel.saving
    panel.focus.correct(lambda editor: editor.divide(*(cell_of(movie, *x) for x in FORK)))
    monkeypatch.setattr(TrackWidget, "ask_path", lambda *asked: tmp_path / asked[3])
    for kind in saving.kind.choices:
        saving.kind.value = kind
        press(panel, saving.button)
        assert panel.status.text.startswith("Saved")

    columns = ["track_id", "t", "parent_track_id"]
    for name in ("tracks.csv", "tracks.geff", "tracks.xml", "01_RES"):
        read = ms.read_tracks(tmp_path / name)[columns]
        pd.testing.assert_frame_equal(read, movie.pedigree.table()[columns], check_dtype=False)
    measures = pd.read_csv(tmp_path / "track-measures.csv")
    assert (measures["divides"].sum(), measures["length_unit"][0]) == (1, "micrometer")
    labels = ms.open_image(tmp_path / "tracked.ome.tif")
    np.testing.assert_array_equal(labels.data, movie.labels.data)
    assert (labels.axes, labels.spacing) == ("TYX", (0.5, 0.5))
    assert labels.record["source"]["corrected"]

    # The dialog asks about neither a folder, nor a name that gains its suffix afterwards.
    for kind, name in [("Tracks (GEFF)", "tracks.geff"), ("Tracks (CSV)", "tracks")]:
        saving.kind.value = kind
        monkeypatch.setattr(TrackWidget, "ask_path", lambda *_, name=name: tmp_path / name)
        press(panel, saving.button)
        assert "already exists" in panel.status.text


def test_corrections_outlast_a_new_run_the_panel_and_one_layer(
    panel, viewer, dock, press, qtbot, monkeypatch
):
    first = panel.focus.movie
    # So many rows that the Tracks layer waits to be asked.
    monkeypatch.setattr(tracked_movie, "MOST_ROWS_REDRAWN", 5)
    panel.focus.correct(lambda editor: editor.cut(cell_of(first, 0, 2)))
    assert (numbers(first.labels, 0)[2], first.tracks.data[:, 0].max()) == (4, 3)
    assert not panel.checking.redraw_button.native.isHidden()
    corrected = np.asarray(first.labels.data)
    assert not first.labels.editable
    data, state, _ = first.labels.as_layer_data_tuple()  # As Duplicate Layer does.
    duplicate = viewer.add_labels(deepcopy(data), **state | {"name": "copy"})
    duplicate.paint((0, 2, 2), 99)
    assert duplicate.data[0, 2, 2] == 99

    press(panel, panel.run_button)
    second = panel.focus.movie
    assert second is not first
    assert not first.labels.visible
    np.testing.assert_array_equal(first.labels.data, corrected)

    viewer.window.remove_dock_widget(panel.native)
    panel = dock(TrackWidget)
    assert panel.checking.result.choices == (first, second)
    for layer in (*second.layers, first.tracks):
        viewer.layers.remove(layer)
    assert panel.focus.movie is first
    press(panel, panel.cluster_button)
    cluster_panel = viewer.window.dock_widgets["Cluster Tracks (napari-meanshift)"]
    assert len(np.unique(cluster_panel.source.value.data[:, 0])) == 4

    viewer.layers.clear()
    qtbot.wait(20)
    assert panel.checking.native.isHidden()
    assert not panel.settings.content.native.isHidden()


def test_labels_alone_in_3d_and_their_copied_call(viewer, dock, press):
    labels = np.pad(np.stack([LABELS] * 3, axis=1), [(0, 0), (5, 1), (0, 0), (0, 0)])
    viewer.add_labels(labels, name="cells", scale=(1, 3, 1, 1))
    panel = dock(TrackWidget)
    assert panel.form.rows["diameter"].native.isHidden()
    press(panel, panel.run_button)
    expected = ms.track_objects(None, labels=labels, spacing=(3, 1, 1))
    np.testing.assert_array_equal(viewer.layers["cells tracked"].data, expected.labels)
    pd.testing.assert_frame_equal(panel.focus.movie.pedigree.table(), expected.tracks)
    panel.focus.go_to(2)
    assert viewer.dims.point[:2] == (2, 18)

    press(panel, panel.exporting.python_button)
    names = {"viewer": viewer}
    exec(QApplication.clipboard().text(), names)
    pd.testing.assert_frame_equal(names["result"].tracks, expected.tracks)


def test_plain_labels_fit_a_movie_with_a_pixel_size_and_channels(viewer, dock, press):
    movie = np.stack([MOVIE] * 2, axis=1)
    viewer.add_image(movie, scale=(1, 1, 0.5, 0.5), axis_labels=(*"tcyx",))
    panel = dock(TrackWidget)
    panel.inputs.further["labels"].value = viewer.add_labels(LABELS)
    press(panel, panel.run_button)
    expected = ms.track_objects(movie, labels=LABELS, axes="TCYX", spacing=(0.5, 0.5))
    pd.testing.assert_frame_equal(panel.focus.movie.pedigree.table(), expected.tracks)


def test_the_copied_command_gives_the_table_that_is_saved(
    viewer, dock, press, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, pixels in [("movie.ome.tif", np.stack([MOVIE] * 2, 1)), ("cells.ome.tif", LABELS)]:
        is_labels = pixels is LABELS
        axes = "TYX" if is_labels else "TCYX"
        ms.write_image(name, pixels, axes=axes, spacing="0.5,0.5um", is_labels=is_labels)
        viewer.open(tmp_path / name, plugin="napari-meanshift")
    panel = dock(TrackWidget)
    panel.inputs.further["labels"].value = cells = viewer.layers[-1]
    press(panel, panel.exporting.command_button)
    assert str(tmp_path / "cells.ome.tif") in QApplication.clipboard().text()

    corner = {"scale": cells.scale, "translate": (0, 14, 2), "units": cells.units}
    panel.inputs.region.value = viewer.add_labels(np.ones((FRAMES, 50, 60), np.uint8), **corner)
    press(panel, panel.run_button)
    monkeypatch.setattr(TrackWidget, "ask_path", lambda *asked: tmp_path / asked[3])
    press(panel, panel.saving.button)
    press(panel, panel.exporting.command_button)
    outcome = CliRunner().invoke(app, shlex.split(QApplication.clipboard().text())[1:])
    assert outcome.exit_code == 0, outcome.output
    saved = pd.read_csv("tracks.csv")
    pd.testing.assert_frame_equal(saved, pd.read_csv(next(tmp_path.glob("*_tracks.csv"))))
    assert set(saved["y"]) == set(ROWS[1:])


def test_what_cannot_be_tracked_gets_one_sentence(viewer, dock, press):
    image = viewer.add_image(MOVIE[0])
    panel = dock(TrackWidget)
    press(panel, panel.run_button)
    assert "has no time axis" in panel.status.text

    image.data = MOVIE
    panel.inputs.further["labels"].value = labels = viewer.add_labels(LABELS[:4])
    press(panel, panel.run_button)
    assert "does not fit the movie" in panel.status.text

    labels.data = np.zeros_like(LABELS)
    press(panel, panel.run_button)
    assert panel.status.text.startswith("No objects were found")
    assert len(viewer.layers) == 2
