"""Statistics along one predictor, beside what the answers near each value show."""

import warnings
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bambi_binned.estimates.arguments import interval_ends, listed
from bambi_binned.estimates.groups import by_columns, group_rows
from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.estimates.respondents import answers_in, is_truncated
from bambi_binned.estimates.standard import LacksALevel
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.summary import summarize, summary_table
from bambi_binned.estimates.target import Target
from bambi_binned.regression.scenarios import (
    adjusted_groups,
    at_values,
    described_rows,
    require_predictor,
)
from bambi_binned.scales import Bins
from bambi_binned.spec import Spec
from bambi_binned.spec.messages import without_notes

_RESERVED = ("statistic", *COLUMNS, "extrapolated", "observed", "n")
_NEAREST = "__nearest__"
_POINTS = 25
_DRAWS_FOR_OBSERVED = 4


def curve(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    predictor: Hashable,
    values: ArrayLike | None,
    adjust: bool,
    ci_prob: float,
) -> pd.DataFrame:
    """The table of `bb.curve`."""
    interval_ends(ci_prob)
    column = require_predictor(spec, described_rows(spec, target), predictor, "predictor")
    by = by_columns(target.by)
    if predictor in by:
        raise ValueError(f"The curve runs along {predictor!r}, so leave it out of `by`.")
    points = _default_points(column) if values is None else _given_points(column, values)
    settings = points.to_frame()
    everyone = target
    if adjust and by:
        settings = adjusted_groups(spec, target).merge(settings, how="cross")
        everyone = replace(target, by=None)
    groups = [name for name in settings if name != predictor or as_numbers(column) is None]
    estimand = at_values(spec, idata, everyone, statistics, settings, _RESERVED, groups)
    names = pd.DataFrame({"statistic": [statistic.name for statistic in statistics]})
    table = summary_table(estimand, names, ci_prob).drop(columns="respondents")
    attrs = table.attrs | {"adjust": adjust}
    table[_NEAREST] = pd.Index(points).get_indexer(table[predictor])
    with without_notes():
        table = _with_observed(table, spec, idata, target, statistics, points)
    table = table.drop(columns=_NEAREST)
    table.attrs = attrs
    return table


def as_numbers(column: pd.Series) -> np.ndarray | None:
    """Numbers as they are, dates as days, and None for anything else."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "period":
        return as_numbers(column.dt.to_timestamp())
    if kind in ("datetime64", "datetime", "date"):
        since = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        return (since / pd.Timedelta(days=1)).to_numpy(float)
    return column.to_numpy(float) if column.dtype.kind in "iuf" else None


def _default_points(column: pd.Series) -> pd.Series:
    """Values that occur: all, or of many numbers some that cover their range and their bulk."""
    distinct = group_rows(column.to_frame(), column.name)[1][column.name]
    numbers = as_numbers(distinct)
    if numbers is None:
        return _in_order_of_size(distinct)
    if len(distinct) <= 1.5 * _POINTS:
        return distinct
    steps = np.linspace(0, 1, _POINTS)
    wanted = (np.quantile(numbers, steps) + numbers[0] + steps * np.ptp(numbers)) / 2
    return distinct.iloc[np.unique(_nearest_place(wanted, numbers))].reset_index(drop=True)


def _in_order_of_size(levels: pd.Series) -> pd.Series:
    """Put ranges such as "5-9 years" before "10-14 years", unless the user has chosen an order."""
    labels = list(levels)
    if isinstance(levels.dtype, pd.CategoricalDtype) and levels.cat.ordered:
        return levels
    if not all(isinstance(label, str) for label in labels):
        return levels
    try:
        with warnings.catch_warnings(action="ignore"), without_notes():
            scale = Bins(labels)
    except ValueError:
        return levels
    return levels.iloc[np.argsort(scale.lower, kind="stable")].reset_index(drop=True)


def _given_points(column: pd.Series, values: ArrayLike) -> pd.Series:
    points = pd.Series(listed(values), name=column.name)
    if points.empty or points.isna().any():
        raise ValueError(f"`values` needs at least one value of {column.name!r}, and none missing.")
    if as_numbers(column) is None:
        known = _default_points(column)
        if len(unknown := points[~points.isin(known)]):
            raise ValueError(f"`values` holds {unknown.iloc[0]!r}, which {column.name!r} never is.")
        return known[known.isin(points)].reset_index(drop=True)
    if column.dtype.kind not in "iuf":
        points = points.astype(column.dtype)
    elif points.dtype.kind not in "iuf" or not np.isfinite(points).all():
        raise ValueError(f"`values` must be finite numbers, as {column.name!r} is.")
    return points.drop_duplicates().sort_values(ignore_index=True)


def _nearest_place(numbers: np.ndarray, rising: np.ndarray) -> np.ndarray:
    return np.searchsorted((rising[:-1] + rising[1:]) / 2, numbers)


def _nearest(column: pd.Series, points: pd.Series) -> np.ndarray:
    """For each row, the place of its point, or -1 if it lies over half a step beyond the ends."""
    numbers = as_numbers(column)
    rising = as_numbers(points)
    if numbers is None or rising is None or len(points) == 1:
        return pd.Index(points).get_indexer(column)
    steps = np.diff(rising)
    is_near = (rising[0] - steps[0] / 2 <= numbers) & (numbers <= rising[-1] + steps[-1] / 2)
    return np.where(is_near, _nearest_place(numbers, rising), -1)


def _with_observed(
    table: pd.DataFrame,
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    points: pd.Series,
) -> pd.DataFrame:
    """Add the statistic of the respondents nearest to each point, and how many they are."""
    rows = spec.frame if target.data is None else target.data
    rows = rows.assign(**{_NEAREST: _nearest(rows[points.name], points)})
    answers = answers_in(spec, target.data)
    if not answers.answered.any():
        return table.assign(observed=np.nan, n=0)
    by = [*by_columns(target.by), _NEAREST]
    sample = replace(target, by=by, of="sample", data=rows, draws=_DRAWS_FOR_OBSERVED)
    try:
        observed = summarize(spec, idata, sample, statistics)
    except LacksALevel:
        # The answers near some point have no standardised figure.
        observed = summarize(spec, idata, replace(sample, standardize=None), statistics)
        observed["estimate"] = np.nan
    observed = observed.rename(columns={"estimate": "observed", "respondents": "n"})
    table = table.merge(observed[[*by, "statistic", "observed", "n"]], how="left")
    table["n"] = table["n"].fillna(0).astype(int)
    # Where answers are truncated, those who were seen are not the population of the curve.
    table.loc[(table["n"] == 0) | is_truncated(answers), "observed"] = np.nan
    return table
