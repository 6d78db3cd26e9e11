"""Make the screenshot of the Track panel, in a real viewer.

xvfb-run -a -s "-screen 0 1600x1100x24" python docs/scripts/checking.py
"""

from pathlib import Path

import numpy as np
from screenshots import Scene

scene = Scene("dividing_cells", "Track", "dark", Path(__file__).parents[1] / "images")
panel = scene.panel
scene.press(panel.run_button)
panel.checking.colours.value = "lineage"

# A granddaughter of the founder of the largest lineage, soon after her birth.
pedigree = panel.focus.movie.pedigree
largest = np.bincount(pedigree.founders[pedigree.track_ids]).argmax()
granddaughter = np.flatnonzero(pedigree.mothers[pedigree.mothers] == largest)[-1]
panel.focus.go_to(int(pedigree.cells_of(granddaughter)[3]))
scene.save("checking-tracks")
scene.viewer.close()
