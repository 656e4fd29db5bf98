"""Elementary functions without calls or loops, so that a loop over them is vectorised.

The C library's versions take one number at a time. These are good to a few units in the last
place, and use only arithmetic that every processor has.
"""

import math

from bambi_binned.native import bits_of, float_of, inline

_LOG_TWO = math.log(2)
# The first part ends in zeros, so that its product with an exponent is exact.
_LOG_TWO_HIGH = 0.6931471803691238
_LOG_TWO_LOW = 1.9082149292705877e-10
_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023
# Adding this rounds a float to a whole number, and leaves that number in the lowest bits.
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS
_SMALLEST_NORMAL = 2.0**-1022
_ROOT_HALF = math.sqrt(0.5)
_LEAST_EXPONENT = -708.0
_GREATEST_EXPONENT = 709.4

_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(2, 14))
_ATANH_SERIES = tuple(2 / (2 * n + 1) for n in range(1, 11))


@inline
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """The constant comes first. Even and odd powers are summed apart, which halves the wait."""
    square = x * x
    even = coefficients[-2]
    odd = coefficients[-1]
    for pair in range(len(coefficients) // 2 - 2, -1, -1):
        even = even * square + coefficients[2 * pair]
        odd = odd * square + coefficients[2 * pair + 1]
    return even + odd * x


@inline
def _split_exp(x: float) -> tuple[float, float, float]:
    """A power of two, r and s, such that exp(x) = power * (1 + r + s) and s is of order r^2."""
    x = _LEAST_EXPONENT if x < _LEAST_EXPONENT else x
    rounded = x * (1 / _LOG_TWO) + _ROUNDER
    exponent = rounded - _ROUNDER
    r = x - exponent * _LOG_TWO_HIGH - exponent * _LOG_TWO_LOW
    power = float_of((bits_of(rounded) + _EXPONENT_BIAS) << _FRACTION_BITS)
    return power, r, r * r * polynomial(_EXP_SERIES, r)


@inline
def exp(x: float) -> float:
    """Results below 1e-307 become 0."""
    power, r, s = _split_exp(x)
    value = power * (r + s) + power
    value = 0.0 if x < _LEAST_EXPONENT else value
    return math.inf if x > _GREATEST_EXPONENT else value


@inline
def expm1(x: float) -> float:
    power, r, s = _split_exp(x)
    value = power * (r + s) + (power - 1)
    return math.inf if x > _GREATEST_EXPONENT else value


@inline
def expm1mx(x: float) -> float:
    """exp(x) - 1 - x, without cancellation near 0."""
    power, r, s = _split_exp(x)
    value = s if power == 1 else power * (r + s) + (power - 1) - x
    return math.inf if x > _GREATEST_EXPONENT else value


@inline
def log(x: float) -> float:
    """Arguments below 1e-307 count as 0."""
    # x = 2^exponent * fraction, with the fraction within a factor of root two of 1.
    shifted = bits_of(x) + (bits_of(1.0) - bits_of(_ROOT_HALF))
    biased = (shifted >> _FRACTION_BITS) & (2 * _EXPONENT_BIAS + 1)
    exponent = float_of(bits_of(_ROUNDER) + biased) - (_ROUNDER + _EXPONENT_BIAS)
    fraction = float_of(bits_of(x) - ((biased - _EXPONENT_BIAS) << _FRACTION_BITS))
    s = (fraction - 1) / (fraction + 1)
    value = exponent * _LOG_TWO + s * (2 + s * s * polynomial(_ATANH_SERIES, s * s))
    value = value if x < math.inf else x
    value = -math.inf if x < _SMALLEST_NORMAL else value
    return math.nan if x < 0 else value


@inline
def log1p(x: float) -> float:
    rounded = 1 + x
    lost = x - (rounded - 1)
    # Rounding matters only near 1, where dividing by `rounded` is multiplying by `2 - rounded`.
    return log(rounded) + (lost * (2 - rounded) if rounded < 2 else 0.0)


@inline
def softplus(x: float) -> float:
    """log(1 + exp(x))."""
    return (x if x > 0 else 0.0) + log1p(exp(-abs(x)))


@inline
def expit(x: float) -> float:
    """1 / (1 + exp(-x))."""
    small = exp(-abs(x))
    return (1.0 if x > 0 else small) / (1 + small)
