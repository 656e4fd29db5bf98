"""The log posterior on the sampler's coordinates: one compiled function for every model.

The metric turns a *position* into z and u. Tau is a multiple of softplus(u), and the whitening
turns z into theta. The Jacobian of each step is included, so the change of variables is exact.
"""

import math
from collections.abc import Callable

import numpy as np

from bambi_binned.latent.elementary import expit, softplus
from bambi_binned.likelihood.compiled import Likelihood, Workspace
from bambi_binned.native import Reals, Record, entry, helper
from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.linear import Predictor, Predictors, blocks_of, predictors_of
from bambi_binned.sampling.metric import Metric, apply, apply_transposed
from bambi_binned.sampling.prior_table import PriorTable, student_t
from bambi_binned.sampling.vectors import dot, fill
from bambi_binned.sampling.whitening import Whitening, conditionals_of, pull_back, set_theta

_TAU_UNIT = 2.0
"""Above this many times its mode, tau moves on its own scale and not on its log."""
_U_AT_MODE = math.log(math.expm1(1 / _TAU_UNIT))
_MOST_MIXED = 64


class Density(Record):
    """One chain's copy. `evaluate` reads `position`, and sets `gradient` and `draw`.

    Attributes:
        draw: Theta and tau.
        whitened: z and u, and `by_whitened` the slopes in them.
        of_theta: Gives eta, the log slopes, and the values that have fixed priors.
        of_log_tau: Gives the log scale of each pooled prior.
    """

    evaluate: "Callable[[Density], float]"
    set_draw: "Callable[[Density], float]"
    position: Reals
    gradient: Reals
    draw: Reals
    metric: Metric
    whitened: Reals
    by_whitened: Reals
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


class Engine:
    """What the chains share."""

    def __init__(self, around: Approximation) -> None:
        problem = around.problem
        self.around = around
        self.problem = problem
        self.dimension = problem.size + len(problem.scale_priors)
        self.conditionals = conditionals_of(around)

        log_tau_by_u = _TAU_UNIT / (1 + math.exp(-_U_AT_MODE))
        sd = np.append(np.ones(problem.size), around.log_tau_sd() / log_tau_by_u)
        self.metric = Metric.of(sd, min(self.dimension - problem.group_effects, _MOST_MIXED))

        parts = zip(problem.x, problem.design.offset.T, problem.varies, strict=True)
        self.blocks = [
            blocks_of(x, offset if varies else offset[:1]) for x, offset, varies in parts
        ]
        for x in (problem.to_log_slopes, problem.to_priors):
            self.blocks.append(blocks_of(x, np.zeros(x.shape[0])))
        self.scale_blocks = blocks_of(problem.pooled.taus, np.log(problem.pooled.factor))

    def density(self) -> Density:
        problem = self.problem
        size = problem.size
        work = problem.likelihood.workspace()
        fixed_priors = PriorTable.of(problem.fixed_priors)
        scale_priors = PriorTable.of(problem.scale_priors)
        position, gradient, draw, whitened, by_whitened = np.zeros((5, self.dimension))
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
            position=position,
            gradient=gradient,
            draw=draw,
            metric=self.metric,
            whitened=whitened,
            by_whitened=by_whitened,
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
        """Where theta lies, with tau at its mode."""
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
        u = _U_AT_MODE + d.whitened[size + k]
        log_tau_by_u = expit(u) / softplus(u)
        # With the slope of log(log_tau_by_u), which is part of the Jacobian.
        d.by_whitened[size + k] = (d.whitening.by_log_tau[k] - 1) * log_tau_by_u + expit(-u)
    apply_transposed(d.metric, d.by_whitened, d.gradient)
    return total if math.isfinite(total + dot(d.gradient, d.gradient)) else -math.inf


@entry
def _set_draw(d: Density) -> float:
    """Returns the log Jacobian of theta and log tau in the position, up to a constant."""
    w = d.whitening
    apply(d.metric, d.position, d.whitened)
    log_jacobian = 0.0
    for k in range(len(w.tau)):
        u = _U_AT_MODE + d.whitened[len(w.z) + k]
        w.tau[k] = _TAU_UNIT * w.conditionals.mode_tau[k] * softplus(u)
        d.scale_priors.values[k] = math.log(w.tau[k])
        log_jacobian += math.log(expit(u) / w.tau[k])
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
