"""The normal and the lognormal."""

import math

import numpy as np
from scipy.special import erfcx, ndtri_exp

from bambi_binned.latent.axis import IDENTITY, LOG
from bambi_binned.latent.native import Pointer
from bambi_binned.latent.record import Latent
from bambi_binned.latent.shape import Shape, report
from bambi_binned.latent.special import LOG_ROOT_TWO_PI

_PEAK = math.exp(-LOG_ROOT_TWO_PI)
_REACH, _STEPS, _TERMS = 30, 32, 7


def _mills_series() -> np.ndarray:
    """Taylor coefficients of R = tail / density at the middle of each step, from R' = xR - 1.

    They give the tail from the density in a fraction of the time that `erfc` takes.
    """
    x = (np.arange(_REACH * _STEPS) + 0.5) / _STEPS
    terms = [math.sqrt(math.pi / 2) * erfcx(x / math.sqrt(2))]
    terms.append(x * terms[0] - 1)
    for n in range(2, _TERMS):
        terms.append((x * terms[-1] + terms[-2]) / n)
    return np.column_stack(terms)


_MILLS = _mills_series()


def tail(z: float, k: Pointer, out: Pointer) -> None:
    side, x = math.copysign(1.0, z), abs(z)
    if x < _REACH:
        height, step = _PEAK * math.exp(-0.5 * x * x), np.uint32(x * _STEPS)
        offset, ratio = x - (step + 0.5) / _STEPS, 0.0
        for n in range(_TERMS):
            ratio = ratio * offset + _MILLS[step, _TERMS - 1 - n]
        report(out, side, 0.0, height * ratio, height, 0.0, 0.0)
    else:
        hazard = x + 1 / (x + 2 / (x + 3 / (x + 4 / (x + 5 / (x + 6 / x)))))
        report(out, side, -0.5 * x * x, _PEAK / hazard, _PEAK, 0.0, 0.0)


def density(z: float, k: Pointer, out: Pointer) -> None:
    out[0], out[1], out[2], out[3] = -0.5 * z * z - LOG_ROOT_TWO_PI, -z, 0.0, 0.0


def inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(upper, -1, 1) * ndtri_exp(log_p)


SHAPE = Shape(tail, density, inverse=inverse)
FAMILIES = (Latent("normal", SHAPE, IDENTITY), Latent("lognormal", SHAPE, LOG))
