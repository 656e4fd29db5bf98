"""The distribution of the hidden quantity in some groups, as the shares of narrow segments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from bambi_binned.estimates.segments import RunningSums, accumulate
from bambi_binned.latent import Axis

type Values = np.ndarray | float
"""One number, or an array that broadcasts to [draw, group]."""

_ROUNDING = 1e-12
"""Sums of shares that differ by less are equal."""

_NEGLIGIBLE_SHARE = 1e-4
"""Up to this share of negative values, the Theil index counts them as zeros."""


class Measured(NamedTuple):
    """A statistic, and how much of it, from 0 to 1, rests on the tails or on one wide bin."""

    value: np.ndarray
    extrapolated: Values = 0.0


@dataclass(frozen=True)
class GroupFacts:
    """What statistics need to know of each group beside its shares.

    Attributes:
        first_edge: The answers say nothing about the shape below this value.
        last_edge: Nor above this one.
        size: How many people, or cells of a table, the group stands for.
        weight: The sum of its weights in each draw, by which groups add up to larger ones.
        share: If the group is one component of a mixture, its share of all the components.
        mean: The exact mean, which needs no grid.
        total: For counts, their sum.
        rate: For counts, their sum over that of their exposures.
        wide_bin: The answers say little of the shape between these values.
        line: For a statistic that refers to the median or mean of other people, that value.
    """

    first_edge: np.ndarray
    last_edge: np.ndarray
    size: np.ndarray
    weight: np.ndarray
    share: Values = 1.0
    mean: np.ndarray | None = None
    total: np.ndarray | None = None
    rate: np.ndarray | None = None
    line: Measured | None = None
    wide_bin: tuple[float, float] | None = None


@dataclass(frozen=True)
class Histogram:
    """Every method gives an array of [draw, group], in the user's units.

    Arrays are [draw, group, segment], with the segments in rising order. Those that describe the
    segments have length 1 along an axis on which they do not vary. One of no width is a point.

    Attributes:
        mass: Each segment's share of its group.
        centre: The mean of its values.
        bin_lower: The lower bound of the bin that holds it.
        whole: Whether the quantity takes whole numbers only. A segment then holds both its ends.
        tail_index: Where the end segments are Pareto tails, their index as [draw, group].
        people: For a sample, how many each group has, who lie unevenly inside a segment.
        luck: How unevenly, as a standard normal number for each [draw, group].
    """

    facts: GroupFacts
    axis: Axis
    mass: np.ndarray
    lower: np.ndarray
    centre: np.ndarray
    upper: np.ndarray
    bin_lower: np.ndarray
    bin_upper: np.ndarray
    whole: bool = False
    tail_index: np.ndarray | None = None
    people: Values = np.inf
    luck: Values = 0.0

    def sorted(self) -> "Histogram":
        order = np.argsort(self.centre, axis=-1)
        names = "mass", "lower", "centre", "upper", "bin_lower", "bin_upper"
        arrays = {name: np.take_along_axis(getattr(self, name), order, -1) for name in names}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def transformed(self, function: Callable[[np.ndarray], np.ndarray]) -> "Histogram":
        """The distribution of an increasing function of the quantity."""
        lower, centre, upper = map(function, (self.lower, self.centre, self.upper))
        return replace(self, lower=lower, centre=centre, upper=upper)

    def on_whole_numbers(self) -> "Histogram":
        """Share each point between the whole numbers beside it, which keeps the mean."""
        is_point = self.lower == self.upper
        fraction = np.where(is_point, self.centre % 1, 0.0)

        def joined(down: np.ndarray, up: np.ndarray) -> np.ndarray:
            return np.concatenate([np.broadcast_to(x, self.mass.shape) for x in (down, up)], -1)

        def both_ways(values: np.ndarray) -> np.ndarray:
            down = np.where(is_point, np.floor(values), values)
            # A wider segment stays as it is, beside an empty point at its end.
            return joined(down, np.where(is_point, np.ceil(values), self.upper))

        return replace(
            self.transformed(both_ways),
            mass=joined(self.mass * (1 - fraction), self.mass * fraction),
            bin_lower=joined(self.bin_lower, self.bin_lower),
            bin_upper=joined(self.bin_upper, self.bin_upper),
        ).sorted()

    def with_pareto_tails(self, index: np.ndarray) -> "Histogram":
        """Let the end segments reach as far as they may."""
        if not (ends := self._open_ends):
            return self
        centre = np.broadcast_to(self.centre, self.mass.shape).copy()
        start = np.where(np.equal(ends, 0), self.upper[..., ends], self.lower[..., ends])
        centre[..., ends] = start * np.where(index > 1, 1 / (1 - 1 / index), np.inf)[..., None]
        return replace(self, centre=centre, tail_index=index)

    def cdf(self, value: Values) -> np.ndarray:
        """The share up to and including a value."""
        return self._split(value, self._up_to, inclusive=True)[2]

    def share_below(self, value: Values) -> np.ndarray:
        """Unlike `cdf`, without those who have exactly this value."""
        return self._split(value, self._up_to, inclusive=False)[2]

    def sf(self, value: Values) -> np.ndarray:
        """The share above a value. It keeps its digits, however small."""
        return self._split(value, self._beyond, inclusive=True)[2]

    def quantile(self, p: float) -> np.ndarray:
        """The value that has the share `p` up to it."""
        segment = self.segment_reaching(p - _ROUNDING)
        value = self._value_reaching(p, segment)
        if (_at(self._up_to, segment + 1) > p + _ROUNDING).all():
            return value
        # Where exactly this share lies below a gap, as in an even sample's median, take its middle.
        return (value + self._value_reaching(p, self.segment_reaching(p + _ROUNDING))) / 2

    def segment_reaching(self, p: float) -> np.ndarray:
        """The first one that has at least the share `p` up to its end."""
        reached = self._up_to[..., 1:] >= p
        reached[..., -1] = True
        return reached.argmax(axis=-1)

    def mean(self) -> np.ndarray:
        exact = self.facts.mean
        return weighted_sum(self.mass, self.centre) if exact is None else exact

    def partial_mean(self, value: Values) -> np.ndarray:
        """What the values up to this one add to the mean."""
        segment, place, share = self._split(value, self._up_to, inclusive=True)
        width = _at(self.upper, segment) - _at(self.lower, segment)
        within = share - _at(self._up_to, segment)
        centre = _at(self.centre, segment) - (1 - place) * width / 2
        return _at(self._sums_up_to, segment) + np.where(within > 0, within * centre, 0.0)

    def is_extrapolated(self, value: Values) -> np.ndarray:
        """Whether a value lies in a tail or the wide bin. Exactly 0 is a stated answer."""
        is_outside = (value < self.facts.first_edge) | (value > self.facts.last_edge)
        is_outside = is_outside | self._is_in_wide_bin(value)
        # The share up to and including 0 is found as that below the very next float.
        return is_outside & (np.abs(value) >= np.finfo(float).tiny)

    def measure_mean(self) -> Measured:
        # Values of opposite signs would cancel, and leave no whole to take a share of.
        return Measured(self.mean(), self._expectation(np.abs(self.centre)).extrapolated)

    def measure_sd(self) -> Measured:
        squares = (self.centre - self.mean()[..., None]) ** 2
        variance = self._expectation(squares)
        value = np.maximum(variance.value - weighted_sum(self.mass, self._added_variance), 0.0)
        if (index := self.tail_index) is None:
            return Measured(np.sqrt(value), variance.extrapolated)
        ends = self._open_ends
        in_tails = weighted_sum(self.mass[..., ends], self.centre[..., ends] ** 2)
        total = np.where(index > 2, value + in_tails / (index * (index - 2)), np.inf)
        return Measured(np.sqrt(total), 1 - (1 - variance.extrapolated) * share_of(value, total))

    def measure_theil(self) -> Measured:
        mean = self.mean()
        ratio = np.maximum(self.centre / mean[..., None], 0.0)
        # The last two terms average to 0, and make all positive.
        index = self._expectation(xlogy(ratio, ratio) - ratio + 1)
        added = np.where(self.lower > 0, self._added_variance / (2 * self.centre), 0.0)
        value = np.maximum(index.value - weighted_sum(self.mass, added) / mean, 0.0)
        value = np.where(self.share_below(0.0) > _NEGLIGIBLE_SHARE, np.nan, value)
        return Measured(np.where(mean == np.inf, np.inf, value), index.extrapolated)

    def measure_gini(self) -> Measured:
        # The gap between two neighbours separates everyone below it from everyone above.
        gaps = np.diff(self.centre, axis=-1)
        below = self._up_to[..., 1:-1]
        above = self._beyond[..., 1:-1]
        everyone = weighted_sum(below * above, gaps)
        stated = _running_sums(self.mass * ~self._is_extrapolated)
        among_stated = weighted_sum(
            stated[..., 1:-1] * (stated[..., -1:] - stated[..., 1:-1]), gaps
        )
        mean = self.mean()
        index = np.where(mean > 0, everyone / mean, np.nan)
        return Measured(index, share_of(everyone - among_stated, everyone).round(12))

    @property
    def _open_ends(self) -> list[int]:
        bounds = {0: self.bin_lower[0, 0, 0], -1: self.bin_upper[0, 0, -1]}
        return [end for end, bound in bounds.items() if np.isinf(bound)]

    @cached_property
    def _up_to(self) -> np.ndarray:
        """The share below each segment, and last 1."""
        return _running_sums(self.mass)

    @cached_property
    def _beyond(self) -> np.ndarray:
        """The share from each segment on, and last 0."""
        return _running_sums(self.mass[..., ::-1])[..., ::-1]

    @cached_property
    def _sums_up_to(self) -> np.ndarray:
        return _running_sums(self.mass * self.centre)

    @cached_property
    def _added_variance(self) -> np.ndarray:
        """Sheppard's correction: what a smooth distribution gains when put on the centres."""
        width = self.upper - self.lower
        return width * (width + 2 * self.whole) / 12

    @cached_property
    def _is_extrapolated(self) -> np.ndarray:
        first = self.facts.first_edge[:, None]
        last = self.facts.last_edge[:, None]
        is_outside = (self.centre < first) | (self.centre > last)
        return (is_outside | self._is_in_wide_bin(self.centre)) & (self.centre != 0)

    def _is_in_wide_bin(self, value: Values) -> np.ndarray | bool:
        if self.facts.wide_bin is None:
            return False
        lower, upper = self.facts.wide_bin
        return (np.nextafter(lower, np.inf) < value) & (value < np.nextafter(upper, -np.inf))

    def _expectation(self, terms: np.ndarray) -> Measured:
        """The mean of terms that are never negative."""
        total = weighted_sum(self.mass, terms)
        outside = weighted_sum(self.mass, np.where(self._is_extrapolated, terms, 0.0))
        return Measured(total, share_of(outside, total))

    def _ends(self, segment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whole numbers reach half a unit further, as if they had been rounded."""
        margin = self.whole / 2
        return _at(self.lower, segment) - margin, _at(self.upper, segment) + margin

    def _split(
        self, value: Values, shares: np.ndarray, inclusive: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The segment that a value cuts, its place there from 0 to 1, and `shares` at the value.

        Inside a segment, normal scores are taken to be straight along the family's axis.
        """
        if self.whole:
            value = np.floor(value) + 0.5 if inclusive else np.ceil(value) - 0.5
        if self.upper[..., 0].size == 1:
            side = "right" if inclusive else "left"
            passed = np.atleast_2d(np.searchsorted(self.upper[0, 0, :-1], value, side))  # type: ignore
        else:
            is_passed = np.less_equal if inclusive else np.less
            passed = is_passed(self.upper[..., :-1], np.expand_dims(value, -1)).sum(axis=-1)
        lower, upper = self._ends(passed)
        is_all = (value > upper) | (value == upper) & (inclusive | (lower < upper))
        place = np.where(is_all, 1.0, np.where(value > lower, (value - lower) / (upper - lower), 0))
        start = _at(shares, passed)
        end = _at(shares, passed + 1)
        share = start * (1 - place) + end * place
        if (is_inside := (place > 0) & (place < 1)).any():
            place = self._by_chance(place, np.abs(end - start), self.luck)
            share = start * (1 - place) + end * place
            value = lower + place * (upper - lower)
            low, high, position = map(self.axis.forward, (lower, upper, value))
            along = (position - low) / (high - low)
            score = _score(start) * (1 - along) + _score(end) * along
            share = np.where(is_inside & np.isfinite(score + low + high), ndtr(score), share)
        return passed, place, share

    def _value_reaching(self, p: float, segment: np.ndarray) -> np.ndarray:
        """The inverse of `_split`, in a segment that holds the share `p`."""
        lower, upper = self._ends(segment)
        start = _at(self._up_to, segment)
        end = _at(self._up_to, segment + 1)
        part = self._by_chance((p - start) / (end - start), end - start, -self.luck)
        straight = lower + (upper - lower) * part
        low, high = map(self.axis.forward, (lower, upper))
        rise = _score(end) - _score(start)
        along = (ndtri(start + part * (end - start)) - ndtri(start)) / rise
        value = self.axis.backward(low + (high - low) * along)
        value = np.where(np.isfinite(rise + low + high), value, straight)
        value = np.clip(value, _at(self.lower, segment), _at(self.upper, segment))
        return np.round(value) + 0.0 if self.whole else value

    def _by_chance(self, part: np.ndarray, mass: np.ndarray, luck: Values) -> np.ndarray:
        """The part of a segment's people who lie in a `part` of it, or the other way round."""
        part = part.clip(0, 1)
        variance = np.nan_to_num(part * (1 - part) / (self.people * mass + 1))
        return (part + luck * np.sqrt(variance)).clip(0, 1)


def share_of(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """0 of nothing, and 1 where both are beyond measure. Rounding cannot take it past either."""
    return np.where(whole <= 0, 0.0, np.nan_to_num(part / whole, nan=1.0).clip(0, 1))


def weighted_sum(weight: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Along the last axis. Much faster than `sum` where that axis is short."""
    return np.einsum("...k,...k->...", weight, values)


def _score(share: np.ndarray) -> np.ndarray:
    """The normal score, which is infinite where only rounding keeps a share from 1."""
    return ndtri(np.where(share > 1 - _ROUNDING, 1.0, share))


def _running_sums(values: np.ndarray) -> np.ndarray:
    """From 0, along the last axis."""
    rows = np.require(values, float, ["C", "W"]).reshape(-1, values.shape[-1])
    job = RunningSums(rows, np.empty((len(rows), rows.shape[1] + 1)))
    accumulate(job)
    return job.sums.reshape(*values.shape[:-1], -1)


def _at(values: np.ndarray, segment: np.ndarray) -> np.ndarray:
    """The values of one segment for each draw and group."""
    if segment.size == 1:
        return values[..., segment.item()]
    return np.take_along_axis(values, segment[..., None], axis=-1)[..., 0]
