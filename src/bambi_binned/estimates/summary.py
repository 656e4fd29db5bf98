"""Statistics of the hidden quantity, in the user's units."""

from collections.abc import Sequence
from typing import Any, Literal

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.estimand import Estimand, splits_components
from bambi_binned.estimates.groups import By, group_names
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.estimates.statistics import choose_statistics
from bambi_binned.host.family import family_of

type Of = Literal["population", "sample"]
type Numbers = float | Sequence[float] | None


def summarize(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    stats: str | Sequence[str] | None = None,
    *,
    quantiles: Numbers = None,
    above: Numbers = None,
    of: Of = "population",
    known_mean: Any = None,
    data: pd.DataFrame | None = None,
    weights: Any = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Estimate statistics of the hidden quantity, overall or by group.

    A group's distribution is the mixture over its rows, weighted by their counts and survey
    weights, so its median is that of everyone in it. Rows with a non-answer count too.

    Args:
        model: A model with one of this package's families.
        idata: Its fit.
        by: Columns that form the groups, in the formula or not. For a mixture, "component" splits
            each group into its components, from 1 (the lowest) up, and adds their `share`.
        stats: Any of "median" (the default), "mean", "sd", "gini" and "theil". For counts also
            "rate" (their default): the group's expected count over its sum of exp(offset).
        quantiles: Probabilities. The row for 0.9 is called "q90", which `stats` takes too.
        above: Thresholds, for the share of people above each. The row is called "above 60".
        of: "population" is the fitted distribution for these groups. "sample" is these very
            respondents: their observed bins, with the model's shape inside each bin.
        known_mean: A published mean, or a column with the mean of each row's group. The open top
            bin is stretched until the mean is met. Where no stretch meets it, all values are
            rescaled, or shifted if the family allows negative ones, with a warning.
        data: Other rows to describe, such as a census table. Each group of a `(1|group)` term that
            the model has not seen gets its own draw from the population of groups.
        weights: A column, or a value for each row, saying how many people the row stands for. It
            takes the place of counts and survey weights.
        ci_prob: The probability of the equal-tailed intervals.
        draws: The most posterior draws to use. By default all of them, unless that would take
            more than a few seconds: then evenly spaced ones, and at least 100.
        random_seed: Makes the draws for new groups, and for hidden counts, repeatable.

    Returns:
        One row for each group and statistic: the `by` columns, `statistic`, the posterior median
        `estimate`, the interval `lower` to `upper`, and `extrapolated`. That is how much of the
        statistic, from 0 to 1, rests on what lies beyond the last stated edge, where only the
        family speaks. A moment that does not exist is inf, or NaN if it has no limit. `attrs`
        holds `draws` and `ci_prob`.
    """
    interval_ends(ci_prob)
    law, splits = family_of(model).law, splits_components(model, by)
    statistics = choose_statistics(law, stats, quantiles, above, splits)
    estimand = Estimand.of(
        model,
        idata,
        by,
        statistics,
        ("statistic", *COLUMNS, "extrapolated"),
        of=of,
        known_mean=known_mean,
        data=data,
        weights=weights,
        draws=draws,
        random_seed=random_seed,
    )
    table = summary_table(estimand, ci_prob)
    table.insert(
        estimand.labels.shape[1], "statistic", [s.name for s in statistics] * len(estimand.labels)
    )
    return table


def summary_table(estimand: Estimand, ci_prob: float, extrapolated: bool = True) -> pd.DataFrame:
    """The labels, `COLUMNS` and `extrapolated` for each group and, within it, each statistic."""
    statistics, labels = estimand.statistics, estimand.labels
    numbers = np.full((4, len(statistics), len(labels)), np.nan)
    integrates = np.array([statistic.integrates for statistic in statistics])
    # An inequality index has no value where inequality is beyond measure.
    ranks_high = np.array([s.name in ("gini", "theil") for s in statistics])[:, None, None]
    for rows, (values, beyond) in estimand.measure():
        numbers[:3, :, rows] = median_and_interval(values, ci_prob, ranks_high)
        typical = beyond.mean(axis=-1)
        typical[integrates] = np.median(beyond[integrates], axis=-1)
        numbers[3][:, rows] = typical
    table = labels.loc[labels.index.repeat(len(statistics))].reset_index(drop=True)
    for name, column in zip(COLUMNS + ("extrapolated",) * extrapolated, numbers, strict=False):
        table[name] = column.T.ravel()
    table.attrs = {"draws": estimand.fitted.size, "ci_prob": ci_prob}
    return table


def statistic_draws(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    stats: str | Sequence[str] | None = None,
    *,
    quantiles: Numbers = None,
    above: Numbers = None,
    of: Of = "population",
    known_mean: Any = None,
    data: pd.DataFrame | None = None,
    weights: Any = None,
    draws: int | None = None,
    random_seed: Any = None,
) -> xr.DataArray:
    """The posterior draws behind `summarize`, which describes the arguments.

    Use them for anything that combines statistics, such as the ratio of two quantiles.

    Returns:
        An array with the dimensions `chain`, `draw`, `statistic` and, with `by`, one for the
        groups. For one `by` column that dimension has the column's name. For several it is
        `group`, with each column as a coordinate. `draw` holds the labels of the draws used.
    """
    law, splits = family_of(model).law, splits_components(model, by)
    statistics = choose_statistics(law, stats, quantiles, above, splits)
    estimand = Estimand.of(
        model,
        idata,
        by,
        statistics,
        ("chain", "draw", "statistic"),
        of=of,
        known_mean=known_mean,
        data=data,
        weights=weights,
        draws=draws,
        random_seed=random_seed,
    )
    labels, samples = estimand.labels, estimand.fitted.samples
    values = estimand.all_draws().transpose(2, 0, 1)
    values = values.reshape(*map(len, samples.values()), *values.shape[1:])
    coords: dict[Any, Any] = samples | {"statistic": [s.name for s in statistics]}
    dims, name = list(coords), family_of(model).response.name
    if labels.columns.empty:
        return xr.DataArray(values[..., 0], coords, dims, name)
    labels = labels.rename(columns=str)
    dim = labels.columns[0] if labels.shape[1] == 1 else "group_" if "group" in labels else "group"
    coords[dim] = group_names(labels)
    coords |= {column: (dim, labels[column].to_numpy()) for column in labels}
    return xr.DataArray(values, coords, [*dims, dim], name)
