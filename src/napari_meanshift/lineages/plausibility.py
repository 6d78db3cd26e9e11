"""What each candidate is worth to a track: much for a plain cell, nothing for clutter.

Clutter gives itself away by flickering. So each candidate is judged by how often those of its size
and merit, in this very movie, have no counterpart in the frames beside theirs.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.lineages.detections import Detections
from napari_meanshift.lineages.link_costs import Links
from napari_meanshift.lineages.matching import best_matching

FULL_WORTH = 14.0
_STEADY = 12.0
"""An object with no link that is cheaper than this flickers."""
_BINS, _BLUR = (12, 14), 0.6
"""Half octaves of merit, from a quarter of the threshold, and quarter octaves of size."""
_BENEFIT_OF_DOUBT = 0.005
"""Each bin counts this share of the clear objects as steady, so that rare kinds are kept."""
_ALLOWED_FLICKER, _FOR_FLICKER = 0.03, 9.0
_SPECK, _FOR_SPECKS = 0.4, 6.0
"""Below this share of a typical size an object loses worth, however steady it is."""
_MASSIVE = np.log([0.3, 0.6])
"""Over this range of a typical mass, an object ceases to be doubted, as a condensed cell must."""
_ONE_BODY, _FOR_PIECES = (0.95, 1.02), 14.0
"""Over this range of `Mates.fullness`, the smaller of two objects becomes a mere piece."""
_UNLIKE = 0.7
"""Pieces of one object differ less than this in the logarithm of their brightness."""


class Mates(NamedTuple):
    """For each object, the neighbour with which it comes nearest to making one round body."""

    rows: Indices
    fullness: Doubles


def worth_of(objects: Detections, merits: Doubles, links: Links, mates: Mates) -> Doubles:
    """`merits` are in thresholds."""
    rates = _flicker_rates(objects, merits, links)
    allowed = np.median(rates[objects.is_clear]) + _ALLOWED_FLICKER
    doubt = _FOR_FLICKER * np.log((rates / allowed).clip(1))
    doubt += _FOR_SPECKS * (np.log(_SPECK) - objects.sizes).clip(0) * ~objects.is_cut
    worth = FULL_WORTH - doubt * np.interp(objects.sizes + objects.brightness, _MASSIVE, (1, 0))
    is_smaller = objects.sizes < objects.sizes[mates.rows]
    worth -= _FOR_PIECES * np.interp(mates.fullness, _ONE_BODY, (0, 1)) * is_smaller
    return worth.clip(0)


def find_mates(objects: Detections, merits: Doubles) -> Mates:
    mates = Mates(np.arange(len(objects)), np.zeros(len(objects)))
    for frame in range(objects.n_frames):
        rows = objects.rows_in(frame)
        if len(rows := rows[merits[rows] > 1]) < 2:
            continue
        ranks = np.arange(1, min(len(rows), 4)) + 1
        others = rows[KDTree(objects.places[rows]).query(objects.places[rows], ranks)[1]]
        fullness = np.array([objects.fullness(rows, column) for column in others.T])
        fullness *= np.abs(objects.brightness[others.T] - objects.brightness[rows]) < _UNLIKE
        mates.rows[rows] = others[np.arange(len(rows)), fullness.argmax(axis=0)]
        mates.fullness[rows] = fullness.max(axis=0)
    return mates


def _flicker_rates(objects: Detections, merits: Doubles, links: Links) -> Doubles:
    links = links.only(links.missed == 0)
    steady = links.only(best_matching(links.sources, links.targets, _STEADY - links.costs))
    flickers = 1 - np.isin(objects.frames, (0, objects.n_frames - 1)) / 2
    flickers[steady.sources] -= 0.5
    flickers[steady.targets] -= 0.5
    places = np.array([2 * np.log2(merits) + 4, 4 * objects.sizes / np.log(2) + 10])
    places = places.clip(0, np.array(_BINS)[:, None] - 1)
    bins = np.ravel_multi_index(np.rint(places).astype(int), _BINS)

    def among_alike(weights: Doubles) -> Doubles:
        totals = np.bincount(bins, weights * ~objects.is_cut, np.prod(_BINS)).reshape(_BINS)
        totals = ndimage.gaussian_filter(totals, _BLUR, mode="nearest")
        return ndimage.map_coordinates(totals, places, order=1, mode="nearest")

    doubt = max(_BENEFIT_OF_DOUBT * objects.is_clear.sum(), 1)
    return among_alike(flickers) / (among_alike(np.ones(len(objects))) + doubt)
