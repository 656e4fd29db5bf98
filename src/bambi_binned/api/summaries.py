"""Statistics of the hidden quantity, and contrasts between groups."""

from collections.abc import Mapping
from typing import Literal

import bambi as bmb
import pandas as pd
import xarray as xr

from bambi_binned.checks.latent_choice import with_family_range
from bambi_binned.checks.misfit import report_for_other_rows
from bambi_binned.estimates import summary
from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.references import estimand_of
from bambi_binned.estimates.respondents import RowValues
from bambi_binned.estimates.standard import Standard
from bambi_binned.estimates.statistic_names import Numbers, Stats, choose_statistics
from bambi_binned.estimates.target import KnownMean, Of, Seed, Target, splits_components
from bambi_binned.host.reading import read_spec
from bambi_binned.regression import contrasts
from bambi_binned.regression.scenarios import with_same_mix
from bambi_binned.spec import Spec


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
    divide_by: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    rank: bool = False,
    adjust: bool = False,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Estimate statistics of the hidden quantity, overall or by group.

    A group's distribution is the mixture over its rows, weighted by their counts and survey
    weights, so its median is that of everyone in it. Rows with a non-answer count too.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    by : str or list of str, optional
        Columns that form the groups, in the formula or not. For a mixture, "component" splits each
        group into its components, from 1 (the lowest) up, and adds their `share`.
    stats : str, callable, list or dict, optional
        Any of "median" (the default), "mean", "sd", "gini", "theil" and "total", and with any
        numbers "q90", "p90/p10", "above 60", "top 10%", "bottom 40%" and "mean up to 100".
        "below 60% of overall median" is a poverty rate. In its place write "of own median" for
        each group's own line, or "of median by year" for one in each level of a column; the mean
        serves as well. "gap below 60" or "gap below 60% of ..." is the poverty gap: everyone's
        mean shortfall, as a share of the line.
        For counts also "rate", the group's count over its exposure, which is its trials or its sum
        of exp(offset). It is their default, or "mean" if they have no exposure. "smr" is the count
        over that expected at the rates of all the rows, within the columns in `standardize`.
        A function of your own gets the distribution, with the methods `quantile(p)`, `cdf(x)`,
        `sf(x)`, `mean()` and `partial_mean(x)`; a dict names it.
    quantiles : float or list of float, optional
        Probabilities. The row for 0.9 is called "q90".
    above, below : float or list of float, optional
        Thresholds, for the share of people above or below each. Neither counts those exactly at
        the threshold. The row is called "above 60". Beside `per` or "smr" it is instead the
        probability that the group's rate or ratio is above the value, or above "overall".
    of : {"population", "sample"}
        "population" is everyone from whom these groups were sampled. "sample" is the values of
        these very respondents, whose bins are known.
    known_mean : float, dict or str, optional
        A published mean, `{group: mean}`, or a column with the mean of each row's group. Values
        move within their bins until it is met, most of all in an open top bin. If the bins allow
        no such mean, all values are rescaled or shifted, with a warning.
    bin_means : str or dict, optional
        A column with the published mean of each row's bin, or `{label: mean}`. Values move within
        each bin until its mean is met. NaN leaves a bin as it is.
    data : pandas.DataFrame, optional
        Other rows to describe, such as a census table. Each group of a `(1|group)` term that the
        model has not seen gets its own draw from the population of groups.
    weights : str or array_like, optional
        How many people each row stands for, in place of its count or survey weight, and in a rate
        of its exposure. The bins of a long table may instead all give the whole table's number.
    divide_by : str or array_like, optional
        A positive number for each row, by which its value is divided first: an equivalence scale,
        a price index, or its own poverty line, for the statistic "below 1".
    standardize : dict or list of str, optional
        `{column: {level: weight}}` gives every group this mix of the levels, as in an
        age-standardised rate. For "smr", a list of columns, which changes no other statistic.
    per : float, optional
        The exposure that a rate is for, such as 100_000.
    rank : bool
        Add each group's `rank`, 1 for the highest, with `rank_lower` and `rank_upper`.
    adjust : bool
        Give every group the same mix of the other predictors, by putting everyone into each group
        in turn. A team keeps its department, and a department its teams.
    ci_prob : float
        The probability of the equal-tailed intervals.
    draws : int, optional
        The most of the fit's draws to use, evenly spaced. By default all of them for a few
        distinct rows, falling to 400 for hundreds and to 100 for 80,000.
    random_seed : int, optional
        Makes the draws for new groups repeatable. All else is repeatable without it.

    Returns
    -------
    pandas.DataFrame
        One row for each group and statistic: the `by` columns, `statistic`, the posterior median
        `estimate`, the interval `lower` to `upper`, `extrapolated`, and last the number of
        `respondents` who gave an answer. `extrapolated` is how much of the statistic, from 0 to 1,
        rests on what lies outside the group's stated edges, or inside a wide bin that holds most
        of the answers. A mixture's components also get `family_lower` and `family_upper`, which
        span the intervals under this family and two others. A moment that does not exist is inf,
        or NaN if it has no limit. `attrs` holds `draws`, `ci_prob`, the `unit`, the family's
        `axis`, `standardized`, and for counts `per` and the kind of `exposure`.

    Examples
    --------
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
        by, of, known_mean, bin_means, data, weights, draws, random_seed, standardize, divide_by
    )
    describe = with_same_mix if adjust else estimand_of

    def table_of(spec: Spec, idata: xr.DataTree) -> pd.DataFrame:
        return summary.summarize(spec, idata, target, statistics, ci_prob, rank, describe)

    is_split = splits_components(spec.law, by)
    table = with_family_range(spec, idata, table_of) if is_split else table_of(spec, idata)
    report_for_other_rows(spec, idata, data, adjust)
    return table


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
    divide_by: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    adjust: bool = False,
    draws: int | None = None,
    random_seed: Seed = None,
) -> xr.DataArray:
    """The posterior draws behind `summarize`, which takes the same arguments.

    Use them for anything that combines statistics, such as the ratio of two quantiles. A draw
    with one label is the same in every call.

    Returns
    -------
    xarray.DataArray
        With the dimensions `chain`, `draw`, `statistic` and, with `by`, one for the groups. For
        one `by` column that dimension has the column's name. For several it is `group`, with each
        column as a coordinate. `draw` holds the labels of the draws used.

    Examples
    --------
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
        by, of, known_mean, bin_means, data, weights, draws, random_seed, standardize, divide_by
    )
    describe = with_same_mix if adjust else estimand_of
    values = summary.statistic_draws(spec, idata, target, statistics, describe)
    report_for_other_rows(spec, idata, data, adjust)
    return values


def contrast(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By,
    stats: Stats = None,
    kind: Literal["ratio", "difference"] = "ratio",
    *,
    reference: object = None,
    within: By = None,
    adjust: bool = False,
    stat: Stats = None,
    quantiles: Numbers = None,
    above: Numbers = None,
    below: Numbers = None,
    of: Of = "population",
    known_mean: KnownMean | None = None,
    bin_means: RowValues | Mapping[str, float] | None = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    divide_by: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Compare statistics between groups, draw by draw.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    by : str or list of str
        Columns that form the groups.
    stats : str or list, optional
        Statistics as in `summarize`, such as "mean", "q90" or "above 60". The default is "median",
        or "rate" for counts.
    kind : {"ratio", "difference"}
        How to compare them.
    reference : optional
        One group to compare every other with: a value of the `by` column, or a tuple for several
        columns. "overall" compares each group with everyone, as they are. By default each group is
        compared with every later one.
    within : str or list of str, optional
        Columns in each of whose levels the groups are compared apart.
    adjust : bool
        Compare the groups at the same mix of the other predictors, by putting everyone (in a level
        of `within`) into each group in turn. By default each group has its own mix.
    stat
        Another name for `stats`.
    quantiles, above, below, of, known_mean, bin_means, data, weights, divide_by, standardize, per
        As in `summarize`.
    ci_prob, draws, random_seed
        As in `summarize`.

    Returns
    -------
    pandas.DataFrame
        One row for each pair and `statistic`. The `by` columns name the first group, and the same
        with the suffix `_versus` the second. `estimate`, `lower` and `upper` describe the first
        over (or minus) the second, and `prob_greater` is the probability that the first is greater.
        Against "overall", the last column is the group's number of `respondents`. Groups that are
        equal only because the model cannot tell them apart get no interval, and a warning.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> scale = ["Under 10", "10-20", "20-40", "40 or more"]
    >>> table = pd.DataFrame({"site": ["a"] * 4 + ["b"] * 4, "bin": scale * 2})
    >>> table["n"] = [20, 45, 25, 10, 10, 30, 40, 20]
    >>> model = bmb.Model("binned(bin, count=n) ~ site", table, family=bb.Binned(scale))
    >>> idata = bb.fit(model, random_seed=1, progressbar=False)
    >>> ratios = bb.contrast(model, idata, by="site", reference="a")
    """
    interval_ends(ci_prob)
    contrasts.require_kind(kind)
    if stat is not None and stats is not None:
        raise ValueError("`stat` is another name for `stats`. Give one of them.")
    spec = read_spec(model, idata)
    wanted = stats if stat is None else stat
    statistics = choose_statistics(spec, wanted, quantiles, above, below, by, per, share=False)
    target = Target(
        by, of, known_mean, bin_means, data, weights, draws, random_seed, standardize, divide_by
    )
    table = contrasts.contrast(
        spec, idata, target, statistics, kind, reference, within, adjust, ci_prob
    )
    report_for_other_rows(spec, idata, data, adjust)
    return table
