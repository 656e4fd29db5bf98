"""Statistics of the hidden quantity, and contrasts between groups."""

from collections.abc import Mapping
from typing import Literal

import bambi as bmb
import pandas as pd
import xarray as xr

from bambi_binned.estimates import contrasts, summary
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.respondents import RowValues
from bambi_binned.estimates.standard import Standard
from bambi_binned.estimates.statistic_names import Numbers, Stat, Stats, choose_statistics
from bambi_binned.estimates.target import KnownMean, Of, Seed, Target
from bambi_binned.host.reading import read_spec
from bambi_binned.regression.scenarios import with_same_mix


def summarize(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    stats: Stats = None,
    *,
    quantiles: Numbers = None,
    above: Numbers = None,
    below: Numbers = None,
    of: Of = "population",
    known_mean: KnownMean | None = None,
    bin_means: RowValues | Mapping[str, float] | None = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    rank: bool = False,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Estimate statistics of the hidden quantity, overall or by group.

    A group's distribution is the mixture over its rows, weighted by their counts and survey
    weights, so its median is that of everyone in it. Rows with a non-answer count too.

    Args:
        model: A model with one of this package's families.
        idata: Its fit.
        by: Columns that form the groups, in the formula or not. For a mixture, "component" splits
            each group into its components, from 1 (the lowest) up, and adds their `share`.
        stats: Any of "median" (the default), "mean", "sd", "gini", "theil" and "total", and with
            any numbers "q90", "p90/p10", "top 10%", "bottom 40%", "below 60% of median" and "mean
            up to 100". For counts also "rate", the group's expected count over its exposure, which
            is its trials or its sum of exp(offset). It is their default, or "mean" if they have no
            exposure. A function of your own gets the distribution, with the methods
            `quantile(p)`, `cdf(x)`, `sf(x)`, `mean()` and `partial_mean(x)`; a dict names it.
        quantiles: Probabilities. The row for 0.9 is called "q90".
        above: Thresholds, for the share of people above each. The row is called "above 60".
        below: The same for the share below. Neither counts those exactly at the threshold.
        of: "population" is everyone from whom these groups were sampled. "sample" is the values
            of these very respondents, whose bins are known.
        known_mean: A published mean, `{group: mean}`, or a column with the mean of each row's
            group. Values move within their bins until it is met, most of all in an open top bin. If
            the bins allow no such mean, all values are rescaled or shifted, with a warning.
        bin_means: A column with the published mean of each row's bin, or `{label: mean}`. Values
            move within each bin until its mean is met. NaN leaves a bin as it is.
        data: Other rows to describe, such as a census table. Each group of a `(1|group)` term that
            the model has not seen gets its own draw from the population of groups.
        weights: A column, or a value for each row, saying how many people the row stands for. It
            takes the place of counts and survey weights, and in a rate that of the exposure.
        standardize: `{column: {level: weight}}` gives every group this mix of the levels, as in an
            age-standardised rate.
        per: The exposure that a rate is for, such as 100_000.
        rank: Add each group's `rank`, 1 for the highest, with `rank_lower` and `rank_upper`.
        ci_prob: The probability of the equal-tailed intervals.
        draws: The most posterior draws to use. By default all of them, unless that would take
            more than a few seconds: then evenly spaced ones, and at least 100.
        random_seed: Makes the draws for new groups repeatable. All else is repeatable without it.

    Returns:
        One row for each group and statistic: the `by` columns, `statistic`, the posterior median
        `estimate`, the interval `lower` to `upper`, and `extrapolated`. That is how much of the
        statistic, from 0 to 1, rests on what lies outside the group's stated edges, where the
        answers say nothing of the shape. A moment that does not exist is inf, or NaN if it has no
        limit. `attrs` holds `draws`, `ci_prob`, the `unit`, the family's `axis`, `standardized`,
        and for counts `per` and the kind of `exposure`.

    Examples:
        >>> import bambi as bmb, bambi_binned as bb, pandas as pd
        >>> scale = ["Under 10", "10-20", "20-40", "40 or more"]
        >>> table = pd.DataFrame({"bin": scale, "n": [20, 45, 25, 10]})
        >>> model = bmb.Model("binned(bin, count=n) ~ 1", table, family=bb.Binned(scale))
        >>> idata = bb.fit(model, random_seed=1, progressbar=False)
        >>> bb.summarize(model, idata, stats=["median", "p90/p10"], above=20).statistic.tolist()
        ['median', 'p90/p10', 'above 20']
    """
    spec = read_spec(model, idata)
    statistics = choose_statistics(spec, stats, quantiles, above, below, by, per)
    target = Target(
        by, of, known_mean, bin_means, data, weights, draws, random_seed, standardize=standardize
    )
    return summary.summarize(spec, idata, target, statistics, ci_prob, rank)


def statistic_draws(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    stats: Stats = None,
    *,
    quantiles: Numbers = None,
    above: Numbers = None,
    below: Numbers = None,
    of: Of = "population",
    known_mean: KnownMean | None = None,
    bin_means: RowValues | Mapping[str, float] | None = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    draws: int | None = None,
    random_seed: Seed = None,
) -> xr.DataArray:
    """The posterior draws behind `summarize`, which describes the arguments.

    Use them for anything that combines statistics, such as the ratio of two quantiles.

    Returns:
        An array with the dimensions `chain`, `draw`, `statistic` and, with `by`, one for the
        groups. For one `by` column that dimension has the column's name. For several it is
        `group`, with each column as a coordinate. `draw` holds the labels of the draws used.

    Examples:
        >>> import bambi as bmb, bambi_binned as bb, pandas as pd
        >>> scale = ["Under 10", "10-20", "20-40", "40 or more"]
        >>> table = pd.DataFrame({"bin": scale, "n": [20, 45, 25, 10]})
        >>> model = bmb.Model("binned(bin, count=n) ~ 1", table, family=bb.Binned(scale))
        >>> idata = bb.fit(model, random_seed=1, progressbar=False)
        >>> draws = bb.statistic_draws(model, idata, stats=["mean", "median"])
        >>> skew = draws.sel(statistic="mean") - draws.sel(statistic="median")
    """
    spec = read_spec(model, idata)
    statistics = choose_statistics(spec, stats, quantiles, above, below, by, per)
    target = Target(
        by, of, known_mean, bin_means, data, weights, draws, random_seed, standardize=standardize
    )
    return summary.statistic_draws(spec, idata, target, statistics)


def contrast(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By,
    stat: Stat | None = None,
    kind: Literal["ratio", "difference"] = "ratio",
    *,
    reference: object = None,
    adjust: bool = False,
    of: Of = "population",
    known_mean: KnownMean | None = None,
    bin_means: RowValues | Mapping[str, float] | None = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Compare a statistic between groups, draw by draw.

    Arguments not listed here are those of `summarize`.

    Args:
        by: Columns that form the groups.
        stat: One statistic by its name in `summarize`, such as "mean", "q90" or "above 60". The
            default is "median", or "rate" for counts.
        kind: "ratio" or "difference".
        reference: One group to compare every other with: a value of the `by` column, or a tuple
            for several columns. By default each group is compared with every later one.
        adjust: Compare the groups at the same mix of the other predictors, by putting everyone
            into each group in turn. By default each group has its own mix.

    Returns:
        One row for each pair. The `by` columns name the first group, and the same with the suffix
        `_versus` the second. `estimate`, `lower` and `upper` describe the first over (or minus)
        the second, and `prob_greater` is the probability that the first is greater.

    Examples:
        >>> import bambi as bmb, bambi_binned as bb, pandas as pd
        >>> scale = ["Under 10", "10-20", "20-40", "40 or more"]
        >>> table = pd.DataFrame({"site": ["a"] * 4 + ["b"] * 4, "bin": scale * 2})
        >>> table["n"] = [20, 45, 25, 10, 10, 30, 40, 20]
        >>> model = bmb.Model("binned(bin, count=n) ~ site", table, family=bb.Binned(scale))
        >>> idata = bb.fit(model, random_seed=1, progressbar=False)
        >>> ratios = bb.contrast(model, idata, by="site", reference="a")
    """
    if pd.api.types.is_list_like(stat):
        raise ValueError(f"`stat` takes one statistic, not {stat!r}. Call contrast once for each.")
    spec = read_spec(model, idata)
    statistic = choose_statistics(spec, stat, by=by, per=per)[0]
    target = Target(
        by, of, known_mean, bin_means, data, weights, draws, random_seed, standardize=standardize
    )
    describe = with_same_mix if adjust else Estimand.of
    return contrasts.contrast(spec, idata, target, statistic, kind, reference, ci_prob, describe)
