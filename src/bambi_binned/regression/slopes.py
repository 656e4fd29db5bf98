"""How a statistic changes when a predictor rises for everyone."""

from collections.abc import Hashable
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import interval_ends
from bambi_binned.estimates.groups import by_columns
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target
from bambi_binned.regression.curve import as_numbers
from bambi_binned.regression.representatives import Scenario
from bambi_binned.regression.scenarios import (
    SCENARIO,
    described_rows,
    require_predictor,
    under_scenarios,
)
from bambi_binned.spec import Spec

_RESERVED = ("predictor", "statistic", *COLUMNS, "prob_greater")

_STEP = 0.1
"""In standard deviations of the predictor."""


def slopes(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    predictors: list[Hashable],
    kind: Literal["difference", "ratio"],
    ci_prob: float,
) -> pd.DataFrame:
    """The table of `bb.slopes`."""
    interval_ends(ci_prob)
    if kind not in ("ratio", "difference"):
        raise ValueError(f'`kind` must be "difference" or "ratio", not {kind!r}.')
    frame = described_rows(spec, target)
    if not predictors:
        used = [name for name in spec.frame if name in spec.formulas.predictor_columns]
        predictors = [name for name in used if _has_slope(spec, name)]
    if not predictors:
        raise ValueError("The model has no numeric predictor. Use bb.contrast(..., adjust=True).")
    tables = []
    for name in predictors:
        require_predictor(spec, frame, name, "predictor")
        if not _has_slope(spec, name):
            raise ValueError(
                f"The model does not take {name!r} as a number, so it has no slope. Compare its "
                f"values with bb.contrast(model, idata, {name!r}, adjust=True), or use bb.curve."
            )
        tables.append(_slopes_of(spec, idata, target, statistics, name, kind, ci_prob))
    table = pd.concat(tables, ignore_index=True)
    table.attrs = {"kind": kind, "ci_prob": ci_prob}
    return table


def _slopes_of(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    name: Hashable,
    kind: str,
    ci_prob: float,
) -> pd.DataFrame:
    # Groups keep the predictor's own values, while the scenarios change it.
    if name in by_columns(target.by):
        raise ValueError(
            f"`by` cannot hold {name!r}, whose slope is wanted. Copy it to another column, or cut "
            "it into ranges, and name that."
        )
    scenarios, step = _step_around(spec, name, target.data)
    estimand = under_scenarios(spec, idata, target, statistics, scenarios, _RESERVED)
    is_before = (estimand.labels[SCENARIO] == 0).to_numpy()
    values = estimand.all_draws().swapaxes(0, 1)
    before = values[is_before]
    after = values[~is_before]
    with np.errstate(all="ignore"):
        change = (after / before) ** (1 / step) if kind == "ratio" else (after - before) / step

    labels = estimand.labels[is_before].drop(columns=SCENARIO)
    table = labels.loc[labels.index.repeat(len(statistics))].reset_index(drop=True)
    table["predictor"] = name
    table["statistic"] = [statistic.name for statistic in statistics] * len(labels)
    table[list(COLUMNS)] = median_and_interval(change, ci_prob).reshape(len(COLUMNS), -1).T
    table["prob_greater"] = (after > before).mean(axis=-1).ravel()
    return table


def _step_around(
    spec: Spec, name: Hashable, data: pd.DataFrame | None = None
) -> tuple[list[Scenario], float]:
    """The two ends of a small step around each row's value, and its length.

    The step stays within the values that occur, where every term is defined. For whole numbers it
    is at least 1, so that it takes a dummy from 0 to 1, and sees the jump of `I(age >= 65)`.
    """
    fitted_values = _numbers(spec.frame[name])
    values = fitted_values if data is None else np.append(fitted_values, _numbers(data[name]))
    step = _STEP * fitted_values.std()
    if (fitted_values % 1 == 0).all():
        step = max(1.0, np.floor(step))

    def scenario(distance: float) -> Scenario:
        def change(rows: pd.DataFrame) -> pd.DataFrame:
            own = _numbers(rows[name])
            moved = np.clip(own - step / 2, values.min(), values.max() - step) + distance
            if rows[name].dtype.kind == "M":
                moved = rows[name] + pd.to_timedelta(moved - own, unit="D")
            return rows.assign(**{str(name): moved})

        return change

    return [scenario(0.0), scenario(step)], step


def _numbers(column: pd.Series) -> np.ndarray:
    if (numbers := as_numbers(column)) is None:
        raise ValueError(f"Column {column.name!r} must hold numbers, as it did in the fit.")
    return numbers


def _has_slope(spec: Spec, name: Hashable) -> bool:
    """Whether the column varies, and enters as a number: not as a factor or an offset alone."""
    column = spec.frame[name]
    if column.dtype.kind not in "iufM" or column.nunique() < 2:
        return False
    row = spec.frame.iloc[:1]
    between = column.min() + (column.max() - column.min()) / np.pi
    try:
        design = spec.design_for(row.assign(**{str(name): between}))
    except ValueError:
        return False  # It is not a level of C(name).
    terms = [term for term in design.terms if name in term.variables]
    return bool(terms) and all(term.level is None or term.level[0] < term.levels for term in terms)
