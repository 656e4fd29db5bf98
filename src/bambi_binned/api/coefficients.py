"""The regression table."""

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.checks.misfit import report_wrong_formula
from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.respondents import counted_answers
from bambi_binned.estimates.target import Seed
from bambi_binned.host.reading import read_spec
from bambi_binned.regression.coefficients import coefficient_table


def coefficients(
    model: bmb.Model,
    idata: xr.DataTree,
    *,
    ratios: bool = True,
    data: pd.DataFrame | None = None,
    ci_prob: float = CI_PROB,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """A regression table: the effects, the groups' standard deviations and the variance explained.

    Under the default family an effect is what a regression on the hidden values, or their logs,
    would find: one on the mean, or on the geometric mean. Its interval allows for the shape.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    ratios : bool
        False gives each "coefficient" as it is in the posterior.
    data : pandas.DataFrame, optional
        Other rows over which to average the effects and divide the variance.
    ci_prob : float
        The probability of the equal-tailed intervals.
    random_seed : int or numpy.random.Generator, optional
        For the effects of groups that are new in `data`.

    Returns
    -------
    pandas.DataFrame
        The `parameter`, `term` and `statistic`, and the posterior median `estimate` with `lower`
        and `upper`. An effect also has `prob_greater`, the probability that it is upwards, and the
        `quantity` that it is an effect on.

        An effect is a "ratio" on a logarithmic axis, an "odds ratio" on a logit one, and otherwise
        a "difference". An intercept is the "baseline", in its quantity's units. A parameter with
        no formula has a "value". The rest are on the axis: each group term's "sd"; the "share of
        variance" of the predictors, each grouping and the residual; and the "variance explained"
        (R²) by the predictors and these very groups. Counts have no residual and no R².

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> scale = ["Under 20", "20-50", "50 or more"]
    >>> rows = pd.DataFrame({"pay": scale * 2, "n": [30, 50, 20, 15, 45, 40]})
    >>> rows["site"] = ["north"] * 3 + ["south"] * 3
    >>> model = bmb.Model("binned(pay, count=n) ~ site", rows, family=bb.Binned(scale))
    >>> table = bb.coefficients(model, bb.fit(model, progressbar=False))
    """
    interval_ends(ci_prob)
    spec = read_spec(model, idata)
    fitted = Fit.of(spec, idata, data, random_seed=random_seed)
    answers = counted_answers(spec, data, None, needs_answers=False)
    people = np.bincount(fitted.design.pattern[answers.row], answers.mass, fitted.design.patterns)
    table = coefficient_table(fitted, people, ratios, ci_prob)
    report_wrong_formula(spec, idata)
    return table
