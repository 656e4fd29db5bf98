"""Student's t."""

import math
from typing import NamedTuple

import numpy as np

from bambi_binned.latent.axis import IDENTITY
from bambi_binned.latent.elementary import expit, log, softplus
from bambi_binned.latent.incomplete_beta import Beta, beta_tail, prepare_beta, quick_beta_tail
from bambi_binned.latent.record import MU, SIGMA, Latent, Parameter
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.values import LOWER, LogDensity, Tail
from bambi_binned.native import inline

_NEAR_ZERO = 1e-30


class Student(NamedTuple):
    """nu / (nu + t^2) has the distribution `beta`."""

    log_nu: float
    log_peak: float
    beta: Beta


def prepare(a: float, b: float) -> Student:
    beta = prepare_beta(0.5 * math.exp(a), 0.5)
    log_beta_function = beta.a * beta.log_x + beta.b * beta.log_y - beta.log_peak
    return Student(a, -log_beta_function - 0.5 * a, beta)


@inline
def _log_odds(z: float, student: Student) -> float:
    """log(nu / z^2). The tails are flat to the last digit so close to 0."""
    return student.log_nu - 2 * log(max(abs(z), _NEAR_ZERO))


@inline
def _halve(found: Tail, z: float) -> Tail:
    """P(|t| > |z|) is the lower tail of the beta."""
    both = found.probability if found.side == LOWER else 1 - found.probability
    d_nu = found.density - found.side * found.by_a
    density = found.density / max(abs(z), _NEAR_ZERO)
    return Tail(math.copysign(1.0, z), both / 2, density, d_nu / 2, 0.0, found.log_factor)


def tail(z: float, student: Student) -> Tail:
    return _halve(beta_tail(_log_odds(z, student), student.beta), z)


def quick_tail(z: float, student: Student) -> Tail:
    return _halve(quick_beta_tail(_log_odds(z, student), student.beta), z)


def density(z: float, student: Student) -> LogDensity:
    beta = student.beta
    log_ratio = 2 * log(abs(z)) - student.log_nu
    power = beta.a + 0.5
    value = student.log_peak - power * softplus(log_ratio)
    d_z = -power * z / (beta.a + z * z / 2)
    d_beta = -beta.a * (softplus(log_ratio) + beta.log_x + beta.x_bias)
    return LogDensity(value, d_z, d_beta - 0.5 + power * expit(log_ratio))


def tail_index(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(a)


SHAPE = Shape(tail, density, prepare, tail_index=tail_index, quick_tail=quick_tail)
NU = Parameter("nu", "a", center=2.3, spread=0.9)
FAMILIES = (Latent("t", SHAPE, IDENTITY, (MU, SIGMA, NU)),)
