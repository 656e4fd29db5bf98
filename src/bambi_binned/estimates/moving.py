"""Moving values within their bins until they have a given mean.

Each bin is mapped onto itself by an increasing function, which a positive amount lifts. In a closed
bin the amount is added to the log odds of a value's place, from 0 to 1. An open bin is stretched
from its edge by exp(amount), on the log scale where the family has one.

Whole numbers move within a bin that is half a unit wider on each side, so that its first and last
number can move too, and stop at those numbers. `Histogram.on_whole_numbers` makes them whole again.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bambi_binned.estimates.histogram import Histogram, weighted_sum
from bambi_binned.latent.elementary import exp, log
from bambi_binned.native import Flags, RealMatrix, Reals, Record, dot, entry, inline

_MOST_LOG_FACTOR = 15.0
"""Values that crowd towards an edge stay inside their bin."""
_MOST_STRETCH = 20.0
_MOST_LOG_EXCESS = 100.0
"""Keeps the square of a stretched value within a float."""


class Movement(Record):
    """Arrays are [distribution, segment], or have a value for each distribution.

    Attributes:
        lower: The lower bound of each value's bin.
        margin: How far beyond its bin's bounds a value may aim. It stops at them.
        rate: The part of `amount` by which each value moves.
        is_done: The distributions to skip.
        mean: A result: that of `moved`, and `slope` its derivative in `amount`.
        room: Work space, one value a segment.
    """

    values: RealMatrix
    mass: RealMatrix
    lower: RealMatrix
    upper: RealMatrix
    margin: float
    rate: RealMatrix
    is_log: bool
    amount: Reals
    is_done: Flags
    moved: RealMatrix
    mean: Reals
    slope: Reals
    room: Reals


@entry
def move(job: Movement) -> None:
    is_log = job.is_log
    margin = job.margin
    slopes = job.room
    for row in range(len(job.amount)):
        if job.is_done[row]:
            continue
        values = job.values[row]
        lower = job.lower[row]
        upper = job.upper[row]
        rate = job.rate[row]
        moved = job.moved[row]
        amount = job.amount[row]
        for i in range(len(values)):
            factor = exp(min(max(rate[i] * amount, -_MOST_LOG_FACTOR), _MOST_LOG_FACTOR))
            aim, d_amount = _moved(values[i], lower[i] - margin, upper[i] + margin, factor, is_log)
            is_stopped = (margin > 0) & ((aim < lower[i]) | (aim > upper[i]))
            moved[i] = min(max(aim, lower[i]), upper[i]) if is_stopped else aim
            slopes[i] = 0.0 if is_stopped else rate[i] * d_amount
        job.mean[row] = dot(job.mass[row], moved)
        job.slope[row] = dot(job.mass[row], slopes)


@inline
def _moved(
    value: float, lower: float, upper: float, factor: float, is_log: bool
) -> tuple[float, float]:
    """The new value, and its derivative in the log of `factor`."""
    above = (value - lower) * factor
    place = above / (above + (upper - value))
    in_closed = lower + (upper - lower) * place
    closed_slope = (upper - lower) * place * (1 - place)

    is_top = upper == math.inf
    edge = lower if is_top else upper
    stretch = min(factor if is_top else 1 / factor, _MOST_STRETCH)
    excess = (
        min(log(value / edge) * stretch, _MOST_LOG_EXCESS) if is_log else (value - edge) * stretch
    )
    in_open = edge * exp(excess) if is_log else edge + excess
    open_slope = excess * in_open if is_log else abs(excess)

    is_closed = (lower < upper) & (upper - lower < math.inf)
    is_open = (upper - lower == math.inf) & (abs(edge) < math.inf) & ((edge > 0) | (not is_log))
    moved = in_closed if is_closed else in_open if is_open else value
    return moved, closed_slope if is_closed else open_slope if is_open else 0.0


def moved_to_mean(
    histogram: Histogram, rate: np.ndarray, mean: np.ndarray, is_log: bool
) -> Histogram:
    """Move each segment by its `rate` times the amount that comes nearest to mean[draw, group]."""
    shape = histogram.mass.shape

    def flat(values: np.ndarray) -> np.ndarray:
        return np.array(np.broadcast_to(values, shape), order="C").reshape(-1, shape[-1])

    mass = flat(histogram.mass)
    least = flat(histogram.bin_lower)
    most = flat(histogram.bin_upper)
    if histogram.whole:
        least = np.ceil(least)
        most = np.floor(most)
    job = Movement(
        values=flat(histogram.centre),
        mass=mass,
        lower=least,
        upper=most,
        margin=0.5 * histogram.whole,
        rate=flat(rate),
        is_log=is_log,
        amount=np.zeros(len(mass)),
        is_done=np.zeros(len(mass), bool),
        moved=np.empty(mass.shape),
        mean=np.empty(len(mass)),
        slope=np.empty(len(mass)),
        room=np.empty(shape[-1]),
    )
    size = weighted_sum(mass, np.abs(job.values)) + np.finfo(float).tiny
    target = np.broadcast_to(mean, shape[:-1]).ravel()

    def excess(x: np.ndarray, is_done: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Rates differ by many orders of magnitude, and a stretched tail's mean grows as fast.
        job.amount[:] = np.sinh(x)
        job.is_done[:] = is_done
        move(job)
        gap = (job.mean - target) / size
        return np.arcsinh(gap), job.slope * np.cosh(x) / size / np.hypot(1.0, gap)

    far = np.full(len(mass), 30.0)
    job.amount[:] = np.sinh(_solve(excess, np.zeros(len(mass)), -far, far))
    job.is_done[:] = False

    def moved(values: np.ndarray) -> np.ndarray:
        own = replace(job, values=flat(values), moved=np.empty(mass.shape))
        move(own)
        return own.moved.reshape(shape)

    return histogram.transformed(moved)


def _solve(
    function: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """Where `function`, which gives a value of order 1 and its slope, first reaches zero.

    Newton's method, which falls back on halving the bracket. So it also finds a jump across zero.
    The function's second argument says which equations are solved, and need no more work.
    """
    x = start
    last_step = np.full(start.shape, np.inf)
    done = ~(low < high)
    for _ in range(200):
        if done.all():
            break
        with np.errstate(all="ignore"):
            value, slope = function(x, done)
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
