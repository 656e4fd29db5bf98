"""What a statistic takes from other people: a relative line, or an expected rate."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.groups import by_columns, column_of, matching_rows
from bambi_binned.estimates.histogram import Histogram, Measured
from bambi_binned.estimates.population import Scenarios
from bambi_binned.estimates.ratios import strata_of
from bambi_binned.estimates.respondents import entry_exposure
from bambi_binned.estimates.statistics import RATE, Line, Statistic
from bambi_binned.estimates.target import Target, data_columns
from bambi_binned.spec import Spec
from bambi_binned.survey.bootstrap import membership

_WEIGHT = Statistic("weight", lambda x: Measured(x.facts.weight * x.facts.share), cuts=())


def estimand_of(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    reserved: Collection[str] = (),
    scenarios: Scenarios | None = None,
    apart: Sequence[Hashable] = (),
) -> Estimand:
    """`Estimand.of`, with what its statistics take from other people."""
    target, strata = strata_of(target, statistics)
    if any(statistic.line or statistic.needs_expected_rate for statistic in statistics):
        # Those people must see the same effects for new groups.
        seed = np.random.default_rng(target.random_seed).integers(2**63)
        target = replace(target, random_seed=int(seed))
    estimand = Estimand.of(spec, idata, target, statistics, reserved, scenarios, apart)
    describe = partial(estimand_of, spec, idata)
    return _with_expected_rates(_with_lines(estimand, describe, scenarios, apart), describe, strata)


def _with_expected_rates(
    estimand: Estimand, describe: Callable[..., Estimand], strata: list[Hashable]
) -> Estimand:
    """Each group's rate if its rows had those of everyone in their `strata`, draw by draw."""
    numbers = [i for i, x in enumerate(estimand.statistics) if x.needs_expected_rate]
    if not numbers:
        return estimand
    fitted = estimand.fitted
    population = estimand.distributions.population
    if not population.is_as_it_is or estimand.target.divide_by is not None:
        raise ValueError(
            f'"{estimand.statistics[numbers[0]].name}" describes the groups as they are. Use '
            'bb.summarize with `by` and without adjust=, or ask for the "rate".'
        )
    strata = [column_of(fitted.frame, name, "standardize").name for name in strata]
    everyone = describe(replace(estimand.target, by=strata, draws=fitted.size), [RATE])
    stratum = matching_rows(fitted.frame, everyone.labels)
    is_counted = population.of_entry >= 0
    answers = population.answers.take(is_counted)
    exposure = answers.mass * entry_exposure(fitted.spec, fitted.design, answers)
    where = population.group[population.of_entry[is_counted]], stratum[answers.row]
    mix = sparse.csr_array((exposure, where), (len(estimand.labels), len(everyone.labels)))
    mix.eliminate_zeros()  # A stratum without exposure has no rate.
    with np.errstate(invalid="ignore"):
        expected = Measured(
            *(mix @ x[0] / mix.sum(axis=1)[:, None] for x in everyone.all_measured())
        )
    return replace(estimand, lines=estimand.lines | dict.fromkeys(numbers, expected))


def _with_lines(
    estimand: Estimand,
    describe: Callable[..., Estimand],
    scenarios: Scenarios | None,
    apart: Sequence[Hashable],
) -> Estimand:
    """Relative lines come from the people as they are, under the same draws."""
    target = replace(estimand.target, draws=estimand.fitted.size)
    is_as_it_is = scenarios is None and target.standardize is None
    statistics = list(estimand.statistics)
    lines = {}
    references: dict[tuple[str, tuple[Hashable, ...]], Measured] = {}
    for number, statistic in enumerate(estimand.statistics):
        line = statistic.line
        if not line or line.by is None or (is_as_it_is and {*line.by} == {*estimand.labels}):
            continue
        if lacking := _lacking_columns(line, estimand.labels, estimand.fitted.frame, target):
            finer = replace(target, by=[*by_columns(target.by), *lacking])
            lines[number] = _averaged(
                estimand, describe(finer, [statistic, _WEIGHT], (), scenarios, apart)
            )
            statistics[number] = replace(statistic, measure=_as_given)
            continue
        if (key := (line.base.name, line.by)) not in references:
            everyone = replace(target, by=[*line.by], standardize=None)
            groups = [*data_columns(estimand.fitted.spec.law, target.by), *apart]
            reference = describe(everyone, [line.base], apart=groups)
            row = matching_rows(estimand.labels, reference.labels)
            references[key] = Measured(
                *(np.where(row[:, None] < 0, np.nan, x[0, row]) for x in reference.all_measured())
            )
        lines[number] = references[key]
    return replace(estimand, statistics=statistics, lines=lines)


def _averaged(estimand: Estimand, finer: Estimand) -> Measured:
    """A share or a gap, from `finer` groups that each have one line."""
    (value, weight), (extrapolated, _) = np.nan_to_num(finer.all_measured())
    members = membership(matching_rows(finer.labels, estimand.labels), len(estimand.labels))
    total = (members @ weight).clip(np.finfo(float).tiny)
    return Measured(*(members @ (weight * x) / total for x in (value, extrapolated)))


def _as_given(group: Histogram) -> Measured:
    assert group.facts.line is not None
    return group.facts.line


def _lacking_columns(
    line: Line, labels: pd.DataFrame, frame: pd.DataFrame, target: Target
) -> list[Hashable]:
    """Those by which a line differs within the described groups."""
    if target.known_mean is not None:
        raise ValueError(f'known_mean is that of each group, so it cannot go with "{line}".')
    lacking = [column_of(frame, x, "stats").name for x in line.by or () if x not in labels]
    if lacking and target.standardize is not None:
        raise ValueError(f'To standardise against "{line}", add {lacking[0]!r} to `by`.')
    return lacking
