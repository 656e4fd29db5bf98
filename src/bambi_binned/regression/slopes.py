"""How a statistic changes when a predictor rises for everyone."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import interval_ends
from bambi_binned.estimates.groups import by_columns
from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.estimates.population import Scenarios
from bambi_binned.estimates.ratios import refuse_probabilities
from bambi_binned.estimates.references import estimand_of
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target
from bambi_binned.regression.contrasts import Kind, compared, require_kind, warn_of_ties
from bambi_binned.regression.curve import as_numbers
from bambi_binned.regression.scenarios import (
    described_rows,
    require_predictor,
)
from bambi_binned.spec import Spec

_RESERVED = ("predictor", "statistic", *COLUMNS, "prob_greater")

_AFTER = "__after__"

_SMOOTH_STEP = 1e-3
_STEP_OVER_JUMPS = 0.1
"""In standard deviations of the predictor."""


def slopes(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    predictors: list[Hashable],
    kind: Kind,
    ci_prob: float,
) -> pd.DataFrame:
    """The table of `bb.slopes`."""
    interval_ends(ci_prob)
    require_kind(kind)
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
    warn_of_ties(table)
    table.attrs = {"kind": kind, "ci_prob": ci_prob}
    return table


def _slopes_of(
    spec: Spec,
    idata: xr.DataTree,
    target: Target,
    statistics: list[Statistic],
    name: Hashable,
    kind: Kind,
    ci_prob: float,
) -> pd.DataFrame:
    # Groups keep the predictor's own values, while the scenarios change it.
    if name in by_columns(target.by):
        raise ValueError(
            f"`by` cannot hold {name!r}, whose slope is wanted. Copy it to another column, or cut "
            "it into ranges, and name that."
        )
    refuse_probabilities(statistics)
    scenarios, step = _one_step(spec, name, target.data)
    estimand = estimand_of(spec, idata, target, statistics, _RESERVED, scenarios)
    is_after = estimand.labels[_AFTER].to_numpy()
    values = estimand.all_draws().swapaxes(0, 1)
    reach = _numbers(spec.frame[name]).std() / step
    numbers = compared(values[is_after], values[~is_after], kind, ci_prob, step, max(reach, 1))
    names = pd.DataFrame({"predictor": name, "statistic": [x.name for x in statistics]})
    table = estimand.labels[is_after].drop(columns=_AFTER).merge(names, how="cross")
    table[[*COLUMNS, "prob_greater"]] = numbers.reshape(len(numbers), -1).T
    return table


def _one_step(spec: Spec, name: Hashable, data: pd.DataFrame | None) -> tuple[Scenarios, float]:
    """The two ends of a step around each row's value, and its length.

    For whole numbers it is 1, which takes a dummy from 0 to 1. Otherwise it is short enough for a
    derivative, unless a term such as `I(age >= 65)` jumps. It stays within the values that occur,
    where every term is defined.
    """
    fitted_values = _numbers(spec.frame[name])
    values = fitted_values if data is None else np.append(fitted_values, _numbers(data[name]))
    terms = [term for term in spec.design.terms if name in term.variables and not term.is_added]
    jumps = any(len(np.unique(term.x)) <= 2 for term in terms)
    is_whole = (fitted_values % 1 == 0).all()
    spread = np.median(np.abs(np.unique(fitted_values) - np.median(fitted_values)))
    step = 1.0 if is_whole else (_STEP_OVER_JUMPS if jumps else _SMOOTH_STEP) * spread

    def change(rows: pd.DataFrame, is_after: np.ndarray) -> pd.DataFrame:
        own = _numbers(rows[name])
        moved = np.clip(own - step / 2, values.min(), values.max() - step) + step * is_after
        if rows[name].dtype.kind == "M":
            moved = rows[name] + pd.to_timedelta(moved - own, unit="D")
        return rows.assign(**{str(name): moved})

    return Scenarios(pd.DataFrame({_AFTER: [False, True]}), change, np.arange(2), np.ones(2)), step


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
    terms = [term for term in design.terms if name in term.variables and not term.is_added]
    return bool(terms) and all(term.level is None or term.level[0] < term.levels for term in terms)
