"""What can be said of each respondent."""

from typing import Any

import bambi as bmb
import pandas as pd
import xarray as xr

from bambi_binned.checks.misfit import report_for_other_rows
from bambi_binned.estimates import imputation
from bambi_binned.estimates.groups import By
from bambi_binned.host.reading import read_spec


def impute(
    model: bmb.Model,
    idata: xr.DataTree,
    draws: int = 20,
    *,
    by: By = None,
    data: pd.DataFrame | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Draw plausible values of the hidden quantity, given each answer and its predictors.

    Every value lies in its respondent's bin, and an open end bin takes in the tail. A non-answer
    gets a value from the predictors alone. Counts keep to their ranges, to the probabilities of
    random rounding, and to published totals. Some publishers forbid releasing such counts.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    draws : int
        How many completed columns to make, each from a posterior draw of its own.
    by : str or list of str, optional
        Columns whose groups you will compare. They are copied in front of the values, which then
        agree with `summarize(by=..., of="sample")` even for a column that the formula lacks.
    data : pandas.DataFrame, optional
        Other rows. Without the columns of the response they count as non-answers.
    random_seed : int, optional
        Makes the result repeatable.

    Returns
    -------
    pandas.DataFrame
        The columns `draw_1`, `draw_2`, ..., with the index of the data. Run your analysis on each
        column and pool the results. A row that counts several people is repeated for each.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> bb.impute(model, bb.fit(model, progressbar=False), draws=5).shape
    (100, 5)
    """
    spec = read_spec(model, idata)
    table = imputation.impute(spec, idata, draws, by=by, data=data, random_seed=random_seed)
    report_for_other_rows(spec, idata, data)
    return table


def membership(
    model: bmb.Model,
    idata: xr.DataTree,
    *,
    by: By = None,
    data: pd.DataFrame | None = None,
    ci_prob: float | None = None,
    draws: int | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Each respondent's probability of each component, given their answer and predictors.

    A non-answer, or an answer of exactly zero, has the shares that its predictors imply.

    Parameters
    ----------
    model : bambi.Model
        A model with the family `BinnedMixture`.
    idata : xarray.DataTree
        Its fit.
    by : str or list of str, optional
        Columns of the data to copy in front of the probabilities.
    data : pandas.DataFrame, optional
        Other rows. Without the columns of the response they count as non-answers.
    ci_prob : float, optional
        Add intervals of this probability, as `component_1_lower` and so on.
    draws : int, optional
        The most of the fit's draws to average over.
    random_seed : int, optional
        Makes the draws for new groups repeatable.

    Returns
    -------
    pandas.DataFrame
        The columns `component_1` (the lowest), `component_2`, ..., which add up to 1, with the
        index of the data. A wide table gets a row for each of its cells, and the index a last
        level, `bin`.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> scale = ["Under 10", "10-20", "20-40", "40-80", "80-160", "160 or more"]
    >>> rows = pd.DataFrame({"pay": scale, "n": [120, 300, 90, 110, 280, 100]})
    >>> family = bb.BinnedMixture(scale, shared_sigma=True)
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=family)
    >>> table = bb.membership(model, bb.fit(model, progressbar=False), ci_prob=0.9)
    """
    return imputation.membership(
        read_spec(model, idata),
        idata,
        by=by,
        data=data,
        ci_prob=ci_prob,
        draws=draws,
        random_seed=random_seed,
    )
