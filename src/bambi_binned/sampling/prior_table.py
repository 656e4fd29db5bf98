"""Priors as rows of numbers, so that one compiled function serves every model.

A row gives a density on the link scale, up to a constant.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bambi_binned.native import Integers, Reals, Record, entry, helper
from bambi_binned.spec.priors import Prior

STUDENT, HALF_STUDENT, LAPLACE, GAMMA, INVERSE_GAMMA, BETA = range(6)
"""The half Student and the gammas are those of exp(value), and the beta is that of expit(value)."""


class Row(NamedTuple):
    """The gammas and the beta have `alpha` and `beta`, and the others a location and a scale."""

    kind: int
    location: ArrayLike = 0.0
    scale: ArrayLike = 1.0
    nu: ArrayLike = np.inf
    alpha: ArrayLike = 1.0
    beta: ArrayLike = 1.0


ROW = np.dtype([(name, int if name == "kind" else float) for name in Row._fields])


def _normal(mu: Any = 0.0, sigma: Any = 1.0) -> Row:
    return Row(STUDENT, mu, sigma)


def _normal_by_precision(tau: Any, mu: Any = 0.0) -> Row:
    return Row(STUDENT, mu, tau**-0.5)


def _beta_by_size(mu: Any, nu: Any) -> Row:
    return Row(BETA, alpha=mu * nu, beta=(1 - mu) * nu)


# By link, PyMC's distributions with exactly that support. Each has a function for each of its
# parametrisations, from the arguments to a row.
_FORMS: dict[str, dict[str, list[Any]]] = {
    "identity": {
        "Normal": [_normal, _normal_by_precision],
        "StudentT": [
            lambda nu, mu=0.0, sigma=1.0: Row(STUDENT, mu, sigma, nu),
            lambda nu, lam, mu=0.0: Row(STUDENT, mu, lam**-0.5, nu),
        ],
        "Exchangeable": [lambda nu, mu, sigma: Row(STUDENT, mu, sigma, nu)],
        "Cauchy": [lambda alpha, beta: Row(STUDENT, alpha, beta, 1.0)],
        "Laplace": [lambda mu, b: Row(LAPLACE, mu, b)],
        "Flat": [lambda: Row(STUDENT, scale=np.inf)],
    },
    "log": {
        "LogNormal": [_normal, _normal_by_precision],
        "Lognormal": [_normal, _normal_by_precision],
        "HalfNormal": [
            lambda sigma=1.0: Row(HALF_STUDENT, scale=sigma),
            lambda tau: Row(HALF_STUDENT, scale=tau**-0.5),
        ],
        "HalfStudentT": [
            lambda nu, sigma=1.0: Row(HALF_STUDENT, scale=sigma, nu=nu),
            lambda nu, lam: Row(HALF_STUDENT, scale=lam**-0.5, nu=nu),
        ],
        "HalfCauchy": [lambda beta: Row(HALF_STUDENT, scale=beta, nu=1.0)],
        "HalfFlat": [lambda: Row(HALF_STUDENT, scale=np.inf)],
        "Exponential": [
            lambda lam=1.0: Row(GAMMA, beta=lam),
            lambda scale: Row(GAMMA, beta=1 / scale),
        ],
        "ChiSquared": [lambda nu: Row(GAMMA, alpha=nu / 2, beta=0.5)],
        "Gamma": [
            lambda alpha, beta: Row(GAMMA, alpha=alpha, beta=beta),
            lambda mu, sigma: Row(GAMMA, alpha=(mu / sigma) ** 2, beta=mu / sigma / abs(sigma)),
        ],
        "InverseGamma": [
            lambda alpha, beta=1.0: Row(INVERSE_GAMMA, alpha=alpha, beta=beta),
            lambda mu, sigma: Row(
                INVERSE_GAMMA, alpha=2 + (mu / sigma) ** 2, beta=mu * (1 + (mu / sigma) ** 2)
            ),
        ],
    },
    "logit": {
        "Beta": [
            lambda alpha, beta: Row(BETA, alpha=alpha, beta=beta),
            _beta_by_size,
            lambda mu, sigma: _beta_by_size(mu, mu * (1 - mu) / sigma**2 - 1),
        ]
    },
}


class NeedsPyMC(Exception):
    """The model has a prior or a potential that only its PyMC graph can evaluate."""


def prior_rows(prior: Prior, link: str, size: int, **replaced: float) -> np.ndarray:
    """A row for each of `size` values under this prior."""
    for form in _FORMS[link].get(prior.name, []) if prior.dist is None else []:
        try:
            arguments = {key: np.asarray(x, float) for key, x in {**prior.args, **replaced}.items()}
            with np.errstate(all="ignore"):
                rows = repeated(form(**arguments), size)
        except (TypeError, ValueError):
            continue
        # PyMC has the error messages for impossible arguments.
        is_positive = all((rows[name] > 0).all() for name in ("scale", "nu", "alpha", "beta"))
        if is_positive and np.isfinite(rows["location"] + rows["alpha"] + rows["beta"]).all():
            return rows
    raise NeedsPyMC


def repeated(row: Row, size: int) -> np.ndarray:
    rows = np.empty(size, ROW)
    for name, values in row._asdict().items():
        rows[name] = np.broadcast_to(values, size)
    return rows


def typical(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A rough centre and spread of each prior, on the link scale."""
    kind = rows["kind"]
    scale = np.where(np.isfinite(rows["scale"]), rows["scale"], 1.0)
    is_located = (kind == STUDENT) | (kind == LAPLACE)
    log_ratio = np.log(rows["alpha"] / rows["beta"])
    centre = np.select(
        [is_located, kind == HALF_STUDENT, kind == INVERSE_GAMMA],
        [rows["location"], np.log(scale), -log_ratio],
        log_ratio,
    )
    return centre, np.where(is_located, scale, 1.0)


class PriorTable(Record):
    """Rows for one thread. `evaluate` gives the log density at `values`.

    It also sets `slope`, and `curvature` to a positive stand-in for minus the second derivative.
    """

    evaluate: "Callable[[PriorTable], float]"
    kind: Integers
    location: Reals
    scale: Reals
    nu: Reals
    alpha: Reals
    beta: Reals
    values: Reals
    slope: Reals
    curvature: Reals

    @classmethod
    def of(cls, rows: np.ndarray) -> "PriorTable":
        columns = {name: rows[name].copy() for name in Row._fields}
        results = {name: np.zeros(len(rows)) for name in ("values", "slope", "curvature")}
        return cls(_log_prior, **columns, **results)

    def at(self, values: np.ndarray) -> "LogPrior":
        self.values[:] = values
        return LogPrior(self.evaluate(self), self.slope.copy(), self.curvature.copy())


class LogPrior(NamedTuple):
    value: float
    slope: np.ndarray
    curvature: np.ndarray


@entry
def _log_prior(table: PriorTable) -> float:
    total = 0.0
    for i in range(len(table.kind)):
        kind = table.kind[i]
        value = table.values[i]
        alpha = table.alpha[i]
        scale = table.scale[i]
        if kind == BETA:
            share = 1 / (1 + math.exp(-value))
            size = alpha + table.beta[i]
            total += size * math.log(share) - table.beta[i] * value
            slope = alpha - size * share
            curvature = size * share * (1 - share)
        elif kind == GAMMA or kind == INVERSE_GAMMA:  # noqa: SIM109
            sign = 1.0 if kind == GAMMA else -1.0
            curvature = table.beta[i] * math.exp(sign * value)
            total += alpha * sign * value - curvature
            slope = sign * (alpha - curvature)
        elif kind == LAPLACE:
            gap = table.location[i] - value
            total -= math.fabs(gap) / scale
            slope = math.copysign(1 / scale, gap)
            curvature = 1 / (scale * (scale + math.fabs(gap)))
        elif kind == HALF_STUDENT:
            t = math.exp(value) / scale
            log_density, weight = student_t(t, table.nu[i])
            total += log_density + value
            slope = 1 - weight * t * t
            curvature = 0.1 + 2 * weight * t * t
        else:
            t = (value - table.location[i]) / scale
            log_density, weight = student_t(t, table.nu[i])
            total += log_density
            slope = -weight * t / scale
            curvature = weight / (scale * scale)
        table.slope[i] = slope
        table.curvature[i] = curvature
    return total


@helper
def student_t(t: float, nu: float) -> tuple[float, float]:
    """The log density up to a constant, and the weight for which its slope is `-weight * t`."""
    if nu == math.inf:
        return -t * t / 2, 1.0
    return -(nu + 1) / 2 * math.log1p(t * t / nu), (nu + 1) / (nu + t * t)
