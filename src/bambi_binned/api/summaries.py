"""Statistics of the hidden quantity, and contrasts between groups."""

from collections.abc import Sequence
from typing import Any, Literal

import bambi as bmb
import pandas as pd
import xarray as xr

from bambi_binned.estimates import contrasts, summary
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.summary import Numbers, Of
from bambi_binned.host.reading import read_spec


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
    return summary.summarize(
        read_spec(model),
        idata,
        by,
        stats,
        quantiles=quantiles,
        above=above,
        of=of,
        known_mean=known_mean,
        data=data,
        weights=weights,
        ci_prob=ci_prob,
        draws=draws,
        random_seed=random_seed,
    )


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
    return summary.statistic_draws(
        read_spec(model),
        idata,
        by,
        stats,
        quantiles=quantiles,
        above=above,
        of=of,
        known_mean=known_mean,
        data=data,
        weights=weights,
        draws=draws,
        random_seed=random_seed,
    )


def contrast(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By,
    stat: str | float | None = None,
    kind: Literal["ratio", "difference"] = "ratio",
    *,
    reference: Any = None,
    of: Of = "population",
    known_mean: Any = None,
    data: pd.DataFrame | None = None,
    weights: Any = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Compare a statistic between groups, draw by draw.

    Groups are compared as they are, with their own mix of the other predictors. To hold those
    equal, pass `data` in which every group has the same mix. Arguments not listed here are those
    of `summarize`.

    Args:
        by: Columns that form the groups.
        stat: One statistic by its name in `summarize`, such as "mean", "q90" or "above 60". The
            default is "median", or "rate" for counts.
        kind: "ratio" or "difference".
        reference: One group to compare every other with: a value of the `by` column, or a tuple
            for several columns. By default each group is compared with every later one.

    Returns:
        One row for each pair. The `by` columns name the first group, and the same with the suffix
        `_versus` the second. `estimate`, `lower` and `upper` describe the first over (or minus)
        the second, and `prob_greater` is the probability that the first is greater.
    """
    return contrasts.contrast(
        read_spec(model),
        idata,
        by,
        stat,
        kind,
        reference=reference,
        of=of,
        known_mean=known_mean,
        data=data,
        weights=weights,
        ci_prob=ci_prob,
        draws=draws,
        random_seed=random_seed,
    )
