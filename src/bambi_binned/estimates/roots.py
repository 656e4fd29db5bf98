"""Solving many increasing equations at once."""

from collections.abc import Callable

import numpy as np


def solve(
    function: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """Where `function`, which gives a value of order 1 and its slope, first reaches zero.

    Newton's method, which falls back on halving the bracket. So it also finds a jump across zero.
    """
    x = start
    last_step = np.full(start.shape, np.inf)
    done = ~(low < high)
    for _ in range(200):
        if done.all():
            break
        with np.errstate(all="ignore"):
            value, slope = function(x)
            step = -value / slope
        low = np.where(value < 0, x, low)
        high = np.where(value < 0, high, x)
        is_sound = (low <= x + step) & (x + step <= high) & (np.abs(step) <= last_step / 2)
        is_narrow = high - low <= 1e-11 * np.maximum(np.abs(low), np.abs(high)) + 1e-30
        moved = np.where(is_narrow, high, np.where(is_sound, x + step, (low + high) / 2))
        last_step = np.where(is_sound, np.abs(step), high - low)
        x = np.where(done, x, moved)
        # The step just taken squares the error.
        done |= is_narrow | (
            is_sound & (np.abs(value) < 1e-4) & (np.abs(step) < 1e-3 * (high - low))
        )
        done |= is_sound & (np.abs(value) < 1e-9)
    return x
