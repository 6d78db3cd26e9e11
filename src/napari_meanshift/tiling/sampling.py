"""The bounded sample from which parameters are estimated."""

from collections.abc import Iterator, Sequence
from itertools import count
from math import prod

from napari_meanshift.core.boxes import Box, Grid

SAMPLE_PIXELS = 2**23
"""An image no larger than this is its own sample."""
_MOST_BOXES = 256
# Steps that spread points evenly in four dimensions: the inverse powers of the root of x⁵ = x + 1.
_STEPS = [1.1673039782614187**-power for power in range(1, 5)]


def sample_grid(shape: Sequence[int]) -> Grid:
    """The (T, Z, Y, X) boxes from which a sample is drawn."""
    tile = (1, 64, 128, 128) if min(shape[1:]) > 1 else (1, 512, 512, 512)
    return Grid.even(shape, tile)


def spread_boxes(shape: Sequence[int]) -> Iterator[Box]:
    """Every box of `sample_grid`, from the centre, in an order that covers the image early."""
    grid = sample_grid(shape)
    seen: set[tuple[int, ...]] = set()
    for step in count():
        if 2 * len(seen) >= prod(grid.counts):
            break
        index = tuple(
            int((0.5 + step * s) % 1 * n) for s, n in zip(_STEPS, grid.counts, strict=True)
        )
        if index not in seen:
            seen.add(index)
            yield grid.box(index)
    yield from (grid.box(index) for index in grid.indices() if index not in seen)


def sample_size(shape: Sequence[int], pixels: int = SAMPLE_PIXELS) -> int:
    """How many boxes make a sample of about `pixels`."""
    grid = sample_grid(shape)
    if prod(shape) <= pixels:
        return prod(grid.counts)
    return min(max(pixels // prod(sizes[0] for sizes in grid.chunks), 1), _MOST_BOXES)
