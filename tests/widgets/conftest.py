"""A real viewer for the widgets' tests, which need a display: run them under `xvfb-run -a`."""

import os
import sys
import threading

import pytest

from napari_meanshift.widgets.parts.runner import THREAD_NAME

PATIENCE_MS = 180_000


@pytest.fixture
def viewer(request):
    """A viewer on screen. The test fails if a worker outlives it for long."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("a viewer needs a display: use xvfb-run -a")
    viewer = request.getfixturevalue("make_napari_viewer")(show=True)
    viewer.window.resize(1100, 750)
    yield viewer
    for widget in viewer.window.dock_widgets.values():
        if hasattr(widget, "shut_down") and not widget.is_closed:
            widget.shut_down()
    request.getfixturevalue("qtbot").waitUntil(lambda: not workers(), timeout=PATIENCE_MS)


@pytest.fixture
def dock(viewer):
    """`dock(PanelClass)` opens a panel in the viewer."""

    def open_panel(kind):
        panel = kind(viewer)
        viewer.window.add_dock_widget(panel, name=kind.__name__)
        return panel

    return open_panel


@pytest.fixture
def press(qtbot):
    """`press(panel, button)` clicks it with the mouse, and waits until the panel is idle."""
    from qtpy.QtCore import Qt

    def click_and_wait(panel, button, wait=True):
        qtbot.mouseClick(button.native, Qt.MouseButton.LeftButton)
        if wait:
            qtbot.waitUntil(lambda: panel.is_idle, timeout=PATIENCE_MS)

    return click_and_wait


def workers():
    return [thread for thread in threading.enumerate() if thread.name == THREAD_NAME]
