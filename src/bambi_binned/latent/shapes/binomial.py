"""The binomial. Its shape parameter a is the logit of the chance of success."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bambi_binned.latent.axis import COUNT
from bambi_binned.latent.elementary import expit, softplus
from bambi_binned.latent.incomplete_beta import beta_tail, prepare_beta
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.special import log_binomial
from bambi_binned.latent.values import LogDensity, Ratio, Tail


class Binomial(NamedTuple):
    log_odds: float
    trials: float


def prepare(a: float, b: float, trials: float) -> Binomial:
    return Binomial(a, trials)


def tail(z: float, binomial: Binomial) -> Tail:
    # At least z successes means that the z-th smallest of the trials' uniform numbers is below mu.
    found = beta_tail(binomial.log_odds, prepare_beta(z, binomial.trials - z + 1))
    d_a = -found.side * found.density
    return Tail(-found.side, found.probability, 0.0, d_a, 0.0, found.log_factor)


def density(z: float, binomial: Binomial) -> LogDensity:
    log_odds = binomial.log_odds
    failures = binomial.trials - z
    value = log_binomial(z, failures, -softplus(-log_odds), -softplus(log_odds))
    return LogDensity(value, 0.0, z * expit(-log_odds) - failures * expit(log_odds))


def ratio(z: float, odds: float, exp_b: float, trials: float) -> Ratio:
    return Ratio(odds * (trials - z) / (z + 1) if z < trials else 0.0, 1.0)


def draw(rng: np.random.Generator, a: np.ndarray, b: np.ndarray, trials: np.ndarray) -> np.ndarray:
    return rng.binomial(trials.astype(np.int64), special.expit(a))


CHANCE = Parameter("mu", "a", "logit")
SHAPE = Shape(tail, density, prepare, draw=draw, ratio=ratio, has_trials=True, vectorised=True)
FAMILIES = (Latent("binomial", SHAPE, COUNT, (CHANCE,)),)
