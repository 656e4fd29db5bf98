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

_MOST_TERMS = 1000
_TOLERANCE = 1e-15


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


@helper
def gamma_tail(z: float, gamma: Gamma) -> Tail:
    a = gamma.a
    x = a * exp(z)
    if x == math.inf:
        return Tail(UPPER, 0.0, 0.0)
    here = gamma_density(z, gamma)
    # Each method gives the tail's ratio to the density, and the slope of that in log a.
    if a >= LARGE:
        side = math.copysign(1.0, z)
        ratio, slope = _quadrature(side, a, x, -here.by_z)
    else:
        side = LOWER if x < a + 1 or x < 4 else UPPER
        ratio, slope = _expansion(side, a, x)
        # The expansions hold x fixed, whereas x grows with a.
        slope = slope - side - ratio * here.by_z
    log_factor, density = split_factor(here.value)
    d_a = density * (ratio * here.by_a + slope)
    return Tail(side, density * ratio, density, d_a, 0.0, log_factor)


@helper
def _expansion(side: float, a: float, x: float) -> tuple[float, float]:
    """The series or the fraction, with as many terms as it takes."""
    terms = 20 + 10 * int(math.sqrt(x)) if side == LOWER else 20
    while True:
        ratio, d_a, error = _series(a, x, terms) if side == LOWER else _fraction(a, x, terms)
        if error < _TOLERANCE * ratio:
            return ratio, a * d_a
        if terms > _MOST_TERMS:
            return math.nan, math.nan
        terms *= 2


@inline
def _series(a: float, x: float, terms: int) -> tuple[float, float, float]:
    """For the lower tail, from the last term back: the ratio, its derivative and its error."""
    ratio = d_a = 0.0
    error = 0.1
    for n in range(terms - 1, -1, -1):
        inverse = 1 / (a + n)
        ratio = (1 + x * ratio) * inverse
        d_a = (x * d_a - ratio) * inverse
        error *= x * inverse
    return ratio, d_a, error


@inline
def _fraction(a: float, x: float, terms: int) -> tuple[float, float, float]:
    """The same for the upper tail, by Legendre's continued fraction."""
    ratio = d_a = 0.0
    error = 0.1
    for n in range(terms, 0, -1):
        numerator = n * (a - n)
        rest = ratio
        ratio = 1 / (x - a + (2 * n - 1) + numerator * rest)
        d_a = (1 - n * rest - numerator * d_a) * ratio * ratio
        # Where a is whole the value stops changing before its derivative does.
        error *= n * max(abs(a - n), 1.0) * ratio * ratio
    return ratio, d_a, error


@summing
def _quadrature(side: float, a: float, x: float, excess: float) -> tuple[float, float]:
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
