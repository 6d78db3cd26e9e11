"""Reading any box of a TIFF series, from any thread, with no file left open.

tifffile's own zarr store cannot read part of a chunk in every version, so this decodes the
strips and tiles that a box touches, and maps uncompressed pages.
"""

import math
import mmap
from collections.abc import Sequence
from itertools import groupby, product
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from tifffile import TiffFrame, TiffPage, TiffPageSeries

from napari_meanshift.core.arrays import Indices, Pixels
from napari_meanshift.core.boxes import Box, moved, overlap, whole, within

_PAGES_A_MAP = 32
"""Making a memory map is slow, and all that one has touched counts as the process's memory."""


class Truncated(Exception):
    """The file ends before its pixels do."""


class _Page(NamedTuple):
    path: Path
    offsets: Indices
    counts: Indices
    jpeg_tables: bytes | None


class TiffArray:
    """The pages of one or more like `series`, in order, as an array of `shape`."""

    def __init__(self, series: Sequence[TiffPageSeries], shape: Sequence[int]) -> None:
        key = series[0].keyframe
        self.shape, self.dtype = tuple(shape), np.dtype(series[0].dtype).newbyteorder("=")
        self._stored_dtype = self.dtype.newbyteorder(key.parent.byteorder)
        # Separate samples, depth, rows, columns, and interleaved samples.
        self._page_shape = key.shaped
        self._is_raw = all(
            part.dataoffset is not None or (key.is_final and all(map(_is_contiguous, part)))
            for part in series
        )
        self._decode, self._jpeg_header = key.decode, key.jpegheader
        self._pages = [page for part in series for page in _pages_of(part, self._is_raw)]
        self.files = sorted({page.path for page in self._pages})
        depth_rows_columns = (key.tiledepth, key.tilelength, key.tilewidth)
        if not key.is_tiled:
            depth_rows_columns = (1, key.rowsperstrip, key.imagewidth)
        self._segment = (1, *((1, 1, 1) if self._is_raw else depth_rows_columns), key.shaped[4])

        # Axes of length 1 come and go, so the array's last long axes are matched with the page's.
        long = [axis for axis, length in enumerate(shape) if length > 1]
        in_page = [axis for axis, length in enumerate(key.shaped) if length > 1]
        self._outer = long[: len(long) - len(in_page)]
        self._inner = dict(zip(in_page, long[len(self._outer) :], strict=True))
        if any(key.shaped[theirs] != shape[ours] for theirs, ours in self._inner.items()):
            raise ValueError(f"pages of shape {key.shape} do not tile the shape {self.shape}")
        sizes = {path: path.stat().st_size for path in self.files}
        if len(self._pages) != math.prod(shape[axis] for axis in self._outer) or any(
            (page.offsets + page.counts).max() > sizes[page.path] for page in self._pages
        ):
            raise Truncated

    @property
    def chunks(self) -> tuple[int, ...]:
        sides = {ours: self._segment[theirs] for theirs, ours in self._inner.items()}
        return tuple(min(sides.get(axis, 1), length) for axis, length in enumerate(self.shape))

    def __getitem__(self, box: Box) -> Pixels:
        part = tuple(box[self._inner[a]] if a in self._inner else slice(0, 1) for a in range(5))
        numbers = [0]
        for axis in self._outer:
            indices = range(box[axis].start, box[axis].stop)
            numbers = [number * self.shape[axis] + i for number in numbers for i in indices]
        result = np.zeros((len(numbers), *(side.stop - side.start for side in part)), self.dtype)
        pages = [self._pages[number] for number in numbers]
        runs = groupby(range(len(pages)), lambda i: (pages[i].path, i // _PAGES_A_MAP))
        for (path, _), run in runs:
            with path.open("rb") as file:
                read = self._copy_parts if self._is_raw else self._decode_parts
                read(file, part, [(pages[i], result[i]) for i in run])
        return result.reshape([side.stop - side.start for side in box])

    def _copy_parts(self, file: BinaryIO, part: Box, targets: list[tuple[_Page, Pixels]]) -> None:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        for page, into in targets:
            start = int(page.offsets[0])
            into[...] = np.ndarray(self._page_shape, self._stored_dtype, mapped, start)[part]

    def _decode_parts(self, file: BinaryIO, part: Box, targets: list[tuple[_Page, Pixels]]) -> None:
        counts = [-(-n // side) for n, side in zip(self._page_shape, self._segment, strict=True)]
        touched = [
            range(side.start // step, -(-side.stop // step))
            for side, step in zip(part, self._segment, strict=True)
        ]
        for (page, into), index in product(targets, product(*touched)):
            number = int(np.ravel_multi_index(index, counts))
            if page.counts[number] == 0:
                continue  # Slide scanners leave out empty tiles.
            file.seek(page.offsets[number])
            segment, corner, _ = self._decode(
                file.read(page.counts[number]),
                number,
                jpegtables=page.jpeg_tables,
                jpegheader=self._jpeg_header,
            )
            assert segment is not None  # tifffile gives None only for a tile without data.
            covered = moved(whole(self._segment), corner)
            shared = overlap(part, covered)
            into[within(shared, part)] = segment[np.newaxis][within(shared, covered)]


def _is_contiguous(page: TiffPage | TiffFrame | None) -> bool:
    if page is None:
        raise Truncated
    offsets, counts = page.dataoffsets, page.databytecounts
    return np.array_equal(np.diff(offsets), counts[:-1])


def _pages_of(series: TiffPageSeries, is_raw: bool) -> list[_Page]:
    key = series.keyframe
    if series.dataoffset is not None:  # One block, as in an ImageJ stack, which may list one page.
        starts = series.dataoffset + key.nbytes * np.arange(series.size // key.size)
        path, size = Path(key.parent.filehandle.path), np.array([key.nbytes])
        return [_Page(path, start, size, None) for start in starts[:, np.newaxis]]
    pages = []
    for page in series:
        if page is None or not page.dataoffsets:
            raise Truncated
        offsets = np.array(page.dataoffsets[: 1 if is_raw else None], np.int64)
        counts = np.array([key.nbytes] if is_raw else page.databytecounts, np.int64)
        pages.append(_Page(Path(page.parent.filehandle.path), offsets, counts, page.jpegtables))
    return pages
