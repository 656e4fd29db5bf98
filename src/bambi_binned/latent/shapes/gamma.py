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


ALPHA = Parameter("alpha", "a", center=0.7, spread=1.5)
FAMILIES = (Latent("gamma", Shape(tail, density, prepare), LOG, (MU, ALPHA)),)
