"""The normal and the lognormal."""

import math

import numpy as np
from scipy.special import ndtri_exp

from bambi_binned.latent.axis import IDENTITY, LOG
from bambi_binned.latent.native import Pointer
from bambi_binned.latent.record import Latent
from bambi_binned.latent.shape import Shape, report
from bambi_binned.latent.special import LOG_ROOT_TWO_PI

_PEAK = math.exp(-LOG_ROOT_TWO_PI)
_ROOT_HALF = math.sqrt(0.5)


def tail(z: float, k: Pointer, out: Pointer) -> None:
    side, x = math.copysign(1.0, z), abs(z)
    if x < 30:
        small = 0.5 * math.erfc(x * _ROOT_HALF)
        report(out, side, 0.0, small, _PEAK * math.exp(-0.5 * x * x), 0.0, 0.0)
    else:
        hazard = x + 1 / (x + 2 / (x + 3 / (x + 4 / (x + 5 / (x + 6 / x)))))
        report(out, side, -0.5 * x * x, _PEAK / hazard, _PEAK, 0.0, 0.0)


def density(z: float, k: Pointer, out: Pointer) -> None:
    out[0], out[1], out[2], out[3] = -0.5 * z * z - LOG_ROOT_TWO_PI, -z, 0.0, 0.0


def inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(upper, -1, 1) * ndtri_exp(log_p)


SHAPE = Shape(tail, density, inverse=inverse)
FAMILIES = (Latent("normal", SHAPE, IDENTITY), Latent("lognormal", SHAPE, LOG))
