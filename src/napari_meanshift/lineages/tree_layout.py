"""Where the branches of a lineage tree lie."""

import numpy as np
import pandas as pd

from napari_meanshift.lineages.pedigree import NO_TRACK, Pedigree


def lineage_tree(pedigree: Pedigree, track_id: int) -> pd.DataFrame:
    """A row for each track of the same lineage, by id: `first` and `last` frame, `mother`, `level`.

    Tracks without daughters lie on the levels 0, 1, 2…, and a mother midway between her daughters.
    """
    founder = int(pedigree.founders[track_id])
    cells = pedigree.cells_of(*np.flatnonzero(pedigree.founders == founder))
    frames = pd.Series(pedigree.frame[cells]).groupby(pedigree.track[cells])
    tree = frames.agg(first="min", last="max")
    tree["mother"] = pedigree.mothers[tree.index]
    daughters: dict[int, list[int]] = {track: [] for track in (NO_TRACK, *tree.index)}
    for track, mother in tree["mother"].items():
        daughters[mother].append(track)

    # No recursion, as false divisions can make a lineage thousands of generations deep.
    order, waiting = [], [founder]
    while waiting:
        order.append(waiting.pop())
        waiting += reversed(daughters[order[-1]])
    leaves = [track for track in order if not daughters[track]]
    levels = {track: float(level) for level, track in enumerate(leaves)}
    for track in reversed(order):
        if own := daughters[track]:
            levels[track] = (levels[own[0]] + levels[own[-1]]) / 2
    return tree.assign(level=pd.Series(levels))
