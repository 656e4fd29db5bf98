"""The statistics, as functions of a group's distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bambi_binned.estimates.distribution import GroupDistribution, Measured, Values, share_of


@dataclass(frozen=True)
class Statistic:
    """A number that describes a group.

    Attributes:
        name: What its rows are called in a table.
        work: Roughly what it costs for each cell of a mixture, in evaluations of a tail.
        integrates: Whether it is an integral over the distribution, as a mean is.
        in_units: Whether it has the unit of the hidden quantity.
        undefined_is_high: Whether it lacks a value only where it would be beyond measure.
        is_total: Whether it is the sum over the group.
        per: For a rate, the exposure that it is for.
    """

    name: str
    measure: Callable[[GroupDistribution], Measured]
    work: int
    integrates: bool = False
    in_units: bool = False
    undefined_is_high: bool = False
    is_total: bool = False
    per: float | None = None


def quantile(p: float, name: str | None = None) -> Statistic:
    return Statistic(name or f"q{100 * p:.12g}", partial(_quantile, p), 5, in_units=True)


def quantile_ratio(high: float, low: float) -> Statistic:
    name = f"p{100 * high:.12g}/p{100 * low:.12g}"
    return Statistic(name, partial(_quantile_ratio, high, low), 10)


def share_above(value: float) -> Statistic:
    return Statistic(f"above {value:.12g}", partial(_share_above, value), 2)


def share_below(value: float) -> Statistic:
    return Statistic(f"below {value:.12g}", partial(_share_below, value), 2)


def share_between(lower: float, upper: float) -> Statistic:
    """The share from `lower` up to, but not including, `upper`."""
    return Statistic(f"{lower:.12g} to {upper:.12g}", partial(_share_between, lower, upper), 4)


def share_relative(side: str, fraction: float, base: Statistic) -> Statistic:
    """The share "above" or "below" a fraction of another statistic of the same group."""
    name = f"{side} {100 * fraction:.12g}% of {base.name}"
    share = _share_above if side == "above" else _share_below
    measure = partial(_share_relative, share, fraction, base)
    return Statistic(name, measure, base.work + 2, base.integrates)


def bottom_share(p: float) -> Statistic:
    """The share of the total that the lowest `p` of the people hold: the Lorenz curve at `p`."""
    return Statistic(f"bottom {100 * p:.12g}%", partial(_bottom_share, p), 100, integrates=True)


def top_share(p: float) -> Statistic:
    return Statistic(f"top {100 * p:.12g}%", partial(_top_share, p), 100, integrates=True)


def capped_mean(cap: float) -> Statistic:
    """The mean after every value above `cap` is set to it."""
    name = f"mean up to {cap:.12g}"
    return Statistic(name, partial(_capped_mean, cap), 100, integrates=True, in_units=True)


def rate(per: float) -> Statistic:
    """The count for this much exposure."""
    return Statistic("rate", partial(_rate, per), 1, per=per)


def users_function(name: str, function: Callable[[GroupDistribution], Values]) -> Statistic:
    return Statistic(name, partial(_users_function, name, function), 50, integrates=True)


def _quantile(p: float, group: GroupDistribution) -> Measured:
    value = group.quantile(p)
    return Measured(value, group.is_extrapolated(value))


def _quantile_ratio(high: float, low: float, group: GroupDistribution) -> Measured:
    top = _quantile(high, group)
    bottom = _quantile(low, group)
    ratio = np.where(bottom.value < 0, np.nan, top.value / bottom.value)
    return Measured(ratio, np.maximum(top.extrapolated, bottom.extrapolated))


def _cut(share: np.ndarray, value: Values, group: GroupDistribution) -> Measured:
    """A share on one side of a value. If it is everyone or nobody, no shape has a say in it."""
    splits = (share > 0) & (share < 1)
    return Measured(np.minimum(share, 1.0), group.is_extrapolated(value) & splits)


def _share_above(value: Values, group: GroupDistribution) -> Measured:
    return _cut(group.sf(value), value, group)


def _share_below(value: Values, group: GroupDistribution) -> Measured:
    return _cut(group.share_below(value), value, group)


def _share_between(lower: float, upper: float, group: GroupDistribution) -> Measured:
    start = _share_below(lower, group) if np.isfinite(lower) else Measured(np.zeros(1))
    end = _share_below(upper, group) if np.isfinite(upper) else Measured(np.ones(1))
    return Measured(end.value - start.value, np.maximum(start.extrapolated, end.extrapolated))


def _share_relative(
    share: Callable[[Values, GroupDistribution], Measured],
    fraction: float,
    base: Statistic,
    group: GroupDistribution,
) -> Measured:
    reference = base.measure(group)
    found = share(fraction * reference.value, group)
    return Measured(found.value, np.maximum(found.extrapolated, reference.extrapolated))


def _bottom_share(p: float, group: GroupDistribution) -> Measured:
    cut = group.quantile(p)
    # Of those who have exactly this value, only some are among the lowest.
    held = group.partial_mean(cut) - cut * (group.cdf(cut) - p)
    mean = group.measure_mean()
    return Measured(np.where(mean.value > 0, held / mean.value, np.nan), mean.extrapolated)


def _top_share(p: float, group: GroupDistribution) -> Measured:
    rest = _bottom_share(1 - p, group)
    share = 1 - rest.value
    return Measured(share, share_of(np.asarray(rest.extrapolated), share))


def _capped_mean(cap: float, group: GroupDistribution) -> Measured:
    def mean_up_to(value: Values) -> np.ndarray:
        return group.partial_mean(value) + value * group.sf(value)

    mean = mean_up_to(cap)
    if (cap <= group.facts.last_edge).all():
        return Measured(mean)
    beyond = mean - mean_up_to(np.minimum(cap, group.facts.last_edge))
    return Measured(mean, share_of(beyond, np.abs(mean)))


def _users_function(
    name: str, function: Callable[[GroupDistribution], Values], group: GroupDistribution
) -> Measured:
    value = np.asarray(function(group), dtype=float)
    if value.ndim != 2:
        raise ValueError(
            f"The statistic {name!r} must give one value for each draw and group, as the "
            "distribution's own methods do. Combine those, as in lambda d: d.quantile(0.9) - "
            "d.mean()."
        )
    return Measured(value, np.nan)


def _rate(per: float, group: GroupDistribution) -> Measured:
    mean = group.measure_mean()
    return Measured(per * mean.value / group.facts.exposure, mean.extrapolated)


MEDIAN = quantile(0.5, "median")
MEAN = Statistic("mean", lambda x: x.measure_mean(), 5, integrates=True, in_units=True)
SD = Statistic("sd", lambda x: x.measure_sd(), 10, integrates=True, in_units=True)
GINI = Statistic("gini", lambda x: x.measure_gini(), 150, integrates=True, undefined_is_high=True)
THEIL = Statistic("theil", lambda x: x.measure_theil(), 40, integrates=True, undefined_is_high=True)
TOTAL = Statistic(
    "total", lambda x: x.measure_total(), 5, integrates=True, in_units=True, is_total=True
)
RATE = rate(1.0)
COMPONENT_SHARE = Statistic("share", lambda x: Measured(x.facts.share), 1)
