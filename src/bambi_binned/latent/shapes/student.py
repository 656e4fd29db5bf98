"""Student's t."""

import math

import numpy as np

from bambi_binned.latent.axis import IDENTITY
from bambi_binned.latent.native import Pointer, advance, helper
from bambi_binned.latent.record import MU, SIGMA, Latent, Parameter
from bambi_binned.latent.shape import LOWER, Shape, report
from bambi_binned.latent.special import expit, incomplete_beta, prepare_beta, softplus


def prepare(k: Pointer) -> None:
    prepare_beta(0.5 * math.exp(k[0]), 0.5, advance(k, 2))


@helper
def _log_odds(z: float, k: Pointer) -> float:
    """log(nu / z^2)."""
    return k[0] - 2 * math.log(abs(z))


def tail(z: float, k: Pointer, out: Pointer) -> None:
    side = math.copysign(1.0, z)
    if abs(z) < 1e-30:
        report(out, side, 0.0, 0.5, math.exp(-k[4] - 0.5 * k[0]), 0.0, 0.0)
        return
    # P(|t| > |z|) is the lower tail of a beta.
    incomplete_beta(_log_odds(z, k), advance(k, 2), out)
    both, dnu = (out[2], out[4]) if out[0] == LOWER else (1 - out[2], -out[4])
    report(out, side, out[1], both / 2, out[3] / abs(z), (dnu + out[3]) / 2, 0.0)


def density(z: float, k: Pointer, out: Pointer) -> None:
    half, odds = k[2], _log_odds(z, k)
    log_sum = softplus(-odds)
    out[0] = -k[4] - 0.5 * k[0] - (half + 0.5) * log_sum
    out[1] = -(2 * half + 1) * z / (2 * half + z * z)
    out[2], out[3] = half * (k[5] - log_sum) - 0.5 + (half + 0.5) * expit(-odds), 0.0


def tail_index(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(a)


SHAPE = Shape(tail, density, prepare, tail_index=tail_index)
NU = Parameter("nu", "a", center=2.3, spread=0.9)
FAMILIES = (Latent("t", SHAPE, IDENTITY, (MU, SIGMA, NU)),)
