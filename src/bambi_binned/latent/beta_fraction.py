"""The continued fraction for the lower tail of Beta(a, b) at x over the density of logit(x).

It is evaluated from its last term back to its first. y is 1 - x.
"""

import math
from typing import NamedTuple

from bambi_binned.native import helper, inline

_MOST_TERMS = 300
_TOLERANCE = 1e-15


class Dual(NamedTuple):
    """A number with its derivatives in a and b."""

    value: float
    by_a: float
    by_b: float


class _Rest(NamedTuple):
    """The continued fraction from one term on, and how much of it may be error."""

    fraction: Dual
    error: float


_NO_TERMS = _Rest(Dual(0.0, 0.0, 0.0), 1.0)


@helper
def by_fraction(x: float, y: float, a: float, b: float) -> Dual:
    """With as many terms as it takes."""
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
def by_twelve_terms(x: float, y: float, a: float, b: float) -> Dual:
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
    return Dual(value, ratio.by_a, ratio.by_b)


@inline
def _add_term(rest: _Rest, n: int, x: float, y: float, a: float, b: float) -> _Rest:
    numerator, denominator = _fraction_terms(n, x, y, a, b)
    fraction = _divide(numerator, denominator, rest.fraction)
    # Where b is whole the value stops changing before its derivative does.
    size = abs(fraction.value) + abs(fraction.by_b)
    return _Rest(fraction, rest.error * size * (1 / (denominator.value + rest.fraction.value)))


@inline
def _divide(top: Dual, bottom: Dual, rest: Dual) -> Dual:
    """top / (bottom + rest)."""
    inverse = 1 / (bottom.value + rest.value)
    value = top.value * inverse
    d_a = (top.by_a - value * (bottom.by_a + rest.by_a)) * inverse
    d_b = (top.by_b - value * (bottom.by_b + rest.by_b)) * inverse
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
