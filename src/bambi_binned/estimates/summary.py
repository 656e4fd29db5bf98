"""Statistics of the hidden quantity, in the user's units."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.estimand import Estimand, splits_components
from bambi_binned.estimates.groups import By, group_names
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.estimates.statistics import choose_statistics
from bambi_binned.spec import Spec

type Of = Literal["population", "sample"]
type Numbers = float | Sequence[float] | None


def summarize(
    spec: Spec,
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
    """The table of `bb.summarize`, which describes the arguments."""
    interval_ends(ci_prob)
    law, splits = spec.law, splits_components(spec, by)
    statistics = choose_statistics(law, stats, quantiles, above, splits)
    estimand = Estimand.of(
        spec,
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
    spec: Spec,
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
    """The array of `bb.statistic_draws`, which describes the arguments."""
    law, splits = spec.law, splits_components(spec, by)
    statistics = choose_statistics(law, stats, quantiles, above, splits)
    estimand = Estimand.of(
        spec,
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
    dims, name = list(coords), spec.response.name
    if labels.columns.empty:
        return xr.DataArray(values[..., 0], coords, dims, name)
    labels = labels.rename(columns=str)
    dim = labels.columns[0] if labels.shape[1] == 1 else "group_" if "group" in labels else "group"
    coords[dim] = group_names(labels)
    coords |= {column: (dim, labels[column].to_numpy()) for column in labels}
    return xr.DataArray(values, coords, [*dims, dim], name)
