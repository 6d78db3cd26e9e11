"""PNG and JPEG files, which can only be decoded whole."""

from functools import lru_cache
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image

from napari_meanshift.core.arrays import Pixels
from napari_meanshift.core.boxes import Box
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image


def scene_names(path: Path) -> list[str]:
    return [""]


def read_levels(path: Path, scene: int) -> list[Image]:
    picture = _Picture(path)
    return [Image.whole(picture, Geometry("YXS"[: len(picture.shape)]))]


class _Picture:
    """Holds no pixels itself, so that a batch can have a thousand of these open."""

    def __init__(self, path: Path) -> None:
        self._key = path, path.stat().st_mtime_ns, path.stat().st_size
        pixels = _decode(*self._key)
        self.shape, self.chunks, self.dtype = pixels.shape, pixels.shape, pixels.dtype

    def __getitem__(self, box: Box) -> Pixels:
        return _decode(*self._key)[box].copy()


@lru_cache(maxsize=2)
def _decode(path: Path, *version: int) -> Pixels:
    with PIL.Image.open(path) as picture:
        if picture.format != "PNG":
            return np.asarray(picture if picture.mode == "L" else picture.convert("RGB"))
    pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow would cut 16-bit colour to 8.
    return pixels[..., 0] if pixels.shape[2:] == (2,) else pixels  # Grey without its alpha.
