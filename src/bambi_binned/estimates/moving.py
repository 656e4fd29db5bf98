"""Moving values within their bins until they have a given mean."""

from dataclasses import dataclass

import numpy as np

from bambi_binned.estimates.distribution import weighted_sum
from bambi_binned.estimates.histogram import Histogram
from bambi_binned.estimates.roots import solve

_MARGIN = 1e-9
"""Values that crowd towards an edge stay inside their bin by this part of it."""
_MOST_LOG_POWER = 25.0
_MOST_LOG_STRETCH = np.log(20.0)
_MOST_LOG_EXCESS = 100.0
"""Keeps the square of a stretched value within a float."""


@dataclass(frozen=True)
class Movement:
    """An increasing map of each bin onto itself. A positive `amount` moves its values up.

    A closed bin's values keep their order as their place in it, from 0 to 1, is raised to a power.
    An open bin is stretched from its edge, on the log scale if `is_log`.
    """

    lower: np.ndarray
    upper: np.ndarray
    is_log: bool

    def __call__(self, values: np.ndarray, amount: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moved values, and their derivative in `amount`."""
        width = self.upper - self.lower
        is_closed = np.isfinite(width) & (width > 0)
        power = np.exp(-np.clip(amount, -_MOST_LOG_POWER, _MOST_LOG_POWER))
        log_place = np.log(np.clip((values - self.lower) / width, 1e-300, 1.0)) * power
        height = width * np.clip(np.exp(log_place), _MARGIN, 1 - _MARGIN)
        moved = np.where(is_closed, self.lower + height, values)
        slope = np.where(is_closed, -height * log_place, 0.0)

        edge = np.where(np.isinf(self.upper), self.lower, self.upper)
        is_open = np.isinf(width) & np.isfinite(edge) & ((edge > 0) | (not self.is_log))
        if not is_open.any():
            return moved, slope
        outwards = np.where(np.isinf(self.upper), amount, -amount)
        stretch = np.exp(np.clip(outwards, np.log(_MARGIN), _MOST_LOG_STRETCH))
        if self.is_log:
            excess = np.minimum(np.log(values / edge) * stretch, _MOST_LOG_EXCESS)
            stretched = edge * np.exp(excess)
            excess *= stretched
        else:
            excess = (values - edge) * stretch
            stretched = edge + excess
        return np.where(is_open, stretched, moved), np.where(is_open, np.abs(excess), slope)


def moved_to_mean(
    histogram: Histogram, movement: Movement, rate: np.ndarray, mean: np.ndarray
) -> Histogram:
    """Move each segment by its `rate` times the amount that comes nearest to mean[draw, group]."""
    size = weighted_sum(histogram.mass, np.abs(histogram.centre)) + np.finfo(float).tiny
    target = np.broadcast_to(mean, size.shape)

    def excess(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Rates differ by many orders of magnitude, and a stretched tail's mean grows as fast.
        values, slopes = movement(histogram.centre, rate * np.sinh(x)[..., None])
        gap = (weighted_sum(histogram.mass, values) - target) / size
        slope = weighted_sum(histogram.mass, slopes * rate) * np.cosh(x) / size
        return np.arcsinh(gap), slope / np.hypot(1.0, gap)

    far = np.full(size.shape, 30.0)
    amount = rate * np.sinh(solve(excess, np.zeros(size.shape), -far, far))[..., None]
    return histogram.transformed(lambda values: movement(values, amount)[0])
