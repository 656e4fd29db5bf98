"""A group's rate set against a value, or against the one that everyone's rates imply for it."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bambi_binned.estimates.arguments import listed
from bambi_binned.estimates.histogram import Histogram, Measured
from bambi_binned.estimates.statistics import RATE, Statistic, rate
from bambi_binned.estimates.target import Target


def _over_expected(group: Histogram) -> Measured:
    assert group.facts.line is not None
    own = RATE.measure(group)
    return Measured(own.value / group.facts.line.value, own.extrapolated)


SMR = Statistic("smr", _over_expected, is_sum=True, needs_expected_rate=True)


def against_overall(side: str) -> Statistic:
    return _probability(SMR, f"{side} overall", side, 1.0)


def with_rate_thresholds(chosen: list[Statistic], per: float | None) -> list[Statistic]:
    """Beside a rate or a ratio, a threshold is one of that, and not of the count in a cell."""
    has_ratio = any(x.needs_expected_rate and not x.is_probability for x in chosen)
    has_rate = per is not None or any(x.per for x in chosen)
    first = next((x.name for x in chosen if x.side), None)
    if first is None or not (has_rate or has_ratio):
        return chosen
    if has_rate and has_ratio:
        raise ValueError(
            f'"{first}" could be about the rate or about "smr". Ask for each in a call of its own.'
        )
    if has_rate and per is None:
        raise ValueError(
            f'"{first}" could be about a group\'s rate or the count in one cell. For the '
            "probability that the rate is so, give its unit, as in per=100_000 or per=1. For the "
            f'share of cells with such a count, write stats="{first}" without the rate.'
        )
    base = SMR if per is None else rate(per)
    return [_probability(base, x.name, x.side, *x.cuts) if x.side and x.cuts else x for x in chosen]


def _probability(base: Statistic, name: str, side: str, value: float) -> Statistic:
    measure = partial(_is_beyond, base, side, value)
    return replace(base, name=name, measure=measure, is_probability=True)


def _is_beyond(base: Statistic, side: str, value: float, group: Histogram) -> Measured:
    found = base.measure(group)
    is_beyond = found.value > value if side == "above" else found.value < value
    return Measured(np.where(np.isnan(found.value), np.nan, is_beyond), found.extrapolated)


def refuse_probabilities(statistics: list[Statistic]) -> None:
    for statistic in (x for x in statistics if x.is_probability):
        raise ValueError(
            f'"{statistic.name}" is a probability, and has no draws to compare. Compare the rates, '
            "whose `prob_greater` is the probability that the first is higher."
        )


def strata_of(target: Target, statistics: list[Statistic]) -> tuple[Target, list[Hashable]]:
    """The target without the columns of an indirect standardisation, and those columns."""
    ratios = [x for x in statistics if x.needs_expected_rate]
    if isinstance(target.standardize, Mapping):
        if any(not x.is_probability for x in ratios):
            raise ValueError(
                '"smr" takes its standard from the table, so it needs no weights. Write '
                f"standardize={[*target.standardize]}."
            )
        return target, []
    if target.standardize is not None and not ratios:
        raise ValueError(
            '`standardize` maps a column to the weights of its levels, as in {"age": {"0-44": '
            '0.65, "45+": 0.35}}. A list of columns is for stats="smr".'
        )
    return replace(target, standardize=None), listed(target.standardize)
