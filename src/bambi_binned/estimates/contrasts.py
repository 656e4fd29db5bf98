"""Ratios and differences between groups."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.groups import by_columns, group_names
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.messages import warn

MOST_PAIRS = 500_000


def contrast(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistic: Statistic,
    kind: Literal["ratio", "difference"] = "ratio",
    reference: object = None,
    ci_prob: float = CI_PROB,
    describe: Callable[..., Estimand] = Estimand.of,
) -> pd.DataFrame:
    """The table of `bb.contrast`. `describe` finds the groups, as they are or adjusted."""
    interval_ends(ci_prob)
    if kind not in ("ratio", "difference"):
        raise ValueError(f'`kind` must be "ratio" or "difference", not {kind!r}.')
    reserved = *COLUMNS, "prob_greater", *(f"{name}_versus" for name in by_columns(target.by))
    estimand = describe(spec, idata, target, [statistic], reserved)
    labels = estimand.labels
    first, second = _pairs(labels, reference)
    values = estimand.all_draws()[0]
    if kind == "ratio" and (values < 0).any():
        warn(
            f"The {statistic.name} is negative in some draws, so its ratios are hard to read. "
            'Consider kind="difference".'
        )
    runs = blocks(len(first), values.shape[1])
    numbers = np.hstack(
        [_compare(values[first[r]], values[second[r]], kind, ci_prob) for r in runs]
    )
    sides = labels.iloc[first], labels.iloc[second].add_suffix("_versus")
    table = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
    table[[*COLUMNS, "prob_greater"]] = numbers.T
    table.attrs = {"statistic": statistic.name, "kind": kind}
    table.attrs |= {"draws": estimand.fitted.size, "ci_prob": ci_prob}
    return table


def _compare(first: np.ndarray, second: np.ndarray, kind: str, ci_prob: float) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        difference = first - second
        greater = (difference > 0).sum(axis=1) / (~np.isnan(difference)).sum(axis=1)
        summary = median_and_interval(first / second if kind == "ratio" else difference, ci_prob)
    return np.vstack([summary, greater])


def _pairs(labels: pd.DataFrame, reference: object) -> tuple[np.ndarray, np.ndarray]:
    if len(labels) < 2:
        raise ValueError("A contrast needs two groups or more. Name a column that varies in `by`.")
    if reference is None:
        if (pairs := len(labels) * (len(labels) - 1) // 2) > MOST_PAIRS:
            raise ValueError(
                f"{len(labels):,} groups make {pairs:,} pairs, and the limit is {MOST_PAIRS:,}. "
                "Compare them with one `reference`, or pass `data` with fewer groups."
            )
        first, second = np.triu_indices(len(labels), 1)
        return first, second
    wanted = tuple(reference) if isinstance(reference, tuple | list) else (reference,)
    rows = list(labels.itertuples(index=False, name=None))
    if wanted not in rows:
        shown = "; ".join(group_names(labels.head(8))) + ("; ..." if len(labels) > 8 else "")
        raise ValueError(f"The reference {reference!r} is not one of the groups: {shown}.")
    place = rows.index(wanted)
    return np.delete(np.arange(len(labels)), place), np.full(len(labels) - 1, place)
