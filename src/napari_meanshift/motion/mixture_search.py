"""The search for the mixture that best explains the tracks, one more group at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics.cluster import contingency_matrix

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.core.progress import Progress
from napari_meanshift.motion.mixture import Fit, Mixture
from napari_meanshift.motion.mixture_fields import CHANGING_FLOW, DEEP, DEEP_FLOW, DRIFT, FLOW, FREE
from napari_meanshift.motion.spectral import k_means

DECISIVE = 0.2
"""A gain in score, per observed coordinate, that no mere imperfection of the model explains."""
_TIE = 0.002
_AGREEING = 0.8

_HEATS = ((4, 3), (2, 6), (1, 20))
"""Poor starts are dropped in stages: how many go on in each, and for how many rounds."""
_REFINING_ROUNDS = 30
_WANDERING_ROUNDS = 4
_SEEDED_STARTS = 4
_CROWD = 12
"""The tracks that a group needs in a frame, on average, for depth or a field in each frame."""
_JITTER = -0.4
"""Residuals that correlate less than this from step to step are jitter and little else."""


class Candidate(NamedTuple):
    """The answer for one number of groups."""

    fit: Fit
    from_graph: bool
    """Whether the fit is the refinement of RSSC's groups."""


class MixtureSearch:
    """Each call of `add_group` appends to `found` the answer with one group more."""

    def __init__(self, mixture: Mixture, seed: int, progress: Progress) -> None:
        self.mixture, self.seed, self.progress = mixture, seed, progress
        self.rng = np.random.default_rng(seed)
        self.found: list[Candidate] = []

    def add_group(self, linked: Indices | None) -> None:
        """`linked` are RSSC's labels for the new number of groups, −1 where it has none."""
        n_groups = len(self.found) + 1
        starts = self._starts(n_groups, linked)
        families = [DRIFT, FLOW, CHANGING_FLOW]
        is_crowded = self.mixture.tracks.density >= _CROWD * n_groups
        if is_crowded:
            families += [FREE, DEEP_FLOW, DEEP]
        stage = f"Fitting {n_groups} group{'s' * (n_groups > 1)}"
        fits: list[Fit] = []
        for done, motion in enumerate(families):
            # The best answer of the simpler families is the best start for a richer one.
            inherited = [max(fits, key=_merit).labels] if fits else []
            runners: list[Fit] = []
            for labels in _distinct(inherited + ([] if motion is DEEP else starts)):
                self.progress(stage, done, len(families))
                runners.append(self.mixture.start(motion, labels, n_groups))
                runners = sorted(runners, key=_merit)[-_HEATS[0][0] :]
            for places, rounds in _HEATS:
                self.progress(stage, done, len(families))
                leaders = sorted(runners, key=_merit)[-places:]
                runners = [self.mixture.improve(fit, rounds) for fit in leaders]
            fits.append(self._finish(runners[0]))
        candidate = Candidate(max(fits, key=_merit), from_graph=False)
        if is_crowded and linked is not None and n_groups > 1:
            refined = replace(self.mixture.start(DEEP, linked, n_groups), wanders=True)
            refined = self.mixture.improve(refined, _REFINING_ROUNDS)
            if self._trusts_graph(refined, fits):
                candidate = Candidate(refined, from_graph=True)
        self.found.append(candidate)
        self.progress(stage, len(families), len(families))

    def _finish(self, fit: Fit) -> Fit:
        """Also try noise with a wandering velocity, without which persistent walks get split up."""
        wandering = self.mixture.improve(replace(fit, wanders=True), _WANDERING_ROUNDS)
        return max(fit, wandering, key=_merit)

    def _trusts_graph(self, refined: Fit, others: list[Fit]) -> bool:
        """Whether to keep the fit that began from RSSC's groups, even if another scores higher.

        Where the model is imperfect, the best score can be wrong: it cuts a large body in two to
        follow its perspective. So RSSC's groups are kept unless they score far worse.
        """
        best = max(others, key=_merit)
        flat = max((fit for fit in others if fit.motion.width < DEEP.width), key=_merit)
        # Depth's many parameters lower small groups' scores, so agreeing with `flat` will also do.
        is_vouched_for = best is not flat and _agreement(flat.labels, refined.labels) > _AGREEING
        is_credible = refined.score > flat.score or is_vouched_for
        correlation = np.average(refined.correlation[:, 0], weights=refined.membership.sum(axis=1))
        allowed = DECISIVE if correlation > _JITTER else _TIE
        return bool(
            is_credible and best.score - refined.score <= allowed * self.mixture.n_values.sum()
        )

    def _starts(self, n_groups: int, linked: Indices | None) -> list[Indices]:
        tracks = self.mixture.tracks
        if n_groups == 1:
            return [np.zeros(len(tracks), np.intp)]
        velocities, together = tracks.velocities(), self.found[0].fit
        leftover = self.mixture.leftover_velocities(together)
        restlessness = np.log(together.surprise + self.mixture.least_variance)[:, None]
        starts = [
            k_means(rows, n_groups, self.seed, 3) for rows in (velocities, leftover, restlessness)
        ]
        state = np.column_stack([_standard(tracks.centres()), _standard(velocities)])
        starts += [self._seeded(state, n_groups) for _ in range(_SEEDED_STARTS)]
        starts += self._grown(self.found[-1].fit)
        return starts if linked is None else [linked, *starts]

    def _seeded(self, state: Doubles, n_groups: int) -> Indices:
        """Groups around random tracks: neighbours in place and velocity mostly move together."""
        distance = cdist(state[self.rng.choice(len(state), n_groups, replace=False)], state)
        nearest = distance.min(axis=0)
        return np.where(nearest <= np.median(nearest), distance.argmin(axis=0), -1)

    def _grown(self, fit: Fit) -> Iterator[Indices]:
        """A fit's groups and a new one: its worst explained tracks, or one half of a group."""
        labels = fit.labels
        worst = np.argsort(-fit.surprise, kind="stable")
        newcomers = [worst[: int(np.ceil(share * len(labels)))] for share in (0.01, 0.1)]
        leftover = self.mixture.leftover_velocities(fit)
        for group in np.argsort(-np.bincount(labels, fit.surprise), kind="stable")[:3]:
            members = np.flatnonzero(labels == group)
            if len(members) > 1:
                newcomers.append(members[k_means(leftover[members], 2, self.seed, 1) == 1])
        for members in newcomers:
            grown = labels.copy()
            grown[members] = len(fit.fields)
            yield grown


def _merit(fit: Fit) -> float:
    """The score, less a price for leaving one of the groups asked for empty."""
    labels = fit.labels
    return fit.score - len(labels) * (len(fit.fields) - len(np.unique(labels)))


def _agreement(first: Indices, second: Indices) -> float:
    """The share of tracks that two labellings place alike, under the best matching of groups."""
    counts = contingency_matrix(first, second)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(first))


def _standard(rows: Doubles) -> Doubles:
    return rows / (np.sqrt(rows.var(axis=0).sum()) or 1)


def _distinct(starts: list[Indices]) -> list[Indices]:
    return list({labels.tobytes(): labels for labels in starts}.values())
