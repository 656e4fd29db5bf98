"""The gamma, as the log of a gamma variable with mean 1."""

import math

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.native import Pointer, advance
from bambi_binned.latent.record import MU, Latent, Parameter
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.special import incomplete_gamma, prepare_gamma


def prepare(k: Pointer) -> None:
    prepare_gamma(math.exp(k[0]), advance(k, 2))


def tail(z: float, k: Pointer, out: Pointer) -> None:
    incomplete_gamma(z, advance(k, 2), out)
    # The mean stays put, so the argument of the incomplete gamma grows with alpha.
    out[4] -= out[0] * out[3]


def density(z: float, k: Pointer, out: Pointer) -> None:
    alpha, growth = k[2], math.expm1(z)
    out[0] = k[3] + alpha * (z - growth)
    out[1], out[2], out[3] = -alpha * growth, alpha * (z - growth - k[4]), 0.0


def match(location: float, deviation: float) -> float:
    # The variance of the log is trigamma(alpha), which is near 1 / alpha + 1 / (2 alpha^2).
    return math.log((1 + math.sqrt(1 + 2 * deviation**2)) / (2 * deviation**2))


ALPHA = Parameter("alpha", "a", spread=1.75, match=match)
FAMILIES = (Latent("gamma", Shape(tail, density, prepare), LOG, (MU, ALPHA)),)
