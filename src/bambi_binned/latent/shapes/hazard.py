"""Pieces for shapes in which one tail is exp(-H), for a cumulative hazard H."""

import numpy as np

from bambi_binned.latent.elementary import expm1
from bambi_binned.latent.values import UNDERFLOW, Tail, split_factor
from bambi_binned.native import inline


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
