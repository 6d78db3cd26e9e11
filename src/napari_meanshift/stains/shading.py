"""Telling a photograph from a slide that has the same colours, by what makes it dark.

Shade dims red, green and blue alike. A slide has no shade: it darkens by more of a stain.
"""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.core.arrays import Reals
from napari_meanshift.stains.slide_sample import block_means
from napari_meanshift.stains.unmixing import optical_densities, unit

_BLOCK = 6
"""In pixels. JPEG keeps no colour in finer detail, which would look grey."""
_PALEST = 0.12
"""The optical density, in every colour, from which a block is dark."""
_LEAST_STEP = 0.08
_GREY = np.cos(np.radians(7))
"""Haematoxylin and DAB each lie about 20 degrees from grey."""
_MOST_SHADED = 0.2
_FEWEST_STEPS = 100


def is_shaded(fields: Sequence[Reals], glass: Sequence[float]) -> bool:
    """Whether the picture is mostly dark, and many of its edges are grey steps within the dark.

    Blue and brown together also make grey, but only in nuclei, which have pale surroundings.
    """
    n_blocks = n_dark = n_steps = n_shaded = 0
    for field in fields:
        densities = np.moveaxis(optical_densities(block_means(field, _BLOCK), glass), 0, -1)
        is_dark = densities.min(axis=-1) > _PALEST
        n_blocks += int(np.count_nonzero(~np.isnan(densities[..., 0])))
        n_dark += int(np.count_nonzero(is_dark))
        for here, beside in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
            steps = densities[here] - densities[beside]
            is_step = np.linalg.norm(steps, axis=-1) > _LEAST_STEP
            in_dark = steps[is_step & is_dark[here] & is_dark[beside]].astype(float)
            n_steps += int(np.count_nonzero(is_step))
            n_shaded += int(np.count_nonzero(np.abs(unit(in_dark) @ unit(np.ones(3))) > _GREY))
    return bool(2 * n_dark > n_blocks and n_shaded > _MOST_SHADED * max(n_steps, _FEWEST_STEPS))
