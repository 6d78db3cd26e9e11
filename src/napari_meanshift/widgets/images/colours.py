"""Colours for labels."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from napari.utils.colormaps import CyclicLabelColormap, label_colormap
from numpy.typing import NDArray

_PALETTE_SIZE = 251
_DARKEST = 0.55
_MOST_COLOURS = 2**16 - 1
"""What napari's colormaps hold; further labels reuse the colours."""
_SPARE_COLOURS = 32
"""For labels that the brush adds."""


class LabelColours(CyclicLabelColormap):
    """Wraps labels around its colours with NumPy.

    napari's own does it with a kernel that it compiles on the interface thread, for seconds for
    each layout of array, and only once any compilation of ours has let go of numba's lock.
    """

    def _data_to_texture(self, values: Any) -> Any:
        is_wide = isinstance(values, np.ndarray) and values.dtype.itemsize > 2
        if not is_wide or self.use_selection or self.background_value:
            return super()._data_to_texture(values)
        wrapped = np.where(values == 0, 0, (values - 1) % (len(self.colors) - 1) + 1)
        return wrapped.astype(np.asarray(super()._data_to_texture(np.uint32(0))).dtype)


def label_colours() -> LabelColours:
    return LabelColours(colors=_palette().copy())


def region_colours(lookup: NDArray[Any], sizes: NDArray[Any]) -> LabelColours:
    """Each region in the colour of its largest piece, which it keeps as the tree is cut anew."""
    by_size = np.argsort(sizes, kind="stable")
    leaders = np.arange(int(lookup.max()) + 1 + _SPARE_COLOURS)
    leaders[lookup[by_size]] = by_size
    colours = _palette()[1 + leaders[:_MOST_COLOURS] % (len(_palette()) - 1)]
    colours[0] = 0
    return LabelColours(colors=colours)


@cache
def _palette() -> NDArray[Any]:
    """napari's colours, without those too dark to see on a fluorescence image."""
    colours = np.array(label_colormap(_PALETTE_SIZE).colors)
    return np.vstack([colours[:1], colours[colours[:, :3].max(axis=1) > _DARKEST]])
