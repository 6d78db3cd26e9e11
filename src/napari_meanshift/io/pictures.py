"""PNG and JPEG files, which can only be decoded whole."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Box
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.io.palettes import palette_use


def scene_names(path: Path) -> list[str]:
    return [""]


def read_levels(path: Path, scene: int) -> list[Image]:
    picture = _Picture(path)
    image = Image.whole(picture, Geometry("YXS"[: len(picture.shape)]))
    return [replace(image, is_labels=picture.is_labels)]


class _Picture:
    """Holds no pixels itself, so that a batch can have a thousand of these open."""

    def __init__(self, path: Path) -> None:
        self._key = path, path.stat().st_mtime_ns, path.stat().st_size
        pixels, self.is_labels = _decode(*self._key)
        self.shape, self.chunks, self.dtype = pixels.shape, pixels.shape, pixels.dtype

    def __getitem__(self, box: Box) -> Pixels:
        return _decode(*self._key)[0][box].copy()


@lru_cache(maxsize=2)
def _decode(path: Path, *version: int) -> tuple[Pixels, bool]:
    """The pixels, and whether they are labels."""
    with PIL.Image.open(path) as picture:
        if picture.format == "PNG" and getattr(picture, "n_frames", 1) > 1:
            raise InputError(f"{path} is an animated PNG: save its frames as a TIFF stack.")
        if picture.mode == "P":
            return _from_palette(np.asarray(picture), picture.getpalette() or [])
        if picture.format != "PNG":
            return np.asarray(picture if picture.mode == "L" else picture.convert("RGB")), False
    pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow would cut 16-bit colour to 8.
    return pixels[..., 0] if pixels.shape[2:] == (2,) else pixels, False  # Grey without its alpha.


def _from_palette(indices: Pixels, colours: list[int]) -> tuple[Pixels, bool]:
    palette = np.array(colours, np.uint8).reshape(-1, 3)
    palette = np.pad(palette, ((0, max(int(indices.max()) + 1 - len(palette), 0)), (0, 0)))
    table, is_labels = palette_use(indices[:: -(-indices.size // 2**22)], palette)
    if table is None:
        return indices, is_labels
    return (table if table.shape[1] > 1 else table[:, 0])[indices], False
