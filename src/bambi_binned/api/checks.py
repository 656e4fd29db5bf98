"""Checks of a fit that need no other fit."""

from collections.abc import Mapping
from typing import Any, Literal

import bambi as bmb
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from bambi_binned.checks import comparison, cross_validation, predictive, prior_choice
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.statistic_names import Numbers, Stats, choose_statistics
from bambi_binned.estimates.target import Target
from bambi_binned.host.reading import read_spec


def ppc(
    model: bmb.Model,
    idata: xr.DataTree | None = None,
    by: By = None,
    *,
    data: pd.DataFrame | None = None,
    group: Literal["posterior", "prior"] = "posterior",
    cumulative: bool = False,
    pit: bool = False,
    draws: int | None = None,
    ci_prob: float = CI_PROB,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Compare the answers in each bin with those that the model predicts, and test its fit.

    The overall test also goes along each predictor and across each pair. If it rejects the model,
    the line above the table says where, and which term would mend it.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree, optional
        Its fit. The prior check needs none.
    by : str or list of str, optional
        Columns whose values define groups. One outside the formula shows whether it should be in.
    data : pandas.DataFrame, optional
        Held-out rows, with their answers, to check in place of the model's own.
    group : {"posterior", "prior"}
        "prior" checks what the priors predict, from new draws of them.
    cumulative : bool
        Count the answers in each bin or a lower one.
    pit : bool
        Count in deciles of the randomised probability integral transform, which are equally full
        under a right model. They are always used for answers that share no scale.
    draws : int, optional
        How many of the fit's draws make the table. By default 2,000, or 200 for very many rows.
    ci_prob : float
        The probability of the predictive intervals.
    random_seed : int, optional
        Makes the result repeatable.

    Returns
    -------
    pandas.DataFrame
        For each group and `bin`: the `observed` count, the `expected` one, the interval `lower` to
        `upper` of a new survey's count, and a two-sided `p_value`. Non-answers are left out, and
        survey weights have a mean of one. `Suppressed` counts cells, in ranges of counts.

        `attrs["p_value"]` is the overall test, and below 0.05 `attrs["misfit"]` says what is wrong.
        `attrs["tests"]` has its parts: "pooled" bins, each predictor ("age") and pair ("age:sex"),
        the "groups" of `by`, and for counts their dispersion ("pit") and published "totals".
        `attrs["group_p_values"]` tests each group by itself, in the table's order.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> table = bb.ppc(model, bb.fit(model, progressbar=False))
    """
    return predictive.ppc(
        read_spec(model, idata),
        idata,
        by,
        data=data,
        group=group,
        cumulative=cumulative,
        pit=pit,
        draws=draws,
        ci_prob=ci_prob,
        random_seed=random_seed,
    )


def loo(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    *,
    data: pd.DataFrame | None = None,
    pointwise: bool = True,
    random_seed: Any = None,
) -> ELPDDataLOO | pd.DataFrame:
    """Estimate how well the model predicts a respondent that it has not seen (PSIS-LOO).

    One person is left out at a time, also from a table of counts, where `az.loo` would leave out a
    whole row. Non-answers do not count. For `Suppressed` the unit is a cell, or all the hidden
    cells that one published total ties together. Survey weights scale each person's score, and
    `se` follows the sampling design.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    by : str or list of str, optional
        Columns whose values define groups, to show where the model predicts badly.
    data : pandas.DataFrame, optional
        Held-out rows, with their answers. They are scored directly, so `p` is 0.
    pointwise : bool
        Whether to list `elpd_i` and `pareto_k` for each respondent, up to 10 million of them.
    random_seed : int, optional
        For the effects of groups that are new in `data`.

    Returns
    -------
    arviz_stats.utils.ELPDDataLOO or pandas.DataFrame
        A higher `elpd` is better, `se` is its standard error, and `p` is the effective number of
        parameters. With `by`, a table with each group's `n` respondents, `elpd`, `se`, `p`,
        `elpd_per_answer` and largest `pareto_k`. Use `compare` for the error of a difference.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> table = bb.loo(model, bb.fit(model, progressbar=False), by="pay")
    """
    return cross_validation.loo(read_spec(model, idata), idata, by, data, pointwise, random_seed)


def compare(
    fits: Mapping[Any, tuple[bmb.Model, xr.DataTree]],
    *,
    data: pd.DataFrame | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Rank models of the same answers by leave-one-respondent-out cross-validation.

    Parameters
    ----------
    fits : dict
        `{name: (model, idata)}`. The models must have the same rows in the same order.
    data : pandas.DataFrame, optional
        Held-out rows to score in place of cross-validation.
    random_seed : int, optional
        For the effects of groups that are new in `data`.

    Returns
    -------
    pandas.DataFrame
        The table of `az.compare`, best first. A model is clearly worse than the best if its
        `elpd_diff` is below -4 and beyond twice its standard error `dse`. `weight` is its share in
        the best-predicting blend (stacking). `diag_diff` and `diag_elpd` flag unreliable rows.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> table = pd.DataFrame({"bin": ["0-5", "5-10", "10-20", "20+"], "n": [20, 35, 30, 15]})
    >>> fits = {}
    >>> for latent in ["lognormal", "gamma"]:
    ...     family = bb.Binned(table["bin"], latent)
    ...     model = bmb.Model("binned(bin, count=n) ~ 1", table, family=family)
    ...     fits[latent] = model, bb.fit(model, random_seed=1, progressbar=False)
    >>> ranking = bb.compare(fits)
    """
    is_pairs = isinstance(fits, Mapping) and all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in fits.values()
    )
    if not is_pairs or not fits:
        raise ValueError(
            'Pass each model with its fit, as in bb.compare({"lognormal": (model, idata), ...}).'
        )
    specs = {name: (read_spec(model, idata), idata) for name, (model, idata) in fits.items()}
    return comparison.compare(specs, data=data, random_seed=random_seed)


def prior_sensitivity(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    stats: Stats = None,
    *,
    quantiles: Numbers = None,
    above: Numbers = None,
    below: Numbers = None,
    data: pd.DataFrame | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Measure how much each estimate responds to the priors and to the data (power scaling).

    Only priors that are not themselves learned are scaled: that of a group term's standard
    deviation, say, but not the groups' own.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    by, stats, quantiles, above, below, data, random_seed : optional
        The groups and their statistics, as for `summarize`.

    Returns
    -------
    pandas.DataFrame
        One row for each `quantity`: the statistics, such as "median[coding]", and then the
        formulas' parameters, with three groups of a term. `prior` and `likelihood` are ArviZ's
        sensitivities. A `prior` above 0.05 means that the prior matters, and `diagnosis` then says
        whether it conflicts with the data or stands in for them. `estimate` is the posterior
        median, and `weaker_prior` and `stronger_prior` are the same with the priors to the power
        0.8 and 1.25.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> table = pd.DataFrame({"bin": ["0-5", "5-10", "10-20", "20+"], "n": [20, 35, 30, 15]})
    >>> family = bb.Binned(table["bin"], "lognormal")
    >>> model = bmb.Model("binned(bin, count=n) ~ 1", table, family=family)
    >>> idata = bb.fit(model, random_seed=1, progressbar=False)
    >>> responses = bb.prior_sensitivity(model, idata)
    """
    spec = read_spec(model, idata)
    return prior_choice.prior_sensitivity(
        spec,
        idata,
        Target(by, data=data, random_seed=random_seed),
        choose_statistics(spec, stats, quantiles, above, below, by),
        add_log_prior=model.compute_log_prior,
    )
