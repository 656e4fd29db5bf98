"""The logistic and the log-logistic."""

import math

import numpy as np

from bambi_binned.latent.axis import IDENTITY, LOG
from bambi_binned.latent.native import Pointer
from bambi_binned.latent.record import Latent
from bambi_binned.latent.shape import Shape, report, split_scale
from bambi_binned.latent.special import softplus


def tail(z: float, k: Pointer, out: Pointer) -> None:
    c, odds = split_scale(-abs(z))
    large = 1 / (1 + odds) if c == 0 else 1.0
    report(out, math.copysign(1.0, z), c, odds * large, odds * large * large, 0.0, 0.0)


def density(z: float, k: Pointer, out: Pointer) -> None:
    out[0], out[1], out[2], out[3] = z - 2 * softplus(z), -math.tanh(z / 2), 0.0, 0.0


def inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(upper, -1, 1) * (log_p - np.log1p(-np.exp(log_p)))


def unit_index(a: np.ndarray, b: np.ndarray) -> float:
    return 1.0


FAMILIES = (
    Latent("logistic", Shape(tail, density, inverse=inverse), IDENTITY),
    Latent("loglogistic", Shape(tail, density, inverse=inverse, tail_index=unit_index), LOG),
)
