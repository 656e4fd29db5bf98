"""The distribution of z = log(x / a) for x from Gamma(a). Derivatives are in log a, at fixed z."""

import math
from typing import NamedTuple

from bambi_binned.latent.elementary import exp, expm1, expm1mx, log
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
from bambi_binned.native import helper, inline, summing

# Below `LARGE` the series and the fraction converge long before this.
_MOST_TERMS = 1000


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
    by_a = -fall - gamma.a * gamma.digamma_excess
    return LogDensity(gamma.log_peak - fall, -gamma.a * expm1(z), by_a, 0.0)


@helper
def gamma_tail(z: float, gamma: Gamma) -> Tail:
    a = gamma.a
    x = a * exp(z)
    if x == math.inf:
        return Tail(UPPER, 0.0, 0.0, 0.0, 0.0, 0.0)
    here = gamma_density(z, gamma)
    log_factor, density = split_factor(here.value)
    # The tail is the density times a ratio, which each method gives with its slope in log a.
    if a >= LARGE:
        side = math.copysign(1.0, z)
        ratio, slope = _by_quadrature(side, a, x, -here.by_z)
    elif x < max(a + 1, 4.0):
        side = LOWER
        ratio, slope = _by_series(a, x)
    else:
        side = UPPER
        ratio, slope = _by_fraction(a, x)
    if a < LARGE:
        # These hold x fixed, whereas x grows with a.
        slope -= side + ratio * here.by_z
    by_a = density * (ratio * here.by_a + slope)
    return Tail(side, density * ratio, density, by_a, 0.0, log_factor)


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


@helper
def _by_series(a: float, x: float) -> tuple[float, float]:
    term = 1 / a
    harmonic = term
    total = term
    slope = -term * harmonic
    for n in range(1, _MOST_TERMS):
        inverse = 1 / (a + n)
        term *= x * inverse
        harmonic += inverse
        total += term
        slope -= term * harmonic
        if not term > 1e-16 * total:
            break
    return total, a * slope


@helper
def _by_fraction(a: float, x: float) -> tuple[float, float]:
    """Legendre's continued fraction, by the modified Lentz method carried through derivatives."""
    base = x + 1 - a
    upper = math.inf
    lower = 1 / base
    # Derivatives in a of the logs of `upper`, `lower` and `total`.
    upper_slope = 0.0
    lower_slope = lower
    total = lower
    slope = lower_slope
    for n in range(1, _MOST_TERMS):
        numerator = n * (a - n)
        base += 2
        upper_change = (n - numerator * upper_slope) / upper - 1
        lower_change = (n + numerator * lower_slope) * lower - 1
        upper = base + numerator / upper
        lower = 1 / (base + numerator * lower)
        upper_slope = upper_change / upper
        lower_slope = -lower_change * lower
        total *= upper * lower
        slope += upper_slope + lower_slope
        if not abs(upper * lower - 1) + abs(upper_slope + lower_slope) > 2e-15:
            break
    return total, a * total * slope
