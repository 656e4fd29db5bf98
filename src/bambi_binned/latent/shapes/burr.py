"""The Singh-Maddala, with survival (1 + e^z)^-q, and its mirror image, the Dagum."""

import numpy as np

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.elementary import exp, expit, softplus
from bambi_binned.latent.record import MU, SIGMA, Latent, Parameter
from bambi_binned.latent.shape import Shape, ShapeParameters
from bambi_binned.latent.shapes.logistic import unit_index
from bambi_binned.latent.shapes.weibull import hazard_tail, log_hazard
from bambi_binned.latent.values import LOWER, UNDERFLOW, UPPER, LogDensity, Tail
from bambi_binned.native import inline, where

# An open top bin says little about q. This prior leans to tails that leave the mean finite.
Q = Parameter("q", "a", center=0.5, spread=0.75)
P = Parameter("p", "a", spread=0.75)


@inline
def _tail(side: float, z: float, log_power: float) -> Tail:
    power = exp(log_power)
    total = power * softplus(z)
    found = hazard_tail(side, total, power * expit(z), total)
    return where(z < UNDERFLOW, Tail(-side, power, power, power, log_factor=z), found)


@inline
def _density(side: float, z: float, log_power: float) -> LogDensity:
    power = exp(log_power)
    total = power * softplus(z)
    d_z = expit(-z) - power * expit(z)
    return LogDensity(log_power - softplus(-z) - total, side * d_z, 1 - total)


def singhmaddala_tail(z: float, constants: ShapeParameters) -> Tail:
    return _tail(UPPER, z, constants.a)


def singhmaddala_density(z: float, constants: ShapeParameters) -> LogDensity:
    return _density(UPPER, z, constants.a)


def dagum_tail(z: float, constants: ShapeParameters) -> Tail:
    return _tail(LOWER, -z, constants.a)


def dagum_density(z: float, constants: ShapeParameters) -> LogDensity:
    return _density(LOWER, -z, constants.a)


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
    singhmaddala_tail,
    singhmaddala_density,
    inverse=singhmaddala_inverse,
    tail_index=singhmaddala_index,
    vectorised=True,
)
DAGUM = Shape(
    dagum_tail, dagum_density, inverse=dagum_inverse, tail_index=unit_index, vectorised=True
)
FAMILIES = (
    Latent("dagum", DAGUM, LOG, (MU, SIGMA, P)),
    Latent("singhmaddala", SINGHMADDALA, LOG, (MU, SIGMA, Q)),
)
