"""The beta-binomial: its chance of success is from Beta(kappa mu, kappa (1 - mu)).

The shape parameters a and b are logit mu and log kappa.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from bambi_binned.latent.axis import COUNT
from bambi_binned.latent.elementary import exp, expit, log
from bambi_binned.latent.incomplete_beta import Beta, beta_density, prepare_beta
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.shapes.beta import in_mu_and_kappa
from bambi_binned.latent.shapes.binomial import CHANCE
from bambi_binned.latent.special import log_binomial
from bambi_binned.latent.values import LOWER, UPPER, LogDensity, Ratio, Tail, split_factor
from bambi_binned.native import helper


class BetaBinomial(NamedTuple):
    prior: Beta
    trials: float


def prepare(a: float, b: float, trials: float) -> BetaBinomial:
    return BetaBinomial(prepare_beta(exp(b) * expit(a), exp(b) * expit(-a)), trials)


@helper
def _log_mass(z: float, constants: BetaBinomial) -> LogDensity:
    """Likelihood times prior over posterior, all at the posterior's mode.

    The derivatives are in the logs of the prior's two parameters.
    """
    prior = constants.prior
    failures = constants.trials - z
    if failures < 0:
        return LogDensity(-math.inf, 0.0, 0.0, 0.0)
    posterior = prepare_beta(prior.a + z, prior.b + failures)
    at_mode = beta_density(log(posterior.a / posterior.b), prior)
    likelihood = log_binomial(z, failures, posterior.log_x, posterior.log_y)
    d_a = at_mode.by_a + prior.a * posterior.x_bias
    d_b = at_mode.by_b + prior.b * posterior.y_bias
    return LogDensity(likelihood + at_mode.value - posterior.log_peak, 0.0, d_a, d_b)


def density(z: float, constants: BetaBinomial) -> LogDensity:
    found = _log_mass(z, constants)
    d_mu, d_kappa = in_mu_and_kappa(found.by_a, found.by_b, constants.prior)
    return LogDensity(found.value, 0.0, d_mu, d_kappa)


@helper
def _sum_upwards(z: float, trials: float, a: float, b: float) -> tuple[float, float, float]:
    """P(Y >= z) / P(Y = z), and its derivatives in log a and log b."""
    term = 1.0
    total = 1.0
    d_term_a = d_term_b = d_total_a = d_total_b = 0.0
    for count in range(int(z), int(trials)):
        left = trials - count - 1
        step = (left + 1) * (count + a) / ((count + 1) * (left + b))
        term *= step
        d_term_a += a / (count + a)
        d_term_b -= b / (left + b)
        total += term
        d_total_a += term * d_term_a
        d_total_b += term * d_term_b
        # Where b is below 1 the terms rise again at the top.
        if not total < 1e200 or (b >= 1 and step < 1 and term * left < 1e-17 * total):
            break
    return total, d_total_a, d_total_b


@helper
def _tail_on(side: float, z: float, constants: BetaBinomial) -> Tail:
    prior = constants.prior
    if side == UPPER:
        first = _log_mass(z, constants)
        total, d_a, d_b = _sum_upwards(z, constants.trials, prior.a, prior.b)
    else:
        first = _log_mass(z - 1, constants)
        failures = constants.trials - (z - 1)
        total, d_b, d_a = _sum_upwards(failures, constants.trials, prior.b, prior.a)
    log_factor, probability = split_factor(first.value + log(total) if total < 1e200 else 0.0)
    d_mu, d_kappa = in_mu_and_kappa(first.by_a + d_a / total, first.by_b + d_b / total, prior)
    return Tail(side, probability, 0.0, probability * d_mu, probability * d_kappa, log_factor)


def tail(z: float, constants: BetaBinomial) -> Tail:
    # There is no closed form. The side with fewer terms will do unless it leaves too little over.
    side = LOWER if z < constants.trials / 2 else UPPER
    found = _tail_on(side, z, constants)
    if found.log_factor == 0 and found.probability > 0.99:
        return _tail_on(-side, z, constants)
    return found


def ratio(z: float, odds: float, kappa: float, trials: float) -> Ratio:
    rest = 1 / (1 + odds)
    mu = odds * rest
    left = trials - z - 1
    if left < 0:
        return Ratio(0.0, 0.0, 0.0)
    d_a = kappa * mu / (z + kappa * mu)
    d_b = -kappa * rest / (left + kappa * rest)
    value = (left + 1) * (z + kappa * mu) / ((z + 1) * (left + kappa * rest))
    return Ratio(value, d_a * rest - d_b * mu, d_a + d_b)


def draw(rng: np.random.Generator, a: np.ndarray, b: np.ndarray, trials: np.ndarray) -> np.ndarray:
    kappa = np.exp(b)
    chance = rng.beta(kappa * special.expit(a), kappa * special.expit(-a))
    return rng.binomial(trials.astype(np.int64), chance)


KAPPA = Parameter("kappa", "b", center=4.0, spread=2.5)
SHAPE = Shape(tail, density, prepare, draw=draw, ratio=ratio, longest_run=1000, has_trials=True)
FAMILIES = (Latent("betabinomial", SHAPE, COUNT, (CHANCE, KAPPA)),)
