"""A distribution as the shares of many narrow segments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from bambi_binned.estimates.distribution import (
    NEGLIGIBLE_SHARE,
    GroupDistribution,
    GroupFacts,
    Measured,
    Values,
    share_of,
    weighted_sum,
)

_ROUNDING = 1e-12
"""Sums of shares that differ by less are equal."""


@dataclass(frozen=True)
class Histogram(GroupDistribution):
    """Values are spread evenly within each segment. A segment of no width is a point mass.

    Arrays are [draw, group, segment], with the segments in rising order. Those that describe the
    segments have length 1 along an axis on which they do not vary.

    Attributes:
        mass: Each segment's share of its group.
        centre: The mean of its values.
        bin_lower: The lower bound of the bin that holds it.
        whole: Whether the quantity takes whole numbers only.
    """

    mass: np.ndarray
    lower: np.ndarray
    centre: np.ndarray
    upper: np.ndarray
    bin_lower: np.ndarray
    bin_upper: np.ndarray
    whole: bool = False

    @classmethod
    def of_points(cls, facts: GroupFacts, mass: np.ndarray, values: np.ndarray) -> "Histogram":
        """Point masses in any order, each in a bin of its own. Call `sorted` before measuring."""
        return cls(facts, mass, values, values, values, values, values)

    def sorted(self) -> "Histogram":
        order = np.argsort(self.centre, axis=-1)
        names = "mass", "lower", "centre", "upper", "bin_lower", "bin_upper"
        arrays = {name: np.take_along_axis(getattr(self, name), order, -1) for name in names}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def transformed(self, function: Callable[[np.ndarray], np.ndarray]) -> "Histogram":
        """The distribution of an increasing function of the quantity."""
        return replace(
            self,
            lower=function(self.lower),
            centre=function(self.centre),
            upper=function(self.upper),
        )

    def rounded(self, least: float, most: float) -> "Histogram":
        """The distribution of the nearest whole number within these limits."""

        def nearest(values: np.ndarray, nudge: float) -> np.ndarray:
            # A bound halfway between two numbers goes to the one inside its segment.
            return np.where(self.centre == 0, 0.0, np.clip(np.round(values + nudge), least, most))

        lower = nearest(self.lower, 1e-6)
        upper = np.maximum(nearest(self.upper, -1e-6), lower)
        return replace(
            self,
            lower=lower,
            centre=np.clip(self.centre, lower, upper),
            upper=upper,
            bin_lower=nearest(self.bin_lower, 1e-6),
            bin_upper=nearest(self.bin_upper, -1e-6),
            whole=True,
        )

    def on_whole_numbers(self) -> "Histogram":
        """Share each point mass between the whole numbers beside it, which keeps the mean."""
        is_point = self.lower == self.upper
        fraction = np.where(is_point, self.centre % 1, 0.0)

        def joined(down: np.ndarray, up: np.ndarray) -> np.ndarray:
            return np.concatenate([np.broadcast_to(x, self.mass.shape) for x in (down, up)], -1)

        def both_ways(values: np.ndarray) -> np.ndarray:
            down = np.where(is_point, np.floor(values), values)
            # A wider segment stays as it is, beside an empty point at its end.
            return joined(down, np.where(is_point, np.ceil(values), self.upper))

        return replace(
            self,
            mass=joined(self.mass * (1 - fraction), self.mass * fraction),
            lower=both_ways(self.lower),
            centre=both_ways(self.centre),
            upper=both_ways(self.upper),
            bin_lower=joined(self.bin_lower, self.bin_lower),
            bin_upper=joined(self.bin_upper, self.bin_upper),
        ).sorted()

    @cached_property
    def _cumulative(self) -> np.ndarray:
        """The share up to the end of each segment."""
        return self.mass.cumsum(axis=-1)

    @cached_property
    def _is_extrapolated(self) -> np.ndarray:
        first = self.facts.first_edge[:, None]
        last = self.facts.last_edge[:, None]
        return ((self.centre < first) | (self.centre > last)) & (self.centre != 0)

    def _at(self, values: np.ndarray, segment: np.ndarray) -> np.ndarray:
        """The values of one segment for each draw and group."""
        return np.take_along_axis(values, segment[..., None], axis=-1)[..., 0]

    def _locate(self, value: Values) -> tuple[np.ndarray, np.ndarray]:
        """The segment that a value cuts, and the part of that segment's mass up to the value."""
        passed = np.count_nonzero(self.upper <= np.expand_dims(value, -1), axis=-1)
        segment = np.minimum(passed, self.mass.shape[-1] - 1)
        lower = self._at(self.lower, segment)
        upper = self._at(self.upper, segment)
        part = np.where(value >= upper, 1.0, share_of(value - lower, upper - lower))
        return segment, part

    def tails(self, value: Values) -> tuple[np.ndarray, np.ndarray]:
        segment, part = self._locate(value)
        through = self._at(self._cumulative, segment)
        rest = (1 - part) * self._at(self.mass, segment)
        total = self._cumulative[..., -1]
        return (through - rest) / total, (total - through + rest) / total

    def density(self, value: Values) -> np.ndarray:
        segment, _ = self._locate(value)
        lower = self._at(self.lower, segment)
        upper = self._at(self.upper, segment)
        height = self._at(self.mass, segment) / (upper - lower)
        return np.where((lower <= value) & (value < upper), height, 0.0)

    def quantile(self, p: float) -> np.ndarray:
        lowest = self._first_value_reaching(p - _ROUNDING)
        if self.whole:
            return np.round(lowest)
        # Where exactly this share lies below a gap, as in an even sample's median, take its middle.
        return (lowest + self._first_value_reaching(p + _ROUNDING)) / 2

    def _first_value_reaching(self, p: float) -> np.ndarray:
        passed = np.count_nonzero(self._cumulative < p, axis=-1)
        segment = np.minimum(passed, self.mass.shape[-1] - 1)
        excess = (self._at(self._cumulative, segment) - p) / self._at(self.mass, segment)
        upper = self._at(self.upper, segment)
        return upper - np.maximum(excess, 0.0) * (upper - self._at(self.lower, segment))

    def partial_mean(self, value: Values) -> np.ndarray:
        segment, part = self._locate(value)
        is_before = np.arange(self.mass.shape[-1]) < segment[..., None]
        width = self._at(self.upper, segment) - self._at(self.lower, segment)
        centre_of_part = self._at(self.centre, segment) - (1 - part) * width / 2
        within = part * self._at(self.mass, segment) * centre_of_part
        return weighted_sum(self.mass, self.centre * is_before) + within

    def _expectation(self, terms: np.ndarray) -> Measured:
        """The mean of terms that are never negative."""
        total = weighted_sum(self.mass, terms)
        outside = weighted_sum(self.mass, terms * self._is_extrapolated)
        return Measured(total, share_of(outside, total))

    def mean(self) -> np.ndarray:
        return weighted_sum(self.mass, self.centre)

    def measure_mean(self) -> Measured:
        # Values of opposite signs would cancel, and leave no whole to take a share of.
        return Measured(self.mean(), self._expectation(np.abs(self.centre)).extrapolated)

    def measure_sd(self) -> Measured:
        deviation = self.centre - self.mean()[..., None]
        variance = self._expectation(deviation**2 + (self.upper - self.lower) ** 2 / 12)
        return Measured(np.sqrt(variance.value), variance.extrapolated)

    def measure_theil(self) -> Measured:
        index = self._expectation(theil_terms(self.centre / self.mean()[..., None]))
        has_negatives = self.share_below(0.0) > NEGLIGIBLE_SHARE
        return Measured(np.where(has_negatives, np.nan, index.value), index.extrapolated)

    def measure_gini(self) -> Measured:
        between = half_mean_difference(self.mass, self.centre)
        within = weighted_sum(self.mass**2, self.upper - self.lower) / 6
        among_stated = half_mean_difference(self.mass * ~self._is_extrapolated, self.centre)
        mean = self.mean()
        index = np.where(mean > 0, (between + within) / mean, np.nan)
        return Measured(index, share_of(between - among_stated, between))


def half_mean_difference(mass: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum over pairs of their masses times their distance, for values in rising order."""
    below = mass[..., :-1].cumsum(axis=-1)
    above = mass[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    # The gap between two neighbours separates everyone below it from everyone above.
    return weighted_sum(below * above, np.diff(values, axis=-1))


def theil_terms(ratio: np.ndarray) -> np.ndarray:
    """From values over their mean. The last two terms average to 0, and make all positive."""
    ratio = np.maximum(ratio, 0.0)
    return xlogy(ratio, ratio) - ratio + 1
