"""Work described now and done later: a function of boxes read from arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_meanshift.core.arrays import Sliceable
from napari_meanshift.core.boxes import Box


@dataclass(frozen=True)
class Read:
    """`source[box]` as a NumPy array. The source is NumPy, dask, or any picklable array."""

    source: Sliceable
    box: Box


class Call:
    """`function(*arguments)`, where each argument may itself be a `Call` or a `Read`."""

    __slots__ = ("arguments", "function")

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self.function = function
        self.arguments = arguments


def evaluate(work: object) -> Any:
    """Do a `Call` or a `Read` here and now."""
    if isinstance(work, Call):
        return work.function(*map(evaluate, work.arguments))
    return np.asarray(work.source[work.box]) if isinstance(work, Read) else work
