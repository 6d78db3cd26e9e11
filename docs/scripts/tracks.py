"""Make docs/images/cluster-tracks.png. Run with `xvfb-run -a python docs/scripts/tracks.py`."""

import time
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtWidgets import QApplication

viewer = napari.Viewer()
viewer.window.resize(1240, 860)
viewer.open_sample("napari-meanshift", "moving_groups")
_, panel = viewer.window.add_plugin_dock_widget("napari-meanshift", "Cluster Tracks")
panel.cluster()
while not panel.is_idle:
    QApplication.processEvents()
    time.sleep(0.05)
viewer.dims.set_point(0, 38)
for _ in range(10):
    QApplication.processEvents()
viewer.fit_to_view()
picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
picture = picture.quantize(128, Image.Quantize.FASTOCTREE)
picture.save(Path(__file__).parents[1] / "images" / "cluster-tracks.png", optimize=True)
viewer.close()
