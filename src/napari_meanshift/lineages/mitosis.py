"""Which objects could be a mother and her daughters, and how much they look it.

Any division conserves mass and gives two like halves. What else it shows depends on the cells and
the stain, and is learned from the plainest divisions of the movie itself.
"""

from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask
from napari_meanshift.lineages.chains import Chains
from napari_meanshift.lineages.link_costs import AT_BORDER, LinkModel, Links, surprise

_ORPHANED = 3.0
"""An object with a cheaper link than this from another is no daughter."""
_LEAST_COST, _WEIGHT = 1.0, 0.7
_OFF_CENTRE, _MASS, _UNLIKE_SIZE, _UNLIKE_BRIGHTNESS = 0.25, 0.27, 0.2, 0.1
"""What is usual in a division, in diameters and in logarithms."""
_HALF, _OVER_HALF = np.log(0.6), 0.1
_UNMOVED, _FOR_UNMOVED, _RARE = (2, 4), 4.0, 0.3
"""A cell that goes on with a link this cheap has not divided, unless that is no rare thing."""
_CONVINCING = 10
"""With so many examples, they count as much as the rules."""
_APART = 1.5
"""How far apart daughters may first be seen, in diameters, beyond their usual steps."""
_PROVEN, _FOR_BRIEF_DAUGHTERS, _FOR_A_YOUNG_MOTHER = 6, 10.0, 6.0
"""The frames for which all three should last, unless they leave the field or the movie."""
_ONE_BODY, _FOR_CLINGING = (0.9, 1), 6.0
"""Daughters whose `fullness` is still in this range by then are rather the pieces of one cell."""
_FEWEST_EXAMPLES, _MOST_OTHERS = 3, 5000
_LEARNED = (-6.0, 1.0)
"""The limits of what is learned, in log odds relative to a typical division."""


class Families(NamedTuple):
    mothers: Indices
    first: Indices
    second: Indices

    def only(self, chosen: Indices | Mask) -> "Families":
        return Families._make(column[chosen] for column in self)


def possible_families(model: LinkModel, links: Links) -> Families:
    links, objects = links.only(links.missed == 0), model.objects
    is_cheap = links.costs <= _ORPHANED
    rivals = np.bincount(links.targets[is_cheap], minlength=len(objects))[links.targets] - is_cheap
    mothers, daughters = (ends[rivals == 0] for ends in links[:2])
    parts = [Families(*np.empty((3, 0), np.int64))]
    for apart in range(1, np.bincount(mothers).max(initial=0)):
        pairs = Families(mothers[apart:], daughters[apart:], daughters[:-apart])
        pairs = pairs.only(mothers[apart:] == mothers[:-apart])
        is_at_once = objects.frames[pairs.first] == objects.frames[pairs.second]
        parts.append(pairs.only(is_at_once))
    return Families(*map(np.concatenate, zip(*parts, strict=True)))


def division_costs(
    model: LinkModel, chains: Chains, families: Families, is_example: Mask | None = None
) -> Doubles:
    """By the rules that hold for all cells. Examples can show that labels do not halve."""
    objects, usual, (mothers, first, second) = model.objects, model.usual, families
    places, masses = objects.places, objects.sizes + objects.brightness
    first_later, second_later = chains.walked(first, 1), chains.walked(second, 1)

    def unlike(values: Doubles) -> Doubles:
        return (values[first] - values[second] + values[first_later] - values[second_later]) / 2

    share = objects.shares(first, second)[:, None]
    centres = share * places[first] + (1 - share) * places[second]
    off_centre = np.linalg.norm(centres - places[mothers], axis=1)
    gained = np.logaddexp(masses[first], masses[second]) - masses[mothers]
    larger = np.maximum(masses[first_later], masses[second_later])
    over_half = larger - masses[chains.walked(mothers, -2)] - _HALF
    steadiness = np.minimum(model.costs(mothers, first), model.costs(mothers, second))
    unmoved = np.interp(steadiness, _UNMOVED, (1, 0))
    if is_example is not None and is_example.any():  # As markers of one size do not.
        trust = is_example.sum() / (is_example.sum() + _CONVINCING)
        unmoved *= 1 - trust * (unmoved[is_example].mean() / _RARE).clip(max=1)
        gained -= trust * np.median(gained[is_example])
        over_half -= trust * max(np.median(over_half[is_example]), 0)
    too_far = np.linalg.norm(places[first] - places[second], axis=1) - _APART - 2 * usual.step
    shape = (
        surprise(off_centre / np.hypot(_OFF_CENTRE, usual.step))
        + surprise(gained / np.hypot(_MASS, usual.size))
        + surprise(unlike(objects.sizes) / _UNLIKE_SIZE)
        + surprise(unlike(objects.brightness) / _UNLIKE_BRIGHTNESS)
        + surprise(over_half.clip(0) / _OVER_HALF)
        + _FOR_UNMOVED * unmoved
        + 3 * surprise(too_far.clip(0) / 0.5)
    )
    brief = np.maximum(*(_unproven(rows, chains.later, model.ends) for rows in (first, second)))
    grown = (chains.walked(rows, _PROVEN) for rows in (first, second))
    shape += _FOR_CLINGING * np.interp(objects.fullness(*grown), _ONE_BODY, (0, 1))
    young = _unproven(mothers, chains.earlier, model.starts)
    return (
        _LEAST_COST + _WEIGHT * shape + _FOR_BRIEF_DAUGHTERS * brief + _FOR_A_YOUNG_MOTHER * young
    )


def _unproven(rows: Indices, beside: Indices, end_costs: Doubles) -> Doubles:
    """The share of the frames to be proven that a chain lacks, where it has no cause to end."""
    lacking = np.zeros(len(rows))
    for _ in range(_PROVEN):
        lacking += (beside[rows] < 0) & (end_costs[rows] >= AT_BORDER + 2)
        rows = np.where(beside[rows] >= 0, beside[rows], rows)
    return lacking / _PROVEN


def looks_of(model: LinkModel, chains: Chains, families: Families) -> Doubles:
    """For each family, how the mother changed before, and how the daughters do after."""
    objects, (mothers, first, second) = model.objects, families
    sizes, brightness, spreads = objects.sizes, objects.brightness, objects.spreads
    back_one, back_two, calm = (chains.walked(mothers, -steps) for steps in (1, 2, 8))
    grown = [chains.walked(rows, 6) for rows in (first, second)]
    between = objects.places[first] - objects.places[second]
    distances = np.linalg.norm(between, axis=1) + 0.05
    along = np.einsum("ni,nij,nj->n", between, spreads[mothers], between) / distances**2
    axes = [np.linalg.eigvalsh(spreads[rows]) for rows in (mothers, back_one, back_two)]
    return np.column_stack(
        [
            *(x[rows] - x[calm] for x in (brightness, sizes) for rows in (mothers, back_two)),
            *(np.log(lengths[:, -1] / lengths[:, 0]) / 2 for lengths in axes),
            brightness[mothers],
            brightness[back_two],
            objects.texture[mothers] - objects.texture[calm],
            *((x[first] + x[second] - x[grown[0]] - x[grown[1]]) / 2 for x in (brightness, sizes)),
            np.maximum(sizes[first], sizes[second]) - sizes[calm],
            np.minimum(brightness[first], brightness[second]) - brightness[calm],
            np.log(along / axes[0].sum(axis=1) + 1e-3),
            np.log(distances),
            objects.fullness(*grown).clip(max=1),
        ]
    )


def likeness(looks: Doubles, is_example: Mask, is_other: Mask) -> Doubles:
    """How much more each family looks like the examples than a typical one of them does."""
    examples, others = np.flatnonzero(is_example), np.flatnonzero(is_other)
    if len(examples) < _FEWEST_EXAMPLES or len(others) < 4 * _FEWEST_EXAMPLES:
        return np.zeros(len(looks))
    from sklearn.linear_model import LogisticRegression  # Slow to load, and often not needed.

    others = others[:: max(len(others) // _MOST_OTHERS, 1)]
    looks = (looks - np.median(looks[others], axis=0)) / (looks[others].std(axis=0) + 0.05)
    looks, rows = looks.clip(-3, 3), np.append(examples, others)
    # The two classes weigh alike, and together as much as the examples: few of them teach little.
    weights = np.where(is_example[rows], 1, len(examples) / len(others))
    fitted = LogisticRegression(C=0.1).fit(looks[rows], is_example[rows], weights)
    odds = fitted.decision_function(looks)
    return (odds - np.median(odds[examples])).clip(*_LEARNED)
