"""Whether a slide's DAB lies in nuclei, as that of Ki-67 does, or around them."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Mask, Reals
from napari_meanshift.stains.unmixing import Unmixing

_FAINTEST = 0.12
_MOST_SPREAD = 3.0
"""A nucleus covers at most this many times the widest disc within it. A ring covers over 4."""
_SIZES = 0.6, 2.5
"""The least and greatest width of a brown nucleus, as shares of a blue one's."""
_LEAST_SHARE = 0.25
"""Of the brown area that must be single nuclei. The rest may be nuclei that touch."""


def is_marker_nuclear(fields: Sequence[Reals], unmixing: Unmixing) -> bool:
    """Whether the brown patches have the shape and size of nuclei, at any of a few levels.

    It is also true without any brown, so that a rare positive nucleus elsewhere is not lost.
    """
    smooth = [
        ndimage.gaussian_filter(np.nan_to_num(unmixing.densities(field)), (0, 1, 1))
        for field in fields
    ]
    blue, brown = (_strong_level([each[stain] for each in smooth]) for stain in (0, 1))
    if brown is None:
        return True
    least, most = 2.0, np.inf
    if blue is not None:
        areas, radii = _patches([(h > 0.6 * blue) & (h > dab) for h, dab in smooth])
        is_round = _is_round(areas, radii) & (radii >= least)
        if is_round.sum() >= 5:
            usual = np.average(radii[is_round], weights=areas[is_round])
            least, most = max(least, _SIZES[0] * usual), _SIZES[1] * usual
    for share in (0.4, 0.6, 0.8):
        areas, radii = _patches([dab > share * brown for _, dab in smooth])
        is_nucleus = _is_round(areas, radii) & (radii >= least) & (radii <= most)
        if areas[is_nucleus].sum() > _LEAST_SHARE * areas.sum():
            return True
    return False


def _strong_level(planes: Sequence[Reals]) -> float | None:
    """The density of a well-stained pixel, if there are any."""
    stained = np.concatenate([[], *(plane[plane > _FAINTEST] for plane in planes)])
    if len(stained) < 50:
        return None
    # A few positive nuclei must not drown in a wide, faint background.
    return float(np.quantile(stained[stained >= np.quantile(stained, 0.998) / 3], 0.75))


def _patches(masks: Sequence[Mask]) -> tuple[Doubles, Doubles]:
    """The area of each connected patch, and the radius of the widest disc within it."""
    areas, radii = [], []
    for mask in masks:
        labels, count = ndimage.label(mask)
        depths, widest = ndimage.distance_transform_edt(np.pad(mask, 1)), np.zeros(count + 1)
        np.maximum.at(widest, labels[mask], depths[1:-1, 1:-1][mask])
        areas.append(np.bincount(labels[mask], minlength=count + 1)[1:].astype(float))
        radii.append(widest[1:])
    return np.concatenate(areas), np.concatenate(radii)


def _is_round(areas: Doubles, radii: Doubles) -> Mask:
    return areas < _MOST_SPREAD * np.pi * radii**2
