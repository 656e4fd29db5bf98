"""Ratios and differences between groups."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.groups import By, by_columns, group_names, matching_rows
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.estimates.ratios import refuse_probabilities
from bambi_binned.estimates.references import estimand_of
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target, data_columns
from bambi_binned.regression.scenarios import with_same_mix
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.messages import warn

MOST_PAIRS = 500_000
OVERALL = "overall"

type Kind = Literal["ratio", "difference"]


def require_kind(kind: str) -> None:
    if kind not in ("ratio", "difference"):
        raise ValueError(f'`kind` must be "ratio" or "difference", not {kind!r}.')


def contrast(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    kind: Kind,
    reference: object,
    within: By,
    adjust: bool,
    ci_prob: float,
) -> pd.DataFrame:
    """The table of `bb.contrast`."""
    refuse_probabilities(statistics)
    by = by_columns(target.by)
    within = by_columns(within)
    if both := [name for name in by if name in within]:
        raise ValueError(f"{both[0]!r} is in both `by` and `within`. Leave it out of one of them.")
    reserved = "statistic", *COLUMNS, "prob_greater", "respondents", *(f"{x}_versus" for x in by)
    if adjust:
        estimand = with_same_mix(spec, idata, target, statistics, reserved, within)
    else:
        estimand = estimand_of(
            spec, idata, replace(target, by=[*within, *by]), statistics, reserved
        )
    everyone = None
    if reference == OVERALL and not _is_labelled(estimand.labels[by], OVERALL).any():
        if target.known_mean is not None:
            raise ValueError(
                'known_mean is that of each group, so it cannot go with reference="overall".'
            )
        whole = replace(target, by=within, draws=estimand.fitted.size)
        everyone = estimand_of(spec, idata, whole, statistics, apart=data_columns(spec.law, by))
    return _table(estimand, everyone, within, kind, reference, ci_prob)


def _table(
    estimand: Estimand,
    everyone: Estimand | None,
    within: list[str],
    kind: Kind,
    reference: object,
    ci_prob: float,
) -> pd.DataFrame:
    """`everyone` has a group for each level of `within`."""
    labels = estimand.labels
    by = [name for name in labels if name not in within]
    level = matching_rows(labels, labels[within] if everyone is None else everyone.labels)
    if everyone is None:
        first, second = _pairs(labels[by], level, reference)
        versus = labels[by].iloc[second]
    else:
        first, second = np.arange(len(labels)), level
        versus = pd.DataFrame(OVERALL, first, by)
    values = estimand.all_draws().swapaxes(0, 1)
    others = values if everyone is None else everyone.all_draws().swapaxes(0, 1)
    names = [statistic.name for statistic in estimand.statistics]
    if kind == "ratio" and (is_negative := (values < 0).any(axis=(0, 2))).any():
        warn(
            f"The {names[is_negative.argmax()]} is negative in some draws, so its ratios are hard "
            'to read. Consider kind="difference".'
        )
    runs = blocks(len(first), values[0].size)
    numbers = np.hstack(
        [compared(values[first[r]], others[second[r]], kind, ci_prob) for r in runs]
    )
    sides = labels[[*within, *by]].iloc[first], versus.add_suffix("_versus")
    table = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
    table = table.merge(pd.DataFrame({"statistic": names}), how="cross")
    table[[*COLUMNS, "prob_greater"]] = numbers.reshape(len(numbers), -1).T
    if everyone is not None:
        table["respondents"] = estimand.respondents.repeat(len(names))
    warn_of_ties(table)
    table.attrs = estimand.attrs(ci_prob) | {"statistic": ", ".join(names), "kind": kind}
    return table


@np.errstate(all="ignore")
def compared(
    first: np.ndarray,
    second: np.ndarray,
    kind: Kind,
    ci_prob: float,
    step: float = 1,
    reach: float = 1,
) -> np.ndarray:
    """`COLUMNS` and the probability that the first is greater, for draws along the last axis.

    The two are `step` units apart, and a difference over `reach` steps would be a large one.
    """
    difference = first - second
    greater = (difference > 0).sum(axis=-1) / (~np.isnan(difference)).sum(axis=-1)
    change = (first / second) ** (1 / step) if kind == "ratio" else difference / step
    numbers = np.array([*median_and_interval(change, ci_prob), greater])
    # Figures that move together in every draw are equal because the model says so.
    numbers[1:, reach * np.abs(difference).max(axis=-1) < 0.03 * first.std(axis=-1)] = np.nan
    return numbers


def warn_of_ties(table: pd.DataFrame) -> None:
    """Speak of the rows to which `compared` gave no interval."""
    if len(
        tied := table.loc[table["estimate"].notna() & table["prob_greater"].isna(), "statistic"]
    ):
        warn(
            f"The model cannot tell these groups apart in their {tied.iloc[0]}, so the comparison "
            "has no interval. Add their column to the formula. A named family also needs it in a "
            'formula for its spread, such as "sigma ~ year".'
        )


def _pairs(
    labels: pd.DataFrame, level: np.ndarray, reference: object
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `labels` that have the same `level`."""
    members = [*pd.Series(level).groupby(level).indices.values()]
    if len(members) == len(labels):
        raise ValueError("A contrast needs two groups or more. Name a column that varies in `by`.")
    if reference is None:
        if (pairs := sum(len(own) * (len(own) - 1) // 2 for own in members)) > MOST_PAIRS:
            raise ValueError(
                f"{len(labels):,} groups make {pairs:,} pairs, and the limit is {MOST_PAIRS:,}. "
                "Compare them with one `reference`, or pass `data` with fewer groups."
            )
        first, second = np.hstack([own[np.array(np.triu_indices(len(own), 1))] for own in members])
        return first, second
    is_reference = _is_labelled(labels, reference)
    if not is_reference.any():
        names = [*dict.fromkeys(group_names(labels))]
        shown = "; ".join(names[:8]) + "; ..." * (len(names) > 8)
        raise ValueError(f"The reference {reference!r} is not one of the groups: {shown}.")
    of_level = np.full(len(labels), -1)
    of_level[level[is_reference]] = np.flatnonzero(is_reference)
    if lacking := sum(not is_reference[own].any() for own in members):
        warn(
            f"The reference {reference!r} is not found in {lacking:,} levels of `within`, so "
            "they have no rows."
        )
    first = np.flatnonzero(~is_reference & (of_level[level] >= 0))
    return first, of_level[level[first]]


def _is_labelled(labels: pd.DataFrame, reference: object) -> np.ndarray:
    wanted = tuple(reference) if isinstance(reference, tuple | list) else (reference,)
    return np.array(
        [row == wanted for row in labels.itertuples(index=False, name=None)], dtype=bool
    )
