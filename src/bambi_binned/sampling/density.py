"""The log posterior on the sampler's coordinates: one compiled function for every model.

A *position* holds z and u. A spline turns each u into a log tau, and the whitening and a rotation
turn z into theta. Each step's Jacobian is included, so the change of variables is exact.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bambi_binned.likelihood.records import Likelihood, Workspace
from bambi_binned.native import RealMatrix, Reals, Record, copy, dot, entry, fill, helper, used_once
from bambi_binned.sampling.linear import Predictors
from bambi_binned.sampling.prior_table import PriorTable, student_t
from bambi_binned.sampling.ridges import Ridge
from bambi_binned.sampling.spectra import Decay
from bambi_binned.sampling.whitening import Whitening, pull_back, set_theta

_REACH = 4
KNOTS = np.arange(-_REACH, _REACH + 1.0)
"""The values of u at which the spline is given the quantiles of a log tau."""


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
        whitened: z and u, which are the position after any shift along a ridge.
        ridge: None unless `has_ridge`, so that most models never compile its functions.
        decay: Likewise. It is a smoother's part of the log scales.
        of_rotated: Gives theta, from what the whitening gives.
        of_theta: Gives eta, the log slopes, and the values that have fixed priors.
        of_log_tau: Gives the log scale of each pooled prior.
    """

    evaluate: "Callable[[Density], float]"
    set_draw: "Callable[[Density], float]"
    state: Reals
    position: Reals
    gradient: Reals
    draw: Reals
    whitened: Reals
    ridge: Ridge
    has_ridge: bool
    decay: Decay
    has_decay: bool
    log_tau_quantiles: RealMatrix
    whitening: Whitening
    of_rotated: Predictors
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


@entry
def log_density(d: Density) -> float:
    """Up to a constant. It is minus infinity wherever it or its gradient is not finite."""
    total = d.set_draw(d)
    d.of_theta.predict(d.of_theta)
    total += d.likelihood.evaluate(d.likelihood, d.workspace)
    total += d.fixed_priors.evaluate(d.fixed_priors)
    total += d.scale_priors.evaluate(d.scale_priors)

    fill(d.whitening.d_theta, len(d.whitening.d_theta), 0.0)
    fill(d.of_theta.d_theta, len(d.of_theta.d_theta), 0.0)
    d.of_theta.add_slopes(d.of_theta)
    d.of_rotated.add_slopes(d.of_rotated)
    total += _pooled_prior(d.whitening, d.pooled_nu)
    pull_back(d.whitening)
    d.of_log_tau.add_slopes(d.of_log_tau)
    if d.has_decay:
        d.decay.pull_back(d.decay)
    size = len(d.whitening.z)
    for k in range(len(d.whitening.tau)):
        _, slope, second = _spline(d.log_tau_quantiles[k], d.whitened[size + k])
        d.gradient[size + k] = d.whitening.d_log_tau[k] * slope + second / slope
    if d.has_ridge:
        d.ridge.pull_back(d.ridge)
    return total if math.isfinite(total + dot(d.gradient, d.gradient)) else -math.inf


@entry
def set_draw(d: Density) -> float:
    """Returns the log Jacobian of theta and log tau in the position, up to a constant."""
    w = d.whitening
    copy(d.position, d.whitened, len(d.position))
    if d.has_ridge:
        d.ridge.follow(d.ridge)
    log_jacobian = 0.0
    for k in range(len(w.tau)):
        log_tau, slope, _ = _spline(d.log_tau_quantiles[k], d.whitened[len(w.z) + k])
        d.scale_priors.values[k] = log_tau
        w.tau[k] = math.exp(log_tau)
        log_jacobian += math.log(slope)
    d.of_log_tau.predict(d.of_log_tau)
    if d.has_decay:
        d.decay.apply(d.decay)
    log_jacobian += set_theta(w)
    d.of_rotated.predict(d.of_rotated)
    return log_jacobian


@helper
def _spline(quantiles: Reals, u: float) -> tuple[float, float, float]:
    """Log tau and two derivatives, by a quadratic B-spline that carries on straight beyond.

    With few groups, or data that allow a tau of zero, neither tau nor its log is near normal.
    """
    edge = _REACH - 0.500001
    inside = u if -edge < u < edge else math.copysign(edge, u)
    knot = int(inside + _REACH + 0.5)
    t = inside + _REACH - knot
    rise = (quantiles[knot + 1] - quantiles[knot - 1]) / 2
    second = quantiles[knot + 1] - 2 * quantiles[knot] + quantiles[knot - 1]
    slope = rise + second * t
    value = quantiles[knot] + rise * t + second * (t * t + 0.25) / 2 + slope * (u - inside)
    return value, slope, second if u == inside else 0.0


@used_once
def _pooled_prior(w: Whitening, nu: Reals) -> float:
    """Its log density. Adds to the slopes in theta, and sets those in the log scales."""
    total = 0.0
    for i in range(len(nu)):
        j = w.conditionals.pooled[i]
        t = w.theta[j] / w.scale[i]
        height, weight = student_t(t, nu[i])
        total += height - w.log_scale[i]
        w.d_theta[j] -= weight * t / w.scale[i]
        w.d_log_scale[i] = weight * t * t - 1
    return total


class Positions(Record):
    """`values` holds positions, which evaluation replaces by their draws."""

    density: Density
    values: RealMatrix
    logp: Reals


def evaluate_each(density: Density, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log density and the draw at each position."""
    many = Positions(density, positions.copy(), np.empty(len(positions)))
    _evaluate_each(many)
    return many.logp, many.values


@entry
def _evaluate_each(many: Positions) -> None:
    density = many.density
    for i in range(len(many.logp)):
        copy(many.values[i], density.position, len(many.values[i]))
        many.logp[i] = density.evaluate(density)
        copy(density.draw, many.values[i], len(density.draw))
