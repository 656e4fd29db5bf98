"""The log posterior on the sampler's coordinates: one compiled function for every model.

The metric turns a *position* into z and u. A spline turns each u into a log tau, and the whitening
turns z into theta. The Jacobian of each step is included, so the change of variables is exact.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bambi_binned.likelihood.compiled import Likelihood, Workspace
from bambi_binned.native import RealMatrix, Reals, Record, entry, helper
from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.linear import Predictor, Predictors, blocks_of, predictors_of
from bambi_binned.sampling.margins import KNOTS, quantiles_of, spline
from bambi_binned.sampling.metric import Metric, apply, apply_transposed
from bambi_binned.sampling.prior_table import PriorTable, student_t
from bambi_binned.sampling.ridges import Ridge, fit_shifts, loose_coordinates, terms_of
from bambi_binned.sampling.vectors import dot, fill
from bambi_binned.sampling.whitening import Whitening, conditionals_of, pull_back, set_theta

_NORMAL_SD = 0.08
"""A log tau that is known better than this is as good as normal."""
_MOST_MIXED = 64
_TRIALS = 25


class State(NamedTuple):
    """A position, the log density's gradient there, and its `draw` of theta and tau."""

    position: np.ndarray
    gradient: np.ndarray
    draw: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "State":
        """Views of the parts, which lie end to end along the last axis."""
        return cls(*np.split(values, len(cls._fields), axis=-1))


class Density(Record):
    """One chain's copy. `evaluate` reads `position`, and sets `gradient` and `draw`.

    Attributes:
        state: The memory of those three, as in `State`.
        whitened: z and u, and `by_whitened` the slopes in them.
        of_theta: Gives eta, the log slopes, and the values that have fixed priors.
        of_log_tau: Gives the log scale of each pooled prior.
    """

    evaluate: "Callable[[Density], float]"
    set_draw: "Callable[[Density], float]"
    state: Reals
    position: Reals
    gradient: Reals
    draw: Reals
    metric: Metric
    whitened: Reals
    by_whitened: Reals
    ridge: Ridge
    log_tau_quantiles: RealMatrix
    whitening: Whitening
    of_theta: Predictors
    of_log_tau: Predictors
    likelihood: Likelihood
    workspace: Workspace
    fixed_priors: PriorTable
    scale_priors: PriorTable
    pooled_nu: Reals

    def at(self, position: np.ndarray) -> float:
        self.position[:] = position
        return self.evaluate(self)

    def gradient_at(self, position: np.ndarray) -> np.ndarray:
        self.at(position)
        return self.gradient.copy()


class Engine:
    """What the chains share."""

    def __init__(self, around: Approximation) -> None:
        problem = around.problem
        self.around = around
        self.problem = problem
        self.dimension = problem.size + len(problem.scale_priors)
        self.conditionals = conditionals_of(around)

        mixed = np.clip(self.dimension - problem.group_effects, 1, _MOST_MIXED)
        self.metric = Metric(np.ones(self.dimension - mixed), np.eye(mixed))

        parts = zip(problem.x, problem.design.offset.T, problem.varies, strict=True)
        self.blocks = [
            blocks_of(x, offset if varies else offset[:1]) for x, offset, varies in parts
        ]
        for x in (problem.to_log_slopes, problem.to_priors):
            self.blocks.append(blocks_of(x, np.zeros(x.shape[0])))
        self.scale_blocks = blocks_of(problem.pooled.taus, np.log(problem.pooled.factor))

        self.loose = np.zeros(0, dtype=np.int64)
        self.shifts = np.zeros((0, self.dimension))
        sd = around.log_tau_sd()
        self.log_tau_quantiles = around.log_tau[:, None] + sd[:, None] * KNOTS
        self._fit_margins(sd)

    def _fit_margins(self, sd: np.ndarray) -> None:
        """Whatever tau is, z is about standard normal, so the density at a usual z is that of u."""
        density = self.density()
        usual = np.zeros(self.dimension)
        usual[: self.problem.size] = np.random.default_rng(0).choice([-1, 1], self.problem.size)

        def log_density(k: int, u: float) -> float:
            along = u * (np.arange(self.dimension) == self.problem.size + k)
            return (density.at(along + usual) + density.at(along - usual)) / 2

        for k in np.flatnonzero(sd > _NORMAL_SD):
            quantiles = quantiles_of(partial(log_density, k))
            self.log_tau_quantiles[k] = self.around.log_tau[k] + sd[k] * quantiles

    @np.errstate(all="ignore")
    def straighten(self, rng: np.random.Generator) -> None:
        """Follow a curved ridge, if there is one and that brings the posterior nearer to normal."""
        plain = self.density()
        loose = loose_coordinates(plain.gradient_at, self.dimension, len(self.metric.mixing))
        if not len(loose):
            return
        without = self.loose, self.shifts
        self.loose = loose
        self.shifts = np.zeros((terms_of(len(loose)).shape[1], self.dimension))
        curved = self.density()
        fit_shifts(curved.gradient_at, loose, self.shifts)
        trials = rng.standard_normal((_TRIALS, self.dimension))
        gains = [curved.at(x) - plain.at(x) for x in (*trials, *-trials)]
        if not np.mean(gains) > 0:
            self.loose, self.shifts = without

    def density(self) -> Density:
        problem = self.problem
        size = problem.size
        work = problem.likelihood.workspace()
        fixed_priors = PriorTable.of(problem.fixed_priors)
        scale_priors = PriorTable.of(problem.scale_priors)
        state = np.zeros(len(State._fields) * self.dimension)
        position, gradient, draw = State.of(state)
        whitened, by_whitened = np.zeros((2, self.dimension))
        whitening = Whitening.of(
            self.conditionals,
            z=whitened[:size],
            by_z=by_whitened[:size],
            theta=draw[:size],
            tau=draw[size:],
            by_log_tau=scale_priors.slope,
        )
        of_theta: list[Predictor] = []
        values = [*work.eta, work.log_slopes, fixed_priors.values]
        slopes = [*work.by_eta, work.by_log_slopes, fixed_priors.slope]
        for blocks, own, by_own in zip(self.blocks, values, slopes, strict=True):
            of_theta += predictors_of(blocks, own, by_own)
        of_log_tau = predictors_of(self.scale_blocks, whitening.log_scale, whitening.by_log_scale)
        return Density(
            evaluate=_log_density,
            set_draw=_set_draw,
            state=state,
            position=position,
            gradient=gradient,
            draw=draw,
            metric=self.metric,
            whitened=whitened,
            by_whitened=by_whitened,
            ridge=Ridge.of(self.loose, self.shifts, whitened, by_whitened),
            log_tau_quantiles=self.log_tau_quantiles,
            whitening=whitening,
            of_theta=Predictors.of(of_theta, whitening.theta, whitening.by_theta),
            of_log_tau=Predictors.of(of_log_tau, scale_priors.values, scale_priors.slope),
            likelihood=problem.likelihood,
            workspace=work,
            fixed_priors=fixed_priors,
            scale_priors=scale_priors,
            pooled_nu=problem.pooled.nu,
        )

    def position_of(self, theta: np.ndarray) -> np.ndarray:
        """Where theta lies, with tau at about its median."""
        factor = self.around.factor
        gap = theta - self.around.mean
        z = (factor.pivots * gap + factor.cross_terms @ gap) / np.sqrt(factor.pivots)
        return self.metric.position_of(np.append(z, np.zeros(len(self.around.log_tau))))


@entry
def _log_density(d: Density) -> float:
    """Up to a constant. It is minus infinity wherever it or its gradient is not finite."""
    total = d.set_draw(d)
    d.of_theta.predict(d.of_theta)
    total += d.likelihood.evaluate(d.likelihood, d.workspace)
    total += d.fixed_priors.evaluate(d.fixed_priors)
    total += d.scale_priors.evaluate(d.scale_priors)

    fill(d.whitening.by_theta, 0.0)
    d.of_theta.add_slopes(d.of_theta)
    total += _pooled_prior(d.whitening, d.pooled_nu)
    pull_back(d.whitening)
    d.of_log_tau.add_slopes(d.of_log_tau)
    size = len(d.whitening.z)
    for k in range(len(d.whitening.tau)):
        _, slope, second = spline(d.log_tau_quantiles[k], d.whitened[size + k])
        d.by_whitened[size + k] = d.whitening.by_log_tau[k] * slope + second / slope
    if len(d.ridge.loose):
        d.ridge.pull_back(d.ridge)
    apply_transposed(d.metric, d.by_whitened, d.gradient)
    return total if math.isfinite(total + dot(d.gradient, d.gradient)) else -math.inf


@entry
def _set_draw(d: Density) -> float:
    """Returns the log Jacobian of theta and log tau in the position, up to a constant."""
    w = d.whitening
    apply(d.metric, d.position, d.whitened)
    if len(d.ridge.loose):
        d.ridge.follow(d.ridge)
    log_jacobian = 0.0
    for k in range(len(w.tau)):
        log_tau, slope, _ = spline(d.log_tau_quantiles[k], d.whitened[len(w.z) + k])
        d.scale_priors.values[k] = log_tau
        w.tau[k] = math.exp(log_tau)
        log_jacobian += math.log(slope)
    d.of_log_tau.predict(d.of_log_tau)
    return log_jacobian + set_theta(w)


@helper
def _pooled_prior(w: Whitening, nu: Reals) -> float:
    """Its log density. Adds to the slopes in theta, and sets those in the log scales."""
    total = 0.0
    for i in range(len(nu)):
        j = w.conditionals.pooled[i]
        t = w.theta[j] / w.scale[i]
        log_density, weight = student_t(t, nu[i])
        total += log_density - w.log_scale[i]
        w.by_theta[j] -= weight * t / w.scale[i]
        w.by_log_scale[i] = weight * t * t - 1
    return total
