"""An operation that is declared once, in `toy.py`, runs from every front with one answer."""

import shlex
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QApplication
from typer.testing import CliRunner
from widgets.scene import blobs, settle
from widgets.toy import Bright, bright

import napari_meanshift as ms
from napari_meanshift.cli.image_commands import command_for
from napari_meanshift.core.record import RECORD_KEY
from napari_meanshift.widgets.images.image_panel import ImagePanel

IMAGE, CELLS = blobs((40, 50)), np.repeat([3, 8], 25) * np.ones((40, 1), np.uint8)
EXPECTED = CELLS * (IMAGE.mean() < IMAGE)


class BrightWidget(ImagePanel):
    operation = Bright()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ms.write_image("in/a.ome.tif", IMAGE, spacing="0.5,0.5um")
    ms.write_image("cells/a.ome.tif", CELLS)


def run_command(*words):
    app = typer.Typer()
    app.command()(command_for(Bright()))
    outcome = CliRunner().invoke(app, words, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.output


def assert_is_the_result(path):
    result = ms.open_image(path)
    assert_array_equal(result.data, EXPECTED)
    assert (result.spacing, result.units, result.is_labels) == ((0.5, 0.5), "micrometer", True)
    assert result.record["operation"] == "bright"
    assert result.record["parameters"] == {"cutoff": pytest.approx(IMAGE.mean())}


def test_from_python():
    assert_array_equal(bright(IMAGE, cells=CELLS, chunks=16), EXPECTED)
    bright(ms.open_image("in/a.ome.tif"), cells=CELLS, out="out.zarr")
    assert_is_the_result("out.zarr")
    with pytest.raises(ms.InputError, match="cutoff must be a number"):
        bright(IMAGE, "high", cells=CELLS)


def test_from_the_command_line():
    assert "Pixels above this value" in run_command("--help")
    run_command("in/a.ome.tif", "-o", "out.tif", "--cells", "cells/a.ome.tif", "--table", "t.csv")
    assert_is_the_result("out.tif")
    assert pd.read_csv("t.csv")["area"].sum() == np.count_nonzero(EXPECTED) / 4


def test_in_a_batch():
    ms.write_image("in/b.tif", IMAGE[::-1], spacing="0.5,0.5um")
    summary = ms.run_batch(Bright(), "in", "out", cells="cells")
    assert summary["status"].tolist() == ["done", "failed"]
    assert "b.tif does not exist" in summary["error"][1]
    assert_is_the_result("out/a.ome.tif")


def test_in_a_panel(viewer, dock, press, qtbot):
    viewer.open("in/a.ome.tif", plugin="napari-meanshift")
    cells = viewer.add_labels(CELLS, scale=(0.5, 0.5), units="µm")
    panel = dock(BrightWidget)
    panel.inputs.further["cells"].value = cells
    viewer.scene.camera.zoom = 2
    settle(qtbot, panel)
    panel.preview.switch.value = True
    settle(qtbot, panel)
    assert_array_equal(viewer.layers[-1].data, EXPECTED)

    press(panel, panel.run_button)
    settle(qtbot, panel)
    assert viewer.layers[-1].metadata[RECORD_KEY]["operation"] == "bright"
    assert panel.form.controls["cutoff"].estimate == pytest.approx(IMAGE.mean())
    panel.exporting.save_layer(Path("saved.tif"))
    settle(qtbot, panel)
    assert_is_the_result("saved.tif")
    press(panel, panel.exporting.command_button)
    run_command(*shlex.split(QApplication.clipboard().text())[2:])
    assert_is_the_result("a-bright.ome.tif")
