"""The Weibull and the exponential, whose logs have the minimum extreme-value shape."""

import numpy as np

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.elementary import exp
from bambi_binned.latent.record import MU, Latent
from bambi_binned.latent.shape import Shape, ShapeParameters
from bambi_binned.latent.shapes.hazard import hazard_tail, log_hazard
from bambi_binned.latent.values import LOWER, UNDERFLOW, UPPER, LogDensity, Tail
from bambi_binned.native import where


def tail(z: float, constants: ShapeParameters) -> Tail:
    hazard = exp(z)
    found = hazard_tail(UPPER, hazard, hazard, 0.0)
    return where(z < UNDERFLOW, Tail(LOWER, 1.0, 1.0, log_factor=z), found)


def density(z: float, constants: ShapeParameters) -> LogDensity:
    hazard = exp(z)
    return LogDensity(z - hazard, 1 - hazard)


def inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return log_hazard(log_p, upper)


SHAPE = Shape(tail, density, inverse=inverse, vectorised=True)
FAMILIES = (Latent("weibull", SHAPE, LOG), Latent("exponential", SHAPE, LOG, (MU,)))
