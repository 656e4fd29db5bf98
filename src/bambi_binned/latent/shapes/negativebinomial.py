"""The negative binomial, with variance mu + mu^2 / alpha. Here a is log mu, and b log alpha."""

import numpy as np

from bambi_binned.latent.axis import COUNT
from bambi_binned.latent.elementary import exp, expit, log1p, softplus
from bambi_binned.latent.incomplete_beta import beta_tail, prepare_beta
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape, ShapeParameters
from bambi_binned.latent.shapes.poisson import MEAN, draw_counts
from bambi_binned.latent.special import digamma_excess, log_binomial
from bambi_binned.latent.values import LogDensity, Ratio, Tail


def tail(z: float, constants: ShapeParameters) -> Tail:
    # P(Y < z) is the lower tail of Beta(alpha, z) at alpha / (alpha + mu).
    found = beta_tail(constants.b - constants.a, prepare_beta(exp(constants.b), z))
    d_mu = found.side * found.density
    return Tail(found.side, found.probability, 0.0, d_mu, found.by_a - d_mu, found.log_factor)


def density(z: float, constants: ShapeParameters) -> LogDensity:
    # There are z failures before success number alpha.
    alpha = exp(constants.b)
    log_odds = constants.b - constants.a
    log_p = -softplus(-log_odds)
    log_growth = log1p(z / alpha)
    value = log_binomial(alpha, z, log_p, -softplus(log_odds)) - log_growth
    digamma_gap = log_growth + digamma_excess(alpha + z) - digamma_excess(alpha)
    d_mu = z * expit(log_odds) - alpha * expit(-log_odds)
    return LogDensity(value, 0.0, d_mu, alpha * (digamma_gap + log_p) - d_mu)


def ratio(z: float, mean: float, alpha: float, trials: float) -> Ratio:
    inverse = 1 / (mean + alpha)
    d_mu = alpha * inverse
    return Ratio(mean * inverse * (z + alpha) / (z + 1), d_mu, alpha / (z + alpha) - d_mu)


def draw(rng: np.random.Generator, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return draw_counts(rng, rng.gamma(np.exp(b), np.exp(a - b)))


ALPHA = Parameter("alpha", "b", center=2.0, spread=1.75)
SHAPE = Shape(tail, density, draw=draw, ratio=ratio, vectorised=True)
FAMILIES = (Latent("negativebinomial", SHAPE, COUNT, (MEAN, ALPHA)),)
