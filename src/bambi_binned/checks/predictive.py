"""Predictive checks: how many answers fell in each bin, and how many the model expects."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.checks.categories import categories_of
from bambi_binned.checks.discrepancy import joint_p_value
from bambi_binned.checks.overall_test import OverallTest
from bambi_binned.checks.published_totals import totals_p_value
from bambi_binned.checks.residuals import Resampling
from bambi_binned.checks.respondents import Respondents, response_in
from bambi_binned.checks.tally import PIT_LABELS, Tally, tally
from bambi_binned.estimates.arguments import CI_PROB, interval_ends, whole_number
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.sampling.graph import draw_prior
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import CHECK_PROBABILITIES, require_room
from bambi_binned.survey.design import Survey
from bambi_binned.survey.fits import as_sampled

COLUMNS = ("bin", "observed", "expected", "lower", "upper", "p_value")
_FEWEST_DRAWS = 200
_MOST_DRAWS = 2000


def ppc(
    spec: Spec,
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
    """The table of `bb.ppc`, which describes the arguments."""
    ends = interval_ends(ci_prob)
    rng = np.random.default_rng(random_seed)
    if draws is not None:
        whole_number(draws, "draws", least=20)
    if group not in ("posterior", "prior"):
        raise ValueError(f'group must be "posterior" or "prior", not {group!r}.')
    if group == "prior":
        idata = draw_prior(spec, draws or _MOST_DRAWS, rng)
    elif idata is None or (isinstance(idata, xr.DataTree) and _has_only_priors(idata)):
        raise ValueError('Pass the fit, as in bb.ppc(model, bb.fit(model)), or group="prior".')
    was_fitted = group == "posterior" and data is None
    if was_fitted or group == "prior":
        idata = as_sampled(idata)
    fitted = Fitted.of(spec, idata, data, random_seed=rng)
    if fitted.size < 2:
        raise ValueError("A predictive check needs a fit with more than one draw.")
    response = response_in(spec, data)
    codes, labels = group_rows(fitted.frame, by, COLUMNS)
    # Bounds that a total has narrowed depend on the other cells, so totals get a test of their own.
    answers = response.without_totals()
    respondents, number = Respondents.of(answers, codes, fitted.design.pattern)
    survey = Survey(answers)
    resampling = None if survey.is_simple else Resampling.of(survey, number)

    parts = [(respondents, None)] if pit else list(categories_of(response, respondents))
    bins = max(len(scale.labels if scale else PIT_LABELS) for _, scale in parts)
    work = sum(len(own.by_pattern() if scale else own) for own, scale in parts) * bins
    work *= respondents.longest_run
    fitted = fitted.thinned(
        draws or int(np.clip(CHECK_PROBABILITIES // work, _FEWEST_DRAWS, _MOST_DRAWS))
    )
    what = f"Checking {len(labels):,} groups"
    require_room(
        6 * fitted.size * len(labels) * bins, what, "Give `by` a column with fewer values."
    )
    tallies = [tally(fitted, own, scale, rng) for own, scale in parts]

    test = OverallTest(fitted, was_fitted, resampling)
    each, pooled = zip(*map(test.measure, tallies), strict=True)
    tests = {"pooled": joint_p_value(pooled)}
    if any(len(counted.groups) > 1 for counted in tallies):
        tests["groups"] = joint_p_value(each)
    if response.law.latent.is_count and parts[0][1]:
        # Classes of counts hide overdispersion where the rates themselves vary widely.
        deciles = tally(fitted, respondents, None, rng).pooled()
        tests["pit"] = joint_p_value([test.measure(deciles)[1]])
    if (is_linked := answers.group >= 0).any():
        tests["totals"] = totals_p_value(fitted, answers.take(is_linked), rng)

    if resampling and survey.is_clustered:
        tallies = [resampling.widened(counted) for counted in tallies]
    table = pd.concat([_rows(counted, ends, cumulative, was_fitted) for counted in tallies])
    table = table.sort_index(kind="stable")
    table["bin"] = pd.Categorical(table["bin"], table["bin"].unique(), ordered=len(tallies) == 1)
    sides = labels.iloc[table.index], table
    table = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
    order = np.argsort(np.concatenate([counted.groups for counted in tallies]))
    table.attrs = {
        "p_value": min(1.0, len(tests) * min(tests.values())),
        "tests": tests,
        "group_p_values": np.concatenate([part.p_values() for part in each])[order].tolist(),
        "draws": fitted.size,
        "ci_prob": ci_prob,
        "group": group,
        "cumulative": cumulative,
    }
    return table


def _has_only_priors(idata: xr.DataTree) -> bool:
    return "prior" in idata.children and "posterior" not in idata.children


def _rows(counted: Tally, ends: Any, cumulative: bool, was_fitted: bool) -> pd.DataFrame:
    """The table of one tally, indexed by group."""
    observed = counted.observed
    expected = counted.mean.mean(axis=0)
    replicated = counted.replicated
    if not was_fitted:
        # Doubt about the parameters moves what is shared out, so the interval must allow for it.
        replicated = replicated - counted.shift
    if cumulative:
        observed, expected, replicated = (
            x.cumsum(axis=-1) for x in (observed, expected, replicated)
        )
    tolerance = 1e-9 * counted.total
    below = replicated <= observed + tolerance
    above = replicated >= observed - tolerance
    tail = (1 + np.minimum(below.sum(axis=0), above.sum(axis=0))) / (1 + len(replicated))
    lower, upper = np.clip(
        np.quantile(replicated, ends, axis=0, method="nearest"), 0, counted.total
    )
    values = observed, expected, lower, upper, np.minimum(1.0, 2 * tail)
    columns = [counted.labels * len(observed), *(x.ravel() for x in values)]
    return pd.DataFrame(
        dict(zip(COLUMNS, columns, strict=True)), counted.groups.repeat(len(counted.labels))
    )
