"""Statistics of the same people, had some of their predictors been different.

A scenario is a change to the rows. Each gets a copy of them, and the copies are described as new
data would be. Two things set them apart from new data: alike rows are merged first, and the mix of
rows is resampled, in the same way in every copy.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.exposure import entry_exposure
from bambi_binned.estimates.groups import by_columns, column_of, group_rows
from bambi_binned.estimates.planning import is_mix_sampled
from bambi_binned.estimates.population import Population
from bambi_binned.estimates.respondents import counted_answers
from bambi_binned.estimates.standard import standardised, warn_if_not_modelled
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target, data_columns
from bambi_binned.estimates.totals import require_no_total, require_sizes
from bambi_binned.regression.representatives import Scenario, described_by, representatives
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.survey.design import Survey

SCENARIO = "__scenario__"
"""The column of labels that numbers the scenarios."""

_SHARE_OF_DRAWS = 0.5


@dataclass(frozen=True)
class CopiedBootstrap:
    """Resamples each copy of a row as the row itself is resampled.

    Attributes:
        numbers: The draws of the fit that are in use, in rising order.
        factors: What each row's weight is multiplied by, as [row, draw].
        mass: The weight that each cell has from each row.
    """

    numbers: np.ndarray
    factors: np.ndarray
    mass: sparse.csr_array

    def totals(self, draws: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        mass = self.mass if cells is None else self.mass[cells]
        return (mass @ self.factors[:, np.searchsorted(self.numbers, draws)]).T


def under_scenarios(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    scenarios: Sequence[Scenario],
    reserved: Collection[str] = (),
) -> Estimand:
    """The statistics of each group in each scenario. The labels end with `SCENARIO`."""
    frame = described_rows(spec, target)
    columns = data_columns(spec.law, target.by)
    group, groups = group_rows(frame, columns, reserved)
    if any(statistic.is_total for statistic in statistics):
        require_sizes(spec, target)
    answers = counted_answers(spec, target.data, target.weights, needs_answers=False)
    if target.standardize is not None:
        require_no_total(statistics)
        answers = standardised(target.standardize, spec, target.data, answers, group, groups)
        warn_if_not_modelled(target.standardize, frame, spec.design_for(target.data))
    people = answers.mass * entry_exposure(spec, target.data, answers)
    row_mass = np.bincount(answers.row, people, len(frame))
    frame = frame[list(dict.fromkeys([*columns, *described_by(spec, frame)]))]
    chosen, stands_for = representatives(spec, idata, frame, group, row_mass, scenarios)
    # A group that lies wholly outside the population has nobody to change.
    is_inside = np.isin(group[chosen], group[answers.row])
    mass = np.bincount(stands_for, row_mass)[is_inside]
    chosen = chosen[is_inside]
    copied_row = (is_inside.cumsum() - 1)[stands_for[answers.row]]

    what = f"{len(scenarios):,} copies of {len(chosen):,} different rows"
    require_room(50 * len(scenarios) * len(chosen), what, "Ask for fewer values or groups.")
    rows = frame.iloc[chosen]
    copies = pd.concat([scenario(rows) for scenario in scenarios], ignore_index=True)
    _require_terms_by_row(spec, rows, copies)
    copies[SCENARIO] = np.arange(len(scenarios)).repeat(len(rows))
    weights = np.tile(mass, len(scenarios))
    of_copies = replace(
        target,
        by=[*by_columns(target.by), SCENARIO],
        data=copies,
        weights=weights,
        standardize=None,
    )
    estimand = Estimand.of(spec, idata, of_copies, statistics, share_of_draws=_SHARE_OF_DRAWS)
    estimand = replace(estimand, is_standardised=target.standardize is not None)
    if not is_mix_sampled(spec, target):
        return estimand
    totals = Survey(answers).bootstrap(copied_row, len(rows)).totals
    return _resampled(estimand, totals, mass)


def _resampled(
    estimand: Estimand, totals: Callable[[np.ndarray], np.ndarray], mass: np.ndarray
) -> Estimand:
    """`totals` resamples the `mass` of the rows that were copied."""
    population = estimand.description
    assert isinstance(population, Population)
    numbers = estimand.fitted.numbers
    factors = np.ones((len(numbers), len(mass)))
    np.divide(totals(numbers), mass, out=factors, where=mass > 0)
    copy = np.flatnonzero(population.cells.of_entry >= 0)
    row = copy % len(mass)
    # A row without mass is in a cell only if its whole group has none. Those count alike.
    weight = np.where(mass > 0, mass, 1.0)[row]
    shape = len(population.cells), len(mass)
    by_cell = sparse.csr_array((weight, (population.cells.of_entry[copy], row)), shape)
    bootstrap = CopiedBootstrap(numbers, np.ascontiguousarray(factors.T), by_cell)
    return replace(estimand, description=replace(population, bootstrap=bootstrap))


def at_values(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    values: pd.DataFrame,
    reserved: Collection[str] = (),
) -> Estimand:
    """The statistics if everyone had each row of `values`, whose columns end the labels."""
    if clash := [name for name in values if name in reserved]:
        raise ValueError(
            f"The result has a column of its own called {clash[0]!r}. Rename the predictor."
        )

    def scenario(number: int) -> Scenario:
        def change(rows: pd.DataFrame) -> pd.DataFrame:
            same = np.full(len(rows), number)
            return rows.assign(**{str(name): values[name].array.take(same) for name in values})

        return change

    scenarios = [scenario(number) for number in range(len(values))]
    estimand = under_scenarios(spec, idata, target, statistics, scenarios, reserved)
    labels = estimand.labels.join(values.reset_index(drop=True), on=SCENARIO)
    return replace(estimand, labels=labels.drop(columns=SCENARIO))


def with_same_mix(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    reserved: Collection[str] = (),
) -> Estimand:
    """The statistics of each group, if everyone were in it."""
    groups = adjusted_groups(spec, target)
    return at_values(spec, idata, replace(target, by=None), statistics, groups, reserved)


def adjusted_groups(spec: Spec, target: Target) -> pd.DataFrame:
    """The values of the `by` columns, to be given to everyone in turn."""
    if target.of != "population" or target.known_mean is not None or target.bin_means is not None:
        raise ValueError(
            'adjust=True describes people who were not observed, so it cannot go with of="sample", '
            "known_mean or bin_means. Leave out one or the other."
        )
    frame = described_rows(spec, target)
    for name in by_columns(target.by):
        require_predictor(spec, frame, name, "by")
    return group_rows(frame, target.by)[1]


def described_rows(spec: Spec, target: Target) -> pd.DataFrame:
    if target.data is None:
        return spec.frame
    spec.design_for(target.data)  # It says what the data lack.
    return target.data


def require_predictor(spec: Spec, frame: pd.DataFrame, name: Hashable, argument: str) -> pd.Series:
    """The column `name`, which the user gave as `argument`."""
    column = column_of(frame, name, argument)
    if name not in spec.formulas.predictor_columns:
        raise ValueError(
            f"{name!r} is not a predictor of the model, so changing it would change nothing. Add "
            f"it to the formula, or describe its groups as they are with summarize(by={name!r})."
        )
    return column


def _require_terms_by_row(spec: Spec, rows: pd.DataFrame, copies: pd.DataFrame) -> None:
    """A term such as `I(x - x.mean())` would take its mean from the copies."""
    alone = spec.design_for(rows)
    together = spec.design_for(pd.concat([rows, copies.iloc[:: 1 + len(copies) // 500]]))
    for term, other in zip(alone.terms, together.terms, strict=True):
        if term.kind not in ("common", "group"):
            continue
        if not np.allclose(term.x[alone.pattern], other.x[together.pattern[: len(rows)]]):
            raise ValueError(
                f"The term {term.name!r} depends on all the rows at once, so it cannot be worked "
                "out for other values. Use center() or scale(), or write the number in the formula."
            )
