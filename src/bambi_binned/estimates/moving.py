"""Moving values within their bins until they have a given mean.

Each bin is mapped onto itself by an increasing function, which a positive amount lifts. In a closed
bin the amount is added to the log odds of a value's place, from 0 to 1. An open bin is stretched
from its edge by exp(amount), on the log scale where the family has one.

Whole numbers move within a bin that is half a unit wider on each side, so that its first and last
number can move too, and stop at those numbers. `Histogram.on_whole_numbers` makes them whole again.
"""

import math
from dataclasses import replace

import numpy as np

from bambi_binned.estimates.histogram import Histogram, weighted_sum
from bambi_binned.estimates.roots import solve
from bambi_binned.latent.elementary import exp, log
from bambi_binned.native import RealMatrix, Reals, Record, entry, inline

_MOST_LOG_FACTOR = 15.0
"""Values that crowd towards an edge stay inside their bin."""
_MOST_STRETCH = 20.0
_MOST_LOG_EXCESS = 100.0
"""Keeps the square of a stretched value within a float."""


class Movement(Record):
    """Arrays are [distribution, segment], and `amount` has a value for each distribution.

    Attributes:
        lower: The lower bound of each value's bin.
        rate: The part of `amount` by which each value moves.
        slope: The derivative of `moved` in `amount`.
    """

    values: RealMatrix
    lower: RealMatrix
    upper: RealMatrix
    rate: RealMatrix
    is_log: bool
    amount: Reals
    moved: RealMatrix
    slope: RealMatrix


@entry
def move(job: Movement) -> None:
    is_log = job.is_log
    for row in range(len(job.amount)):
        values = job.values[row]
        lower = job.lower[row]
        upper = job.upper[row]
        rate = job.rate[row]
        moved = job.moved[row]
        slope = job.slope[row]
        amount = job.amount[row]
        for i in range(len(values)):
            factor = exp(min(max(rate[i] * amount, -_MOST_LOG_FACTOR), _MOST_LOG_FACTOR))
            moved[i], by_amount = _moved(values[i], lower[i], upper[i], factor, is_log)
            slope[i] = rate[i] * by_amount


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
    margin = 0.5 * histogram.whole
    job = Movement(
        values=flat(histogram.centre),
        lower=least - margin,
        upper=most + margin,
        rate=flat(rate),
        is_log=is_log,
        amount=np.zeros(len(mass)),
        moved=np.empty(mass.shape),
        slope=np.empty(mass.shape),
    )
    size = weighted_sum(mass, np.abs(job.values)) + np.finfo(float).tiny
    target = np.broadcast_to(mean, shape[:-1]).ravel()

    def move_within_bins(job: Movement) -> None:
        move(job)
        if histogram.whole:
            job.slope[(job.moved < least) | (job.moved > most)] = 0.0
            np.clip(job.moved, least, most, out=job.moved)

    def excess(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Rates differ by many orders of magnitude, and a stretched tail's mean grows as fast.
        job.amount[:] = np.sinh(x)
        move_within_bins(job)
        gap = (weighted_sum(mass, job.moved) - target) / size
        slope = weighted_sum(mass, job.slope) * np.cosh(x) / size
        return np.arcsinh(gap), slope / np.hypot(1.0, gap)

    far = np.full(len(mass), 30.0)
    job.amount[:] = np.sinh(solve(excess, np.zeros(len(mass)), -far, far))

    def moved(values: np.ndarray) -> np.ndarray:
        own = replace(job, values=flat(values), moved=np.empty(mass.shape))
        move_within_bins(own)
        return own.moved.reshape(shape)

    return histogram.transformed(moved)
