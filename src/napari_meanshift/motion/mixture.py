"""A mixture of motions over the tracks' steps, fitted by expectation and maximisation.

In group k a track's step is b + A·x + L·z + noise. The family (`Motion`) says which terms there
are and how they change over time. Each group's noise has its own level and its own blend of
jitter, random walk and wandering velocity, with Student-t tails over the tracks.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from napari_meanshift.core.arrays import Doubles, Indices
from napari_meanshift.motion.mixture_fields import Motion, fit_fields
from napari_meanshift.motion.mixture_kernels import (
    AFFINE,
    LAGS,
    REGRESSORS,
    SPACE,
    Steps,
    noise_model,
    regression_sums,
    residual_products,
)
from napari_meanshift.motion.trajectories import Trajectories

DRIFT_CROWD = 4
"""With fewer tracks in a frame, a drift of the scene cannot be told from their own motion."""

_TAILS = np.array([4.0, 16.0, 1000.0])
"""The degrees of freedom to choose from; the last is as good as Gaussian."""
_SETTLED = 0.002
"""A gain in log-likelihood per track that is not worth another round."""


@dataclass(frozen=True)
class Fit:
    """A mixture's parameters, and what they say of each track (arrays of groups × tracks)."""

    motion: Motion
    fields: Doubles
    variance: Doubles
    correlation: Doubles
    overfit: Doubles
    membership: Doubles
    trust: Doubles
    """The Student-t weight: low for a track that the group explains badly."""
    latent: Doubles
    spread: Doubles
    surprise: Doubles
    """Each track's squared error per coordinate in its best group."""
    wanders: bool = False
    """Whether the noise may hold a wandering velocity, which would hide wrong labels early on."""
    log_likelihood: float = -np.inf
    score: float = -np.inf
    """The log-likelihood less ½ × parameters × log N."""

    @property
    def labels(self) -> Indices:
        return self.membership.argmax(axis=0)


class Mixture:
    """Fits mixtures to one set of normalised tracks."""

    def __init__(self, tracks: Trajectories) -> None:
        self.tracks = tracks
        # Among few tracks, a field that is new in each frame would explain their own motions away.
        self.shared_width = AFFINE if tracks.density >= 20 else int(tracks.density >= DRIFT_CROWD)
        self.steps = Steps.of(tracks)
        self.n_axes = tracks.positions.shape[1]
        self.n_times = int(np.count_nonzero(np.bincount(tracks.frame[tracks.step_rows])))
        self.n_values = self.n_axes * np.add.reduceat(self.steps.arrives, self.steps.offsets[:-1])
        # Without a floor, exact or stationary tracks would be infinitely likely.
        self.least_variance = 1e-8 * np.mean(self.steps.values[:, AFFINE:] ** 2) + 1e-20
        tails = _TAILS[:, None]
        self._normaliser = (
            gammaln((tails + self.n_values) / 2)
            - gammaln(tails / 2)
            - self.n_values / 2 * np.log(np.pi * tails)
        )

    def start(self, motion: Motion, labels: Indices, n_groups: int) -> Fit:
        """Fit each group to its labelled tracks; those labelled −1 join a group afterwards."""
        shape = (n_groups, len(labels))
        membership = (labels == np.arange(n_groups)[:, None]).astype(float)
        fit = Fit(
            motion._replace(width=min(motion.width, AFFINE)),
            fields=np.zeros((n_groups, self.tracks.n_frames - 1, REGRESSORS, SPACE)),
            variance=np.ones(n_groups),
            correlation=np.zeros((n_groups, LAGS)),
            overfit=np.zeros(n_groups),
            membership=membership,
            trust=np.ones(shape),
            latent=np.zeros((2, *shape)),
            spread=np.zeros((3, *shape)),
            surprise=np.zeros(len(labels)),
        )
        held = [motion]
        if motion.width > AFFINE:
            held = [fit.motion] + [motion] * (5 if motion.degree is None else 3)
        for stage in held:
            fit = replace(self._round(fit), membership=membership)
            if stage != fit.motion:
                fit = replace(fit, motion=stage, latent=self._first_latent(fit))
        return self._round(fit)

    def improve(self, fit: Fit, rounds: int) -> Fit:
        """Run up to `rounds` more rounds."""
        for _ in range(rounds):
            before, fit = fit.log_likelihood, self._round(fit)
            if abs(fit.log_likelihood - before) < _SETTLED * len(self.tracks):
                break
        return fit

    def adopt(self, fit: Fit) -> Fit:
        """A fit that was made on other tracks of the same scene, applied to these."""
        return self._expect(
            fit, residual_products(self.steps, fit.fields, noise_model(fit.correlation))
        )

    def leftover_velocities(self, fit: Fit) -> Doubles:
        """Each track's mean step, less what its group's affine field predicts."""
        values, rows = self.steps.values, self.tracks.step_rows
        fields = fit.fields[fit.labels[self.tracks.track[rows]], self.tracks.frame[rows], :AFFINE]
        residuals = values[:, AFFINE:] - np.einsum("sp,spd->sd", values[:, :AFFINE], fields)
        total = np.add.reduceat(residuals, self.steps.offsets[:-1])
        return total[:, : self.n_axes] / np.diff(self.steps.offsets)[:, None]

    def _first_latent(self, fit: Fit) -> Doubles:
        """A rough first z, from the unexplained velocities. It need only correlate with depth."""
        leftover = self.leftover_velocities(fit).T[-2:]
        return np.zeros_like(fit.latent) + leftover[:, None] / (leftover.std() or 1)

    def _round(self, fit: Fit) -> Fit:
        weight = fit.membership * fit.trust
        spread = fit.membership * fit.spread
        sums, lagged = regression_sums(self.steps, fit.fields, weight, fit.latent, spread)
        fields = fit_fields(sums, fit.variance, fit.motion, self.shared_width)
        if fit.motion.width > AFFINE:
            # Rescale L so that z has unit covariance; EM alone takes very long to.
            total = sums.sum(axis=1)
            moments = total[:, AFFINE:, AFFINE:REGRESSORS] + 1e-6 * np.eye(2)
            root = np.linalg.cholesky(moments / (total[:, :1, :1] + 1e-6))
            fields[:, :, AFFINE:] = root.transpose(0, 2, 1)[:, None] @ fields[:, :, AFFINE:]
        correlation = fit.correlation
        if fit.fields.any():
            correlation = lagged[0] / (lagged[1] + 1e-300)
            correlation[:, 1:] *= fit.wanders
        products = residual_products(self.steps, fields, noise_model(correlation))
        fit = replace(fit, fields=fields, correlation=correlation, overfit=self._overfit(fit))
        return self._expect(replace(fit, variance=self._variance(fit, products)), products)

    def _variance(self, fit: Fit, products: Doubles) -> Doubles:
        error, latent, spread, _ = _explain(products, fit.variance)
        error = error - fit.variance[:, None] * (latent**2).sum(axis=0)
        unsure = fit.variance[:, None] * (2 - spread[0] - spread[2])
        squares = (fit.membership * (fit.trust * error + unsure)).sum(axis=1)
        count = (fit.membership * fit.trust) @ self.n_values + 1e-12
        # Student-t weights alone would close in on the few tracks that a field can match exactly.
        typical = [
            np.median(row[members]) if members.any() else 0
            for row, members in zip(error / self.n_values, fit.membership > 0.5, strict=True)
        ]
        own = np.maximum(squares / count, 0.5 * np.array(typical))
        pooled = np.average(own, weights=fit.membership.sum(axis=1) + 1e-12)
        return np.maximum(own + fit.overfit**2 * (pooled - own), self.least_variance)

    def _overfit(self, fit: Fit) -> Doubles:
        """Near 0 for a well-filled group, and 1 for one whose field can match its tracks exactly.

        Such a group is held to the pooled noise level, and its tracks to an ordinary error:
        otherwise any three tracks would gain by forming a noiseless group of their own.
        """
        spent = fit.motion.n_parameters(self.n_axes, self.n_times)
        return spent / np.maximum(fit.membership @ self.n_values, spent)

    def _expect(self, fit: Fit, products: Doubles) -> Fit:
        error, latent, spread, log_det = _explain(products, fit.variance)
        least_distance = np.outer(fit.overfit, self.n_values)
        distance = np.maximum(error / fit.variance[:, None], least_distance)
        size = fit.membership.sum(axis=1, keepdims=True) + 1e-3
        base = np.log(size / size.sum()) - 0.5 * (
            self.n_values * np.log(fit.variance)[:, None] + self.n_axes * products[6] + log_det
        )
        tails = _TAILS[:, None, None]
        joint = base - (tails + self.n_values) / 2 * np.log1p(distance / tails)
        peak = joint.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(joint - peak, -50))
        total = odds.sum(axis=1)
        likelihoods = (np.log(total) + peak[:, 0] + self._normaliser).sum(axis=1)
        best = likelihoods.argmax()
        penalty = 0.5 * self._n_parameters(fit) * np.log(len(self.tracks))
        return replace(
            fit,
            membership=odds[best] / total[best],
            trust=(_TAILS[best] + self.n_values) / (_TAILS[best] + distance),
            latent=latent,
            spread=spread,
            surprise=error.min(axis=0) / self.n_values,
            log_likelihood=likelihoods[best],
            score=likelihoods[best] - penalty,
        )

    def _n_parameters(self, fit: Fit) -> int:
        each = fit.motion.n_parameters(self.n_axes, self.n_times) + 4  # its share and noise
        if fit.motion.degree is None:
            return len(fit.fields) * each
        shared = Motion("shared", self.shared_width, None)
        # What the shared field can do for all groups, one of them need not do.
        twice = fit.motion._replace(width=min(self.shared_width, fit.motion.width))
        extra = [motion.n_parameters(self.n_axes, self.n_times) for motion in (shared, twice)]
        return len(fit.fields) * each + extra[0] - extra[1]


def _explain(products: Doubles, variance: Doubles) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """With M = I + LᵀL/σ²: the squared error that z leaves, z, M⁻¹ and log det M."""
    ae, be, aa, ab, bb = products[1:6] / variance[:, None]
    det = 1 + aa + bb + np.maximum(aa * bb - ab**2, 0)
    spread = np.array([1 + bb, -ab, 1 + aa]) / det
    latent = spread[:2] * ae + spread[1:] * be
    error = products[0] - (latent * products[1:3]).sum(axis=0)
    return np.maximum(error, 0), latent, spread, np.log(det)
