"""Predictive checks: how many answers fell in each bin, and how many the model expects."""

import html
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import chdtrc, ndtri

from bambi_binned.checks.categories import categories_of
from bambi_binned.checks.discrepancy import Discrepancy
from bambi_binned.checks.misfit import CLEAR, Misfit, misfits, own_misfits
from bambi_binned.checks.predictors import remedy
from bambi_binned.checks.respondents import Resampling, Respondents, response_in
from bambi_binned.checks.tally import PIT_LABELS, Tally, tally, unpooled_bias
from bambi_binned.estimates.arguments import CI_PROB, interval_ends, whole_number
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.groups import By, group_names, group_rows
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.simulation import draw_between
from bambi_binned.sampling.graph import draw_prior
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import CHECK_PROBABILITIES, require_room
from bambi_binned.spec.messages import log
from bambi_binned.survey.fits import as_sampled

LEVEL = 0.05
COLUMNS = ("bin", "observed", "expected", "lower", "upper", "p_value")

_DRAWS = 200, 2000
_DRAWS_AFTER_A_FIT = 8
_LEAST_GAP = 0.015
"""Of a share. A large survey finds any family wrong, but a smaller gap is not worth a line."""

_PADDING = 0.25
"""Added to the variance of a sum of hidden cells, so that a fixed one does not decide the test."""


class CheckTable(pd.DataFrame):
    """A DataFrame headed by its overall test. Whatever is derived from it is a plain one."""

    def __repr__(self) -> str:
        return f"{self._heading()}\n{super().__repr__()}"

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and f"<p>{html.escape(self._heading())}</p>\n{table}"

    def _heading(self) -> str:
        if (p := self.attrs.get("p_value")) is None:
            return ""
        return f"Overall test of fit: p = {p:.2g}. {self.attrs['misfit'] or 'No sign of misfit.'}"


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
) -> CheckTable:
    """The table of `bb.ppc`, which describes the arguments."""
    ends = interval_ends(ci_prob)
    rng = np.random.default_rng(random_seed)
    if draws is not None:
        whole_number(draws, "draws", least=20)
    if group not in ("posterior", "prior"):
        raise ValueError(f'group must be "posterior" or "prior", not {group!r}.')
    if group == "prior":
        idata = draw_prior(spec, draws or _DRAWS[1], rng)
    elif idata is None or (isinstance(idata, xr.DataTree) and _has_only_priors(idata)):
        raise ValueError('Pass the fit, as in bb.ppc(model, bb.fit(model)), or group="prior".')
    was_fitted = group == "posterior" and data is None
    sampled = as_sampled(idata) if was_fitted or group == "prior" else idata
    whole = Fit.of(spec, sampled, data, random_seed=rng)
    if whole.size < 2:
        raise ValueError("A predictive check needs a fit with more than one draw.")
    response = response_in(spec, data)
    codes, labels = group_rows(whole.frame, by, COLUMNS)
    # Bounds that a total has narrowed depend on the other cells, so totals get a test of their own.
    answers = response.without_totals()
    respondents, resampling = Respondents.of(answers, codes, whole.design.pattern)

    parts = [(respondents, None)] if pit else list(categories_of(response, respondents))
    bins = max(len(scale.labels if scale else PIT_LABELS) for _, scale in parts)
    work = sum(len(own.by_pattern() if scale else own) for own, scale in parts) * bins
    work *= respondents.longest_run
    fitted = whole.thinned(draws or int(np.clip(CHECK_PROBABILITIES // work, *_DRAWS)))
    what = f"Checking {len(labels):,} groups"
    require_room(
        6 * fitted.size * len(labels) * bins, what, "Give `by` a column with fewer values."
    )
    tallies = [tally(fitted, own, scale, rng) for own, scale in parts]
    groups = np.concatenate([counted.groups for counted in tallies])
    names = np.array(group_names(labels), dtype=object)[groups]

    each, pooled = _bin_tests(fitted, tallies, resampling, was_fitted)
    found = [pooled]
    p_values = np.concatenate([part.p_values() for part in each])
    if len(groups) > len(tallies):
        where = f"The group that fits worst is {names[p_values.argmin()]}."
        absent = [str(name) for name in labels if name not in spec.formulas.predictor_columns]
        fix = f"Add {' and '.join(absent)} to the formula." if absent and was_fitted else ""
        found.append(Misfit.of("groups", Discrepancy.joint(each), where, remedy=fix))
    if (is_linked := answers.group >= 0).any():
        found.append(_totals_test(fitted, answers.take(is_linked), rng))
    if group == "posterior":
        found += own_misfits(spec, idata) if was_fitted else misfits(whole, response, was_fitted)

    tallies = [counted.widened(resampling) for counted in tallies]
    rows = pd.concat([_rows(counted, ends, cumulative, was_fitted) for counted in tallies])
    rows = rows.sort_index(kind="stable")
    rows["bin"] = pd.Categorical(rows["bin"], rows["bin"].unique(), ordered=len(tallies) == 1)
    sides = labels.iloc[rows.index], rows
    table = CheckTable(pd.concat([side.reset_index(drop=True) for side in sides], axis=1))
    order = np.argsort(groups)
    totals = np.concatenate([counted.total[:, 0] for counted in tallies])
    people = np.bincount(codes[answers.row], answers.frequency * answers.answered, len(labels))
    table.attrs = _overall_test(found) | {
        "group_p_values": p_values[order].tolist(),
        "group_totals": dict(zip(names[order], totals[order].tolist(), strict=True)),
        "group_respondents": dict(zip(names[order], people[groups][order].tolist(), strict=True)),
        "by": list(labels),
        "counted": "cells" if spec.law.latent.is_count else "answers",
        "draws": fitted.size,
        "ci_prob": ci_prob,
        "group": group,
        "cumulative": cumulative,
    }
    return table


def report_wrong_family(spec: Spec, idata: xr.DataTree) -> None:
    """Log one line if a family clearly misses the answers as a whole, and another would not."""
    if spec.potentials or spec.graph_edits or not remedy(spec, [], "skew"):
        return
    fitted = Fit.of(spec, as_sampled(idata))
    if spec.law.latent.is_count:
        what = "the counts"
        found = misfits(fitted, spec.response, was_fitted=True, columns=())
        found = [x for x in found if x.matters]
    else:
        what = "the bins' shares"
        fitted = fitted.thinned(_DRAWS_AFTER_A_FIT)
        everyone = np.zeros_like(fitted.design.pattern)
        cells, resampling = Respondents.of(spec.answers, everyone, fitted.design.pattern)
        counted = tally(
            fitted, *next(categories_of(spec.response, cells)), np.random.default_rng(0)
        )
        if np.abs(counted.residual / counted.total).max() < _LEAST_GAP:
            return
        found = [_bin_tests(fitted, [counted], resampling, was_fitted=True)[1]]
    for misfit in found:
        if misfit.p_value < CLEAR:
            log.info(f"The {spec.law.latent.name} family misses {what}. {misfit}")


def _overall_test(found: list[Misfit]) -> dict[str, Any]:
    """Bonferroni's rule. All the predictors share one part of the level, and all pairs another.

    A predictor that seems to hold codes is suspect beforehand, and has a part of its own.
    """
    sizes = np.array([0 if x.has_codes else len(x.columns) for x in found])
    sharing = np.where(sizes > 0, np.bincount(sizes)[sizes], 1)
    p_values = np.array([x.p_value for x in found]) * sharing * (1 / sharing).sum()
    rejected = [x for x, p in zip(found, p_values, strict=True) if p < LEVEL]
    # A test that comes with a term to add says more than one that only says where.
    worst = max(rejected, key=lambda x: (bool(x.remedy), x.evidence), default=None)
    tests: dict[str, float] = {}
    for x in found:
        tests[f"by {x.name}" if x.name in tests else x.name] = x.p_value
    return {
        "p_value": min(1.0, float(p_values.min())),
        "tests": tests,
        "misfit": str(worst or ""),
        "profile": worst.profile if worst and worst.columns else None,
    }


def _bin_tests(
    fitted: Fit, tallies: list[Tally], resampling: Resampling, was_fitted: bool
) -> tuple[list[Discrepancy], Misfit]:
    """The discrepancies of each tally's groups, and the test of all the groups as one."""
    each = []
    pooled = []
    for counted in tallies:
        bias = unpooled_bias(fitted, counted) if was_fitted else np.zeros(counted.observed.shape)
        each.append(Discrepancy.of(counted.residuals(resampling, bias), was_fitted))
        pooled.append(counted.pooled().residuals(resampling, bias.sum(axis=0)))
    tests = [Discrepancy.of(sums, was_fitted) for sums in pooled]
    worst = np.argmin([test.p_values() for test in tests])
    counted = tallies[worst].pooled()
    place = np.abs(pooled[worst].observed).argmax()
    expected = counted.mean.mean(axis=0)[0, place] / counted.total.item()
    observed = expected + counted.residual[0, place] / counted.total.item()
    where = f"{counted.labels[place]!r} holds {observed:.1%}, where {expected:.1%} is predicted."
    fix = remedy(fitted.spec, [], "skew") if was_fitted else ""
    return each, Misfit.of("pooled", Discrepancy.joint(tests), where, remedy=fix)


def _totals_test(fitted: Fit, linked: Answers, rng: np.random.Generator) -> Misfit:
    """Compare what totals leave for hidden cells with sums drawn within their published ranges.

    One test is of their direction, and one of their scatter. Both err towards large p-values
    where the fit has seen the totals.
    """
    _, first, group = np.unique(linked.group, return_index=True, return_inverse=True)
    to_groups = sparse.csr_array((np.ones(len(group)), (np.arange(len(group)), group)))
    replicated = np.empty((fitted.size, len(first)))
    for chunk in fitted.chunks(len(linked)):
        eta = fitted.eta(fitted.design.pattern[linked.row], chunk)
        bounds = linked.lower, linked.upper
        counts = draw_between(fitted.spec.law, eta, *bounds, rng, trials=linked.trials)
        replicated[chunk] = counts @ to_groups

    sums = np.vstack([linked.total[first], replicated])
    scores = (sums - replicated.mean(axis=0)) / np.sqrt(replicated.var(axis=0) + _PADDING)
    statistics = np.column_stack([scores.sum(axis=1) ** 2, (scores**2).sum(axis=1)])
    mean = statistics[1:].mean(axis=0) + _PADDING
    scale = (statistics[1:].var(axis=0) + 2 * _PADDING) / (2 * mean)
    p_value = min(1.0, 2 * float(chdtrc(mean / scale, statistics[0] / scale).min()))
    where = "The published totals leave other sums for the hidden cells than are predicted."
    return Misfit("totals", p_value, -ndtri(p_value), where)


def _has_only_priors(idata: xr.DataTree) -> bool:
    return "prior" in idata.children and "posterior" not in idata.children


def _rows(counted: Tally, ends: Any, cumulative: bool, was_fitted: bool) -> pd.DataFrame:
    """The table of one tally, indexed by group."""
    observed = counted.observed
    expected = counted.mean.mean(axis=0)
    replicated = counted.replicated
    if not was_fitted:
        # Each draw shares out the answers differently, and the interval must allow for that.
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
