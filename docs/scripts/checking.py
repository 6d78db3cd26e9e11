"""Make the screenshot of the Track panel, in a real viewer.

xvfb-run -a -s "-screen 0 1600x1100x24" python docs/scripts/checking.py
"""

from pathlib import Path

import numpy as np
from screenshots import Scene

scene = Scene("dividing_cells", "Track", "dark", Path(__file__).parents[1] / "images")
panel = scene.panel
panel.inputs.image.value = scene.viewer.layers["H2B"]
scene.press(panel.run_button)
panel.checking.colours.value = "lineage"

# The youngest track of the largest lineage, soon after its birth.
pedigree = panel.focus.movie.pedigree
largest = np.bincount(pedigree.founders[pedigree.track_ids]).argmax()
cells = pedigree.cells_of(np.flatnonzero(pedigree.founders == largest)[-1])
panel.focus.go_to(int(cells[:4][-1]))
scene.save("checking-tracks")
scene.viewer.close()
