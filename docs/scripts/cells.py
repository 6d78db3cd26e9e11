"""Make the cells tutorial's pictures, by doing what it says in a real viewer and running its code.

xvfb-run -a -s "-screen 0 1600x1100x24" python docs/scripts/cells.py
"""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from screenshots import Scene

DOCS = Path(__file__).resolve().parents[1]


def find_cells(name, sample, image, stain, zoom):
    scene = Scene(sample, "Cells", "dark", DOCS / "images")
    panel, layers = scene.panel, scene.viewer.layers
    panel.inputs.image.value = layers[image]
    panel.inputs.further["nuclei"].value = layers["nuclei"]
    if "spots" in layers:
        panel.measuring.spots.value = layers["spots"]
    panel.form.set({"stain": stain})
    scene.press(panel.run_button)
    panel.measuring.fold.expand()
    scene.look_at((240, 200), zoom)
    scene.save(name)
    scene.viewer.close()


find_cells("cells-1-outlines", "translocation", "reporter", "cytoplasm", zoom=2)
find_cells("cells-3-spots", "membranes_and_spots", "membrane", "membrane", zoom=4)

blocks = re.findall(r"```python\n(.*?)```", (DOCS / "tutorial-cells.md").read_text("utf-8"), re.S)
with TemporaryDirectory() as folder, chdir(folder):
    exec("\n".join(blocks[:2]), {})
    shutil.copy("ratios.png", DOCS / "images" / "cells-2-ratios.png")
