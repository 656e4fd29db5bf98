"""Log tau as a function of a nearly standard normal u.

With few groups, or with data that allow a tau of zero, neither tau nor its log is near normal. A
quadratic B-spline through its approximate quantiles makes it so, and carries on straight beyond.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from bambi_binned.native import Reals, helper

_REACH = 4
KNOTS = np.arange(-_REACH, _REACH + 1.0)
_PROBES = np.sinh(np.linspace(-5.2, 3.6, 26))
"""In rough standard deviations. The tail towards a tau of zero is the long one."""
_GRID = np.sinh(np.linspace(-5.2, 3.6, 500))


def quantiles_of(log_density: Callable[[float], float]) -> np.ndarray:
    """Those of a roughly standardised variable, at the normal probabilities of the `KNOTS`."""
    heights = np.array([log_density(probe) for probe in _PROBES])
    if not np.isfinite(heights.max()):
        return KNOTS
    density = np.exp(np.interp(_GRID, _PROBES, np.maximum(heights - heights.max(), -50)))
    cumulative = np.append(0, ((density[1:] + density[:-1]) * np.diff(_GRID)).cumsum())
    return np.interp(ndtr(KNOTS), cumulative / cumulative[-1], _GRID)


@helper
def spline(quantiles: Reals, u: float) -> tuple[float, float, float]:
    """The value and two derivatives."""
    edge = _REACH - 0.500001
    inside = u if -edge < u < edge else math.copysign(edge, u)
    knot = int(inside + _REACH + 0.5)
    t = inside + _REACH - knot
    rise = (quantiles[knot + 1] - quantiles[knot - 1]) / 2
    second = quantiles[knot + 1] - 2 * quantiles[knot] + quantiles[knot - 1]
    slope = rise + second * t
    value = quantiles[knot] + rise * t + second * (t * t + 0.25) / 2 + slope * (u - inside)
    return value, slope, second if u == inside else 0.0
