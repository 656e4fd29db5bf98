"""Statistics of the same people, had some of their predictors been different."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.groups import (
    By,
    Grouping,
    by_columns,
    column_of,
    group_rows,
    matching_rows,
)
from bambi_binned.estimates.population import Scenarios
from bambi_binned.estimates.references import estimand_of
from bambi_binned.estimates.respondents import counted_answers
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target
from bambi_binned.spec import Spec


def at_values(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    values: pd.DataFrame,
    reserved: Collection[str],
    groups: list[Hashable],
) -> Estimand:
    """The statistics if everyone had each row of `values`, whose columns end the labels.

    Those columns that name real `groups` bring their departures along.
    """
    if clash := [name for name in values if name in reserved]:
        raise ValueError(
            f"The result has a column of its own called {clash[0]!r}. Rename the predictor."
        )
    if any(statistic.is_total for statistic in statistics):
        raise ValueError(
            f'A "total" at each {values.columns[-1]} would be that of all the rows, moved there. '
            f"For each one's own total use summarize(by={values.columns[-1]!r}), or ask for the "
            "mean."
        )
    settings, label, share = _with_nested_groups(spec, target, values)

    def change(rows: pd.DataFrame, number: np.ndarray) -> pd.DataFrame:
        return rows.assign(**{str(name): settings[name].array.take(number) for name in settings})

    scenarios = Scenarios(values, change, label, share)
    return estimand_of(spec, idata, target, statistics, reserved, scenarios, groups)


def with_same_mix(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    reserved: Collection[str] = (),
    within: By = None,
) -> Estimand:
    """The statistics of each group, if everyone in a level of `within` were in it."""
    groups = adjusted_groups(spec, target)
    everyone = replace(target, by=within)
    return at_values(spec, idata, everyone, statistics, groups, reserved, [*groups])


def adjusted_groups(spec: Spec, target: Target) -> pd.DataFrame:
    """The values of the `by` columns, to be given to everyone in turn."""
    if target.of != "population" or target.known_mean is not None or target.bin_means is not None:
        raise ValueError(
            'adjust=True describes people who were not observed, so it cannot go with of="sample", '
            "known_mean or bin_means. Leave out one or the other."
        )
    if not by_columns(target.by):
        raise ValueError("adjust=True gives groups the same mix. Name their column in `by`.")
    frame = described_rows(spec, target)
    for name in by_columns(target.by):
        require_predictor(spec, frame, name, "by")
    return group_rows(frame, target.by)[1]


def described_rows(spec: Spec, target: Target) -> pd.DataFrame:
    """Without totals, and those to whom the question does not apply."""
    if target.data is not None:
        spec.design_for(target.data)  # It says what the data lack.
    frame = spec.frame if target.data is None else target.data
    if not len(spec.response.outside_rows):
        return frame
    return frame.iloc[np.unique(counted_answers(spec, target.data, None, False).row)]


def require_predictor(spec: Spec, frame: pd.DataFrame, name: Hashable, argument: str) -> pd.Series:
    """The column `name`, which the user gave as `argument`."""
    column = column_of(frame, name, argument)
    if name not in spec.formulas.predictor_columns:
        raise ValueError(
            f"{name!r} is not a predictor of the model, so changing it would change nothing. Add "
            f"it to the formula, or describe its groups as they are with summarize(by={name!r})."
        )
    return column


def _with_nested_groups(
    spec: Spec, target: Target, values: pd.DataFrame
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A team keeps its department, and a department its teams, each with its share of the people.

    Returns the values with those columns, the row of `values` for each, and the shares.
    """
    frame = spec.frame if target.data is None else target.data
    groupings = [term.grouping & {*frame} for term in spec.design.terms if not term.is_added]
    columns = frozenset().union(*groupings)

    def are_nested(one: str, other: str) -> bool:
        inner, outer = (Grouping.of(spec.frame, [name]) for name in (one, other))
        # In `department/team`, two departments may each have a team of one name.
        is_written_so = (
            all(other in own for own in groupings if one in own) and {other} in groupings
        )
        return is_written_so or outer.follows_from(inner)

    given = columns.intersection(values)
    others = [
        name for name in frame if name in columns - given and name not in by_columns(target.by)
    ]
    nested = [
        x for x in others if any(are_nested(x, name) or are_nested(name, x) for name in given)
    ]
    values = values.reset_index(drop=True)
    if not nested:
        return values, np.arange(len(values)), np.ones(len(values))
    group, found = group_rows(frame, [*sorted(given), *nested])
    answers = counted_answers(spec, target.data, target.weights, needs_answers=False)
    people = np.bincount(group[answers.row], answers.mass, len(found)) + np.finfo(float).tiny
    keys = found[sorted(given)]
    pairs = pd.merge(
        *(pd.DataFrame({"key": matching_rows(x, keys)}).reset_index() for x in (values, found)),
        on="key",
    )
    label, place = pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy()
    settings = values.iloc[label].assign(**{name: found[name].array.take(place) for name in nested})
    return settings, label, people[place] / np.bincount(label, people[place])[label]
