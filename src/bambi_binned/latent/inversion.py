"""Quantiles of a shape that has no formula for them."""

import math
from typing import Any

from bambi_binned.native import helper

_MOST_STEPS = 200
_REACH = 700.0
_TOLERANCE = 1e-9


def make_inverse(tail: Any, name: str) -> Any:
    """Newton's method in u = asinh(z), which suits light and heavy tails, kept inside a bracket."""

    def inverse(points: Any, i: int, constants: Any, guess: float) -> float:
        side = points.side[i]
        target = points.log_factor[i]
        if not math.isfinite(target):
            return -side * target
        u = math.asinh(guess)
        low = -_REACH
        high = _REACH
        last_step = math.inf
        for _ in range(_MOST_STEPS):
            z = points.z[i] = math.sinh(u)
            found = tail(points, i, constants)
            log_tail = found.log_factor + math.log(found.probability)
            hazard = found.density / found.probability
            if found.side != side:
                log_tail = math.log1p(-math.exp(log_tail))
                hazard = found.density * math.exp(found.log_factor - log_tail)
            if side * (log_tail - target) > 0:
                low = u
            else:
                high = u
            # The log of minus the log tail is nearly straight where the log tail is steep.
            step = side * math.log(target / log_tail) * -log_tail / (hazard * math.hypot(1.0, z))
            if abs(step) < _TOLERANCE:
                return math.sinh(u + step)
            if high - low < 1e-13:
                break
            longest = 1 + abs(u)
            if not (low < u + step < high and abs(step) < min(longest, last_step)):
                step = max(-longest, min(longest, (low + high) / 2 - u))
            last_step = abs(step)
            u += step
        return math.sinh(u)

    inverse.__qualname__ = name
    return helper(inverse)
