"""The Singh-Maddala, with survival (1 + e^z)^-q, and its mirror image, the Dagum."""

import math

import numpy as np

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.native import Pointer, helper
from bambi_binned.latent.record import MU, SIGMA, Latent, Parameter
from bambi_binned.latent.shape import LOWER, UNDERFLOW, UPPER, Shape, report
from bambi_binned.latent.shapes.hazard import log_hazard, report_hazard
from bambi_binned.latent.shapes.logistic import unit_index
from bambi_binned.latent.special import expit, softplus

# An open top bin says little about q. This prior leans to tails that leave the mean finite.
Q = Parameter("q", "a", center=0.5, spread=0.75)
P = Parameter("p", "a", spread=0.75)


def prepare(k: Pointer) -> None:
    k[2] = math.exp(k[0])


@helper
def _tail(side: float, z: float, power: float, out: Pointer) -> None:
    if z < UNDERFLOW:
        report(out, -side, z, power, power, power, 0.0)
        return
    small = math.exp(-abs(z))
    # log is much faster than log1p, and as exact here.
    log_sum = math.log(1 + small) if small > 1e-2 else math.log1p(small)
    total = power * (max(z, 0.0) + log_sum)
    report_hazard(out, side, total, power * (small if z < 0 else 1.0) / (1 + small), total)


@helper
def _density(side: float, z: float, k: Pointer, out: Pointer) -> None:
    log_sum = softplus(z)
    out[0] = k[0] + z - (k[2] + 1) * log_sum
    out[1], out[2], out[3] = side * (1 - (k[2] + 1) * expit(z)), 1 - k[2] * log_sum, 0.0


def singhmaddala_tail(z: float, k: Pointer, out: Pointer) -> None:
    _tail(UPPER, z, k[2], out)


def singhmaddala_density(z: float, k: Pointer, out: Pointer) -> None:
    _density(UPPER, z, k, out)


def dagum_tail(z: float, k: Pointer, out: Pointer) -> None:
    _tail(LOWER, -z, k[2], out)


def dagum_density(z: float, k: Pointer, out: Pointer) -> None:
    _density(LOWER, -z, k, out)


def singhmaddala_inverse(
    log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    log_softplus = log_hazard(log_p, upper) - a
    value = np.exp(log_softplus)
    return np.where(log_softplus < -40, log_softplus, value + np.log(-np.expm1(-value)))


def singhmaddala_index(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(a)


def dagum_inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return -singhmaddala_inverse(log_p, np.logical_not(upper), a, b)


SINGHMADDALA = Shape(
    singhmaddala_tail, singhmaddala_density, prepare, singhmaddala_inverse, singhmaddala_index
)
DAGUM = Shape(dagum_tail, dagum_density, prepare, dagum_inverse, unit_index)
FAMILIES = (
    Latent("dagum", DAGUM, LOG, (MU, SIGMA, P)),
    Latent("singhmaddala", SINGHMADDALA, LOG, (MU, SIGMA, Q)),
)
