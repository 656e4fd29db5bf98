"""A tail of Gamma(a) at x over the density of log x.

The lower tail is a series and the upper is Legendre's continued fraction. Both are evaluated from
their last term back to their first, ten terms at a time: a loop that short is written out by the
compiler, and then does not stop its caller from being vectorised.
"""

import math

from bambi_binned.native import Numbers, helper, inline

_TERMS = 10
_MOST_TERMS = 1000
_TOLERANCE = 1e-15


class Convergent(Numbers):
    """The terms from some point on, their derivative in a, and how much may be error.

    Once finished, `slope` is in log a, and `ratio` is NaN unless the terms were enough.
    """

    ratio: float
    slope: float
    error: float


@inline
def _add_to_series(rest: Convergent, first: int, a: float, x: float) -> Convergent:
    for step in range(_TERMS):
        inverse = 1 / (a + (first + _TERMS - 1 - step))
        ratio = (1 + x * rest.ratio) * inverse
        rest = Convergent(ratio, (x * rest.slope - ratio) * inverse, rest.error * x * inverse)
    return rest


@inline
def _add_to_fraction(rest: Convergent, first: int, a: float, x: float) -> Convergent:
    for step in range(_TERMS):
        n = first + _TERMS - step
        numerator = n * (a - n)
        ratio = 1 / (x - a + (2 * n - 1) + numerator * rest.ratio)
        slope = (1 - n * rest.ratio - numerator * rest.slope) * ratio * ratio
        # Where a is whole the value stops changing before its derivative does.
        rest = Convergent(ratio, slope, rest.error * (n * max(abs(a - n), 1.0)) * ratio * ratio)
    return rest


@inline
def _finish(whole: Convergent, a: float) -> Convergent:
    has_converged = whole.error < _TOLERANCE * whole.ratio
    return Convergent(whole.ratio if has_converged else math.nan, a * whole.slope, whole.error)


@inline
def _no_terms() -> Convergent:
    return Convergent(0.0, 0.0, 0.1)


@inline
def quick_series(a: float, x: float) -> Convergent:
    rest = _add_to_series(_no_terms(), 3 * _TERMS, a, x)
    rest = _add_to_series(rest, 2 * _TERMS, a, x)
    rest = _add_to_series(rest, _TERMS, a, x)
    return _finish(_add_to_series(rest, 0, a, x), a)


@inline
def quick_fraction(a: float, x: float) -> Convergent:
    rest = _add_to_fraction(_no_terms(), 2 * _TERMS, a, x)
    rest = _add_to_fraction(rest, _TERMS, a, x)
    return _finish(_add_to_fraction(rest, 0, a, x), a)


@helper
def converge(is_lower: bool, a: float, x: float) -> Convergent:
    """The series or the fraction, with as many terms as it takes."""
    terms = _TERMS * (2 + int(math.sqrt(x)) if is_lower else 2)
    while True:
        rest = _no_terms()
        for first in range(terms - _TERMS, -1, -_TERMS):
            if is_lower:
                rest = _add_to_series(rest, first, a, x)
            else:
                rest = _add_to_fraction(rest, first, a, x)
        found = _finish(rest, a)
        if not math.isnan(found.ratio) or terms > _MOST_TERMS:
            return found
        terms *= 2
