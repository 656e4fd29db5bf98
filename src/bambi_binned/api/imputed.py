"""Any Bambi model with a predictor that is known only by its bin."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.api.completion import HiddenColumn, complete
from bambi_binned.host.backend import mark_as_fitted
from bambi_binned.host.family import HiddenFamily
from bambi_binned.host.imputed import (
    as_bambi_fit,
    check_roles,
    hidden_coefficients,
    new_model,
    reported_variables,
    with_values,
)
from bambi_binned.host.reading import read_spec_to_fit
from bambi_binned.sampling import ConvergenceWarning, fitting
from bambi_binned.sampling.pooling import pool, problems_within
from bambi_binned.sampling.series import Series
from bambi_binned.scales.text import nearest
from bambi_binned.spec.design import ROWS
from bambi_binned.spec.fingerprint import fingerprint
from bambi_binned.spec.messages import log, warn, without_deprecations
from bambi_binned.spec.model import merged_answers
from bambi_binned.spec.progress import Progress
from bambi_binned.survey.fits import adjust_fit

type Sampler = Callable[[pd.DataFrame], xr.DataTree]

_TUNE = 150
_COMMON_SETTINGS = {"draws", "tune", "chains", "cores", "target_accept"}


def fit_imputed(
    formula: str | bmb.Formula,
    data: pd.DataFrame,
    hidden: Mapping[str, HiddenFamily],
    family: Any = "gaussian",
    *,
    imputations: int = 20,
    draws: int = 200,
    chains: int = 2,
    random_seed: Any = None,
    progressbar: bool = True,
    **keywords: Any,
) -> tuple[bmb.Model, xr.DataTree]:
    """Fit a Bambi model in which some predictors are known only by their bins or bounds.

    Each hidden column is imputed from its answers, the outcome and the other predictors. The model
    is fitted to every imputation, and the draws are pooled. Convergence is judged within
    imputations, and a `ConvergenceWarning` says what is wrong.

    Parameters
    ----------
    formula : str or bambi.Formula
        As you would write it for the exact values, such as `vote ~ log(income) + (1|state)`.
    data : DataFrame
        One row for each respondent.
    hidden : dict
        The family of each hidden column: `bb.Binned(scale)` for labels, and `bb.Binned()` for
        `pd.cut` intervals or for values mixed with bounds such as "<0.5". Non-answers and NaN are
        imputed too.
    family : str or Family
        That of the outcome: any of Bambi's, or one of ours.
    imputations : int
        How many completed copies of the data to fit.
    draws, chains : int
        Of each imputation.
    random_seed : int, optional
        Makes the result repeatable.
    progressbar : bool
        Whether to show progress.
    **keywords
        Those of `bambi.Model`, such as `priors` and `dropna`, and the sampler's `tune`, `cores`
        and `target_accept`. Any other goes to `Model.fit`, which compiles each imputation anew.

    Returns
    -------
    model : bambi.Model
        Its data hold the first imputation.
    idata : DataTree
        The pooled draws. The group `binning_share` has the share of each variable's variance that
        comes from the binning, and `imputed` has the imputations. `sample_stats["imputation"]`
        tells which one a draw belongs to.

    Examples
    --------
    >>> import bambi_binned as bb, numpy as np, pandas as pd
    >>> rng = np.random.default_rng(1)
    >>> income = rng.lognormal(3.5, 0.7, 500)
    >>> rows = pd.DataFrame({"income": pd.cut(income, [0, 20, 35, 60, np.inf])})
    >>> rows["rent"] = 2 * np.log(income) + rng.normal(size=500)
    >>> hidden = {"income": bb.Binned()}
    >>> model, idata = bb.fit_imputed("rent ~ log(income)", rows, hidden, progressbar=False)
    >>> share = float(idata["binning_share"]["log(income)"])
    """
    formula = bmb.Formula(formula) if isinstance(formula, str) else formula
    _check_hidden(data, hidden)
    check_roles(formula, hidden)
    of_model = inspect.signature(bmb.Model).parameters
    settings = {name: keywords.pop(name) for name in list(keywords) if name not in of_model}
    settings |= {"draws": draws, "chains": chains}
    _check_settings(settings, imputations, family)
    caller = inspect.stack(0)[1].frame
    names = {**(keywords.get("extra_namespace") or {}), **caller.f_globals, **caller.f_locals}
    keywords |= {"family": family, "extra_namespace": names}
    rng = np.random.default_rng(random_seed)

    columns = [HiddenColumn(data[x], hidden[x], settings.get("cores"), rng) for x in hidden]
    with (
        Progress("Imputing and fitting", imputations, progressbar) as progress,
        without_deprecations(),
    ):
        completed = complete(
            lambda rows: new_model(formula, rows, keywords), data, columns, imputations
        )
        model = new_model(formula, completed[0], keywords)
        sample = _sampler(model, list(hidden), settings, rng)
        fits = []
        for rows in completed:
            fits.append(sample(rows))
            progress.advance(1)
    mark_as_fitted(model)

    idata = pool(fits, rng)
    values = {x: (("imputation", ROWS), [rows[x].to_numpy() for rows in completed]) for x in hidden}
    idata["imputed"] = xr.Dataset(values)
    for name in hidden_coefficients(model, hidden):
        share = float(idata["binning_share"][name].mean())
        log.info(f"The binning causes {share:.0%} of the variance of {name}.")
    if problems := problems_within(fits):
        message = " ".join(["The fit has not converged, so its results may be wrong.", *problems])
        warn(message, ConvergenceWarning)
    return model, idata


def _check_hidden(data: pd.DataFrame, hidden: Mapping[str, HiddenFamily]) -> None:
    if not isinstance(data, pd.DataFrame):
        raise ValueError(f"`data` must be a pandas DataFrame, not a {type(data).__name__}.")
    if not isinstance(hidden, Mapping) or not hidden:
        raise ValueError('hidden= needs a family for each column, as {"income": bb.Binned(scale)}.')
    for name, family in hidden.items():
        if name not in data:
            meant = nearest(str(name), [str(column) for column in data])
            raise ValueError(f"The data have no column {name!r}; the nearest is {meant!r}.")
        if not isinstance(family, HiddenFamily):
            raise ValueError(f"hidden[{name!r}] must be a family, such as bb.Binned(scale).")


def _check_settings(settings: dict[str, Any], imputations: int, family: Any) -> None:
    given = settings | {"imputations": imputations}
    for name, least in {"imputations": 2, "draws": 4, "chains": 1}.items():
        if not isinstance(given[name], Integral) or given[name] < least:
            raise ValueError(
                f"{name} must be a whole number of at least {least}, not {given[name]!r}."
            )
    if settings.get("inference_method") == "vi":
        raise ValueError('inference_method="vi" gives no draws to pool. Leave it out.')
    if isinstance(family, HiddenFamily) and (others := sorted(settings.keys() - _COMMON_SETTINGS)):
        raise ValueError(f"This family is sampled by bb.fit, which takes no {others[0]}=.")


def _sampler(
    model: bmb.Model, hidden: list[str], settings: dict[str, Any], rng: np.random.Generator
) -> Sampler:
    """The quickest way to fit the model to other values of its hidden columns."""
    if isinstance(model.family, HiddenFamily):
        return lambda rows: _fit_ours(model, rows, settings | {"random_seed": rng})
    if settings.keys() - _COMMON_SETTINGS or bmb.config["SPARSE_DOT"]:
        quiet = {"progressbar": False, "compute_convergence_checks": False} | settings
        return lambda rows: with_values(model, rows, hidden).fit(
            random_seed=int(rng.integers(2**31)), **quiet
        )

    def built(rows: pd.DataFrame) -> bmb.Model:
        twin = with_values(model, rows, hidden)
        twin.build()
        return twin

    first = built(model.data)
    settings = settings | {"tune": settings.get("tune") or _TUNE}
    series = Series(first.backend.model, reported_variables(first), settings, rng)

    def sample(rows: pd.DataFrame) -> xr.DataTree:
        twin = built(rows)
        return as_bambi_fit(twin, series.sample(twin.backend.model))

    return sample


def _fit_ours(model: bmb.Model, rows: pd.DataFrame, settings: dict[str, Any]) -> xr.DataTree:
    """As `bb.fit`, but with the model's own priors and scaling, and marked as its fit."""
    spec = read_spec_to_fit(model)
    design = spec.design_for(rows)
    imputed = replace(spec, design=design, merged=merged_answers(spec.response, design))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        idata = fitting.fit(imputed, progressbar=False, **settings)
    adjust_fit(imputed, idata)
    for name, group in idata.children.items():
        if name.endswith("posterior"):
            group.attrs.update(fingerprint(spec))
    return idata
