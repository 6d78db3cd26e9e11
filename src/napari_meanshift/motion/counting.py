"""How many groups there are.

Where the mixture describes the tracks well, its penalised likelihood peaks at the right number.
On precise tracks of real bodies it keeps rising, as each further group mends some imperfection of
the model; but there the RSSC graph is clean, and the gap in its spectrum tells.
"""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.motion.mixture_search import DECISIVE, Candidate

_PATIENCE = 2
_MARGIN = 10
"""What a further group must add to the score. The random search alone varies by about this."""


def widest_gap(gaps: Doubles, most: int) -> int:
    """The number of parts, from 2 on, into which the graph falls most clearly."""
    return int(gaps[1:most].argmax()) + 2 if len(gaps) > 1 else len(gaps) + 1


def has_enough(found: Sequence[Candidate], gaps: Doubles, most: int, n_values: int) -> bool:
    """Whether fits with still more groups are unlikely to change the choice."""
    if _graph_decides(found, gaps, most):
        return choose_count(found, gaps, most, n_values)[0] < len(found) > widest_gap(gaps, most)
    return len(found) >= _likeliest(found) + _PATIENCE


def choose_count(
    found: Sequence[Candidate], gaps: Doubles, most: int, n_values: int
) -> tuple[int, str]:
    """The number of groups, and the reason in a sentence."""
    count = _likeliest(found)
    if count == 1:
        return 1, "No split explains the tracks better than one shared motion does."
    if not _graph_decides(found, gaps, most):
        return count, f"A mixture of {count} motions has the best penalised likelihood."
    gains = np.diff([candidate.fit.score for candidate in found]) / n_values
    count = parts = min(widest_gap(gaps, most), len(found))
    while count < len(found) and gains[count - 1] > DECISIVE:
        count += 1
    while count > 2 and gains[count - 2] <= 0:
        count -= 1
    reason = f"The RSSC graph falls most clearly into {parts} parts"
    return count, f"{reason}." if count == parts else f"{reason}, but {count} motions fit better."


def _graph_decides(found: Sequence[Candidate], gaps: Doubles, most: int) -> bool:
    """Whether the search kept RSSC's groups, at the best-scoring count or at the widest gap."""
    counts = (_likeliest(found), widest_gap(gaps, most))
    return any(found[count - 1].from_graph for count in counts if count <= len(found))


def _likeliest(found: Sequence[Candidate]) -> int:
    return int(np.argmax([c.fit.score - _MARGIN * n for n, c in enumerate(found)])) + 1
