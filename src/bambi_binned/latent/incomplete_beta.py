"""The distribution of z = logit(x) for x from Beta(a, b). Derivatives are in log a and log b."""

from typing import NamedTuple

from bambi_binned.latent.beta_fraction import Dual, by_fraction, by_twelve_terms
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
    d_a = ratio.value * here.by_a + beta.a * (ratio.by_a if is_lower else ratio.by_b)
    d_b = ratio.value * here.by_b + beta.b * (ratio.by_b if is_lower else ratio.by_a)
    side = LOWER if is_lower else UPPER
    return Tail(side, density * ratio.value, density, density * d_a, density * d_b, log_factor)


@helper
def beta_tail(z: float, beta: Beta) -> Tail:
    is_lower, arguments = _mirror(z, beta)
    is_large = min(beta.a, beta.b) >= LARGE
    ratio = _by_quadrature(*arguments) if is_large else by_fraction(*arguments)
    return _tail_from(ratio, is_lower, z, beta)


@inline
def quick_beta_tail(z: float, beta: Beta) -> Tail:
    """By a fixed number of terms, which can be vectorised. NaN where they are too few."""
    is_lower, arguments = _mirror(z, beta)
    return _tail_from(by_twelve_terms(*arguments), is_lower, z, beta)


@inline
def _integrand(step: float, x: float, y: float, a: float, b: float) -> tuple[float, float, float]:
    """The density at z - step over that at z, and the changes in log x and log y."""
    excess = log1p(y * expm1mx(x * step) + x * expm1mx(-y * step))
    log_x = -y * step - excess
    log_y = x * step - excess
    return exp((b * x - a * y) * step - (a + b) * excess), log_x, log_y


@summing
def _by_quadrature(x: float, y: float, a: float, b: float) -> Dual:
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
