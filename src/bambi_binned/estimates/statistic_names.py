"""Reading the statistics that a call asks for."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Real

import numpy as np

from bambi_binned.estimates import ratios, statistics
from bambi_binned.estimates.arguments import listed
from bambi_binned.estimates.groups import By, by_columns
from bambi_binned.estimates.histogram import Histogram, Values
from bambi_binned.estimates.respondents import has_exposure
from bambi_binned.estimates.statistics import COMPONENT_SHARE, MEDIAN, RATE, Line, Statistic
from bambi_binned.estimates.target import splits_components
from bambi_binned.spec import Spec

type Stat = str | float | Statistic | Callable[[Histogram], Values]
type Stats = Stat | Sequence[Stat] | Mapping[str, Stat] | None
type Numbers = float | str | Sequence[float | str] | None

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
        ratios.SMR,
        COMPONENT_SHARE,
    )
}
_NUMBER = r"([-+]?(?:\d{1,3}(?:,\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_WHOSE = "(?:the )?(?:(overall|own) )?(median|mean)(?: by (.+))?"
_RELATIVE = f"(above|below|gap below) {_NUMBER} ?% of {_WHOSE}"
_EXAMPLES = (
    '"q90", "p90/p10", "above 60", "below 60", "below 60% of overall median", "gap below 60", '
    '"top 10%", "bottom 40%" or "mean up to 100"'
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
        chosen = [_renamed(stat, str(name), spec) for name, stat in stats.items()]
    else:
        chosen = [_read(stat, spec) for stat in listed(stats)]
    given = [*stats.values()] if isinstance(stats, Mapping) else listed(stats)
    own_names = [
        x.name
        for x, stat in zip(chosen, given, strict=True)
        if callable(stat) or isinstance(stats, Mapping)
    ]
    chosen += [statistics.quantile(_probability(p)) for p in listed(quantiles)]
    chosen += [_share_at("above", value) for value in listed(above)]
    chosen += [_share_at("below", value) for value in listed(below)]
    for x in (x for x in chosen if (x.per or x.needs_expected_rate) and not law.latent.is_count):
        raise ValueError(f'"{x.name}" is a statistic of counts. For binned answers use "mean".')
    for statistic in chosen if by_columns(by) else ():
        _require_whose_line(statistic)
    if per is not None:
        chosen = _with_rates_per(chosen, per, law.latent.is_count)
    chosen = ratios.with_rate_thresholds(chosen, per)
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


def _with_rates_per(chosen: list[Statistic], per: float, is_count: bool) -> list[Statistic]:
    if isinstance(per, bool) or not isinstance(per, Real) or not 0 < per < np.inf:
        raise ValueError(f"`per` takes a positive number, such as 100_000, not {per!r}.")
    if not (is_count and any(statistic.per or statistic.side for statistic in chosen)):
        raise ValueError('`per` applies to the "rate" of counts alone. Ask for it, or omit `per`.')
    scaled = statistics.rate(float(per))
    return [replace(scaled, name=x.name, meaning=x.meaning) if x.per else x for x in chosen]


def _renamed(stat: Stat, name: str, spec: Spec) -> Statistic:
    statistic = _read(stat, spec)
    keeps_meaning = callable(stat) or name == statistic.name
    return replace(statistic, name=name, meaning="" if keeps_meaning else statistic.name)


def _read(stat: Stat, spec: Spec) -> Statistic:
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
    if found := re.fullmatch(f"(above|below) (?:{_NUMBER}|overall)", text):
        return _share_at(found[1], _number(found[2]) if found[2] else "overall")
    if (found := re.fullmatch(f"gap below {_NUMBER}", text)) and _number(found[1]) > 0:
        return statistics.gap_below(_threshold(_number(found[1]), "gap below"))
    if found := re.fullmatch(_RELATIVE, " ".join(str(stat).split()), re.IGNORECASE):
        side, percent, whose, base = (str(word or "").lower() for word in found.groups()[:4])
        if whose == "own" and found[5]:
            raise ValueError(f'{stat!r} names two lines. Leave out "own" or "by {found[5]}".')
        by = _line_columns(found[5], spec) if found[5] else () if whose == "overall" else None
        line = Line(_number(percent) / 100, _NAMED[base], by, whose)
        return statistics.against_line(side, line)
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


def _share_at(side: str, value: object) -> Statistic:
    if isinstance(value, str) and value.strip().lower() == "overall":
        return ratios.against_overall(side)
    share = statistics.share_above if side == "above" else statistics.share_below
    return share(_threshold(value, side))


def _line_columns(text: str, spec: Spec) -> tuple[str, ...]:
    names = [text] if text in spec.frame else re.split(", ?| and ", text)
    return tuple(name.strip("`") for name in names)


def _require_whose_line(statistic: Statistic) -> None:
    if (line := statistic.line) and line.by is None and not line.whose:
        start = f"below {100 * line.fraction:.12g}% of"
        base = line.base.name
        raise ValueError(
            f'With `by`, "{statistic.name}" does not say whose {base} draws the line. Write '
            f'"{start} overall {base}" for one line for everyone, as in a poverty rate, '
            f'"{start} own {base}" for each group\'s own, or "{start} {base} by year" for one in '
            "each level of a column."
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
