"""The logistic and the log-logistic."""

import math
from dataclasses import replace

import numpy as np

from bambi_binned.latent.axis import IDENTITY, LOG
from bambi_binned.latent.elementary import expit, softplus
from bambi_binned.latent.record import Latent
from bambi_binned.latent.shape import Shape, ShapeParameters
from bambi_binned.latent.values import LogDensity, Tail, split_factor


def tail(z: float, constants: ShapeParameters) -> Tail:
    log_factor, odds = split_factor(-abs(z))
    large = 1 / (1 + odds) if log_factor == 0 else 1.0
    small = odds * large
    return Tail(math.copysign(1.0, z), small, small * large, 0.0, 0.0, log_factor)


def density(z: float, constants: ShapeParameters) -> LogDensity:
    return LogDensity(z - 2 * softplus(z), 1 - 2 * expit(z))


def inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(upper, -1, 1) * (log_p - np.log1p(-np.exp(log_p)))


def unit_index(a: np.ndarray, b: np.ndarray) -> float:
    return 1.0


SHAPE = Shape(tail, density, inverse=inverse, vectorised=True)
FAMILIES = (
    Latent("logistic", SHAPE, IDENTITY),
    Latent("loglogistic", replace(SHAPE, tail_index=unit_index), LOG),
)
