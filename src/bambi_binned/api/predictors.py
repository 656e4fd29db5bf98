"""What a predictor does to a statistic, in the user's units."""

from collections.abc import Hashable, Sequence
from typing import Literal

import bambi as bmb
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bambi_binned.checks.misfit import report_wrong_formula
from bambi_binned.estimates.arguments import CI_PROB, listed
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.respondents import RowValues
from bambi_binned.estimates.standard import Standard
from bambi_binned.estimates.statistic_names import Numbers, Stats, choose_statistics
from bambi_binned.estimates.target import Seed, Target
from bambi_binned.host.reading import read_spec
from bambi_binned.regression.curve import curve as curve_table
from bambi_binned.regression.slopes import slopes as slope_table


def curve(
    model: bmb.Model,
    idata: xr.DataTree,
    predictor: Hashable,
    by: By = None,
    stats: Stats = None,
    *,
    values: ArrayLike | None = None,
    adjust: bool = False,
    quantiles: Numbers = None,
    above: Numbers = None,
    below: Numbers = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    divide_by: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Estimate statistics along a numeric, date or ordered predictor.

    Each point is the statistic of a group if all its people had that value of the predictor, and
    kept their other predictors.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    predictor : str
        A column that the formulas use.
    by : str or list of str, optional
        Columns whose groups each get a curve.
    stats : str or list, optional
        Statistics as in `summarize`, such as "median" (the default), "gini" or "above 60".
    values : array_like, optional
        Where to estimate. By default the predictor's levels, or about 25 of its values.
    adjust : bool
        Give every group the same mix of the other predictors, that of all the rows.
    quantiles, above, below, data, weights, divide_by, standardize, per, ci_prob, draws, random_seed
        As in `summarize`.

    Returns
    -------
    pandas.DataFrame
        The `by` columns, the predictor, `statistic`, `estimate`, `lower`, `upper` and
        `extrapolated`. `observed` is the statistic of the group's respondents whose value is
        nearest to this one, with their predictors as they are (`of="sample"`), and `n` is how many
        they are.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> scale = ["Under 20", "20-50", "50 or more"]
    >>> rows = pd.DataFrame({"pay": scale * 2, "n": [30, 50, 20, 15, 45, 40]})
    >>> rows["age"] = [30] * 3 + [50] * 3
    >>> model = bmb.Model("binned(pay, count=n) ~ age", rows, family=bb.Binned(scale))
    >>> table = bb.curve(model, bb.fit(model, progressbar=False), "age", values=[30, 40, 50])
    """
    spec = read_spec(model, idata)
    statistics = choose_statistics(spec, stats, quantiles, above, below, by, per)
    target = Target(
        by,
        data=data,
        weights=weights,
        draws=draws,
        random_seed=random_seed,
        standardize=standardize,
        divide_by=divide_by,
    )
    table = curve_table(spec, idata, target, statistics, predictor, values, adjust, ci_prob)
    report_wrong_formula(spec, idata, [] if adjust or data is not None else [predictor])
    return table


def slopes(
    model: bmb.Model,
    idata: xr.DataTree,
    predictor: Hashable | Sequence[Hashable] = None,
    by: By = None,
    stats: Stats = None,
    *,
    kind: Literal["difference", "ratio"] = "difference",
    quantiles: Numbers = None,
    above: Numbers = None,
    below: Numbers = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    divide_by: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Estimate the change in a group's statistic when a predictor rises by one unit for everyone.

    It is the rate of change at each person's own value, through every term that holds the
    predictor. For a mean or a share that is the average marginal effect.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    predictor : str or list of str, optional
        Numeric columns that the formulas use. By default all of them. The unit of a date is a day.
    by : str or list of str, optional
        Columns whose groups each get a slope.
    stats : str or list, optional
        Statistics as in `summarize`. By default the median, or for whole numbers the mean.
    kind : {"difference", "ratio"}
        "ratio" gives the factor by which the statistic grows.
    quantiles, above, below, data, weights, divide_by, standardize, per, ci_prob, draws, random_seed
        As in `summarize`.

    Returns
    -------
    pandas.DataFrame
        One row for each predictor, group and statistic: the `by` columns, `predictor`, `statistic`,
        `estimate`, `lower`, `upper`, and `prob_greater`, the probability that it rises.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> scale = ["Under 20", "20-50", "50 or more"]
    >>> rows = pd.DataFrame({"pay": scale * 2, "n": [30, 50, 20, 15, 45, 40]})
    >>> rows["age"] = [30] * 3 + [50] * 3
    >>> model = bmb.Model("binned(pay, count=n) ~ age", rows, family=bb.Binned(scale))
    >>> table = bb.slopes(model, bb.fit(model, progressbar=False), "age", above=50)
    """
    spec = read_spec(model, idata)
    if stats is None and spec.response.whole:
        stats = "mean"  # The median of whole numbers moves only in jumps.
    statistics = choose_statistics(spec, stats, quantiles, above, below, by, per)
    target = Target(
        by,
        data=data,
        weights=weights,
        draws=draws,
        random_seed=random_seed,
        standardize=standardize,
        divide_by=divide_by,
    )
    table = slope_table(spec, idata, target, statistics, listed(predictor), kind, ci_prob)
    report_wrong_formula(spec, idata, set(table["predictor"]) if data is None else [])
    return table
