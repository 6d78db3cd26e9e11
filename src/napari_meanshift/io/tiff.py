"""The scenes and pyramid levels of a TIFF file."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import tifffile

from napari_meanshift.core.axes import SPACE
from napari_meanshift.core.boxes import whole
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.io import micromanager
from napari_meanshift.io.annotation import Attributes, annotated, layout_of
from napari_meanshift.io.converted import ConvertedArray
from napari_meanshift.io.file_array import stamp_of
from napari_meanshift.io.ome_sets import check_complete, document_elsewhere, is_described_elsewhere
from napari_meanshift.io.remembering import latest_remembered
from napari_meanshift.io.tiff_array import TiffArray, Truncated
from napari_meanshift.io.tiff_colours import interpretation
from napari_meanshift.io.tiff_metadata import (
    position_names,
    read_metadata,
)

_SIDE_PICTURES = {"Thumbnail", "Label", "Macro", "Map"}
"""What slide scanners store beside the slide."""
_DAMAGE = re.compile(
    r"invalid page offset|invalid offset to first page|corrupted tag list|failed to reshape"
    r"|ImageJ series metadata invalid|OME series raised"
    r"|TiffTag (270|273|279|282|283|324|325|330) .*invalid value offset"
)
"""tifffile only logs these, and goes on with the pages or the metadata that are left."""


class _Scene(NamedTuple):
    parts: list[tifffile.TiffPageSeries]
    """Several, for a stack that was saved a page at a time."""
    number: int
    """Of its first part among the file's series, or of its stage position."""
    name: str


def scene_names(path: Path) -> list[str]:
    return [scene.name for scene in _parsed(path.absolute(), stamp_of(path))[1]]


def lists_whole_set(path: Path) -> bool:
    """Whether its scenes are all those of the files that they lie in."""
    tiff, scenes = _parsed(path.absolute(), stamp_of(path))
    if scenes[0].parts[0].kind in micromanager.KINDS:  # Each file lists its own positions.
        return False
    return not is_described_elsewhere(tiff) or len(scenes) == len(tiff.series)


def read_levels(path: Path, scene: int) -> list[Image]:
    tiff, scenes = _parsed(path, stamp_of(path))
    with _refusing_damage(path), closing(tiff):
        tiff.filehandle.open()
        parts, number, _ = scenes[scene]
        if parts[0].kind in micromanager.KINDS:
            parts = [micromanager.position_series(tiff, number)]
        first = parts[0]
        if first.kind == "ome":
            check_complete(tiff, number)
        sizes = list(zip(first.axes, first.shape, strict=True))
        sizes = [("Q", len(parts)), *sizes] if len(parts) > 1 else sizes
        geometry, shape, annotation = read_metadata(tiff, first, number, sizes)
        array = TiffArray(parts, shape)
        finest = replace(annotated(Image.whole(array, geometry), annotation), files=(*array.files,))
        interpreted = interpretation(first, finest)
        finest = replace(finest, is_labels=interpreted(finest).is_labels)
        levels = [finest]
        # tifffile leaves some levels, of narrow images, as series that follow their own.
        strays = takewhile(lambda series: series.keyframe.is_subifd, tiff.series[number + 1 :])
        for series in [*first.levels[1:], *strays]:
            lengths = {a: n for a, n in zip(series.axes, series.shape, strict=True) if a in SPACE}
            full = dict(zip(geometry.axes, shape, strict=True))
            factors = {a: _factor(full[a], n) for a, n in lengths.items() if a in full}
            smaller = [lengths.get(a, n) for a, n in zip(geometry.axes, shape, strict=True)]
            reduced = finest.geometry.reduced(factors, finest.is_labels)
            pixels = TiffArray([series], smaller)
            levels.append(replace(finest, pixels=pixels, box=whole(smaller), geometry=reduced))
        return [_widened(interpreted(level), layout_of(annotation)) for level in levels]


def _widened(level: Image, layout: Attributes) -> Image:
    """In the dtype that the array had, if it was stored in another for ImageJ."""
    if "dtype" not in layout:
        return level
    stored: Any = level.pixels
    return replace(level, pixels=ConvertedArray(stored, lambda x: x.astype(layout["dtype"])))


def _factor(full: int, reduced: int) -> float:
    """A whole factor where rounding the shape explains the rest."""
    rounded = max(round(full / reduced), 1)
    return rounded if abs(full / rounded - reduced) < 1 else full / reduced


def _scenes(tiff: tifffile.TiffFile) -> list[_Scene]:
    numbered = enumerate(tiff.series)
    kept = {number: s for number, s in numbered if number == 0 or not _is_side_picture(s)}
    if is_described_elsewhere(tiff):  # Perhaps with a whole plate, of which this is one well.
        kept = {number: s for number, s in kept.items() if any(x and x.parent is tiff for x in s)}
    series = list(kept.values())
    if not series:
        raise Truncated
    if series[0].kind in micromanager.KINDS:
        positions = micromanager.stage_positions(tiff)
        named = zip(positions, position_names(tiff, positions), strict=True)
        return [_Scene(series, number, name) for number, name in named]
    is_page_by_page = all(
        s.kind == "shaped"
        and s.shape == s.keyframe.shape
        and not s.name
        and s.keyframe.hash == series[0].keyframe.hash
        and len(s.levels) == 1
        and not s.keyframe.subifds
        for s in series
    )
    if is_page_by_page:
        return [_Scene(series, 0, "")]
    return [_Scene([part], number, part.name or "") for number, part in kept.items()]


def _is_side_picture(series: tifffile.TiffPageSeries) -> bool:
    is_named_by_scanner = series.kind not in ("ome", "shaped") and series.name in _SIDE_PICTURES
    return is_named_by_scanner or (series.kind != "ome" and series.keyframe.is_reduced)


@latest_remembered
def _parsed(path: Path, stamp: tuple[int, ...]) -> tuple[tifffile.TiffFile, list[_Scene]]:
    """The file is left closed."""
    with _refusing_damage(path), tifffile.TiffFile(path) as tiff:
        if (document := document_elsewhere(tiff)) is None:
            return tiff, _scenes(tiff)
        with tifffile.TiffFile(path, omexml=document) as described:
            return described, _scenes(described)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    damage, thread = [], threading.get_ident()

    def note_damage(entry: logging.LogRecord) -> bool:
        if entry.thread == thread and _DAMAGE.search(entry.getMessage()):
            damage.append(entry)
        return entry.thread != thread

    tifffile.logger().addFilter(note_damage)
    try:
        yield
        if damage:
            raise Truncated
    except Exception as error:
        if not (damage or isinstance(error, Truncated)):
            raise
        raise InputError(
            f"{path} is truncated or damaged: some of its pixels or metadata are missing."
        ) from error
    finally:
        tifffile.logger().removeFilter(note_damage)
