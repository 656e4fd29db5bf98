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

_MOST_TERMS = 300
_TOLERANCE = 1e-15


class Dual(NamedTuple):
    """A number with its derivatives in a and b."""

    value: float
    d_a: float
    d_b: float


class _Rest(NamedTuple):
    """The continued fraction from one term on, and how much of it may be error."""

    fraction: Dual
    error: float


_NO_TERMS = _Rest(Dual(0.0, 0.0, 0.0), 1.0)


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


@inline
def _mirror(z: float, beta: Beta) -> tuple[bool, tuple[float, float, float, float]]:
    """Whether the lower tail is the smaller. If not, it is that of the mirror image."""
    x = expit(z)
    y = expit(-z)
    is_lower = x * (beta.b + 1) < y * (beta.a + 1)
    return is_lower, (x, y, beta.a, beta.b) if is_lower else (y, x, beta.b, beta.a)


@inline
def _tail_from(ratio: Dual, is_lower: bool, z: float, beta: Beta) -> Tail:
    """From the tail's ratio to the density."""
    here = beta_density(z, beta)
    log_factor, density = split_factor(here.value)
    d_a = ratio.value * here.by_a + beta.a * (ratio.d_a if is_lower else ratio.d_b)
    d_b = ratio.value * here.by_b + beta.b * (ratio.d_b if is_lower else ratio.d_a)
    side = LOWER if is_lower else UPPER
    return Tail(side, density * ratio.value, density, density * d_a, density * d_b, log_factor)


@helper
def beta_tail(z: float, beta: Beta) -> Tail:
    is_lower, arguments = _mirror(z, beta)
    is_large = min(beta.a, beta.b) >= LARGE
    ratio = _quadrature(*arguments) if is_large else _fraction(*arguments)
    return _tail_from(ratio, is_lower, z, beta)


@inline
def quick_beta_tail(z: float, beta: Beta) -> Tail:
    """By a fixed number of terms, which can be vectorised. NaN where they are too few."""
    is_lower, arguments = _mirror(z, beta)
    return _tail_from(_twelve_terms(*arguments), is_lower, z, beta)


@inline
def _integrand(step: float, x: float, y: float, a: float, b: float) -> tuple[float, float, float]:
    """The density at z - step over that at z, and the changes in log x and log y."""
    excess = log1p(y * expm1mx(x * step) + x * expm1mx(-y * step))
    log_x = -y * step - excess
    log_y = x * step - excess
    return exp((b * x - a * y) * step - (a + b) * excess), log_x, log_y


@summing
def _quadrature(x: float, y: float, a: float, b: float) -> Dual:
    length = tail_length(a * y - b * x, (a + b) * x * y)
    ratio = 0.0
    d_a = 0.0
    d_b = 0.0
    for node in range(len(TAIL_NODES)):
        height, log_x, log_y = _integrand(length * TAIL_NODES[node], x, y, a, b)
        term = TAIL_WEIGHTS[node] * height
        ratio += term
        d_a += term * log_x
        d_b += term * log_y
    return Dual(length * ratio, length * d_a, length * d_b)


@helper
def _fraction(x: float, y: float, a: float, b: float) -> Dual:
    """The lower tail at x over the density of logit(x), with as many terms as it takes.

    The continued fraction is evaluated from its last term back to its first. y is 1 - x.
    """
    terms = 12
    while True:
        rest = _NO_TERMS
        for n in range(terms, 0, -1):
            rest = _add_term(rest, n, x, y, a, b)
        ratio = _close_fraction(rest, x, y, a, b)
        if not math.isnan(ratio.value) or terms > _MOST_TERMS:
            return ratio
        terms *= 2


@inline
def _twelve_terms(x: float, y: float, a: float, b: float) -> Dual:
    """NaN where they are too few."""
    # Written out, because a loop inside a loop is not vectorised.
    rest = _add_four_terms(_NO_TERMS, 9, x, y, a, b)
    rest = _add_four_terms(rest, 5, x, y, a, b)
    rest = _add_four_terms(rest, 1, x, y, a, b)
    return _close_fraction(rest, x, y, a, b)


@inline
def _add_four_terms(rest: _Rest, first: int, x: float, y: float, a: float, b: float) -> _Rest:
    rest = _add_term(rest, first + 3, x, y, a, b)
    rest = _add_term(rest, first + 2, x, y, a, b)
    rest = _add_term(rest, first + 1, x, y, a, b)
    return _add_term(rest, first, x, y, a, b)


@inline
def _close_fraction(rest: _Rest, x: float, y: float, a: float, b: float) -> Dual:
    """The fraction's first term. The result is NaN unless the rest has converged."""
    excess = a * y - b * x + 1
    share = a / (a + 1)
    denominator = Dual(share * excess, share * y + excess / (a + 1) ** 2, -share * x)
    ratio = _divide(Dual(1.0, 0.0, 0.0), denominator, rest.fraction)
    value = ratio.value if rest.error * ratio.value < _TOLERANCE else math.nan
    return Dual(value, ratio.d_a, ratio.d_b)


@inline
def _add_term(rest: _Rest, n: int, x: float, y: float, a: float, b: float) -> _Rest:
    numerator, denominator = _fraction_terms(n, x, y, a, b)
    fraction = _divide(numerator, denominator, rest.fraction)
    # Where b is whole the value stops changing before its derivative does.
    size = abs(fraction.value) + abs(fraction.d_b)
    return _Rest(fraction, rest.error * size * (1 / (denominator.value + rest.fraction.value)))


@inline
def _divide(top: Dual, bottom: Dual, rest: Dual) -> Dual:
    """top / (bottom + rest)."""
    inverse = 1 / (bottom.value + rest.value)
    value = top.value * inverse
    d_a = (top.d_a - value * (bottom.d_a + rest.d_a)) * inverse
    d_b = (top.d_b - value * (bottom.d_b + rest.d_b)) * inverse
    return Dual(value, d_a, d_b)


@inline
def _fraction_terms(n: int, x: float, y: float, a: float, b: float) -> tuple[Dual, Dual]:
    """Those of DiDonato and Morris's form of the fraction, which stays exact where x is near 1."""
    before = 1 / (a + (2 * n - 1))
    after = 1 / (a + (2 * n + 1))
    step = n * x * before
    common = step * (b - n)
    rise = (a + (n - 1)) * before * x
    total = a + b + (n - 1)
    numerator = Dual(
        rise * common * total,
        common * (rise + total * before * (x - 2 * rise)),
        rise * (step * total + common),
    )
    share = (a + n) * after
    shifted = a * y - b * x + 1 + n * (1 + y)
    denominator = Dual(
        n + common + share * shifted,
        share * y + (n + 1) * after * after * shifted - common * before,
        step - share * x,
    )
    return numerator, denominator
