"""The distribution of z = logit(x) for x from Beta(a, b). Derivatives are in log a and log b."""

import math
from typing import NamedTuple

from bambi_binned.latent.elementary import exp, expit, expm1mx, log, log1p, softplus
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

_MOST_TERMS = 10_000
_TOLERANCE = 1e-13


class Beta(NamedTuple):
    """With the logs of x and of y = 1 - x at the mode, and what their means differ from those."""

    a: float
    b: float
    log_peak: float
    log_x: float
    log_y: float
    x_bias: float
    y_bias: float


@helper
def _gamma_terms(x: float) -> tuple[float, float]:
    return stirling_error(x), digamma_excess(x)


@helper
def prepare_beta(a: float, b: float) -> Beta:
    a_error, a_excess = _gamma_terms(a)
    b_error, b_excess = _gamma_terms(b)
    sum_error, sum_excess = _gamma_terms(a + b)
    log_peak = sum_error - a_error - b_error - 0.5 * log(1 / a + 1 / b) - LOG_ROOT_TWO_PI
    log_x = -log1p(b / a)
    log_y = -log1p(a / b)
    return Beta(a, b, log_peak, log_x, log_y, a_excess - sum_excess, b_excess - sum_excess)


@inline
def beta_density(z: float, beta: Beta) -> LogDensity:
    x_gain = -softplus(-z) - beta.log_x
    y_gain = -softplus(z) - beta.log_y
    return LogDensity(
        beta.log_peak - beta.a * expm1mx(x_gain) - beta.b * expm1mx(y_gain),
        beta.a * expit(-z) - beta.b * expit(z),
        beta.a * (x_gain - beta.x_bias),
        beta.b * (y_gain - beta.y_bias),
    )


@helper
def beta_tail(z: float, beta: Beta) -> Tail:
    a = beta.a
    b = beta.b
    x = expit(z)
    y = expit(-z)
    here = beta_density(z, beta)
    log_factor, density = split_factor(here.value)
    # The lower tail is the density times a ratio. The upper is the lower tail of the mirror image.
    side = LOWER if x * (b + 1) < y * (a + 1) else UPPER
    if side == LOWER:
        ratio, by_a, by_b = _lower_ratio(x, y, a, b)
    else:
        ratio, by_b, by_a = _lower_ratio(y, x, b, a)
    by_a = density * (ratio * here.by_a + by_a)
    by_b = density * (ratio * here.by_b + by_b)
    return Tail(side, density * ratio, density, by_a, by_b, log_factor)


@helper
def _lower_ratio(x: float, y: float, a: float, b: float) -> tuple[float, float, float]:
    """The lower tail over the density, and its derivatives in log a and log b."""
    if min(a, b) >= LARGE:
        return _by_quadrature(x, y, a, b)
    return _by_fraction(x, y, a, b)


@inline
def _integrand(step: float, x: float, y: float, a: float, b: float) -> tuple[float, float, float]:
    """The density at z - step over that at z, and the changes in log x and log y."""
    excess = log1p(y * expm1mx(x * step) + x * expm1mx(-y * step))
    log_x = -y * step - excess
    log_y = x * step - excess
    return exp((b * x - a * y) * step - (a + b) * excess), log_x, log_y


@summing
def _by_quadrature(x: float, y: float, a: float, b: float) -> tuple[float, float, float]:
    length = tail_length(a * y - b * x, (a + b) * x * y)
    ratio = 0.0
    by_a = 0.0
    by_b = 0.0
    for node in range(len(TAIL_NODES)):
        height, log_x, log_y = _integrand(length * TAIL_NODES[node], x, y, a, b)
        term = TAIL_WEIGHTS[node] * height
        ratio += term
        by_a += term * log_x
        by_b += term * log_y
    return length * ratio, length * a * by_a, length * b * by_b


class _Dual(NamedTuple):
    """A number with its derivatives in a and b."""

    value: float
    by_a: float
    by_b: float


@inline
def _add_products(p: _Dual, q: _Dual, r: _Dual, s: _Dual) -> _Dual:
    """p q + r s."""
    return _Dual(
        p.value * q.value + r.value * s.value,
        p.value * q.by_a + p.by_a * q.value + r.by_a * s.value + r.value * s.by_a,
        p.value * q.by_b + p.by_b * q.value + r.by_b * s.value + r.value * s.by_b,
    )


@inline
def _scaled(number: _Dual, factor: float) -> _Dual:
    return _Dual(number.value * factor, number.by_a * factor, number.by_b * factor)


@helper
def _by_fraction(x: float, y: float, a: float, b: float) -> tuple[float, float, float]:
    """The continued fraction of DiDonato and Morris (1992), which stays exact where x is near 1."""
    excess = a * y - b * x + 1
    share = a / (a + 1)
    # The last two convergents are top / bottom. Each step scales the latest bottom to 1.
    earlier_top = _Dual(0.0, 0.0, 0.0)
    earlier_bottom = top = _Dual(1.0, 0.0, 0.0)
    bottom = _Dual(share * excess, share * y + excess / (a + 1) ** 2, -share * x)
    value = by_a = by_b = 0.0
    for n in range(1, _MOST_TERMS):
        scale = 1 / bottom.value
        previous = value
        previous_by_b = by_b
        value = top.value * scale
        by_a = (top.by_a - value * bottom.by_a) * scale
        by_b = (top.by_b - value * bottom.by_b) * scale
        # Where b is whole the value stops changing before its derivative does.
        if not abs(value - previous) + abs(by_b - previous_by_b) > _TOLERANCE * value:
            return value, a * by_a, b * by_b
        numerator, denominator = _fraction_terms(n, x, y, a, b, excess)
        next_top = _add_products(numerator, earlier_top, denominator, top)
        next_bottom = _add_products(numerator, earlier_bottom, denominator, bottom)
        earlier_top = _scaled(top, scale)
        earlier_bottom = _scaled(bottom, scale)
        top = _scaled(next_top, scale)
        bottom = _scaled(next_bottom, scale)
    return math.nan, math.nan, math.nan


@inline
def _fraction_terms(
    n: int, x: float, y: float, a: float, b: float, excess: float
) -> tuple[_Dual, _Dual]:
    before = 1 / (a + (2 * n - 1))
    after = 1 / (a + (2 * n + 1))
    step = n * x * before
    common = step * (b - n)
    rise = (a + (n - 1)) * before * x
    total = a + b + (n - 1)
    numerator = _Dual(
        rise * common * total,
        common * (rise + total * before * (x - 2 * rise)),
        rise * (step * total + common),
    )
    share = (a + n) * after
    shifted = excess + n * (1 + y)
    denominator = _Dual(
        n + common + share * shifted,
        share * y + (n + 1) * after * after * shifted - common * before,
        step - share * x,
    )
    return numerator, denominator
