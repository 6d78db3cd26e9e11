"""A few numbers that tell a sound field from a spoiled one, once they are seen beside the rest."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_meanshift.batch.report.shown_planes import (
    ShownPlane,
    binned,
    binned_labels,
    factor_for,
)
from napari_meanshift.core.arrays import Doubles, Mask, Pixels, Singles
from napari_meanshift.core.image import Image

_LAGS = 2 ** np.arange(6)
_SAMPLED_PIXELS = 20_000
_EDGE_LEVEL = 0.12
"""Low, so that the width follows the sharpest edges, and not the size of the objects."""
_COARSE_SIDE = 128
_BLOCKS = 4
_LEAST_PIECE = 12
"""In coarse pixels. The shape of less is a matter of chance."""


class Traits(NamedTuple):
    """Of one stain. Brightnesses are in the image's units."""

    background: float
    contrast: float
    """From the background to a typical object."""
    peak: float
    """From the background to the brightest place."""
    unevenness: float
    """How much the background differs across the field."""
    noise: float
    detail: float
    """The share by which the specimen adds to the noise. About 0 in an empty field."""
    edge_width: float
    """In pixels; about the σ of the blur."""
    slenderness: float
    """Length over width, for the bright piece that is most like a thread."""


class FieldTraits(NamedTuple):
    stains: list[Traits]
    """Of the channels that were worked on, together, and then of any that shows the nuclei."""
    saturated: list[float]
    """For each channel, the share of the objects, or of the field, that is clipped."""
    spreads: list[float]
    """For each channel, the standard deviation without its noise."""


def traits_of(plane: ShownPlane, image: Image, is_dark: bool) -> FieldTraits:
    """`is_dark` says that objects are darker than their background."""
    factor = factor_for(plane.channels, _COARSE_SIDE)
    coarse = np.stack([binned(channel, factor) for channel in plane.channels])
    inside = plane.labels > 0 if plane.labels is not None and plane.labels.any() else None
    coarse_inside = None if inside is None else binned_labels(inside, factor)
    stains = [(list(image.channels), is_dark)]
    stains += [([x], False) for x in image.channel_inputs.values() if x not in image.channels]
    # Bare glass is often clipped, and does no harm.
    counts_background = not (is_dark or image.is_colour)
    return FieldTraits(
        [_of_stain(plane.channels[at], coarse[at], coarse_inside, dark) for at, dark in stains],
        [_saturated(channel, inside, counts_background) for channel in plane.channels],
        coarse.std(axis=(1, 2), dtype=float).tolist(),
    )


def _of_stain(channels: Pixels, coarse: Singles, inside: Mask | None, is_dark: bool) -> Traits:
    """`inside` says where the objects are among the `coarse` pixels."""
    grey = coarse.mean(axis=0) * (-1 if is_dark else 1)
    background = float(np.partition(grey.ravel(), grey.size // 5)[grey.size // 5])
    height = grey - background
    contrast = float(abs(height if inside is None else height[inside]).mean())
    return Traits(
        background * (-1 if is_dark else 1),
        contrast,
        float(height.max()),
        _unevenness(grey, inside),
        *_grain(np.mean([*map(_curvatures, channels)], axis=0)),
        _slenderness(height > contrast * 0.7),
    )


def _curvatures(plane: Pixels) -> Doubles:
    """The mean square of the second difference at each of `_LAGS`, along some rows and columns."""
    step, sums = max(plane.size // _SAMPLED_PIXELS, 1), []
    for lines in (plane[::step], plane.T[::step]):
        if lines.shape[1] > 2 * _LAGS[-1]:
            exact = np.float32 if plane.itemsize <= 2 else np.float64
            lines = np.subtract(lines, plane[0, 0], dtype=exact, order="C")
            twice = 2 * lines
            seconds = (lines[:, 2 * n :] + lines[:, : -2 * n] - twice[:, n:-n] for n in _LAGS)
            sums.append([np.vdot(second, second) / second.size for second in seconds])
    return np.mean(sums, axis=0, dtype=float) if sums else np.full(len(_LAGS), np.nan)


def _grain(curvatures: Doubles) -> tuple[float, float, float]:
    """The noise, the detail and the edge width of `Traits`; NaN for what cannot be told.

    Noise adds the same at every lag, and so drops out of the gains from one lag to the next. A
    sharp edge gains in proportion to the lag. A blurred one does so only beyond its width.
    """
    noise, gains = float(np.sqrt(curvatures[0] / 6)), np.diff(curvatures) / _LAGS[:-1]
    if not gains.max() > 0:
        return noise, 0.0, np.nan
    detail = float(curvatures.max() / max(curvatures[0], 1e-6 * curvatures.max()) - 1)
    gains = np.maximum(gains / gains.max(), 1e-3)
    first = int(np.argmax(gains >= _EDGE_LEVEL))
    if first == 0:  # Within an edge's width, the gain grows with the cube of the lag.
        return noise, detail, float(np.cbrt(_EDGE_LEVEL / gains[0]))
    around = np.log(gains[first - 1 : first + 1])
    return noise, detail, float(2 ** np.interp(np.log(_EDGE_LEVEL), around, [first - 1, first]))


def _unevenness(grey: Singles, inside: Mask | None) -> float:
    """Blocks that objects fill show no background, and are left out unless they are most."""
    blocks = _blocks(grey)
    rank = blocks.shape[1] // 10
    floors = np.partition(blocks, rank)[:, rank]
    if inside is not None and (is_open := _blocks(inside).mean(axis=1) < 0.8).mean() > 0.5:
        floors = floors[is_open]
    return float(np.ptp(floors))


def _blocks(plane: Pixels) -> Pixels:
    """A row for each."""
    rows, columns = (max(length // _BLOCKS, 1) for length in plane.shape)
    whole = plane[: len(plane) // rows * rows, : plane.shape[1] // columns * columns]
    blocks = whole.reshape(-1, rows, whole.shape[1] // columns, columns).swapaxes(1, 2)
    return blocks.reshape(-1, rows * columns)


def _slenderness(is_bright: Mask) -> float:
    pieces = ndimage.label(is_bright)[0]
    areas = np.bincount(pieces.ravel())[1:]
    boxes = ndimage.find_objects(pieces)
    squares = [(y.stop - y.start) ** 2 + (x.stop - x.start) ** 2 for y, x in boxes]
    return float((squares / areas)[areas >= _LEAST_PIECE].max(initial=2))


def _saturated(channel: Pixels, inside: Mask | None, counts_background: bool) -> float:
    """A detector's limit shows as a pile of pixels at the highest value, whatever that is."""
    is_clipped = channel == channel.max()
    clipped = np.count_nonzero(is_clipped)
    if clipped < 20 or len(np.unique(channel[:: max(len(channel) // 32, 1)])) < 16:
        return 0.0  # A drawing or a mask has few values, and all of them in piles.
    share = clipped / channel.size * counts_background
    if inside is not None:
        share = max(share, np.count_nonzero(is_clipped & inside) / np.count_nonzero(inside))
    return float(share)
