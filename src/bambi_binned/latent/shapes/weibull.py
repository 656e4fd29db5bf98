"""The Weibull and the exponential, whose logs have the minimum extreme-value shape.

One tail is exp(-H) for a cumulative hazard H, as it is in `burr`.
"""

import numpy as np

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.elementary import exp, expm1
from bambi_binned.latent.record import MU, Latent
from bambi_binned.latent.shape import Shape, ShapeParameters
from bambi_binned.latent.values import LOWER, UNDERFLOW, UPPER, LogDensity, Tail, split_factor
from bambi_binned.native import inline, where


@inline
def hazard_tail(side: float, total: float, rate: float, d_a: float) -> Tail:
    """The smaller tail, given H on `side`, |dH/dz| and dH/da."""
    log_factor, survival = split_factor(-total)
    # The same argument as there, so that the two share one exponential.
    other = -expm1(0.0 if -total < UNDERFLOW else -total)
    is_smaller = total > 0.7
    return Tail(
        side if is_smaller else -side,
        survival if is_smaller else other,
        rate * survival,
        (-d_a if is_smaller else d_a) * survival,
        0.0,
        log_factor,
    )


def log_hazard(log_p: np.ndarray, same_side: np.ndarray) -> np.ndarray:
    """log H at the point where the tail on H's side, or else the other tail, is p."""
    other = np.where(log_p < -40, log_p, np.log(-np.log1p(-np.exp(log_p))))
    return np.where(same_side, np.log(-log_p), other)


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
