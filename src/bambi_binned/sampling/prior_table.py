"""Priors as rows of numbers, so that one compiled function serves every model.

A row is (kind, a, b, nu), and gives a density on the link scale up to a constant.
"""

import inspect
import math
from typing import Any

import numpy as np
from numba import types

from bambi_binned.latent.native import REALS, Pointer, advance, caller, compiled, run
from bambi_binned.latent.special import expit, softplus
from bambi_binned.spec.priors import Prior

# STUDENT has location a and scale b, and HALF is the same for exp(value). GAMMA is for
# exp(nu * value), so nu = -1 gives the inverse gamma. BETA is for expit(value).
STUDENT, HALF, LAPLACE, GAMMA, BETA = 0.0, 1.0, 2.0, 3.0, 4.0

# By link, PyMC's distributions with exactly that support, and their arguments.
_ROWS: dict[str, Any] = {
    "identity": {
        "Normal": lambda mu=0, sigma=1: (STUDENT, mu, sigma, np.inf),
        "StudentT": lambda nu, mu=0, sigma=1: (STUDENT, mu, sigma, nu),
        "Cauchy": lambda alpha, beta: (STUDENT, alpha, beta, 1),
        "Laplace": lambda mu, b: (LAPLACE, mu, b, 1),
        "Flat": lambda: (STUDENT, 0, np.inf, np.inf),
    },
    "log": {
        "LogNormal": lambda mu=0, sigma=1: (STUDENT, mu, sigma, np.inf),
        "HalfNormal": lambda sigma=1: (HALF, 0, sigma, np.inf),
        "HalfStudentT": lambda nu, sigma=1: (HALF, 0, sigma, nu),
        "HalfCauchy": lambda beta: (HALF, 0, beta, 1),
        "HalfFlat": lambda: (HALF, 0, np.inf, np.inf),
        "Exponential": lambda lam: (GAMMA, 1, lam, 1),
        "Gamma": lambda alpha, beta: (GAMMA, alpha, beta, 1),
        "InverseGamma": lambda alpha, beta: (GAMMA, alpha, beta, -1),
    },
    "logit": {"Beta": lambda alpha, beta: (BETA, alpha, beta, 1)},
}


class NeedsPyMC(Exception):
    """The model has a prior or a potential that only its PyMC graph can evaluate."""


def prior_rows(prior: Prior, link: str, size: int, **replaced: Any) -> np.ndarray:
    """A row for each of `size` values under this prior."""
    to_row, arguments = _ROWS[link].get(prior.name), {**prior.args, **replaced}
    if to_row is None or prior.dist is not None:
        raise NeedsPyMC
    try:
        inspect.signature(to_row).bind(**arguments)
        columns = [np.broadcast_to(np.asarray(x, dtype=float), size) for x in to_row(**arguments)]
    except (TypeError, ValueError):
        raise NeedsPyMC from None
    kind, a, b, nu = columns
    # PyMC has the error messages for impossible arguments.
    if not np.where(kind >= GAMMA, (a > 0) & (b > 0), np.isfinite(a) & (b > 0) & (nu > 0)).all():
        raise NeedsPyMC
    return np.column_stack(columns)


def typical(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A rough centre and spread of each prior, on the link scale."""
    kind, a, b, nu = rows.T
    b = np.where(np.isfinite(b), b, 1.0)
    ratio = np.log(np.where(kind >= GAMMA, a / b, b))
    is_located = (kind == STUDENT) | (kind == LAPLACE)
    center = np.where(is_located, a, np.where(kind == GAMMA, np.sign(nu) * ratio, ratio))
    return center, np.where(is_located, b, 1.0)


# size, rows, values, then the results: slopes and curvatures.
SIGNATURE = types.float64(types.int64, *[REALS] * 4)
call_log_prior = caller(SIGNATURE)


def compiled_log_prior() -> Any:
    return compiled(_log_prior, SIGNATURE)


def log_prior(rows: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log density, its slopes, and a positive stand-in for minus its second derivatives."""
    slope, curvature = np.empty((2, len(rows)))
    return run(compiled_log_prior(), len(rows), rows, values, slope, curvature), slope, curvature


def _log_prior(size: int, rows: Pointer, values: Pointer, slope: Pointer, bend: Pointer) -> float:
    total = 0.0
    for i in range(size):
        row, value = advance(rows, 4 * i), values[i]
        kind, a, b, nu = row[0], row[1], row[2], row[3]
        if kind == BETA:
            share = expit(value)
            total += a * value - (a + b) * softplus(value)
            slope[i], bend[i] = a - (a + b) * share, (a + b) * share * (1 - share)
        elif kind == GAMMA:
            bend[i] = b * math.exp(nu * value)
            total += a * nu * value - bend[i]
            slope[i] = nu * (a - bend[i])
        elif kind == LAPLACE:
            total -= abs(value - a) / b
            slope[i], bend[i] = math.copysign(1 / b, a - value), 1 / (b * (b + abs(value - a)))
        else:
            z = (math.exp(value) if kind == HALF else value - a) / b
            weight = 1.0 if nu == math.inf else (nu + 1) / (nu + z * z)
            total -= z * z / 2 if nu == math.inf else (nu + 1) / 2 * math.log1p(z * z / nu)
            if kind == HALF:
                total += value
                slope[i], bend[i] = 1 - weight * z * z, 0.1 + 2 * weight * z * z
            else:
                slope[i], bend[i] = -weight * z / b, weight / (b * b)
    return total
