"""What the image panels' tests share: small images, and a real mouse on the canvas."""

import shlex
import sys

import mslex
import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QApplication
from scipy import ndimage
from typer.testing import CliRunner
from widgets.conftest import PATIENCE_MS

import napari_meanshift as ms
from napari_meanshift.cli.app import app

RADII = {"spatial_radius": 3, "range_radius": 25}


def blobs(shape, seed=0):
    """Bright patches on a dark ground, with noise."""
    random = np.random.default_rng(seed)
    smooth = ndimage.gaussian_filter(random.normal(size=shape), 4)
    return (100 + 120 * (smooth > 0.4 * smooth.std()) + random.normal(0, 8, shape)).astype(
        np.uint16
    )


def settle(qtbot, panel):
    """Wait until the canvas is drawn, and the panel has nothing more to do."""
    for _ in range(2):
        panel.viewer.screenshot(flash=False)
        qtbot.wait(80)
        qtbot.waitUntil(lambda: panel.is_idle, timeout=PATIENCE_MS)


def on_screen(viewer, layer, pixel):
    """Where in the canvas a pixel of a layer is drawn."""
    camera, canvas = viewer.scene.camera, viewer.window._qt_viewer.canvas.native
    world = np.array(layer.data_to_world(pixel))[-2:]
    y, x = (world - camera.center[-2:]) * camera.zoom
    return canvas, QPoint(round(x + canvas.width() / 2), round(y + canvas.height() / 2))


def click(qtbot, viewer, layer, pixel):
    viewer.screenshot(flash=False)
    canvas, point = on_screen(viewer, layer, pixel)
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=point)


def drag_slider(qtbot, control, share):
    """Drag a number's slider to a share of its length."""
    from qtpy.QtWidgets import QSlider

    native = control.slider.native
    slider = native if isinstance(native, QSlider) else native.findChild(QSlider)

    def at(part):
        return QPoint(round(8 + part * (slider.width() - 16)), slider.height() // 2)

    qtbot.mousePress(slider, Qt.MouseButton.LeftButton, pos=at(slider.value() / slider.maximum()))
    qtbot.mouseMove(slider, at(share))
    qtbot.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=at(share))


def type_into(qtbot, control, text):
    control.field.native.selectAll()
    qtbot.keyClicks(control.field.native, text)


def box_under(layer, image):
    """The pixels of `image` that `layer` lies on, found from their transforms alone."""
    first = np.array(image.world_to_data(layer.data_to_world((0,) * layer.ndim)))
    shape = np.array(layer.data.shape[: layer.ndim])
    last = np.array(image.world_to_data(layer.data_to_world(shape)))
    np.testing.assert_allclose(first, first.round(), atol=1e-6)
    np.testing.assert_allclose(last - first, shape, atol=1e-6)
    return tuple(slice(round(a), round(b)) for a, b in zip(first, last, strict=True))


def assert_both_copies_repeat(panel, press, layer):
    press(panel, panel.exporting.command_button)
    _, *words = (mslex if sys.platform == "win32" else shlex).split(QApplication.clipboard().text())
    outcome = CliRunner().invoke(app, words, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    written = ms.open_image(words[words.index("-o") + 1]).data
    np.testing.assert_array_equal(np.squeeze(written), np.squeeze(np.asarray(layer.data)))

    press(panel, panel.exporting.python_button)
    names = {"viewer": panel.viewer}
    exec(QApplication.clipboard().text(), names)
    np.testing.assert_array_equal(names["result"], layer.data)
