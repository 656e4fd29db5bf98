"""The Poisson. Its shape parameter a is the log of the mean."""

import numpy as np

from bambi_binned.latent.axis import COUNT
from bambi_binned.latent.elementary import exp, expm1mx, log
from bambi_binned.latent.incomplete_gamma import gamma_tail, prepare_gamma
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape, ShapeParameters
from bambi_binned.latent.special import LOG_ROOT_TWO_PI, stirling_error
from bambi_binned.latent.values import LogDensity, Ratio, Tail


def tail(z: float, constants: ShapeParameters) -> Tail:
    # Fewer than z events means that the z-th comes late.
    wait = gamma_tail(constants.a - log(z), prepare_gamma(z))
    d_a = -wait.side * wait.density
    return Tail(-wait.side, wait.probability, 0.0, d_a, 0.0, wait.log_factor)


def density(z: float, constants: ShapeParameters) -> LogDensity:
    mean = exp(constants.a)
    log_peak = -0.5 * log(z) - LOG_ROOT_TWO_PI - stirling_error(z)
    value = log_peak - z * expm1mx(constants.a - log(z))
    return LogDensity(-mean if z == 0 else value, 0.0, z - mean)


def ratio(z: float, mean: float, exp_b: float, trials: float) -> Ratio:
    return Ratio(mean / (z + 1), 1.0)


def draw_counts(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    """NumPy refuses the means that a prior's tail can reach, where the noise no longer shows."""
    huge = mean > 1e18
    return np.where(huge, mean, rng.poisson(np.where(huge, 0.0, mean)))


def draw(rng: np.random.Generator, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return draw_counts(rng, np.exp(a))


MEAN = Parameter("mu", "a")
SHAPE = Shape(tail, density, draw=draw, ratio=ratio, vectorised=True)
FAMILIES = (Latent("poisson", SHAPE, COUNT, (MEAN,)),)
