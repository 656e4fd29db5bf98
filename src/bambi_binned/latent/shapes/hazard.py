"""Pieces for shapes in which one tail is exp(-H), for a cumulative hazard H."""

import math

import numpy as np

from bambi_binned.latent.native import Pointer, helper
from bambi_binned.latent.shape import report, split_scale


@helper
def report_hazard(out: Pointer, side: float, total: float, rate: float, da: float) -> None:
    """Report the smaller tail, given H on `side`, |dH/dz| and dH/da."""
    if total > 1e-3:
        c, survival = split_scale(-total)
        if total > 0.7:
            report(out, side, c, survival, rate * survival, -da * survival, 0.0)
            return
        small = 1 - survival
    else:
        small = -math.expm1(-total)
    report(out, -side, 0.0, small, rate * (1 - small), da * (1 - small), 0.0)


def log_hazard(log_p: np.ndarray, same_side: np.ndarray) -> np.ndarray:
    """log H at the point where the tail on H's side, or else the other tail, is p."""
    other = np.where(log_p < -40, log_p, np.log(-np.log1p(-np.exp(log_p))))
    return np.where(same_side, np.log(-log_p), other)
