"""Linking objects into lineages: first into chains, which divisions then cut and join."""

from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Indices, Mask
from napari_meanshift.lineages.chains import Chains
from napari_meanshift.lineages.link_costs import (
    AT_BORDER,
    END,
    START,
    Changes,
    LinkModel,
    Links,
    step_costs,
)
from napari_meanshift.lineages.mitosis import (
    Families,
    division_costs,
    likeness,
    looks_of,
    possible_families,
)

_DEAREST_DIVISION = 6.5
"""No dearer division is accepted, at even odds that a new track in the field comes from one."""
_SHORTEST_CYCLE = 8
"""In frames."""
_LESSONS, _PLAINEST = 4, 0.7
"""How often the look of a division is learned, and from which share of those found."""
_STEADY_MOTION = 0.7
"""Momentum is used where it leaves less than this share of a usual step to be explained."""
_STRAIGHTENINGS = 3
_SURE = 4.0
"""The margin, in cost, at which a confidence is 1 - 1/e."""


class Descent(NamedTuple):
    earlier: Indices
    """For each object, the one that it was before, or its mother; -1 for none."""
    confidence: Doubles


def link_objects(model: LinkModel, max_gap: int, divisions: bool) -> Descent:
    links = model.links(max_gap)
    chains = _best_chains(model, links)
    for _ in range(_STRAIGHTENINGS):
        if (costs := _with_momentum(model, links, chains)) is None:
            break
        chains = _best_chains(model, links._replace(costs=costs))
    families, margins = Families(*np.empty((3, 0), np.int64)), np.empty(0)
    if divisions:
        families, margins = _find_divisions(model, chains)
        chains = _around(families, chains)

    earlier, sureness = chains.earlier[:-1].copy(), chains.margins()
    for daughters in families[1:]:
        earlier[daughters], sureness[daughters] = families.mothers, margins
    # A cell seldom comes from nowhere in the middle of the field.
    as_new = np.interp(model.starts, (AT_BORDER, START), (1, 0.25))
    return Descent(earlier, np.where(earlier >= 0, -np.expm1(-sureness / _SURE), as_new))


def _best_chains(model: LinkModel, links: Links) -> Chains:
    gains = model.ends[links.sources] + model.starts[links.targets] - links.costs
    return Chains.best(links, gains, len(model.objects))


def _with_momentum(model: LinkModel, links: Links, chains: Chains) -> Doubles | None:
    """The links' costs if objects keep their course; None if in this movie they do not."""
    places, frames = model.objects.places, model.objects.frames
    rows = np.arange(len(frames))
    before = chains.walked(rows, -2)
    velocities = (places - places[before]) / (frames - frames[before]).clip(1)[:, None]

    def misses(sources: Indices, targets: Indices) -> Doubles:
        elapsed = frames[targets] - frames[sources]
        expected = places[sources] + velocities[sources] * elapsed[:, None]
        return np.linalg.norm(places[targets] - expected, axis=1) / np.sqrt(elapsed)

    inner = rows[(chains.later[:-1] >= 0) & (before != rows)]
    if not len(inner):
        return None
    # The upper quartile, from the median, as paths that were mixed up give many large misses.
    usual = max(1.4 * float(np.median(misses(inner, chains.later[inner]))), Changes().step)
    if usual > _STEADY_MOTION * model.usual.step:
        return None
    plain = step_costs(model.steps(*links[:2]), model.usual.step)
    steady = step_costs(misses(*links[:2]), usual)
    # A step that pays no heed to momentum could have ended in so much more room.
    swerving = len(model.objects.axes) * np.log(model.usual.step / usual)
    return links.costs - plain + np.minimum(steady, plain + swerving)


def _find_divisions(model: LinkModel, chains: Chains) -> tuple[Families, Doubles]:
    """The divisions, and by how much each beats the alternatives."""
    families = possible_families(model, chains.links)
    mothers, first, second = families
    saved = model.ends[mothers] + model.starts[first] + model.starts[second]
    saved -= chains.loss_by_dividing(*families)

    def best(costs: Doubles, limits: Doubles) -> Mask:
        # Rival families count the same orphans in what they save, so their looks weigh more.
        allowed = np.flatnonzero(costs < limits)
        order = allowed[np.argsort((costs - saved / 4)[allowed], kind="stable")]
        return _compatible(families, order, chains)

    is_chosen = best(division_costs(model, chains, families), saved)
    # Chains are often wrong just after a division, until that is known.
    known = _around(families.only(is_chosen), chains)
    earlier, later = (
        np.where(new >= 0, new, old)
        for new, old in ((known.earlier, chains.earlier), (known.later, chains.later))
    )
    known = Chains(chains.links, chains.gains, earlier, later)
    costs = by_rule = division_costs(model, known, families, is_chosen)
    looks = looks_of(model, known, families)
    limits = saved.clip(max=_dearest_division(model, chains))
    for _ in range(_LESSONS):
        is_plain = is_chosen & (costs <= np.quantile(np.append(costs[is_chosen], 0), _PLAINEST))
        costs = by_rule - likeness(looks, is_plain, ~is_chosen)
        is_chosen = best(costs, limits)
    return families.only(is_chosen), (limits - costs)[is_chosen]


def _dearest_division(model: LinkModel, chains: Chains) -> float:
    """Faults in the labels start as many tracks as they end. Any further starts are divisions."""
    starts = np.count_nonzero((chains.earlier[:-1] < 0) & (model.starts >= START))
    ends = np.count_nonzero((chains.later[:-1] < 0) & (model.ends >= END))
    odds = (np.maximum(starts - ends, 0) + 1) / (ends + 1)
    return _DEAREST_DIVISION + float(np.log(np.maximum(odds, 0.2)))


def _compatible(families: Families, order: Indices, chains: Chains) -> Mask:
    """Taken in that order, such that none shares an object with another, or follows it too soon."""
    is_chosen = np.zeros(len(families.mothers), bool)
    no_mother, no_daughter = np.zeros((2, len(chains.earlier)), bool)
    for row, mother, first, second in zip(order, *families.only(order), strict=True):
        if no_mother[mother] or no_daughter[first] or no_daughter[second]:
            continue
        is_chosen[row] = no_mother[mother] = no_daughter[first] = no_daughter[second] = True
        for _ in range(_SHORTEST_CYCLE):
            no_daughter[mother] = no_mother[first] = no_mother[second] = True
            mother, first, second = (
                chains.earlier[mother],
                chains.later[first],
                chains.later[second],
            )
    return is_chosen


def _around(families: Families, chains: Chains) -> Chains:
    """The best chains that leave the families' links to them."""
    if not len(families.mothers):
        return chains
    links = chains.links
    is_taken = np.isin(links.sources, families.mothers) | np.isin(links.targets, families[1:])
    return Chains.best(links, np.where(is_taken, 0, chains.gains), len(chains.earlier) - 1)
