"""Checks of a fit that need no other fit."""

from collections.abc import Mapping
from typing import Any, Literal

import bambi as bmb
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from bambi_binned.checks import (
    comparison,
    cross_validation,
    predictive,
    prior_choice,
)
from bambi_binned.checks.group_scores import loo_by_group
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
    """Compare the number of answers in each bin with the number that the model predicts.

    Non-answers are left out. With `interval()`, a group whose rows share one scale is counted in
    its bins, and any other in deciles of the randomised probability integral transform (PIT),
    which are equally full under a right model. For `Suppressed`, the bins are ranges of counts,
    the hidden ones among them, and what is counted is cells.

    Args:
        model: A model with one of this package's families.
        idata: Its fit. The prior check needs none.
        by: Columns that split the check. One that is not in the formula shows whether it should be.
        data: Held-out rows, with their answers, to check in place of the model's own.
        group: "prior" checks what the priors predict, from new draws of them.
        cumulative: Count the answers in each bin or a lower one.
        pit: Use the PIT's deciles even where there are bins.
        draws: How many draws to use. By default 2,000, falling to 200 for very many patterns.
        ci_prob: The probability of the predictive intervals.
        random_seed: Makes the result repeatable.

    Returns:
        One row for each group and bin, from low to high: the `by` columns, `bin`, the `observed`
        count, the `expected` one, the interval `lower` to `upper` of a new survey's count, and a
        two-sided `p_value`. With survey weights the counts are weighted, with mean weight one.
        The overall test and the intervals allow for the sampling design.

        `attrs["p_value"]` is the overall test: below 0.05, the model misses something. It is the
        Bonferroni combination of `attrs["tests"]`: "pooled" (all groups as one), "groups" (with
        `by`) and "pit" (for counts). `attrs["group_p_values"]` tests each group by itself, in the
        table's order. `attrs` also holds `draws`, `ci_prob`, `group` and `cumulative`.
        The overall test is shown above the table when that is displayed.

    Examples:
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

    Args:
        model: A model with one of this package's families.
        idata: Its fit.
        by: Columns that split the score, to show where the model predicts badly.
        data: Held-out rows, with their answers. They are scored directly, so `p` is 0.
        pointwise: Whether to list `elpd_i` and `pareto_k` for each respondent, in the order of the
            data. They are never listed for more than 10 million.
        random_seed: For the effects of groups that are new in `data`.

    Returns:
        ArviZ's result. A higher `elpd` is better, `se` is its standard error, and `p` is the
        effective number of parameters. Use `compare` for the error of a difference.

        With `by`, a table with a row for each group: its `n` respondents, `elpd`, `se` and `p`,
        the `elpd_per_answer`, and the largest `pareto_k`.

    Examples:
        >>> import bambi as bmb, pandas as pd, bambi_binned as bb
        >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
        >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
        >>> table = bb.loo(model, bb.fit(model, progressbar=False), by="pay")
    """
    if by is not None:
        return loo_by_group(read_spec(model, idata), idata, by, data, random_seed)
    return cross_validation.loo(
        read_spec(model, idata), idata, data=data, pointwise=pointwise, random_seed=random_seed
    )


def compare(
    fits: Mapping[Any, tuple[bmb.Model, xr.DataTree]],
    *,
    data: pd.DataFrame | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Rank models of the same answers by leave-one-respondent-out cross-validation.

    Args:
        fits: `{name: (model, idata)}`. The models must have the same rows in the same order.
        data: Held-out rows to score in place of cross-validation.
        random_seed: For the effects of groups that are new in `data`.

    Returns:
        The table of `az.compare`, unrounded: one row for each name, best first. A model is clearly
        worse than the best if its `elpd_diff` is below -4 and beyond twice its standard error
        `dse`. `weight` is its share in the best-predicting blend (stacking). `diag_diff` and
        `diag_elpd` are empty unless there is a reason to doubt the row.

    Examples:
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
    deviation, say, but not the groups' own. The arguments are those of `summarize`.

    Returns:
        One row for each `quantity`: the statistics, such as "median[coding]", and then the
        parameters, with three groups of each group term. `prior` and `likelihood` are ArviZ's
        sensitivities. A `prior` above 0.05 means that the prior matters, and `diagnosis` then says
        whether it conflicts with the data or stands in for them; otherwise it is "✓". `estimate`
        is the posterior median, and `weaker_prior` and `stronger_prior` are the same with the
        priors to the power 0.8 and 1.25. A quantity that is constant or not finite has no
        sensitivity (NaN).

    Examples:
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
