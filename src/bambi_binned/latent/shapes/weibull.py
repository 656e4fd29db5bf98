"""The Weibull and the exponential, whose logs have the minimum extreme-value shape."""

import math

import numpy as np

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.native import Pointer
from bambi_binned.latent.record import MU, Latent
from bambi_binned.latent.shape import LOWER, UNDERFLOW, UPPER, Shape, report
from bambi_binned.latent.shapes.hazard import log_hazard, report_hazard


def tail(z: float, k: Pointer, out: Pointer) -> None:
    if z < UNDERFLOW:
        report(out, LOWER, z, 1.0, 1.0, 0.0, 0.0)
    else:
        hazard = math.exp(z)
        report_hazard(out, UPPER, hazard, hazard, 0.0)


def density(z: float, k: Pointer, out: Pointer) -> None:
    hazard = math.exp(z)
    out[0], out[1], out[2], out[3] = z - hazard, 1 - hazard, 0.0, 0.0


def inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return log_hazard(log_p, upper)


SHAPE = Shape(tail, density, inverse=inverse)
FAMILIES = (Latent("weibull", SHAPE, LOG), Latent("exponential", SHAPE, LOG, (MU,)))
