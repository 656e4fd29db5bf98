"""How far the answers move under stronger or weaker priors, without a refit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import psense_summary
from arviz_stats.base import array_stats

from bambi_binned.checks.quantities import log_likelihood, parameters
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.summary import statistic_draws
from bambi_binned.estimates.target import Target
from bambi_binned.spec import Spec
from bambi_binned.spec.messages import without_deprecations
from bambi_binned.spec.posterior import draws_in
from bambi_binned.survey.fits import as_sampled

_POWERS = {"weaker_prior": 0.8, "stronger_prior": 1.25}
_SAMPLES = ("chain", "draw")


def prior_sensitivity(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    wanted: list[Statistic],
    add_log_prior: Callable[[xr.DataTree], object],
) -> pd.DataFrame:
    """The table of `bb.prior_sensitivity`, which describes the arguments."""
    idata = as_sampled(idata)
    fitted = Fit.of(spec, idata)
    if fitted.size < 100:
        raise ValueError(f"Power scaling needs at least 100 draws, but the fit has {fitted.size}.")
    posterior = draws_in(idata)
    statistics = statistic_draws(spec, idata, replace(target, draws=fitted.size), wanted)
    named = statistics.to_dataset("statistic")
    # What the family adds matters only through the statistics and the user's own terms.
    added = [name for x in spec.design.terms if x.is_added for name in (x.name, x.scale_name)]
    quantities = [*parameters(named).items(), *parameters(posterior.drop_vars(added)).items()]
    values = np.array([draws for _, draws in quantities], dtype=float)
    with without_deprecations():
        log_prior = _log_prior(add_log_prior, fitted, posterior)
    if spec.law.knots:
        of_statistics = values[: len(parameters(named))]
        log_prior += _log_shape_prior(fitted, of_statistics).reshape(log_prior.shape)

    table = pd.DataFrame({"quantity": [name for name, _ in quantities]})
    usable = np.isfinite(values).all(axis=1) & (values != values[:, :1]).any(axis=1)
    groups = {
        "posterior": ((*_SAMPLES, "quantity"), values[usable].T.reshape(*log_prior.shape, -1)),
        "log_prior": (_SAMPLES, log_prior),
        "log_likelihood": (_SAMPLES, log_likelihood(fitted).reshape(log_prior.shape)),
    }
    tree = xr.DataTree.from_dict({name: xr.Dataset({"x": x}) for name, x in groups.items()})
    with without_deprecations():
        table = table.join(psense_summary(tree, round_to=6).set_axis(table.index[usable]))
    table["diagnosis"] = table["diagnosis"].fillna("constant or not finite")
    table["estimate"] = np.median(values, axis=1)
    for name, power in _POWERS.items():
        weights = np.exp(array_stats.power_scale_lw(log_prior, power, axis=(0, 1))).ravel()
        table[name] = np.quantile(values, 0.5, axis=1, weights=weights, method="inverted_cdf")
    return table


def _log_shape_prior(fitted: Fit, statistics: np.ndarray) -> np.ndarray:
    """That of the shape inside and beyond the bins. Parts that move no statistic add only noise."""
    noise = fitted.shape_noise
    ranks = statistics.argsort(axis=1).argsort(axis=1)
    correlation = (ranks - ranks.mean()) @ noise / (ranks.std() * fitted.size)
    matters = np.abs(correlation).max(axis=0) > max(0.2, 4 / np.sqrt(fitted.size))
    return -np.square(noise[:, matters]).sum(axis=1) / 2


def _log_prior(
    add_log_prior: Callable[[xr.DataTree], object], fitted: Fit, posterior: xr.Dataset
) -> np.ndarray:
    """The sum over the priors at the top of the hierarchy, as [chain, draw]."""
    learned = [
        term.name for term in fitted.design.terms if term.kind == "group" or term.prior.shares_scale
    ]
    scored = xr.DataTree.from_dict({"posterior": posterior})
    add_log_prior(scored)
    parts = scored["log_prior"].to_dataset().drop_vars(learned, errors="ignore")
    total = np.zeros([posterior.sizes[name] for name in _SAMPLES])
    for part in parts.values():
        total += part.transpose(*_SAMPLES, ...).to_numpy().reshape(*total.shape, -1).sum(axis=-1)
    if np.ptp(total) == 0:
        raise ValueError("The priors are all flat, so there is nothing to scale. Use proper ones.")
    return total
