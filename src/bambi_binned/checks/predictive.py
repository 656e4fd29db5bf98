"""Predictive checks: how many answers fell in each bin, and how many the model expects."""

from typing import Any, Literal

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.checks.categories import categories_of
from bambi_binned.checks.discrepancy import Discrepancy, joint_p_value
from bambi_binned.checks.people import People, response_in
from bambi_binned.checks.tally import PIT_LABELS, Tally, tally_categories, tally_deciles
from bambi_binned.estimates.arguments import CI_PROB, interval_ends, whole_number
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.host.memory import require_room
from bambi_binned.host.prior import draw_prior

COLUMNS = ("bin", "observed", "expected", "lower", "upper", "p_value")
_FEWEST_DRAWS, _MOST_DRAWS = 200, 2000
_BUDGET = 4_000_000
"""How many probabilities a check works out, unless that would leave it too few draws."""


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

        `attrs["p_value"]` is the overall test: below 0.05, the model misses something. It is the
        Bonferroni combination of `attrs["tests"]`: "pooled" (all groups as one), "groups" (with
        `by`) and "pit" (for counts). `attrs["group_p_values"]` tests each group by itself, in the
        table's order. `attrs` also holds `draws`, `ci_prob`, `group` and `cumulative`.
    """
    ends, rng = interval_ends(ci_prob), np.random.default_rng(random_seed)
    if draws is not None:
        whole_number(draws, "draws", least=20)
    if group not in ("posterior", "prior"):
        raise ValueError(f'group must be "posterior" or "prior", not {group!r}.')
    if group == "prior":
        idata = draw_prior(model, draws or _MOST_DRAWS, rng)
    elif idata is None or (isinstance(idata, xr.DataTree) and "posterior" not in idata.children):
        raise ValueError('Pass the fit, as in bb.ppc(model, bb.fit(model)), or group="prior".')
    fitted = Fitted.of(model, idata, data, random_seed=rng)
    if fitted.size < 2:
        raise ValueError("A predictive check needs a fit with more than one draw.")
    response = response_in(model, data)
    codes, labels = group_rows(fitted.frame, by, COLUMNS)
    people = People.of(response.answers, codes, fitted.design.pattern)

    parts = [(people, None)] if pit else list(categories_of(response, people))
    bins = max(len(scale.labels if scale else PIT_LABELS) for _, scale in parts)
    work = sum(len(own.by_pattern() if scale else own) for own, scale in parts) * bins
    work *= 1 + 2 * response.law.base
    fitted = fitted.thinned(draws or int(np.clip(_BUDGET // work, _FEWEST_DRAWS, _MOST_DRAWS)))
    what = f"Checking {len(labels):,} groups"
    require_room(
        6 * fitted.size * len(labels) * bins, what, "Give `by` a column with fewer values."
    )
    tallies = [
        tally_categories(fitted, own, scale, rng) if scale else tally_deciles(fitted, own, rng)
        for own, scale in parts
    ]

    was_fitted = group == "posterior" and data is None
    each = [Discrepancy.of(tally, was_fitted) for tally in tallies]
    tests = {"pooled": joint_p_value([Discrepancy.of(t.pooled(), was_fitted) for t in tallies])}
    if any(len(tally.groups) > 1 for tally in tallies):
        tests["groups"] = joint_p_value(each)
    if response.law.latent.is_count and parts[0][1]:
        # Classes of counts hide overdispersion where the rates themselves vary widely.
        deciles = tally_deciles(fitted, people, rng).pooled()
        tests["pit"] = joint_p_value([Discrepancy.of(deciles, was_fitted)])

    table = pd.concat([_rows(tally, ends, cumulative, was_fitted) for tally in tallies])
    table = table.sort_index(kind="stable")
    table["bin"] = pd.Categorical(table["bin"], table["bin"].unique(), ordered=len(tallies) == 1)
    sides = labels.iloc[table.index], table
    table = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
    order = np.argsort(np.concatenate([tally.groups for tally in tallies]))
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


def _rows(tally: Tally, ends: Any, cumulative: bool, was_fitted: bool) -> pd.DataFrame:
    """The table of one tally, indexed by group."""
    observed, expected, replicated = tally.observed, tally.mean.mean(axis=0), tally.replicated
    if not was_fitted:
        # Doubt about the parameters moves what is shared out, so the interval must allow for it.
        replicated = replicated - tally.shift
    if cumulative:
        observed, expected, replicated = (
            x.cumsum(axis=-1) for x in (observed, expected, replicated)
        )
    slack = 1e-9 * tally.total
    below, above = replicated <= observed + slack, replicated >= observed - slack
    tail = (1 + np.minimum(below.sum(axis=0), above.sum(axis=0))) / (1 + len(replicated))
    lower, upper = np.clip(np.quantile(replicated, ends, axis=0, method="nearest"), 0, tally.total)
    values = observed, expected, lower, upper, np.minimum(1.0, 2 * tail)
    columns = [tally.labels * len(observed), *(x.ravel() for x in values)]
    return pd.DataFrame(
        dict(zip(COLUMNS, columns, strict=True)), tally.groups.repeat(len(tally.labels))
    )
