"""The beta, with mean expit(mu) and precision kappa. Both are shape parameters."""

import math

from bambi_binned.latent.axis import LOGIT
from bambi_binned.latent.elementary import exp, expit
from bambi_binned.latent.incomplete_beta import (
    Beta,
    beta_density,
    beta_tail,
    prepare_beta,
    quick_beta_tail,
)
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.values import LogDensity, Tail
from bambi_binned.native import inline


def prepare(a: float, b: float) -> Beta:
    return prepare_beta(exp(b) * expit(a), exp(b) * expit(-a))


@inline
def in_mu_and_kappa(d_a: float, d_b: float, beta: Beta) -> tuple[float, float]:
    """From derivatives in the logs of a beta's parameters to those in logit mean and log kappa."""
    return (d_a * beta.b - d_b * beta.a) / (beta.a + beta.b), d_a + d_b


@inline
def _reparametrise(found: Tail, beta: Beta) -> Tail:
    d_mu, d_kappa = in_mu_and_kappa(found.by_a, found.by_b, beta)
    return Tail(found.side, found.probability, found.density, d_mu, d_kappa, found.log_factor)


def tail(z: float, beta: Beta) -> Tail:
    return _reparametrise(beta_tail(z, beta), beta)


def quick_tail(z: float, beta: Beta) -> Tail:
    return _reparametrise(quick_beta_tail(z, beta), beta)


def density(z: float, beta: Beta) -> LogDensity:
    found = beta_density(z, beta)
    d_mu, d_kappa = in_mu_and_kappa(found.by_a, found.by_b, beta)
    return LogDensity(found.value, found.by_z, d_mu, d_kappa)


def match(location: float, deviation: float) -> float:
    # The variance of the logit is near 1 / a + 1 / b.
    return math.log((2 + 2 * math.cosh(location)) / deviation**2)


PARAMETERS = (Parameter("mu", "a", "identity"), Parameter("kappa", "b", spread=1.75, match=match))
SHAPE = Shape(tail, density, prepare, quick_tail=quick_tail)
FAMILIES = (Latent("beta", SHAPE, LOGIT, PARAMETERS),)
