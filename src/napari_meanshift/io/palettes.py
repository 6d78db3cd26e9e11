"""Whether the indices of a picture with a palette are labels, brightnesses or just colours."""

from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Pixels


class PaletteUse(NamedTuple):
    table: Pixels | None = None
    """The grey or the RGB colour that each index stands for; None if indices are the values."""
    is_labels: bool = False


def palette_use(sample: Pixels, palette: Pixels) -> PaletteUse:
    """From a plane's indices, and a row of red, green and blue for each index.

    No file says why it has a palette. In a picture that was reduced to one, neighbouring pixels
    have like colours. Labels are flat patches, and the colours of neighbours are unrelated.
    """
    colours, indices = palette.astype(float), np.arange(len(palette))[:, np.newaxis]
    if (colours == indices).all():
        return PaletteUse()
    left, right = sample[:, :-1], sample[:, 1:]
    differs = left != right
    pairs, used = (left[differs], right[differs]), np.unique(sample)
    roughness = _roughness(colours, pairs, used)
    is_grey = (colours == colours[:, :1]).all()
    if roughness > 0.5 and differs.sum() <= differs.size / 2:
        return PaletteUse(is_labels=True)
    if is_grey:
        return PaletteUse(palette[:, :1])
    is_ramp = (np.diff(colours[used], axis=0) >= 0).all() and np.ptp(used) > 0
    is_only_display = is_ramp or roughness > 2 * _roughness(indices, pairs, used)
    return PaletteUse() if is_only_display else PaletteUse(palette)


def _roughness(values: Pixels, pairs: tuple[Pixels, Pixels], used: Pixels) -> float:
    """How far apart the values of neighbours are: about 1 if no nearer than those of any two."""
    chosen = values[used[:: -(-len(used) // 256)]]
    spread = np.abs(chosen[:, np.newaxis] - chosen).sum() / max(len(chosen) * (len(chosen) - 1), 1)
    if not spread:
        return 1.0
    return float(np.abs(values[pairs[0]] - values[pairs[1]]).sum() / len(pairs[0]) / spread)
