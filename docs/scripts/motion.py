"""Make the motion tutorial's screenshots, by doing what it says in a real viewer.

xvfb-run -a -s "-screen 0 1600x1100x24" python docs/scripts/motion.py
"""

from pathlib import Path

from screenshots import PANEL_WIDTH, Scene


def switch_to(scene, name):
    window = scene.viewer.window
    window.remove_dock_widget(scene.panel.native)
    dock, scene.panel = window.add_plugin_dock_widget("napari-meanshift", name)
    dock.setFixedWidth(PANEL_WIDTH)
    scene.settle()


scene = Scene("circling_nuclei", "Objects", "dark", Path(__file__).parents[1] / "images")
scene.viewer.dims.set_point(0, 0)
scene.panel.inputs.scope.value = "This slice"
scene.press(scene.panel.run_button)

switch_to(scene, "Follow")
scene.press(scene.panel.run_button)
scene.viewer.dims.set_point(0, 20)
scene.save("motion-1-tracks")

switch_to(scene, "Cluster Tracks")
scene.press(scene.panel.run_button)
scene.save("motion-2-groups")
scene.viewer.close()
