"""The draws of statistics as a table of estimates, or as a labelled array."""

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates import ranks
from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.exposure import has_exposure
from bambi_binned.estimates.groups import group_names
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target
from bambi_binned.spec import Spec


def summarize(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    ci_prob: float = CI_PROB,
    rank: bool = False,
) -> pd.DataFrame:
    """The table of `bb.summarize`."""
    interval_ends(ci_prob)
    reserved = "statistic", *COLUMNS, "extrapolated", *(ranks.COLUMNS if rank else ())
    estimand = Estimand.of(spec, idata, target, statistics, reserved)
    table = summary_table(estimand, ci_prob, rank)
    names = [statistic.name for statistic in statistics]
    table.insert(estimand.labels.shape[1], "statistic", names * len(estimand.labels))
    return table


def summary_table(estimand: Estimand, ci_prob: float, rank: bool = False) -> pd.DataFrame:
    """The labels, `COLUMNS` and `extrapolated` for each group and, within it, each statistic."""
    statistics = estimand.statistics
    labels = estimand.labels
    intervals = np.full((len(COLUMNS), len(statistics), len(labels)), np.nan)
    extrapolated = np.full((len(statistics), len(labels)), np.nan)
    integrates = np.array([statistic.integrates for statistic in statistics])
    undefined_is_high = np.array([x.undefined_is_high for x in statistics])[:, None, None]
    values = estimand.empty_draws() if rank else None
    for rows, measured in estimand.measure():
        if values is not None:
            values[:, rows] = measured.value
        intervals[:, :, rows] = median_and_interval(measured.value, ci_prob, undefined_is_high)
        # A quantile is extrapolated or not, so its mean is a probability.
        typical = np.mean(measured.extrapolated, axis=-1)
        typical[integrates] = np.median(np.asarray(measured.extrapolated)[integrates], axis=-1)
        extrapolated[:, rows] = typical
    table = labels.loc[labels.index.repeat(len(statistics))].reset_index(drop=True)
    for name, column in zip(COLUMNS, intervals, strict=True):
        table[name] = column.T.ravel()
    table["extrapolated"] = extrapolated.T.ravel()
    if values is not None:
        for name, column in zip(ranks.COLUMNS, ranks.rank_intervals(values, ci_prob), strict=True):
            table[name] = column.T.ravel()
    response = estimand.fitted.spec.response
    table.attrs = {
        "draws": estimand.fitted.size,
        "ci_prob": ci_prob,
        "unit": response.unit,
        "axis": response.law.latent.axis.kind,
        "standardized": estimand.is_standardised,
    }
    if response.law.latent.is_count:
        per = next((statistic.per for statistic in statistics if statistic.per), 1.0)
        exposure = "offset" if has_exposure(estimand.fitted.spec) else None
        exposure = "trials" if response.law.latent.shape.has_trials else exposure
        table.attrs |= {"per": per, "exposure": exposure}
    return table


def statistic_draws(
    spec: Spec, idata: xr.DataTree, target: Target, statistics: list[Statistic]
) -> xr.DataArray:
    """The array of `bb.statistic_draws`."""
    estimand = Estimand.of(spec, idata, target, statistics, ("chain", "draw", "statistic"))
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
