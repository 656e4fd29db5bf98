"""Student's t."""

import math
from typing import NamedTuple

import numpy as np

from bambi_binned.latent.axis import IDENTITY
from bambi_binned.latent.elementary import expit, log, softplus
from bambi_binned.latent.incomplete_beta import Beta, beta_tail, prepare_beta
from bambi_binned.latent.record import MU, SIGMA, Latent, Parameter
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.values import LOWER, LogDensity, Tail


class Student(NamedTuple):
    """nu / (nu + t^2) has the distribution `beta`."""

    log_nu: float
    log_peak: float
    beta: Beta


def prepare(a: float, b: float) -> Student:
    beta = prepare_beta(0.5 * math.exp(a), 0.5)
    log_beta_function = beta.a * beta.log_x + beta.b * beta.log_y - beta.log_peak
    return Student(a, -log_beta_function - 0.5 * a, beta)


def tail(z: float, student: Student) -> Tail:
    side = math.copysign(1.0, z)
    if abs(z) < 1e-30:
        return Tail(side, 0.5, math.exp(student.log_peak), 0.0, 0.0, 0.0)
    # P(|t| > |z|) is the lower tail of the beta.
    found = beta_tail(student.log_nu - 2 * log(abs(z)), student.beta)
    both = found.probability if found.side == LOWER else 1 - found.probability
    by_nu = found.density - found.side * found.by_a
    return Tail(side, both / 2, found.density / abs(z), by_nu / 2, 0.0, found.log_factor)


def density(z: float, student: Student) -> LogDensity:
    beta = student.beta
    log_ratio = 2 * log(abs(z)) - student.log_nu
    power = beta.a + 0.5
    value = student.log_peak - power * softplus(log_ratio)
    by_z = -power * z / (beta.a + z * z / 2)
    by_beta = -beta.a * (softplus(log_ratio) + beta.log_x + beta.x_bias)
    return LogDensity(value, by_z, by_beta - 0.5 + power * expit(log_ratio))


def tail_index(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(a)


SHAPE = Shape(tail, density, prepare, tail_index=tail_index)
NU = Parameter("nu", "a", center=2.3, spread=0.9)
FAMILIES = (Latent("t", SHAPE, IDENTITY, (MU, SIGMA, NU)),)
