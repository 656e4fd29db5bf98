"""The normal and the lognormal."""

import math

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx, ndtri_exp

from bambi_binned.latent.axis import IDENTITY, LOG
from bambi_binned.latent.elementary import polynomial
from bambi_binned.latent.record import Latent
from bambi_binned.latent.shape import Shape, ShapeParameters
from bambi_binned.latent.special import LOG_ROOT_TWO_PI
from bambi_binned.latent.values import LogDensity, Tail, split_factor
from bambi_binned.native import inline

_PIVOT = 5.0


def _scaled_mills_ratio(t: np.ndarray) -> np.ndarray:
    """(x + pivot) * tail / density, which is smooth in t = (x - pivot) / (x + pivot) up to 1."""
    x = _PIVOT * (1 + t) / (1 - t)
    return (x + _PIVOT) * math.sqrt(math.pi / 2) * erfcx(x / math.sqrt(2))


def _mills_series() -> tuple[float, ...]:
    # A fit to many points averages out their rounding.
    t = chebyshev.chebpts1(200)
    return tuple(chebyshev.cheb2poly(chebyshev.chebfit(t, _scaled_mills_ratio(t), 23)).tolist())


_MILLS_SERIES = _mills_series()


@inline
def mills_ratio(x: float) -> float:
    """The upper tail over the density, for x >= 0."""
    inverse = 1 / (x + _PIVOT)
    return inverse * polynomial(_MILLS_SERIES, (x - _PIVOT) * inverse)


def tail(z: float, constants: ShapeParameters) -> Tail:
    log_factor, density = split_factor(-0.5 * z * z - LOG_ROOT_TWO_PI)
    return Tail(math.copysign(1.0, z), density * mills_ratio(abs(z)), density, 0.0, 0.0, log_factor)


def density(z: float, constants: ShapeParameters) -> LogDensity:
    return LogDensity(-0.5 * z * z - LOG_ROOT_TWO_PI, -z)


def inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(upper, -1, 1) * ndtri_exp(log_p)


SHAPE = Shape(tail, density, inverse=inverse, vectorised=True)
FAMILIES = (Latent("normal", SHAPE, IDENTITY), Latent("lognormal", SHAPE, LOG))
