"""Whatever happens in mid-run leaves no error, no stray layer and no thread."""

import gc
import threading
import weakref

import dask.array as da
import numpy as np
import pytest
from widgets.conftest import PATIENCE_MS, workers
from widgets.scene import RADII, blobs

from napari_meanshift.widgets.images.filter_panel import FilterWidget
from napari_meanshift.widgets.parts.panel import Panel


@pytest.fixture
def held_run(viewer, dock, press, qtbot):
    """A panel whose run waits for its pixels until `gate` is set."""
    gate, waiting = threading.Event(), threading.Event()

    def read(block):
        if workers() and not gate.is_set():
            waiting.set()
            gate.wait(60)
        return block

    volume = da.from_array(blobs((3, 40, 50)), 25).map_blocks(read, dtype=np.uint16)
    viewer.add_image(volume, contrast_limits=(0, 255))
    panel = dock(FilterWidget)
    panel.form.set(RADII)
    press(panel, panel.run_button, wait=False)
    qtbot.waitUntil(waiting.is_set, timeout=PATIENCE_MS)
    gate.set()  # The result can reach the panel only once the test lets Qt run again.
    return panel


def finish(qtbot):
    qtbot.waitUntil(lambda: not workers(), timeout=PATIENCE_MS)
    qtbot.wait(50)


@pytest.mark.parametrize("event", ["cancel", "remove", "change", "undock"])
def test_an_interrupted_run_adds_nothing(viewer, held_run, qtbot, event):
    if event == "cancel":
        held_run.status.cancel_button.native.click()
    elif event == "remove":
        viewer.layers.pop()
    elif event == "change":
        viewer.layers[0].data = blobs((20, 20))
    else:
        viewer.window.remove_dock_widget(held_run.native)
    finish(qtbot)

    assert len(viewer.layers) == (event != "remove")
    if event != "undock":
        assert {"cancel": "Cancelled"}.get(event, event) in held_run.status.text
        assert held_run.run_button.enabled


def test_switching_to_3d_does_not_disturb_a_run(viewer, held_run, qtbot):
    viewer.dims.ndisplay = 3
    finish(qtbot)
    assert viewer.layers[-1].name.endswith("filtered")


def test_closing_the_viewer_stops_the_run(viewer, held_run, qtbot):
    viewer.close()
    finish(qtbot)
    assert held_run.is_closed
    assert not viewer.layers


def test_a_newer_job_replaces_an_older_one(dock, qtbot):
    panel, finished = dock(Panel), []

    def endless(progress):
        while True:
            progress("compiling", 0, 1)
            threading.Event().wait(0.005)

    panel.run(endless, finished.append)
    qtbot.waitUntil(lambda: "Compiling" in panel.status.text, timeout=PATIENCE_MS)
    panel.run(lambda _: "never started", finished.append)
    panel.run(lambda _: "newest", finished.append)
    qtbot.waitUntil(lambda: panel.is_idle, timeout=PATIENCE_MS)
    assert finished == ["newest"]


def test_a_fault_is_reported_and_leaves_the_button_alive(dock, press, monkeypatch):
    from napari.utils.notifications import notification_manager

    def fail(_):
        raise RuntimeError("<b>broken</b>")

    reported = []
    monkeypatch.setattr(notification_manager, "dispatch", reported.append)
    panel = dock(Panel)
    button = panel.button("Run", "", lambda: panel.run(fail, print))
    press(panel, button)
    assert panel.status.text == "RuntimeError: <b>broken</b>"
    assert len(reported) == 1
    assert button.enabled


def test_a_closed_panel_is_collected_quietly(viewer, qtbot):
    viewer.add_image(blobs((20, 20)))
    panel = FilterWidget(viewer)
    viewer.window.add_dock_widget(panel)
    viewer.window.remove_dock_widget(panel.native)
    gone = weakref.ref(panel)
    del panel
    qtbot.wait(50)
    gc.collect()
    viewer.add_image(blobs((20, 20)))
    assert gone() is None
