"""The statistics, as functions of a group's distribution."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bambi_binned.estimates.histogram import Histogram, Measured, Values, share_of


@dataclass(frozen=True)
class Line:
    """A fraction of some people's median or mean, such as a poverty line.

    Attributes:
        by: The columns whose groups each have a line, or None if each described group has its own.
        whose: The word of the statistic's name that says so, if it has one.
    """

    fraction: float
    base: "Statistic"
    by: tuple[Hashable, ...] | None
    whose: str

    def __str__(self) -> str:
        words = f"{100 * self.fraction:.12g}% of {self.whose} {self.base.name}".split()
        return " ".join(words) + (f" by {' and '.join(map(str, self.by))}" if self.by else "")


@dataclass(frozen=True)
class Statistic:
    """A number that describes a group.

    Attributes:
        name: What its rows are called in a table.
        cuts: If it needs only the shares on each side of some values, those values.
        levels: If it needs only some quantiles, their levels.
        integrates: Whether it is an integral over the distribution, as a mean is.
        in_units: Whether it has the unit of the hidden quantity.
        undefined_is_high: Whether it lacks a value only where it would be beyond measure.
        is_sum: Whether it follows from the sum of the values, as a mean or a rate does.
        is_total: Whether it is the sum over the group.
        per: For a rate, the exposure that it is for.
        line: The relative line against which it is measured.
        side: For a share at a given value, "above" or "below".
        needs_expected_rate: Whether its line is the rate that everyone's rates imply for the group.
        is_probability: Whether each draw is 0 or 1, so that only their mean is of interest.
        meaning: Its usual name, if the user gave it another.
    """

    name: str
    measure: Callable[[Histogram], Measured]
    cuts: tuple[float, ...] | None = None
    levels: tuple[float, ...] | None = None
    integrates: bool = False
    in_units: bool = False
    undefined_is_high: bool = False
    is_sum: bool = False
    is_total: bool = False
    per: float | None = None
    line: Line | None = None
    side: str = ""
    needs_expected_rate: bool = False
    is_probability: bool = False
    meaning: str = ""


def quantile(p: float, name: str | None = None) -> Statistic:
    name = name or f"q{100 * p:.12g}"
    return Statistic(name, partial(_quantile, p), levels=(p,), in_units=True)


def quantile_ratio(high: float, low: float) -> Statistic:
    name = f"p{100 * high:.12g}/p{100 * low:.12g}"
    return Statistic(name, partial(_quantile_ratio, high, low), levels=(high, low))


def share_above(value: float) -> Statistic:
    return Statistic(f"above {value:.12g}", partial(_share_above, value), (value,), side="above")


def share_below(value: float) -> Statistic:
    return Statistic(f"below {value:.12g}", partial(_share_below, value), (value,), side="below")


def share_between(lower: float, upper: float) -> Statistic:
    """The share from `lower` up to, but not including, `upper`."""
    return Statistic(
        f"{lower:.12g} to {upper:.12g}", partial(_share_between, lower, upper), (lower, upper)
    )


def gap_below(value: float) -> Statistic:
    """The poverty gap: everyone's mean shortfall from a line, as a share of that line."""
    return Statistic(f"gap below {value:.12g}", partial(_gap_below, value), integrates=True)


def against_line(side: str, line: Line) -> Statistic:
    """The share "above" or "below" a relative line, or the "gap below" it."""
    measure = {"above": _share_above, "below": _share_below, "gap below": _gap_below}[side]
    integrates = line.base.integrates or measure is _gap_below
    name = f"{side} {line}"
    return Statistic(name, partial(_against, measure, line), integrates=integrates, line=line)


def bottom_share(p: float) -> Statistic:
    """The share of the total that the lowest `p` of the people hold: the Lorenz curve at `p`."""
    return Statistic(f"bottom {100 * p:.12g}%", partial(_bottom_share, p), integrates=True)


def top_share(p: float) -> Statistic:
    return Statistic(f"top {100 * p:.12g}%", partial(_top_share, p), integrates=True)


def capped_mean(cap: float) -> Statistic:
    """The mean after every value above `cap` is set to it."""
    name = f"mean up to {cap:.12g}"
    return Statistic(name, partial(_capped_mean, cap), integrates=True, in_units=True)


def rate(per: float) -> Statistic:
    """The count for this much exposure."""
    return Statistic("rate", partial(_rate, per), is_sum=True, per=per)


def users_function(name: str, function: Callable[[Histogram], Values]) -> Statistic:
    return Statistic(name, partial(_users_function, name, function), integrates=True)


def _quantile(p: float, group: Histogram) -> Measured:
    value = group.quantile(p)
    return Measured(value, group.is_extrapolated(value))


def _quantile_ratio(high: float, low: float, group: Histogram) -> Measured:
    top = _quantile(high, group)
    bottom = _quantile(low, group)
    ratio = np.where(bottom.value < 0, np.nan, top.value / bottom.value)
    return Measured(ratio, np.maximum(top.extrapolated, bottom.extrapolated))


def _cut(share: np.ndarray, value: Values, group: Histogram) -> Measured:
    """A share on one side of a value. If it is everyone or nobody, no shape has a say in it."""
    splits = (share > 0) & (share < 1)
    return Measured(np.minimum(share, 1.0), group.is_extrapolated(value) & splits)


def _share_above(value: Values, group: Histogram) -> Measured:
    return _cut(group.sf(value), value, group)


def _share_below(value: Values, group: Histogram) -> Measured:
    return _cut(group.share_below(value), value, group)


def _share_between(lower: float, upper: float, group: Histogram) -> Measured:
    start = _share_below(lower, group) if np.isfinite(lower) else Measured(np.zeros(1))
    end = _share_below(upper, group) if np.isfinite(upper) else Measured(np.ones(1))
    return Measured(end.value - start.value, np.maximum(start.extrapolated, end.extrapolated))


def _gap_below(value: Values, group: Histogram) -> Measured:
    def shortfall(line: Values) -> np.ndarray:
        return np.maximum(line * group.cdf(line) - group.partial_mean(line), 0.0)

    whole = shortfall(value)
    unstated = shortfall(np.minimum(value, group.facts.first_edge))
    return Measured(
        np.where(np.greater(value, 0), whole / value, np.nan), share_of(unstated, whole)
    )


def _against(
    measure: Callable[[Values, Histogram], Measured], line: Line, group: Histogram
) -> Measured:
    reference = group.facts.line or line.base.measure(group)
    found = measure(line.fraction * reference.value, group)
    return Measured(found.value, np.maximum(found.extrapolated, reference.extrapolated))


def _bottom_share(p: float, group: Histogram) -> Measured:
    cut = group.quantile(p)
    # Of those who have exactly this value, only some are among the lowest.
    held = group.partial_mean(cut) - cut * (group.cdf(cut) - p)
    mean = group.measure_mean()
    return Measured(np.where(mean.value > 0, held / mean.value, np.nan), mean.extrapolated)


def _top_share(p: float, group: Histogram) -> Measured:
    rest = _bottom_share(1 - p, group)
    share = 1 - rest.value
    return Measured(share, share_of(np.asarray(rest.extrapolated), share))


def _capped_mean(cap: float, group: Histogram) -> Measured:
    def mean_up_to(value: Values) -> np.ndarray:
        return group.partial_mean(value) + value * group.sf(value)

    mean = mean_up_to(cap)
    if (cap <= group.facts.last_edge).all():
        return Measured(mean)
    beyond = mean - mean_up_to(np.minimum(cap, group.facts.last_edge))
    return Measured(mean, share_of(beyond, np.abs(mean)))


def _users_function(
    name: str, function: Callable[[Histogram], Values], group: Histogram
) -> Measured:
    value = np.asarray(function(group), dtype=float)
    if value.ndim != 2:
        raise ValueError(
            f"The statistic {name!r} must give one value for each draw and group, as the "
            "distribution's own methods do. Combine those, as in lambda d: d.quantile(0.9) - "
            "d.mean()."
        )
    return Measured(value, np.nan)


def _rate(per: float, group: Histogram) -> Measured:
    assert group.facts.rate is not None
    return Measured(per * group.facts.rate, group.measure_mean().extrapolated)


def _total(group: Histogram) -> Measured:
    mean = group.measure_mean()
    total = group.facts.total
    return Measured(mean.value * group.facts.size if total is None else total, mean.extrapolated)


MEDIAN = quantile(0.5, "median")
MEAN = Statistic("mean", lambda x: x.measure_mean(), is_sum=True, integrates=True, in_units=True)
SD = Statistic("sd", lambda x: x.measure_sd(), integrates=True, in_units=True)
GINI = Statistic("gini", lambda x: x.measure_gini(), integrates=True, undefined_is_high=True)
THEIL = Statistic("theil", lambda x: x.measure_theil(), integrates=True, undefined_is_high=True)
TOTAL = Statistic("total", _total, is_sum=True, integrates=True, in_units=True, is_total=True)
RATE = rate(1.0)
COMPONENT_SHARE = Statistic("share", lambda x: Measured(np.asarray(x.facts.share)), cuts=())
