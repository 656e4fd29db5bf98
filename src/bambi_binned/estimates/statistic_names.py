"""Reading the statistics that a call asks for."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Real

import numpy as np

from bambi_binned.estimates import statistics
from bambi_binned.estimates.arguments import listed
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.histogram import Histogram, Values
from bambi_binned.estimates.respondents import has_exposure
from bambi_binned.estimates.statistics import COMPONENT_SHARE, MEDIAN, RATE, Statistic
from bambi_binned.estimates.target import splits_components
from bambi_binned.spec import Spec

type Stat = str | float | Statistic | Callable[[Histogram], Values]
type Stats = Stat | Sequence[Stat] | Mapping[str, Stat] | None
type Numbers = float | Sequence[float] | None

_NAMED = {
    statistic.name: statistic
    for statistic in (
        MEDIAN,
        statistics.MEAN,
        statistics.SD,
        statistics.GINI,
        statistics.THEIL,
        statistics.TOTAL,
        RATE,
        COMPONENT_SHARE,
    )
}
_NUMBER = r"([-+]?(?:\d{1,3}(?:,\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_EXAMPLES = (
    '"q90", "p90/p10", "above 60", "below 60", "below 60% of median", "top 10%", "bottom 40%" '
    'or "mean up to 100"'
)


def choose_statistics(
    spec: Spec,
    stats: Stats,
    quantiles: Numbers = None,
    above: Numbers = None,
    below: Numbers = None,
    by: By = None,
    per: float | None = None,
    share: bool = True,
) -> list[Statistic]:
    """The statistics asked for, each once, in order. With `share` a component gets its own too."""
    law = spec.law
    by_component = splits_components(law, by)
    if stats is None:
        is_rate = has_exposure(spec) or per is not None
        stats = (RATE if is_rate else statistics.MEAN) if law.latent.is_count else MEDIAN
    if isinstance(stats, Mapping):
        chosen = [replace(_read(stat), name=str(name)) for name, stat in stats.items()]
    else:
        chosen = [_read(stat) for stat in listed(stats)]
    given = [*stats.values()] if isinstance(stats, Mapping) else listed(stats)
    own_names = [
        x.name
        for x, stat in zip(chosen, given, strict=True)
        if callable(stat) or isinstance(stats, Mapping)
    ]
    chosen += [statistics.quantile(_probability(p)) for p in listed(quantiles)]
    chosen += [statistics.share_above(_threshold(x, "above")) for x in listed(above)]
    chosen += [statistics.share_below(_threshold(x, "below")) for x in listed(below)]
    if any(statistic.per for statistic in chosen) and not law.latent.is_count:
        raise ValueError('"rate" is a statistic of counts. For binned answers use "mean".')
    if per is not None:
        chosen = _with_rates_per(chosen, per)
    if COMPONENT_SHARE in chosen and not by_component:
        raise ValueError(
            '"share" is the share of a mixture\'s component, and needs by="component". For the '
            "share above a threshold use above=."
        )
    names = [statistic.name for statistic in chosen]
    for name in (name for name in own_names if names.count(name) > 1):
        raise ValueError(
            f"Two statistics are called {name!r}. Name them with a dict, as in "
            'stats={"range": lambda d: ...}.'
        )
    chosen += [COMPONENT_SHARE] if by_component and share else []
    if not chosen:
        raise ValueError("No statistic was asked for. Give `stats`, `quantiles` or `above`.")
    return list({statistic.name: statistic for statistic in chosen}.values())


def _with_rates_per(chosen: list[Statistic], per: float) -> list[Statistic]:
    if isinstance(per, bool) or not isinstance(per, Real) or not 0 < per < np.inf:
        raise ValueError(f"`per` takes a positive number, such as 100_000, not {per!r}.")
    if not any(statistic.per for statistic in chosen):
        raise ValueError('`per` applies to the "rate" of counts alone. Ask for it, or omit `per`.')
    scaled = statistics.rate(float(per))
    return [replace(scaled, name=x.name) if x.per else x for x in chosen]


def _read(stat: Stat) -> Statistic:
    if isinstance(stat, Statistic):
        return stat
    if isinstance(stat, Real):
        return statistics.quantile(_probability(stat))
    if callable(stat):
        return statistics.users_function(getattr(stat, "__name__", "<lambda>"), stat)
    text = " ".join(str(stat).lower().split())
    if text in _NAMED:
        return _NAMED[text]
    if found := re.fullmatch(f"([pq]){_NUMBER}", text):
        p = _percent(found[2])
        return statistics.quantile(p, f"{found[1]}{100 * p:.12g}")
    if found := re.fullmatch(f"[pq]{_NUMBER} ?/ ?[pq]{_NUMBER}", text):
        return statistics.quantile_ratio(_percent(found[1]), _percent(found[2]))
    if found := re.fullmatch(f"(above|below) {_NUMBER}", text):
        share = statistics.share_above if found[1] == "above" else statistics.share_below
        return share(_threshold(_number(found[2]), found[1]))
    if found := re.fullmatch(f"(above|below) {_NUMBER} ?% of (?:the )?(median|mean)", text):
        return statistics.share_relative(found[1], _number(found[2]) / 100, _NAMED[found[3]])
    if found := re.fullmatch(f"(top|bottom) {_NUMBER} ?%", text):
        held = statistics.top_share if found[1] == "top" else statistics.bottom_share
        return held(_percent(found[2]))
    if found := re.fullmatch(f"mean up to {_NUMBER}", text):
        return statistics.capped_mean(_threshold(_number(found[1]), "mean up to"))
    near = get_close_matches(text.replace("std", "sd").replace("average", "mean"), _NAMED, n=1)
    guess = f" Did you mean {near[0]!r}?" if near else ""
    raise ValueError(
        f"There is no statistic {stat!r}.{guess} Choose from {', '.join(_NAMED)}, or with any "
        f"numbers {_EXAMPLES}."
    )


def _number(text: str) -> float:
    return float(text.replace(",", ""))


def _percent(text: str) -> float:
    if not 0 < _number(text) < 100:
        raise ValueError(f"A statistic's percentage must lie between 0 and 100, but one is {text}.")
    return _number(text) / 100


def _probability(p: object) -> float:
    if not isinstance(p, Real) or not 0 < float(p) < 1:
        raise ValueError(f"Quantiles must lie between 0 and 1, such as 0.9, but one is {p!r}.")
    return float(p)


def _threshold(value: object, argument: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise ValueError(f"`{argument}` takes finite numbers in the scale's units, not {value!r}.")
    return float(value)
