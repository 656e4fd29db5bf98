"""Incomplete gamma and beta functions that carry their derivatives and never underflow."""

import math

from bambi_binned.latent.native import Pointer, helper
from bambi_binned.latent.shape import LOWER, UPPER, report, split_scale

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_TOLERANCE = 1e-14
_MOST_TERMS = 1_000_000


@helper
def softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@helper
def expit(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@helper
def stirling(x: float) -> float:
    """What Stirling's formula leaves of lgamma(x). Differences of these stay exact for large x."""
    if x < 15:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - LOG_ROOT_TWO_PI
    r = 1 / (x * x)
    return (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x


@helper
def digamma_excess(x: float) -> float:
    """digamma(x) - log(x)."""
    total, y = 0.0, x
    while y < 12:
        total -= 1 / y
        y += 1
    r = 1 / (y * y)
    series = r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    return total + math.log(y / x) - 0.5 / y - series


@helper
def prepare_gamma(a: float, g: Pointer) -> None:
    """g = a, log(a^a e^-a / Gamma(a)), digamma(a) - log(a)."""
    g[0] = a
    g[1] = 0.5 * math.log(a) - LOG_ROOT_TWO_PI - stirling(a)
    g[2] = digamma_excess(a)


@helper
def incomplete_gamma(z: float, g: Pointer, out: Pointer) -> None:
    """A tail of Gamma(a) at x = a e^z, with the density of log x and dT/dlog a at fixed x."""
    a = g[0]
    growth = math.expm1(z)
    x = a * (1 + growth) if z > -1 else a * math.exp(z)
    c, density = split_scale(g[1] + a * (z - growth))
    if x < max(a + 1, 4.0):
        side = LOWER
        term = total = 1 / a
        harmonic = term
        slope = -term * harmonic
        for n in range(1, _MOST_TERMS):
            step = 1 / (a + n)
            term *= x * step
            harmonic += step
            total += term
            slope -= term * harmonic
            if not term > 1e-16 * total:
                break
        else:
            total = math.nan
    elif math.isinf(x):
        report(out, UPPER, -math.inf, 0.0, 0.0, 0.0, 0.0)
        return
    else:
        # Legendre's continued fraction. The latest denominator is rescaled to 1 at each step.
        side = UPPER
        b = x + 1 - a
        total = 1 / b
        slope = total * total
        top, dtop, bottom, dbottom, dlast = 0.0, 0.0, total, 0.0, -total
        dnumerator = 0.0
        for n in range(1, _MOST_TERMS):
            d = n * (a - n)
            b += 2
            scale = 1 / (b + d * bottom)
            new = (b * total + d * top) * scale
            dnew = (b * dnumerator - total + n * top + d * dtop) * scale
            dnext = (b * dlast - 1 + n * bottom + d * dbottom) * scale
            top, dtop, bottom, dbottom = total * scale, dnumerator * scale, scale, dlast * scale
            new_slope = dnew - new * dnext
            change = abs(new - total) + abs(new_slope - slope)
            total, slope, dnumerator, dlast = new, new_slope, dnew, dnext
            if not change > _TOLERANCE * total:
                break
        else:
            total = math.nan
    da = a * density * (total * (z - g[2]) + slope)
    report(out, side, c, density * total, density, da, 0.0)


@helper
def prepare_beta(a: float, b: float, g: Pointer) -> None:
    """g = a, b, log B(a, b), digamma(a + b) - digamma(a), digamma(a + b) - digamma(b)."""
    log_a, log_b = math.log1p(b / a), math.log1p(a / b)
    excess = digamma_excess(a + b)
    g[0], g[1] = a, b
    g[2] = (
        LOG_ROOT_TWO_PI
        - (a - 0.5) * log_a
        - (b - 0.5) * log_b
        - 0.5 * math.log(a + b)
        + (stirling(a) + stirling(b) - stirling(a + b))
    )
    g[3] = log_a + excess - digamma_excess(a)
    g[4] = log_b + excess - digamma_excess(b)


@helper
def _beta_fraction(x: float, a: float, b: float) -> tuple[float, float, float]:
    """The continued fraction of the incomplete beta function, and its derivatives in a and b."""
    # p and q are numerators and denominators: 0 the one before, 1 the latest, where q1 is 1.
    p0, p0a, p0b, q0, q0a, q0b = 0.0, 0.0, 0.0, 1.0, 0.0, 0.0
    p1, p1a, p1b, q1a, q1b = 1.0, 0.0, 0.0, 0.0, 0.0
    da, db = 0.0, 0.0
    first = 1 / a
    for m in range(_MOST_TERMS):
        second, third = 1 / (a + 2 * m + 1), 1 / (a + 2 * m + 2)
        factor = -x * first * second
        odd_b = factor * (a + m)
        odd = odd_b * (a + b + m)
        odd_a = factor * (2 * a + b + 2 * m) - odd * (first + second)
        even_b = x * (m + 1) * second * third
        even = even_b * (b - m - 1)
        even_a = -even * (second + third)
        first = third

        p0a, p0b, p0 = p1a + odd * p0a + odd_a * p0, p1b + odd * p0b + odd_b * p0, p1 + odd * p0
        q0a, q0b, q0 = q1a + odd * q0a + odd_a * q0, q1b + odd * q0b + odd_b * q0, 1 + odd * q0
        scale = 1 / (q0 + even)
        previous = p1
        p1a = (p0a + even * p1a + even_a * p1) * scale
        p1b = (p0b + even * p1b + even_b * p1) * scale
        p1 = (p0 + even * p1) * scale
        q1a, q1b = (q0a + even * q1a + even_a) * scale, (q0b + even * q1b + even_b) * scale
        p0, p0a, p0b = p0 * scale, p0a * scale, p0b * scale
        q0, q0a, q0b = q0 * scale, q0a * scale, q0b * scale

        new_da, new_db = p1a - p1 * q1a, p1b - p1 * q1b
        # Where b is whole the value stops changing before its derivative does.
        change = abs(p1 - previous) + abs(new_db - db)
        da, db = new_da, new_db
        if not change > _TOLERANCE * 10 * p1:
            return p1, da, db
    return math.nan, da, db


@helper
def incomplete_beta(z: float, g: Pointer, out: Pointer) -> None:
    """A tail of Beta(a, b) at expit(z), with the density of z, dT/dlog a and dT/dlog b."""
    a, b = g[0], g[1]
    small = math.exp(-abs(z))
    log_sum = math.log1p(small)
    log_x, log_y = min(z, 0.0) - log_sum, min(-z, 0.0) - log_sum
    x, y = (small, 1.0) if z < 0 else (1.0, small)
    c, density = split_scale(a * log_x + b * log_y - g[2])
    lower = x * (b + 1) < y * (a + 1)
    own, other = (a, b) if lower else (b, a)
    value, d_own, d_other = _beta_fraction((x if lower else y) / (1 + small), own, other)
    d_own -= value / own
    da, db = (d_own, d_other) if lower else (d_other, d_own)
    factor = density / own
    da = a * factor * (value * (log_x + g[3]) + da)
    db = b * factor * (value * (log_y + g[4]) + db)
    report(out, LOWER if lower else UPPER, c, factor * value, density, da, db)


@helper
def beta_density(z: float, g: Pointer, out: Pointer) -> None:
    """The log density of logit(Beta(a, b)), and its derivatives in z, log a and log b."""
    log_x, log_y = -softplus(-z), -softplus(z)
    out[0] = g[0] * log_x + g[1] * log_y - g[2]
    out[1] = g[0] * math.exp(log_y) - g[1] * math.exp(log_x)
    out[2] = g[0] * (log_x + g[3])
    out[3] = g[1] * (log_y + g[4])
