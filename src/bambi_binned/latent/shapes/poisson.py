"""The Poisson."""

import math

import numpy as np

from bambi_binned.latent.axis import COUNT
from bambi_binned.latent.native import Pointer, advance
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape, report
from bambi_binned.latent.special import LOG_ROOT_TWO_PI, incomplete_gamma, prepare_gamma, stirling


def prepare(k: Pointer) -> None:
    k[2] = math.exp(k[0])


def tail(z: float, k: Pointer, out: Pointer) -> None:
    # Fewer than z events means that the z-th comes late.
    gamma = advance(k, 3)
    prepare_gamma(z, gamma)
    incomplete_gamma(k[0] - math.log(z), gamma, out)
    report(out, -out[0], out[1], out[2], 0.0, -out[0] * out[3], 0.0)


def density(z: float, k: Pointer, out: Pointer) -> None:
    if z < 1000:
        out[0] = z * k[0] - k[2] - math.lgamma(z + 1)
    else:
        ratio = k[0] - math.log(z)
        out[0] = z * (ratio - math.expm1(ratio)) - 0.5 * math.log(z) - LOG_ROOT_TWO_PI - stirling(z)
    out[1], out[2], out[3] = 0.0, z - k[2], 0.0


def draw_counts(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    """NumPy refuses the means that a prior's tail can reach, where the noise no longer shows."""
    huge = mean > 1e18
    return np.where(huge, mean, rng.poisson(np.where(huge, 0.0, mean)))


def draw(rng: np.random.Generator, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return draw_counts(rng, np.exp(a))


MEAN = Parameter("mu", "a")
SHAPE = Shape(tail, density, prepare, draw=draw)
FAMILIES = (Latent("poisson", SHAPE, COUNT, (MEAN,)),)
