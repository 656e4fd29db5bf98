"""Comparing models by how well they predict respondents that they have not seen."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize
from scipy.special import ndtr, softmax

from bambi_binned.checks.cross_validation import Scores, score
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec import Spec
from bambi_binned.spec.response import Response


def compare(
    fits: Mapping[Any, tuple[Spec, xr.DataTree]],
    *,
    data: pd.DataFrame | None = None,
    random_seed: Any = None,
) -> pd.DataFrame:
    """The table of `bb.compare`, which describes the arguments."""
    require_same_answers({name: spec for name, (spec, _) in fits.items()})
    return ranking({name: score(*pair, data, random_seed) for name, pair in fits.items()})


def require_same_answers(specs: Mapping[Any, Spec]) -> None:
    (first, response), *others = ((name, x.response) for name, x in specs.items())
    for name, other in others:
        if difference := _difference(response, other):
            raise ValueError(
                f"{first!r} and {name!r} were fitted to different data: {difference}. Their scores "
                "cannot be compared. Fit both to the same rows, in the same order and form."
            )


def ranking(scores: Mapping[Hashable, Scores]) -> pd.DataFrame:
    """`az.compare` would need a value for every respondent, and a table can hold millions."""
    names = sorted(scores, key=lambda name: -scores[name].frequency @ scores[name].elpd)
    best = scores[names[0]]
    rows = []
    frequency = best.frequency
    for rank, own in enumerate(scores[name] for name in names):
        difference = own.elpd - best.elpd
        gap = frequency @ difference
        error = own.standard_error(difference, ddof=0)
        caveat = "N < 100" if frequency.sum() < 100 else "|elpd_diff| < 4" * bool(gap > -4)
        rows.append(
            {
                "rank": rank,
                "elpd_diff": gap,
                "dse": error,
                "p_worse": ndtr(-gap / (error + 1e-12)) if gap else np.nan,
                "diag_diff": caveat if gap else "",
                "diag_elpd": f"{own.unreliable} k̂ > {own.good_k:.2f}" if own.unreliable else "",
                "p": frequency @ own.penalty,
                "elpd": frequency @ own.elpd,
                "se": own.standard_error(own.elpd),
            }
        )
    weight = best.response.answers.weight[best.answer]
    unweighted = np.array([scores[name].elpd / weight for name in names])
    return pd.DataFrame(rows, names).assign(weight=_stacking(unweighted, frequency * weight))


def _stacking(elpd: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The blend of models with the highest score, from elpd[model, answer]."""
    number, first = distinct_rows(elpd, len(mass))
    relative = softmax(elpd[:, first], axis=0)
    share = np.bincount(number, mass) / mass.sum()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # With the weights' sum as a penalty, the optimum adds up to one without a constraint.
        blend = weights @ relative
        return weights.sum() - share @ np.log(blend), 1 - relative @ (share / blend)

    start = np.full(len(elpd), 1 / len(elpd))
    bounds = [(1e-12, None)] * len(elpd)
    weights = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-15).x
    return (weights / weights.sum()).round(10)


def _difference(one: Response, other: Response) -> str | None:
    """How two sets of answers differ. The same labels are the same answers, whatever their unit."""
    a = one.answers
    b = other.answers
    if len(a) != len(b) or not np.array_equal(a.frequency, b.frequency):
        return "their rows or counts differ"
    if one.law.latent.is_count != other.law.latent.is_count:
        return "one models counts, and the other a continuous quantity"
    if not np.allclose(a.weight, b.weight, rtol=1e-9):
        return "their survey weights differ"
    if not (np.array_equal(a.cluster, b.cluster) and np.array_equal(a.stratum, b.stratum)):
        return "their clusters or strata differ"
    if not np.array_equal([a.seen_above, a.seen_below], [b.seen_above, b.seen_below]):
        return "their truncation differs"
    published = (a.rounded, b.rounded), (a.group, b.group), (a.total, b.total)
    if not all(np.array_equal(*pair, equal_nan=True) for pair in published):
        return "their rounding or totals differ"
    if not np.array_equal(a.answered, b.answered):
        return "their non-answers differ"
    if one.options and other.options:
        position = pd.Index(other.options.labels).get_indexer(list(one.options.labels))
        if np.array_equal(position[a.option], b.option):
            return None
    laws = one.law, other.law
    bottom = max(law.bounds()[0] for law in laws)
    top = min(law.bounds()[1] for law in laws)
    ends = [np.clip([x.lower, x.upper], bottom, top) for x in (a, b)]
    return None if np.array_equal(*ends) else "their answers differ"
