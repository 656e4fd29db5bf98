"""Pareto-smoothed importance sampling for leaving one out, as ArviZ does it but compiled.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), with Zhang and Stephens's
(2009) estimate of the generalised Pareto distribution. A draw's importance ratio is its
probability to the power of minus the survey weight, so the tail is the lowest probabilities.
"""

import math
from typing import NamedTuple

import numpy as np

from bambi_binned.latent.elementary import exp, expm1, log, log1p
from bambi_binned.native import RealMatrix, Reals, Record, entry, helper, summing

_PRIOR_DRAWS = 10
"""The estimate of k is pulled towards a half, as if by this many draws."""


class LeftOut(NamedTuple):
    """For each observation.

    Attributes:
        log_mean: The log of its probability's mean over the draws.
        elpd: The same under the smoothed importance weights.
        heaviest: The largest importance ratio over their mean.
    """

    log_mean: np.ndarray
    elpd: np.ndarray
    pareto_k: np.ndarray
    heaviest: np.ndarray


class _Smoothing(Record):
    """Each row of `logp` begins with its tail, in rising order, and the cutoff."""

    logp: RealMatrix
    highest: Reals
    weight: Reals
    log_survival: Reals
    excess: Reals
    grid: Reals
    log_likelihood: Reals
    log_mean: Reals
    elpd: Reals
    pareto_k: Reals
    heaviest: Reals


def leave_out(logp: np.ndarray, weight: np.ndarray, efficiency: float) -> LeftOut:
    """From `logp[observation, draw]`, whose rows are reordered in place.

    `efficiency` is the effective sample size for each draw.
    """
    size, draws = logp.shape
    tail = int(3 * math.sqrt(draws / efficiency)) if draws * efficiency > 225 else draws // 5
    logp.partition(tail, axis=1)
    logp[:, :tail].sort(axis=1)
    result = LeftOut(*np.empty((len(LeftOut._fields), size)))
    points = 30 + math.isqrt(tail)
    work = _Smoothing(
        logp=logp,
        highest=logp.max(axis=1),
        weight=np.array(weight, dtype=float),
        log_survival=np.log((np.arange(tail) + 0.5) / tail),
        excess=np.empty(tail),
        grid=1 - np.sqrt(points / (np.arange(points) + 0.5)),
        log_likelihood=np.empty(points),
        **result._asdict(),
    )
    _smooth(work)
    return result


@entry
def _smooth(work: _Smoothing) -> None:
    tail = len(work.excess)
    for row in range(len(work.logp)):
        logp = work.logp[row]
        weight = work.weight[row]
        # Ratios are taken relative to the largest.
        cutoff = exp(weight * (logp[0] - logp[tail]))
        for i in range(tail):
            work.excess[i] = exp(weight * (logp[0] - logp[i])) - cutoff
        k, scale = _fit_pareto(work)

        # The log of ratio times probability is linear in logp, so its largest value is at an end.
        highest = work.highest[row]
        shift = max(logp[0], weight * (logp[0] - highest) + highest)
        body = _sums(logp[tail:], weight, logp[0], highest, shift)
        raw = _sums(logp[:tail], weight, logp[0], highest, shift)
        smoothed = _smoothed_sums(work, logp, k, scale, cutoff, shift) if math.isfinite(k) else raw
        work.log_mean[row] = highest + log((body.probability + raw.probability) / len(logp))
        work.elpd[row] = shift + log(
            (body.product + smoothed.product) / (body.ratio + smoothed.ratio)
        )
        work.pareto_k[row] = k
        work.heaviest[row] = len(logp) / (body.ratio + raw.ratio)


class _Sums(NamedTuple):
    probability: float
    ratio: float
    product: float


@summing
def _sums(logp: Reals, weight: float, lowest: float, highest: float, shift: float) -> _Sums:
    probability = ratio = product = 0.0
    for i in range(len(logp)):
        log_ratio = weight * (lowest - logp[i])
        probability += exp(logp[i] - highest)
        ratio += exp(log_ratio)
        product += exp(log_ratio + logp[i] - shift)
    return _Sums(probability, ratio, product)


@summing
def _smoothed_sums(
    work: _Smoothing, logp: Reals, k: float, scale: float, cutoff: float, shift: float
) -> _Sums:
    """The ratios of the tail become the quantiles of the fit, but none more than the largest."""
    ratio = product = 0.0
    for i in range(len(work.excess)):
        quantile = cutoff + scale * expm1(-k * work.log_survival[i]) / k
        quantile = 1.0 if quantile > 1 else quantile
        ratio += quantile
        product += exp(log(quantile) + logp[i] - shift)
    return _Sums(0.0, ratio, product)


@helper
def _fit_pareto(work: _Smoothing) -> tuple[float, float]:
    """The shape k and the scale, from the posterior mean of theta = -k / scale over a grid.

    k is infinite if there is no fit, as when a few draws have all the weight.
    """
    size = len(work.excess)
    quartile = work.excess[size - int(size / 4 + 0.5)]
    if not quartile > work.excess[size - 1]:
        return math.inf, math.nan
    best = -math.inf
    for point in range(len(work.grid)):
        theta = 1 / work.excess[0] + work.grid[point] / (3 * quartile)
        k = _shape_given(theta, work.excess)
        work.log_likelihood[point] = size * (log(-theta / k) - k - 1)
        best = max(best, work.log_likelihood[point])
    total = mean = 0.0
    for point in range(len(work.grid)):
        likelihood = exp(work.log_likelihood[point] - best)
        total += likelihood
        mean += likelihood * work.grid[point]
    theta = 1 / work.excess[0] + mean / total / (3 * quartile)
    k = _shape_given(theta, work.excess)
    if math.isnan(k):
        return math.inf, math.nan
    return (size * k + _PRIOR_DRAWS / 2) / (size + _PRIOR_DRAWS), -k / theta


@summing
def _shape_given(theta: float, excess: Reals) -> float:
    total = 0.0
    for i in range(len(excess)):
        total += log1p(-theta * excess[i])
    return total / len(excess)
