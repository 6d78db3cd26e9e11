"""From the samples that a TIFF stores to brightness or to RGB, as its photometric tag says."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffPage, TiffPageSeries

from napari_meanshift.core.arrays import DType, Pixels
from napari_meanshift.core.boxes import whole
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.io.converted import Conversion, ConvertedArray
from napari_meanshift.io.palettes import palette_use

_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_UNREADABLE = (PHOTOMETRIC.ITULAB, PHOTOMETRIC.CFA, PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
_MEASURED_KINDS = ("imagej", "ome", "lsm", "mmstack", "stk")
"""In the files of microscopes and of ImageJ, a palette only says how to show the values."""
_SAMPLE_SIDE = 1024


def is_colour(page: TiffPage) -> bool:
    """Whether a pixel's samples make one colour, as opposed to being channels."""
    count = page.samplesperpixel
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return count - len(page.extrasamples) == 4 and page.tags.valueof("InkSet", 1) == 1
    if page.photometric == PHOTOMETRIC.RGB and count == 4:
        # Some programs do not declare the alpha of an 8-bit picture.
        return _has_alpha(page) or (page.bitspersample == 8 and page.planarconfig == 1)
    kinds = PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB
    return page.photometric in kinds and count in (3, 4)


def interpretation(series: TiffPageSeries, finest: Image) -> Callable[[Image], Image]:
    """What turns each level, as it is stored, into grey values, channels, labels or RGB."""
    page = series.keyframe
    kind, axis = page.photometric, _samples_axis(page, finest)
    if kind in _UNREADABLE:
        raise InputError(
            f"{page.parent.filehandle.path} holds {PHOTOMETRIC(kind).name} colours, which cannot "
            "be read: save it as grey or RGB."
        )
    is_labels, tone = False, None
    if kind == PHOTOMETRIC.PALETTE and series.kind not in _MEASURED_KINDS and axis is None:
        table, is_labels = palette_use(_middle(finest), _palette(page))
        tone = None if table is None else partial(_looked_up, table)
    elif kind == PHOTOMETRIC.MINISWHITE and not _is_inverted_for_display(series):
        tone = partial(_inverted, page.bitspersample)
    colour = _colour_conversion(page)

    def interpreted(level: Image) -> Image:
        level = _converted(level, tone, None) if tone else level
        level = _converted(level, colour, axis) if colour else level
        return replace(level, is_labels=level.is_labels or is_labels)

    return interpreted


def _converted(level: Image, convert: Conversion, axis: int | None) -> Image:
    stored: Any = level.pixels
    pixels = ConvertedArray(stored, convert, axis)
    axes = "".join(letter for i, letter in enumerate(level.axes) if i != axis)
    geometry = level.geometry.with_axes(axes + "S" * (len(pixels.shape) - len(axes)))
    return replace(level, pixels=pixels, box=whole(pixels.shape), geometry=geometry)


def _samples_axis(page: TiffPage, image: Image) -> int | None:
    if page.samplesperpixel == 1:
        return None
    return len(image.axes) - 1 if page.planarconfig == 1 else image.axes.index("Y") - 1


def _has_alpha(page: TiffPage) -> bool:
    return any(sample in _ALPHA for sample in page.extrasamples)


def _is_inverted_for_display(series: TiffPageSeries) -> bool:
    """ImageJ marks an inverting LUT in this way, and tifffile every array of bool."""
    page = series.keyframe
    is_by_tifffile = series.kind in ("shaped", "ome") or page.software.startswith("tifffile")
    return page.is_imagej or (page.bitspersample == 1 and is_by_tifffile)


def _colour_conversion(page: TiffPage) -> Conversion | None:
    kind = page.photometric
    if not is_colour(page):
        has_grey_and_alpha = page.samplesperpixel == 2 and _has_alpha(page)
        return (lambda samples: samples[..., :1]) if has_grey_and_alpha else None
    if kind == PHOTOMETRIC.SEPARATED:
        return _from_cmyk
    if kind in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        return partial(_from_lab, kind == PHOTOMETRIC.CIELAB)
    is_decoded_to_rgb = page.compression in TIFF.IMAGE_COMPRESSIONS and page.planarconfig == 1
    if kind == PHOTOMETRIC.YCBCR and not is_decoded_to_rgb:
        white, middle = 2**page.bitspersample - 1, 2 ** (page.bitspersample - 1)
        weights = _fractions(page, "YCbCrCoefficients", [0.299, 0.587, 0.114])
        codes = _fractions(page, "ReferenceBlackWhite", [0, white, middle, white, middle, white])
        return partial(_from_ycbcr, weights, codes)
    return None


def _fractions(page: TiffPage, tag: str, default: list[float]) -> Pixels:
    numbers = page.tags.valueof(tag)
    return np.array(default) if numbers is None else np.divide(numbers[::2], numbers[1::2])


def _palette(page: TiffPage) -> Pixels:
    """In 8 bits. The format asks for 16, but some programs fill only the lower 8."""
    colours = np.asarray(page.colormap).T
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _middle(image: Image) -> Pixels:
    reach = _SAMPLE_SIDE // 2
    box = tuple(
        slice(max(n // 2 - reach, 0), min(n // 2 + reach, n))
        if letter in "YX"
        else slice(n // 2, n // 2 + 1)
        for letter, n in zip(image.axes, image.shape, strict=True)
    )
    sample = image.pixels[box]
    return sample.reshape(-1, sample.shape[image.axes.index("X")]).astype(np.intp)


def _looked_up(table: Pixels, samples: Pixels) -> Pixels:
    return table.take(samples[..., 0], axis=0)


def _inverted(bits: int, samples: Pixels) -> Pixels:
    if samples.dtype.kind == "u":
        return samples.dtype.type(2**bits - 1) - samples
    return -samples if samples.dtype.kind == "f" else ~samples


def _white(dtype: DType) -> float:
    return 1.0 if dtype.kind == "f" else float(np.iinfo(dtype).max)


def _in_dtype(rgb: Pixels, dtype: DType) -> Pixels:
    """From values of 0 to 1."""
    scaled = rgb.clip(0, 1) * _white(dtype)
    return (scaled if dtype.kind == "f" else np.rint(scaled)).astype(dtype)


def _from_cmyk(inks: Pixels) -> Pixels:
    light = 1 - inks[..., :4].astype(np.float32) / _white(inks.dtype)
    return _in_dtype(light[..., :3] * light[..., 3:], inks.dtype)


def _from_lab(is_signed: bool, samples: Pixels) -> Pixels:
    """Integers span L* from 0 to 100, and a* and b* from -128 to 127."""
    from skimage.color import lab2rgb  # Late, as it is slow to load and seldom needed.

    lab, dtype = samples[..., :3].astype(np.float32), samples.dtype
    if dtype.kind != "f":
        dtype = np.dtype(f"u{dtype.itemsize}")
        span = _white(dtype) + 1
        lab %= span
        lab[..., 0] *= 100 / _white(dtype)
        shifted = (lab[..., 1:] + span / 2) % span if is_signed else lab[..., 1:]
        lab[..., 1:] = shifted * 256 / span - 128
    return _in_dtype(lab2rgb(lab), dtype)


def _from_ycbcr(weights: Pixels, codes: Pixels, samples: Pixels) -> Pixels:
    """As in sections 20 and 21 of TIFF 6.0. `codes` are those of black and white, in pairs."""
    white = _white(samples.dtype)
    spans = np.array([white, white // 2, white // 2]) / white
    scaled = (samples[..., :3] - codes[::2]) * spans / (codes[1::2] - codes[::2])
    luma, to_blue, to_red = np.moveaxis(scaled, -1, 0)
    red, blue = luma + to_red * (2 - 2 * weights[0]), luma + to_blue * (2 - 2 * weights[2])
    green = (luma - weights[0] * red - weights[2] * blue) / weights[1]
    return _in_dtype(np.stack([red, green, blue], axis=-1), samples.dtype)
