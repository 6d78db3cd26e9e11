"""Taking fill, bars and text out of the pixels around a target."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from napari_meanshift.blemishes.paint import Paint, find_paint
from napari_meanshift.core.arrays import Doubles, Indices, Mask, Pixels
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.kernels import kernel
from napari_meanshift.filtering.flaws import CENSUS_HALO, channel_censuses
from napari_meanshift.tiling.halos import read_with_halo
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.sampling import sample_size, spread_boxes

_SAMPLE = 2**22
_RUN = 8
"""So many equal pixels in a row or a column may be paint."""


@dataclass
class PaintRemover:
    """The movie is sampled only once a target comes near something that may be paint."""

    movie: Image
    _is_clean: bool = False

    @cached_property
    def _paints(self) -> list[Paint]:
        shape = self.movie.grid_shape
        boxes = islice(spread_boxes(shape), sample_size(shape, _SAMPLE))
        calls = (
            Call(channel_censuses, read_with_halo(self.movie, box, CENSUS_HALO), box)
            for box in boxes
        )
        paints = [*map(find_paint, zip(*run("sampling", calls), strict=True))]
        self._is_clean = set(paints) == {Paint()}
        return paints

    def cleaned(
        self, pixels: Pixels, starts: Indices, stops: Indices
    ) -> Iterator[tuple[int, Doubles, Indices]]:
        """For each box of (C, Z, Y, X) with paint: its row, its clean pixels and their corner."""
        if self._is_clean:
            return
        starts, stops = np.maximum(starts, 0), np.minimum(stops, pixels.shape[1:])
        for row in np.flatnonzero(_have_runs(pixels, starts, stops)).tolist():
            paints, own = self._paints, pixels[:, *map(slice, starts[row], stops[row])]
            if any(np.isin(x, p.fill + p.marks).any() for x, p in zip(own, paints, strict=True)):
                channels = map(Paint.removed_from, paints, own.astype(float))
                yield row, np.stack([*channels]), starts[row]
            elif self._is_clean:
                return


@kernel
def _have_runs(pixels: Pixels, starts: Indices, stops: Indices) -> Mask:
    found = np.zeros(len(starts), np.bool_)
    for n in range(len(starts)):
        for c in range(len(pixels)):
            for z in range(starts[n, 0], stops[n, 0]):
                plane = pixels[c, z, starts[n, 1] : stops[n, 1], starts[n, 2] : stops[n, 2]]
                found[n] = found[n] or _has_run(plane) or _has_run(plane.T)
    return found


@kernel(is_entry=False)
def _has_run(plane: Pixels) -> bool:
    """Along a row. Any run holds two neighbouring probes, so few pixels need a look."""
    step, width = _RUN // 2, plane.shape[1]
    for row in plane:
        for x in range(0, width - step, step):
            if row[x] == row[x + step]:
                start = stop = x
                while start > 0 and row[start - 1] == row[x]:
                    start -= 1
                while stop < width and row[stop] == row[x]:
                    stop += 1
                if stop - start >= _RUN:
                    return True
    return False
