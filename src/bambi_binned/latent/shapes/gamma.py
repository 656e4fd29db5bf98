"""The gamma, as the log of a gamma variable with mean 1."""

import math

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.incomplete_gamma import Gamma, gamma_density, gamma_tail, prepare_gamma
from bambi_binned.latent.record import MU, Latent, Parameter
from bambi_binned.latent.shape import Shape


def prepare(a: float, b: float) -> Gamma:
    return prepare_gamma(math.exp(a))


def match(location: float, deviation: float) -> float:
    # The variance of the log is trigamma(alpha), which is near 1 / alpha + 1 / (2 alpha^2).
    return math.log((1 + math.sqrt(1 + 2 * deviation**2)) / (2 * deviation**2))


ALPHA = Parameter("alpha", "a", spread=1.75, match=match)
SHAPE = Shape(gamma_tail, gamma_density, prepare)
FAMILIES = (Latent("gamma", SHAPE, LOG, (MU, ALPHA)),)
