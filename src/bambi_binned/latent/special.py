"""The gamma function and its relatives, in forms that stay exact for large arguments.

None has a loop of unknown length, so all can be vectorised.
"""

import math

import numpy as np

from bambi_binned.latent.elementary import expm1mx, log, log1p, polynomial
from bambi_binned.native import inline

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

# Smaller arguments are raised by this much, to where the asymptotic series have converged.
_SHIFT = 8
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_STIRLING_SERIES = tuple(b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI, start=1))
_DIGAMMA_SERIES = tuple(b / (2 * n) for n, b in enumerate(_BERNOULLI, start=1))

LARGE = 100.0
"""From this shape parameter on, a tail is found by quadrature, whose cost does not grow."""
_NEGLIGIBLE = 40.0
_nodes, _weights = np.polynomial.legendre.leggauss(24)
TAIL_NODES = (_nodes + 1) / 2
TAIL_WEIGHTS = _weights / 2


@inline
def tail_length(slope: float, curvature: float) -> float:
    """How far it is until a log density that falls like this has left nothing to count."""
    return 2 * _NEGLIGIBLE / (slope + math.hypot(slope, math.sqrt(2 * _NEGLIGIBLE * curvature)))


@inline
def _rising(x: float) -> tuple[float, float]:
    """(x + 1) (x + 2) ... (x + _SHIFT - 1), and its derivative."""
    product = 1.0
    slope = 0.0
    for step in range(1, _SHIFT):
        slope = slope * (x + step) + product
        product *= x + step
    return product, slope


@inline
def stirling_error(x: float) -> float:
    """log Gamma(x) less Stirling's approximation to it."""
    is_small = x < _SHIFT
    inverse = 1 / (x + _SHIFT if is_small else x)
    series = inverse * polynomial(_STIRLING_SERIES, inverse * inverse)
    scaled_product = _rising(x)[0] * inverse ** (_SHIFT - 1)
    shifted = -(x + 0.5) * log(x * inverse) - log(scaled_product) - _SHIFT
    return series + (shifted if is_small else 0.0)


@inline
def digamma_excess(x: float) -> float:
    """digamma(x) - log(x)."""
    is_small = x < _SHIFT
    inverse = 1 / (x + _SHIFT if is_small else x)
    series = -inverse * (0.5 + inverse * polynomial(_DIGAMMA_SERIES, inverse * inverse))
    product, slope = _rising(x)
    shifted = -log(x * inverse) - (product + x * slope) / (x * product)
    return series + (shifted if is_small else 0.0)


@inline
def log_binomial(successes: float, failures: float, log_p: float, log_q: float) -> float:
    """The log binomial probability, also for fractional counts, as a sum with no large terms."""
    trials = successes + failures
    value = (
        0.5 * log(1 / successes + 1 / failures)
        - LOG_ROOT_TWO_PI
        + (stirling_error(trials) - stirling_error(successes) - stirling_error(failures))
        - successes * expm1mx(log_p + log1p(failures / successes))
        - failures * expm1mx(log_q + log1p(successes / failures))
    )
    value = failures * log_q if successes == 0 else value
    value = successes * log_p if failures == 0 else value
    return -math.inf if failures < 0 else value
