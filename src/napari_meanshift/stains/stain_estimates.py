"""Estimating the glass, the kind of slide and its stain vectors.

A pixel's *hue* is the direction of its three optical densities. The hues of two stains' mixtures
lie on an arc, whose ends are the stains.
"""

from collections.abc import Sequence

import numpy as np

from napari_meanshift.core.arrays import Doubles, Mask, Reals
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress
from napari_meanshift.stains.shading import is_shaded
from napari_meanshift.stains.slide_sample import block_means, sample_fields
from napari_meanshift.stains.stain_parameters import Kind, StainParameters
from napari_meanshift.stains.unmixing import optical_densities, second_stain, unit
from napari_meanshift.tiling.white import white_of

USUAL_VECTORS: dict[Kind, Doubles] = {
    "H&E": unit(np.array([[0.65, 0.70, 0.29], [0.22, 0.80, 0.56]])),
    "H-DAB": unit(np.array([[0.65, 0.70, 0.29], [0.27, 0.57, 0.78]])),
}
_BLOCK = 3
"""Colours are averaged over squares of this side, since noise would lengthen the arc."""
_FAINTEST, _DENSEST = 0.12, 1.6
"""Beyond these optical densities, a hue is mostly noise."""
_FEWEST = 30
"""Blocks that it takes to show a stain."""
_DIMMEST_GLASS = 0.4
_MOST_TURN = {"H&E": (20, 35), "H-DAB": (20, 20)}
"""In degrees. A hue that is further from a usual vector is not that stain."""
_MOST_INWARD = {"H&E": (10, 10), "H-DAB": (8, 2)}
"""How many degrees a vector may turn towards the other. An arc also ends early where a stain is
nowhere pure, as DAB is not when it lies in counterstained nuclei."""


def with_stain_estimates(
    given: StainParameters,
    images: Sequence[Image],
    progress: Progress,
    fields: Sequence[Reals] | None = None,
) -> StainParameters:
    """`given` with vectors and glass, or with the stains "none". `fields` saves sampling again."""
    given = given.replace(white=white_of(images, given.white, progress))
    if given.stains == "none" or (isinstance(given.stains, tuple) and given.glass):
        return given
    assert given.white is not None
    fields = sample_fields(images, given.white, progress) if fields is None else fields
    means = (block_means(field, _BLOCK).reshape(3, -1) for field in fields)
    light = np.hstack([np.empty((3, 0), np.float32), *means])
    light = light[:, ~np.isnan(light[0])]
    seen = _glass(light)
    glass = given.glass or seen or (1.0, 1.0, 1.0)
    if isinstance(given.stains, tuple):
        return given.replace(glass=glass)
    colours = optical_densities(light, glass).T.astype(float)
    colours = colours[(colours.max(axis=1) > _FAINTEST) & (colours.max(axis=1) < _DENSEST)]
    kind = given.stains or (_kind(colours) if given.glass or seen else None)
    if kind is None or (given.stains is None and is_shaded(fields, glass)):
        return given.replace(stains="none")
    return given.replace(stains=_vectors(colours, kind).round(3), glass=glass)


def _glass(light: Reals) -> tuple[float, ...] | None:
    """The colour of the brightest blocks. None if they are too dim for a slide."""
    darkest = light.min(axis=0)
    is_clipped = darkest > 0.999
    if is_clipped.all():
        return (1.0, 1.0, 1.0) if darkest.size else None
    top = np.quantile(darkest[~is_clipped], 0.99)
    colour = np.median(light[:, ~is_clipped & (darkest >= 0.97 * top)], axis=1).astype(float)
    tint = 1 - colour.min() / max(colour.max(), 1e-6)
    # Pure white is padding if there is grey glass as well, and otherwise it is the glass.
    if is_clipped.mean() > 0.01 and (tint > 0.03 or top < 0.8):
        return 1.0, 1.0, 1.0
    if top < _DIMMEST_GLASS:
        return None
    if tint > 0.15:  # No glass is in view, and the least absorbed colour comes nearest to it.
        colour[:] = colour.max()
    return tuple(colour.clip(max=2).round(3).tolist())


def _kind(colours: Doubles) -> Kind | None:
    """None for grey objects, or other colours. Haematoxylin alone, or bare glass, is H-DAB."""
    if len(colours) < _FEWEST:
        return "H-DAB"
    red, green, blue = (colours.clip(0) / colours.clip(0).sum(axis=1, keepdims=True)).T
    is_pink = (green > 0.47) & (red < 0.3) & (blue < 0.9 * green)
    is_brown = (blue > green) & (blue > 1.3 * red) & (green > 0.29)
    is_grey = np.ptp([red, green, blue], axis=0) < 0.05
    is_foreign = (green < 0.29) | (red > 0.58)
    if is_foreign.mean() > 0.3 or is_grey.mean() > 0.9:
        return None
    return "H&E" if is_pink.mean() > max(is_brown.mean(), 0.03) else "H-DAB"


def _vectors(colours: Doubles, kind: Kind) -> Doubles:
    usual = USUAL_VECTORS[kind]
    limits = zip(usual, usual[::-1], _MOST_TURN[kind], _MOST_INWARD[kind], strict=True)
    first, second = (_refined(colours, *each) for each in limits)
    is_same_stain = second_stain(second.round(3)) == second_stain(usual[1])
    return np.array([first, second if is_same_stain else usual[1]])


def _refined(
    colours: Doubles, own: Doubles, other: Doubles, most_turn: float, most_inward: float
) -> Doubles:
    """The end of the arc that is near the usual vector `own`; or `own`, if no hue is."""
    hues, inward = unit(colours), unit(other - (other @ own) * own)
    is_near: Mask = (hues @ own > np.cos(np.radians(most_turn))) & (hues @ own > hues @ other)
    if is_near.sum() < max(_FEWEST, 0.002 * len(hues)):
        return own
    # An error in the glass turns the hues of faint pixels most.
    amounts = colours[is_near] @ own
    hues = hues[is_near][amounts >= np.quantile(amounts, 0.95) / 3]
    outermost = np.argsort(hues @ inward, kind="stable")[: max(len(hues) // 20, _FEWEST)]
    end = unit(np.median(hues[outermost], axis=0))
    excess = max(end @ inward - np.sin(np.radians(most_inward)), 0)
    return unit((end - excess * inward).clip(0))
