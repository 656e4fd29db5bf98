"""The draws of statistics as a table of estimates, or as a labelled array."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.groups import group_names
from bambi_binned.estimates.intervals import (
    COLUMNS,
    RANK_COLUMNS,
    median_and_interval,
    rank_intervals,
)
from bambi_binned.estimates.references import estimand_of
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target
from bambi_binned.spec import Spec

RESERVED = ("statistic", *COLUMNS, "extrapolated", "respondents")


def summarize(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    ci_prob: float = CI_PROB,
    rank: bool = False,
    describe: Callable[..., Estimand] = estimand_of,
) -> pd.DataFrame:
    """The table of `bb.summarize`. `describe` finds the groups, as they are or adjusted."""
    interval_ends(ci_prob)
    estimand = describe(spec, idata, target, statistics, [*RESERVED, *RANK_COLUMNS * rank])
    names = pd.DataFrame({"statistic": [statistic.name for statistic in statistics]})
    return summary_table(estimand, names, ci_prob, rank)


def summary_table(
    estimand: Estimand, names: pd.DataFrame, ci_prob: float, rank: bool = False, means: bool = False
) -> pd.DataFrame:
    """A row for each group and statistic. `names` has the columns that tell the latter apart.

    With `means` the estimates are posterior means, which add up.
    """
    statistics = estimand.statistics
    labels = estimand.labels
    intervals = np.full((len(COLUMNS), len(statistics), len(labels)), np.nan)
    extrapolated = np.full((len(statistics), len(labels)), np.nan)
    integrates = np.array([statistic.integrates for statistic in statistics])
    is_probability = np.array([statistic.is_probability for statistic in statistics])
    undefined_is_high = np.array([x.undefined_is_high for x in statistics])[:, None, None]
    values = estimand.empty_draws() if rank else None
    for rows, measured in estimand.measure():
        if values is not None:
            values[:, rows] = measured.value
        intervals[:, :, rows] = median_and_interval(measured.value, ci_prob, undefined_is_high)
        if means:
            intervals[0][:, rows] = measured.value.mean(axis=-1)
        for number in np.flatnonzero(is_probability):
            intervals[:, number, rows] = measured.value[number].mean(axis=-1)
        # A quantile is extrapolated or not, so its mean is a probability.
        typical = np.mean(measured.extrapolated, axis=-1)
        typical[integrates] = np.median(np.asarray(measured.extrapolated)[integrates], axis=-1)
        extrapolated[:, rows] = typical
    columns = {**dict(zip(COLUMNS, intervals, strict=True)), "extrapolated": extrapolated}
    if values is not None:
        values[is_probability] = np.nan
        columns |= dict(zip(RANK_COLUMNS, rank_intervals(values, ci_prob), strict=True))
    table = labels.merge(names, how="cross").assign(
        **{name: x.T.ravel() for name, x in columns.items()}
    )
    table["respondents"] = estimand.respondents.repeat(len(statistics))
    table.attrs = estimand.attrs(ci_prob)
    return table


def statistic_draws(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    describe: Callable[..., Estimand] = estimand_of,
) -> xr.DataArray:
    """The array of `bb.statistic_draws`."""
    estimand = describe(spec, idata, target, statistics, ("chain", "draw", "statistic"))
    samples = estimand.fitted.samples
    values = estimand.all_draws().transpose(2, 0, 1)
    values = values.reshape(*map(len, samples.values()), *values.shape[1:])
    coords: dict[str, object] = {**samples, "statistic": [x.name for x in statistics]}
    dims = list(coords)
    if estimand.labels.columns.empty:
        return xr.DataArray(values[..., 0], coords, dims, spec.response.name)
    labels = estimand.labels.rename(columns=str)
    dim = "group_" if "group" in labels else "group"
    if labels.shape[1] == 1:
        dim = labels.columns[0]
    coords[dim] = group_names(labels)
    coords |= {column: (dim, labels[column].to_numpy()) for column in labels}
    return xr.DataArray(values, coords, [*dims, dim], spec.response.name)
