"""The negative binomial, with variance mu + mu^2 / alpha."""

import math

import numpy as np

from bambi_binned.latent.axis import COUNT
from bambi_binned.latent.native import Pointer, advance, helper
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape, report
from bambi_binned.latent.shapes.poisson import MEAN, draw_counts
from bambi_binned.latent.special import incomplete_beta, prepare_beta, softplus


def prepare(k: Pointer) -> None:
    odds = k[1] - k[0]
    k[2], k[3], k[4] = math.exp(k[1]), -softplus(-odds), -softplus(odds)
    k[5], k[6] = math.exp(k[3]), math.exp(k[4])


@helper
def _prepare_ways(alpha: float, z: float, beta: Pointer) -> None:
    """`prepare_beta(alpha, z)` but for the derivative in z. A short product is far quicker."""
    if z > 40 or not 1e-6 < alpha < 1e6:
        prepare_beta(alpha, z, beta)
        return
    rising, slope, factorial = alpha, 1.0, 1.0
    for j in range(1, int(z)):
        rising, slope, factorial = rising * (alpha + j), slope * (alpha + j) + rising, factorial * j
    beta[0], beta[1], beta[2] = alpha, z, math.log(factorial / rising)
    beta[3], beta[4] = slope / rising, 0.0


def tail(z: float, k: Pointer, out: Pointer) -> None:
    # P(Y < z) is the lower tail of Beta(alpha, z) at alpha / (alpha + mu).
    beta = advance(k, 7)
    _prepare_ways(k[2], z, beta)
    incomplete_beta(k[1] - k[0], beta, out)
    shift = out[0] * out[3]
    report(out, out[0], out[1], out[2], 0.0, shift, out[4] - shift)


def density(z: float, k: Pointer, out: Pointer) -> None:
    alpha, beta = k[2], advance(k, 7)
    log_ways, digamma_gap = 0.0, 0.0
    if z > 0:
        _prepare_ways(alpha, z, beta)
        log_ways, digamma_gap = -math.log(z) - beta[2], beta[3]
    dmu = z * k[5] - alpha * k[6]
    out[0] = log_ways + alpha * k[3] + z * k[4]
    out[1], out[2], out[3] = 0.0, dmu, alpha * (digamma_gap + k[3]) - dmu


def draw(rng: np.random.Generator, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return draw_counts(rng, rng.gamma(np.exp(b), np.exp(a - b)))


ALPHA = Parameter("alpha", "b", center=2.0, spread=1.75)
SHAPE = Shape(tail, density, prepare, draw=draw)
FAMILIES = (Latent("negativebinomial", SHAPE, COUNT, (MEAN, ALPHA)),)
