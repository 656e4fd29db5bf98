"""The distribution of z = log(x / a) for x from Gamma(a). Derivatives are in log a, at fixed z."""

import math
from typing import NamedTuple

from bambi_binned.latent.elementary import exp, expm1, expm1mx, log
from bambi_binned.latent.gamma_series import Convergent, converge, quick_fraction, quick_series
from bambi_binned.latent.special import (
    LARGE,
    LOG_ROOT_TWO_PI,
    TAIL_NODES,
    TAIL_WEIGHTS,
    digamma_excess,
    stirling_error,
    tail_length,
)
from bambi_binned.latent.values import LOWER, UPPER, LogDensity, Tail, split_factor
from bambi_binned.native import helper, inline, summing, where


class Gamma(NamedTuple):
    a: float
    log_peak: float
    digamma_excess: float


@helper
def prepare_gamma(a: float) -> Gamma:
    return Gamma(a, 0.5 * log(a) - LOG_ROOT_TWO_PI - stirling_error(a), digamma_excess(a))


@inline
def gamma_density(z: float, gamma: Gamma) -> LogDensity:
    fall = gamma.a * expm1mx(z)
    d_a = -fall - gamma.a * gamma.digamma_excess
    return LogDensity(gamma.log_peak - fall, -gamma.a * expm1(z), d_a, 0.0)


@inline
def _is_lower(x: float, a: float) -> bool:
    return (x < a + 1) | (x < 4)


@inline
def _tail_from(side: float, ratio: float, slope: float, here: LogDensity) -> Tail:
    """From the tail's ratio to the density, and the slope of that in log a."""
    log_factor, density = split_factor(here.value)
    return Tail(
        side, density * ratio, density, density * (ratio * here.by_a + slope), 0.0, log_factor
    )


@inline
def _tail_at_x(side: float, found: Convergent, here: LogDensity) -> Tail:
    """The series and the fraction hold x fixed, whereas x grows with a."""
    return _tail_from(side, found.ratio, found.slope - side - found.ratio * here.by_z, here)


@helper
def gamma_tail(z: float, gamma: Gamma) -> Tail:
    a = gamma.a
    x = a * exp(z)
    if x == math.inf:
        return Tail(UPPER, 0.0, 0.0)
    here = gamma_density(z, gamma)
    if a >= LARGE:
        side = math.copysign(1.0, z)
        ratio, slope = _by_quadrature(side, a, x, -here.by_z)
        return _tail_from(side, ratio, slope, here)
    is_lower = _is_lower(x, a)
    return _tail_at_x(LOWER if is_lower else UPPER, converge(is_lower, a, x), here)


@inline
def quick_gamma_tail(z: float, gamma: Gamma) -> Tail:
    """By a fixed number of terms, which can be vectorised. NaN where they are too few."""
    x = gamma.a * exp(z)
    is_lower = _is_lower(x, gamma.a)
    found = where(is_lower, quick_series(gamma.a, x), quick_fraction(gamma.a, x))
    # For a large a, x - a has lost too many digits.
    found = where(gamma.a < LARGE, found, Convergent(math.nan, math.nan, math.nan))
    return _tail_at_x(LOWER if is_lower else UPPER, found, gamma_density(z, gamma))


@summing
def _by_quadrature(side: float, a: float, x: float, excess: float) -> tuple[float, float]:
    length = tail_length(abs(excess), x)
    ratio = 0.0
    slope = 0.0
    for node in range(len(TAIL_NODES)):
        step = side * length * TAIL_NODES[node]
        fall = excess * step + x * expm1mx(step)
        term = TAIL_WEIGHTS[node] * exp(-fall)
        ratio += term
        slope -= term * fall
    return length * ratio, length * slope
