"""The beta, with mean expit(mu) and precision kappa. Both are shape parameters."""

import math

from bambi_binned.latent.axis import LOGIT
from bambi_binned.latent.native import Pointer, advance, helper
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.special import beta_density, expit, incomplete_beta, prepare_beta


def prepare(k: Pointer) -> None:
    kappa = math.exp(k[1])
    k[7], k[8] = expit(k[0]), expit(-k[0])
    prepare_beta(kappa * k[7], kappa * k[8], advance(k, 2))


@helper
def _chain(k: Pointer, slopes: Pointer) -> None:
    """From derivatives in log a and log b to those in mu and log kappa."""
    slopes[0], slopes[1] = slopes[0] * k[8] - slopes[1] * k[7], slopes[0] + slopes[1]


def tail(z: float, k: Pointer, out: Pointer) -> None:
    incomplete_beta(z, advance(k, 2), out)
    _chain(k, advance(out, 4))


def density(z: float, k: Pointer, out: Pointer) -> None:
    beta_density(z, advance(k, 2), out)
    _chain(k, advance(out, 2))


def match(location: float, deviation: float) -> float:
    # The variance of the logit is near 1 / a + 1 / b.
    return math.log((2 + 2 * math.cosh(location)) / deviation**2)


PARAMETERS = (Parameter("mu", "a", "identity"), Parameter("kappa", "b", spread=1.75, match=match))
FAMILIES = (Latent("beta", Shape(tail, density, prepare), LOGIT, PARAMETERS),)
