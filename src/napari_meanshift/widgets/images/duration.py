"""How long a run will take, from the time that a small part of it takes."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from dask.system import CPU_COUNT

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import whole
from napari_meanshift.core.progress import Progress
from napari_meanshift.widgets.images.source import Source

ALWAYS_SHORT = 2**24
"""In pixels. Timing a sample of a smaller source would take a good share of the run itself."""
_SAMPLE = 2**19


def seconds_for(
    work: Callable[[Source, Progress], object], source: Source, progress: Progress
) -> float:
    """The expected wall time of `work` on the whole source; 0 for a small one."""
    if source.size <= ALWAYS_SHORT:
        return 0.0

    def timing(*_: object) -> None:
        progress("timing a sample", 0, 1)

    sample = _middle(source)
    work(sample, timing)  # The first call also compiles or loads the kernels.
    start = time.process_time()
    work(sample, timing)
    return (time.process_time() - start) * source.size / sample.size / CPU_COUNT


def _middle(source: Source) -> Source:
    """About `_SAMPLE` pixels of one frame, in memory and unmasked."""
    lengths = dict(zip(source.layer_axes, source.shape, strict=True))
    spatial = sorted((a for a in lengths if a in SPACE), key=lengths.__getitem__)
    sides, left = lengths | {"T": 1}, float(_SAMPLE)
    for rank, letter in enumerate(spatial):
        sides[letter] = min(lengths[letter], round(left ** (1 / (len(spatial) - rank))))
        left /= sides[letter]
    starts = {letter: (length - sides[letter]) // 2 for letter, length in lengths.items()}
    part = source.part(tuple(slice(start, start + sides[a]) for a, start in starts.items()))
    arrays = tuple(np.asarray(array[part.box]) for array in part.arrays)
    return replace(part, arrays=arrays, box=whole(part.shape), mask=None)
