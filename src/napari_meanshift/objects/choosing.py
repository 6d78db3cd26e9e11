"""From a reduced image to its candidates, and to the objects that are kept."""

from dataclasses import replace

import numpy as np

from napari_meanshift.core.arrays import Doubles, Ids, Mask
from napari_meanshift.core.runs import Runs, places_of
from napari_meanshift.objects.blobs import find_blobs
from napari_meanshift.objects.candidates import Candidates, label_means
from napari_meanshift.objects.filters import dilate, smooth
from napari_meanshift.objects.merits import judged
from napari_meanshift.objects.scale import Scale
from napari_meanshift.objects.sheets import without_sheets
from napari_meanshift.objects.spot_checks import standing_out, without_tails
from napari_meanshift.objects.spots import find_spots
from napari_meanshift.objects.terrain import Terrain

_DAZZLING = 10
"""A rejected blob of this many thresholds, such as a speck, still outshines its neighbours."""
_OUTSHONE, _NEARBY = 5, 0.7
"""A blob with one this many times as bright within so many diameters waits for the second look."""
_WRAPPED = 0.5
"""Neighbours that are dim objects cover less than this share of an outline."""


def find_candidates(terrain: Terrain, spots: bool, level: float, split: float) -> Candidates:
    """`level` is the height that they will have to beat."""
    if spots:
        return find_spots(terrain, level, split)
    return judged(find_blobs(terrain, level, split), terrain)


def choose_objects(
    terrain: Terrain, spots: bool, floor: float, threshold: float, split: float
) -> tuple[Ids, Doubles]:
    """The labels of the objects, with gaps in their numbers, and each number's merit.

    The two limits and the merits are heights.
    """
    level = max(floor, threshold)
    if spots:
        found = find_spots(terrain, level, split)
        is_kept = standing_out(found, found.passing(floor, threshold), terrain, floor)
        return without_tails(found, is_kept, terrain.scale), found.merits
    terrain = without_sheets(terrain, level)
    blobs = find_blobs(terrain, level, split)
    found = judged(blobs, terrain)
    is_kept = found.passing(floor, threshold)
    is_bright = _brightest(found, is_kept | (found.contrasts > _DAZZLING * level), terrain.scale)
    kept, merits = found.only(is_kept & is_bright).painted(), found.merits
    if not is_bright.any():
        return kept, merits

    # A bright object sets the outline's level around it. So look again with it taken out.
    rim = terrain.scale.pixels(0.1)
    taken = smooth(found.painted(is_bright), rim) > 0.15
    heights = np.minimum(blobs.background, terrain.heights, out=terrain.heights.copy(), where=taken)
    rest, hidden = replace(terrain, heights=heights), dilate(taken, rim) > 0
    del blobs, found, terrain
    dim = judged(find_blobs(rest, level, split), rest, hidden)
    added = dim.only(dim.passing(floor, threshold))
    if len(added.values):
        added = _without_wrappers(added, kept, hidden & ~taken, rest.scale)
        both = added._replace(values=added.values + len(merits)).painted()
        np.copyto(kept, both, where=kept == 0)
    return kept, np.concatenate([merits, dim.merits])


def _brightest(found: Candidates, among: Mask, scale: Scale) -> Mask:
    """Those `among` the candidates that no other of them outshines."""
    highest = dilate(found.painted(found.contrasts * among), scale.pixels(_NEARBY))
    nearby = found.only(among).maxima(highest, len(among))
    return among & (_OUTSHONE * found.contrasts > nearby)


def _without_wrappers(added: Runs, kept: Ids, around: Mask, scale: Scale) -> Runs:
    """What wraps a kept object is its cytoplasm. `around` is a band around those objects."""
    band = places_of(around)
    owners = dilate(kept.astype(np.float32), scale.pixels(0.35)).take(band).astype(np.intp)
    covering = added.painted().take(band)
    is_wrapped = label_means(owners, covering > 0, kept.max() + 1) > _WRAPPED
    is_wrapped[0] = False
    numbers = np.arange(added.values.max() + 1, dtype=np.int32)
    numbers[covering[is_wrapped[owners]]] = 0
    return added.looked_up(numbers)
