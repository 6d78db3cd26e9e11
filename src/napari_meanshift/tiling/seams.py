"""Where two blocks meet: what each notes about its face, and those notes side by side."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Grid, Index
from napari_meanshift.core.calls import evaluate
from napari_meanshift.tiling.workspace import Notes


class BlockFace(NamedTuple):
    axis: int
    """Among Z, Y and X."""
    end: int
    """0 or −1."""

    def key(self, what: str) -> str:
        """Under which a block's note holds something about this face."""
        return f"{what}_{'zyx'[self.axis]}_{'stop' if self.end else 'start'}"


def inner_faces(lattice: Grid, index: Index) -> Iterator[BlockFace]:
    """Those of a block beyond which there is another."""
    for axis, (place, count) in enumerate(zip(index[1:], lattice.counts[1:], strict=True)):
        if place > 0:
            yield BlockFace(axis, 0)
        if place + 1 < count:
            yield BlockFace(axis, -1)


def seams(notes: Notes, lattice: Grid, what: str) -> Iterator[tuple[list[int], Pixels, Pixels]]:
    """For each pair of neighbours, their numbers and `what` each noted about their common face."""

    def noted(block: int, face: BlockFace) -> Pixels:
        return evaluate(notes.later(block, face.key(what)))[face.key(what)]

    for number, index in enumerate(lattice.indices()):
        for face in inner_faces(lattice, index):
            if face.end:
                neighbour = number + prod(lattice.counts[face.axis + 2 :])
                facing = noted(neighbour, BlockFace(face.axis, 0))
                yield [number, neighbour], noted(number, face), facing
