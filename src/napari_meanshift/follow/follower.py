"""The targets that are being followed, from one frame to the next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Pixels, Singles
from napari_meanshift.follow.intruders import hide_intruders
from napari_meanshift.follow.lattice import REACH, make_lattice
from napari_meanshift.follow.painted import PaintRemover
from napari_meanshift.follow.patches import PATCH, cut_patches, plan_patches, smooth_patches
from napari_meanshift.follow.state import Records, Scratch, Targets
from napari_meanshift.follow.stepping import advance, begin

BoxReader = Callable[[Indices, Indices], Iterable[tuple[Indices, Pixels, Sequence[int]]]]
"""Takes the starts and stops of boxes in one frame, and gives groups of them: their rows, pixels
(C, Z, Y, X) that hold them as far as the frame does, and the corner of those pixels."""

_BATCH = 2**17
"""Values cut at a time: few enough to be still in the processor's cache when they are used."""
_SMALLEST_RADIUS = 3.0
"""A smaller window has too few pixels to tell a target from noise."""


class Follower:
    """`convert`, if given, turns pixels (channels, n) into the values that are compared."""

    def __init__(
        self,
        frame_shape: Sequence[int],
        channels: int,
        spacing: Sequence[float],
        radius: float,
        adapt_size: bool,
        min_similarity: float,
        convert: Callable[[Singles], Singles] | None = None,
        workers: int = 1,
        paint: PaintRemover | None = None,
    ) -> None:
        self._shape = np.array(frame_shape)
        self._channels = channels
        self._adapt_size = adapt_size
        self._min_similarity = min_similarity
        self._convert = convert
        self._lattice = make_lattice(3 if frame_shape[0] > 1 else 2)
        self._workers = workers
        self._paint = paint
        self._targets = Targets.blank(0, channels, self._lattice)
        # In a thin stack, a round window would have few of its samples inside.
        reach = REACH * max(radius, _SMALLEST_RADIUS) / np.array(spacing)
        self._reach = np.minimum(reach, self._shape - 1)

    @property
    def tracks(self) -> Records:
        """A `TRACK` record for each target that is still followed."""
        return self._targets.tracks

    def add(self, ids: Indices, positions: Doubles) -> None:
        """Start targets at rows of z, y, x in the frame that is shown next."""
        new = Targets.blank(len(ids), self._channels, self._lattice)
        new.tracks["id"] = ids
        new.tracks["is_adaptive"] = self._adapt_size
        new.tracks["reach"] = self._reach
        new.tracks["pose"][:, :, :3] = np.diag(self._reach)
        new.tracks["pose"][:, :, 3] = positions
        self._targets = self._targets.joined(new)

    def show(self, read: BoxReader) -> None:
        """Find every target in the next frame, and drop those that are lost or have left."""
        patches = np.empty(len(self.tracks), PATCH)
        plan_patches(self.tracks, self._shape, patches)
        stops = patches["corner"] + patches["cell"] * patches["sides"]
        for rows, given, first in read(patches["corner"], stops):
            pixels, corner = _native(given), np.array(first)
            if self._paint:
                boxes, is_done = (patches["corner"][rows], stops[rows]), np.zeros(len(rows), bool)
                for i, own, start in self._paint.cleaned(pixels, *(x - corner for x in boxes)):
                    self._step(patches, _native(own), corner + start, rows[i : i + 1])
                    is_done[i] = True
                rows = rows[~is_done]
            work = partial(self._step, patches, pixels, corner)
            parts = min(self._workers, len(rows), patches["volume"][rows].sum() // (4 * _BATCH))
            if parts > 1:
                with ThreadPoolExecutor(parts) as pool:
                    list(pool.map(work, np.array_split(rows, parts)))
            else:
                work(rows)
        positions = self.tracks["pose"][:, :, 3]
        is_inside = (np.abs(positions - (self._shape - 1) / 2) <= self._shape / 2).all(axis=1)
        is_kept = is_inside & ~self.tracks["is_lost"]
        if not is_kept.all():
            self._targets = self._targets.pick(np.flatnonzero(is_kept))

    def _step(self, patches: Records, pixels: Pixels, corner: Indices, rows: Indices) -> None:
        """Targets do not affect each other here, so any thread may take any rows."""
        shared = self._targets, self._lattice, Scratch.blank(self._channels, self._lattice)
        is_new = self.tracks["age"][rows] == 0
        if self._convert is None and is_new.any():
            self._note_zeros(rows[is_new], pixels, corner)
        for batch in self._batches(rows[is_new], patches, pixels, corner):
            begin(*batch, *shared)
        for batch in self._batches(rows[~is_new], patches, pixels, corner):
            advance(*batch, *shared, self._min_similarity)

    def _note_zeros(self, rows: Indices, pixels: Pixels, corner: Indices) -> None:
        seeds = np.clip(self.tracks["pose"][rows, :, 3].astype(int), 0, self._shape - 1) - corner
        values = pixels[:, *seeds.T].T
        self._targets.channels["zero"][rows] = np.where(np.isfinite(values), values, 0)

    def _batches(
        self, rows: Indices, patches: Records, pixels: Pixels, corner: Indices
    ) -> Iterator[tuple[Singles, Records, Indices]]:
        """The values, layout and rows of a few patches at a time."""
        if not len(rows):
            return
        patches, zeros = patches.take(rows), self._targets.channels["zero"][rows]
        ends = patches["volume"].cumsum()
        starts = ends - patches["volume"]
        spare = np.empty(patches["volume"].max(), np.float32)
        firsts = np.flatnonzero(np.diff(starts * self._channels // _BATCH, prepend=-1))
        for first, stop in pairwise([*firsts.tolist(), len(rows)]):
            batch = patches[first:stop]
            batch["start"] = starts[first:stop] - starts[first]
            values = np.empty((self._channels, ends[stop - 1] - starts[first]), np.float32)
            cut_patches(pixels, corner, zeros[first:stop], batch, values)
            hide_intruders(values, batch, rows[first:stop], self.tracks, self._targets.channels)
            smooth_patches(batch, values, spare)
            yield self._convert(values) if self._convert else values, batch, rows[first:stop]


def _native(pixels: Pixels) -> Pixels:
    """A read-only view in a type that numba knows."""
    is_known = pixels.dtype.kind in "iu" or pixels.dtype.char in "fd"
    dtype = pixels.dtype.newbyteorder("=") if is_known else np.dtype(np.float32)
    view = np.asarray(pixels, dtype).view()
    view.flags.writeable = False
    return view
